package transcript

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// A page ends at pageEntries, at PageText, or after reading pageBytes.
const (
	pageEntries = 500
	PageText    = 512 << 10
	pageBytes   = 16 << 20
	// maxEvent is the longest line that is parsed, and maxEntry the longest text kept of it.
	maxEvent = 2 << 20
	maxEntry = 16 << 10
)

// Page is the entries of an event file's bytes from From up to Next.
type Page struct {
	Entries []Entry `json:"entries"`
	From    int64   `json:"from"`
	Next    int64   `json:"next"`
	// More says that the page was full before the file ended.
	More bool  `json:"more"`
	Size int64 `json:"size"`
}

// Read reads a page of an event file, which may still be growing, from a byte on.
// A negative from gives instead the last page that is found within that many bytes of the end.
func Read(file io.ReaderAt, size, from int64) (*Page, error) {
	tail := from < 0
	if tail {
		from = max(size+max(from, -PageText), 0)
	}
	p := &Page{Entries: []Entry{}, From: from, Next: from, Size: size}
	lines := bufio.NewReaderSize(io.NewSectionReader(file, from, size-from), int(max(min(size-from+1, maxEvent), 16)))
	// A page may begin inside a line: one that is too long, or any line of a tail.
	before := []byte{'\n'}
	if from > 0 {
		_, _ = file.ReadAt(before, from-1)
	}
	inside, text := before[0] != '\n', 0
	for tail || len(p.Entries) < pageEntries && text < PageText && p.Next-from < pageBytes {
		line, err := lines.ReadSlice('\n')
		long := errors.Is(err, bufio.ErrBufferFull)
		switch {
		case errors.Is(err, io.EOF) && (inside || !json.Valid(line)):
			// The rest of the line may be on its way.
			return p, nil
		case err != nil && !long && !errors.Is(err, io.EOF):
			return nil, err
		case inside:
		case long:
			p.add(Entry{Kind: Note, Text: "An event of more than 2 MiB is left out. The raw file has it."})
		default:
			for _, e := range entriesOf(bytes.TrimSpace(line)) {
				text += p.add(e)
			}
		}
		p.Next, inside = p.Next+int64(len(line)), long
	}
	p.More = p.Next < size
	return p, nil
}

// add returns how much text it kept.
func (p *Page) add(e Entry) int {
	if over := len(e.Text) - maxEntry; over > 0 {
		head, tail := e.Text[:maxEntry/2], e.Text[len(e.Text)-maxEntry/2:]
		e.Text = strings.ToValidUTF8(fmt.Sprintf("%s\n[… %d bytes left out …]\n%s", head, over, tail), "")
	}
	if n := len(p.Entries); n > 0 && e.continues(p.Entries[n-1]) {
		p.Entries[n-1].Text += e.Text
	} else {
		p.Entries = append(p.Entries, e)
	}
	return len(e.Text)
}

func (e Entry) continues(last Entry) bool {
	return e.Part && last.Part && e.Kind == last.Kind && len(last.Text) < maxEntry
}
