package report

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/internal/transcript"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
)

// Parts returns what can be asked for: the transcript, and the roles of the evidence files.
func Parts() []string {
	return []string{
		PartTranscript, stored.RolePrompt, stored.RoleEvents, stored.RoleFinal, stored.RoleStdout, stored.RoleStderr,
	}
}

// Log is what one attempt printed.
type Log struct {
	journal.Place
	attempt   *history.Row
	dir, part string

	offset int64
	titled bool
	told   conversation
}

// Path returns the file that holds the log so far, or "" if there is none.
// With no part asked for, that is the first stream that printed and, once
// another has, the file that joins them, which begins with the same bytes.
func (l *Log) Path() string {
	if l.part != "" && l.part != PartTranscript {
		return l.pathOf(l.part)
	}
	return l.pathOf(stored.RoleLog, stored.RoleEvents, stored.RoleStdout, stored.RoleStderr, stored.RoleFinal)
}

// pathOf returns the first of these evidence files that is there, or "".
func (l *Log) pathOf(roles ...string) string {
	for _, role := range roles {
		name := l.nameOf(role)
		// An agent that swaps its log for a link or a pipe gets nothing shown through it.
		info, err := os.Lstat(filepath.Join(l.dir, name))
		if err == nil && info.Mode().IsRegular() && filepath.IsLocal(name) {
			return filepath.Join(l.dir, name)
		}
	}
	return ""
}

func (l *Log) nameOf(role string) string {
	prefix, result := l.attempt.Started.Files, l.attempt.Result
	if prefix == "" && result != nil {
		// The Node.js tool names its files only in the result.
		if i := slices.IndexFunc(result.Evidence, func(e journal.Evidence) bool { return e.Role == role }); i >= 0 {
			return result.Evidence[i].Path
		}
	}
	return runfolder.EvidenceName(prefix, role)
}

// Logs writes what the attempts of a run print, as its records come in.
type Logs struct {
	// Dir is the run's folder. Step and Part, if set, choose attempts and one of their files.
	Dir, Step, Part string
	// Bare leaves out the lines that say whose text follows and how it ended.
	Bare, Color bool

	// Open holds the attempts that Write has not finished with, oldest first.
	Open     []*Log
	timeline history.Timeline
	current  *Log
	buffer   []byte
}

// Add takes the next record.
func (s *Logs) Add(r *journal.Record) {
	row := s.timeline.Add(r)
	if r.Started != nil && (s.Step == "" || r.Within(s.Step)) {
		s.Open = append(s.Open, &Log{Place: r.Place, attempt: row, dir: s.Dir, part: s.Part})
	}
}

// Write writes what is new. A line that is not yet whole waits, unless this is the last call.
func (s *Logs) Write(w io.Writer, last bool) error {
	for _, l := range s.Open {
		if err := s.copy(w, l, last || l.attempt.Result != nil); err != nil {
			return err
		}
		if d := l.attempt.Judged; d != nil && !s.Bare {
			// The rest of a summary repeats what was printed.
			first, _, _ := strings.Cut(d.Summary, "\n")
			line := decisionMark(d) + " " + view.Line(view.Uncolored(first))
			if _, err := fmt.Fprintln(w, view.DecisionStyle(d).Paint(s.Color, line)); err != nil {
				return err
			}
			s.current = nil
		}
	}
	s.Open = slices.DeleteFunc(s.Open, func(l *Log) bool { return l.attempt.Judged != nil })
	return nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Write writes all of the log, with no line that names it.
func (l *Log) Write(w io.Writer) error { return (&Logs{Bare: true}).copy(w, l, true) }

func (s *Logs) copy(w io.Writer, l *Log, whole bool) error {
	if err := s.writePrompt(w, l); err != nil {
		return err
	}
	if l.isConversation() {
		return s.converse(w, l, whole)
	}
	path := l.Path()
	if path == "" {
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if s.buffer == nil {
		s.buffer = make([]byte, 64<<10)
	}
	for {
		n, err := f.ReadAt(s.buffer, l.offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		chunk, atEnd := s.buffer[:n], err != nil
		if !atEnd || !whole {
			chunk = chunk[:cutPoint(chunk, !atEnd)]
		}
		l.offset += int64(len(chunk))
		text := view.Safe(lineEnds.Replace(view.Uncolored(string(chunk))))
		if atEnd && text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		if err := s.say(w, l, text); err != nil || atEnd {
			return err
		}
	}
}

// say writes text of a log, after the line that names it if another's was written last.
func (s *Logs) say(w io.Writer, l *Log, text string) error {
	if text != "" && s.current != l && !s.Bare {
		text = s.switchTo(l) + text
	}
	_, err := io.WriteString(w, text)
	return err
}

// switchTo makes l the log that is being written, and returns the line that says so.
func (s *Logs) switchTo(l *Log) string {
	title := "==> " + l.Address
	if l.titled {
		title += ", continued"
	}
	start := ""
	if s.current != nil && s.current.told.last.Part {
		// The line of a streamed text was left open.
		start = s.current.told.next(transcript.Entry{}, false)
	}
	s.current, l.titled = l, true
	return start + view.Bold.Paint(s.Color, view.Line(title)) + "\n"
}

// cutPoint returns the end of a chunk's last whole line. A full chunk with none is cut between characters.
func cutPoint(chunk []byte, full bool) int {
	end := bytes.LastIndexByte(chunk, '\n') + 1
	if end > 0 || !full {
		return end
	}
	for end = len(chunk) - 1; end > len(chunk)-utf8.UTFMax && !utf8.RuneStart(chunk[end]); {
		end--
	}
	return end
}
