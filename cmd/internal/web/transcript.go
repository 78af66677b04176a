package web

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// One page of a transcript ends at pageEntries, at pageText, or after reading pageBytes.
const (
	pageEntries = 500
	pageText    = 512 << 10
	pageBytes   = 16 << 20
	// maxEvent is the longest line that is parsed, and maxEntry the longest text kept of it.
	maxEvent = 2 << 20
	maxEntry = 16 << 10
)

// The kinds of entry.
const (
	entryText     = "text"
	entryThinking = "thinking"
	entryCall     = "call"
	entryResult   = "result"
	entryNote     = "note"
	entryError    = "error"
)

// entry is one thing that an agent said or did.
type entry struct {
	Kind string `json:"kind"`
	// ID joins a result to its call.
	ID      string `json:"id,omitempty"`
	Tool    string `json:"tool,omitempty"`
	Subject string `json:"subject,omitempty"`
	Text    string `json:"text,omitempty"`
	Failed  bool   `json:"failed,omitempty"`
	// Part marks a piece of a streamed text, which goes on from the piece before.
	Part bool `json:"part,omitempty"`
}

// transcript is the entries of an event file's bytes from From up to Next.
type transcript struct {
	Entries []entry `json:"entries"`
	From    int64   `json:"from"`
	Next    int64   `json:"next"`
	// More says that the page was full before the file ended.
	More bool  `json:"more"`
	Size int64 `json:"size"`
}

// readTranscript reads a page from a byte on. A negative from gives instead the
// last page that is found within that many bytes of the end.
func readTranscript(dir, name string, from int64) (*transcript, error) {
	file, size, err := openInRun(dir, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	tail := from < 0
	if tail {
		from = max(size+max(from, -pageText), 0)
	}
	t := &transcript{Entries: []entry{}, From: from, Next: from, Size: size}
	lines := bufio.NewReaderSize(io.NewSectionReader(file, from, size-from), int(max(min(size-from+1, maxEvent), 16)))
	// A page may begin inside a line: one that is too long, or any line of a tail.
	before := []byte{'\n'}
	if from > 0 {
		_, _ = file.ReadAt(before, from-1)
	}
	inside, text := before[0] != '\n', 0
	for tail || len(t.Entries) < pageEntries && text < pageText && t.Next-from < pageBytes {
		line, err := lines.ReadSlice('\n')
		long := errors.Is(err, bufio.ErrBufferFull)
		switch {
		case errors.Is(err, io.EOF) && (inside || !json.Valid(line)):
			// The rest of the line may be on its way.
			return t, nil
		case err != nil && !long && !errors.Is(err, io.EOF):
			return nil, err
		case inside:
		case long:
			t.add(entry{Kind: entryNote, Text: "An event of more than 2 MiB is left out. The raw file has it."})
		default:
			for _, e := range entriesOf(bytes.TrimSpace(line)) {
				text += t.add(e)
			}
		}
		t.Next, inside = t.Next+int64(len(line)), long
	}
	t.More = t.Next < size
	return t, nil
}

// add returns how much text it kept.
func (t *transcript) add(e entry) int {
	if e.Text == "" && e.Kind != entryCall && e.Kind != entryResult {
		return 0
	}
	if over := len(e.Text) - maxEntry; over > 0 {
		e.Text = strings.ToValidUTF8(
			fmt.Sprintf("%s\n[… %d bytes left out …]\n%s", e.Text[:maxEntry/2], over, e.Text[len(e.Text)-maxEntry/2:]),
			"",
		)
	}
	if last := len(
		t.Entries,
	) - 1; e.Part && last >= 0 && t.Entries[last].Part && t.Entries[last].Kind == e.Kind &&
		len(t.Entries[last].Text) < maxEntry {
		t.Entries[last].Text += e.Text
	} else {
		t.Entries = append(t.Entries, e)
	}
	return len(e.Text)
}
