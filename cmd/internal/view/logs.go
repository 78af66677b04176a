package view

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

	"github.com/vernier-loops/vernier/journal"
)

// parts gives the end of the name of each evidence file, by role.
var parts = [...][2]string{
	{"events", "-events.jsonl"}, {"stdout", "-stdout.log"}, {"stderr", "-stderr.log"}, {"final", "-final.md"},
	{"log", "-output.log"}, {"prompt", "-prompt.md"},
}

// Parts returns the roles of an attempt's evidence files.
func Parts() []string { return []string{"prompt", "events", "final", "stdout", "stderr"} }

// Log is what one attempt printed.
type Log struct {
	journal.Place
	dir, part, prefix string
	result            *journal.Result
	decision          *journal.Decision

	offset int64
	headed bool
}

// Path returns the file that holds the log so far, or "" if there is none.
// With no part asked for, that is the first stream that printed and, once
// another has, the file that joins them, which begins with the same bytes.
func (l *Log) Path() (path string) {
	for _, part := range parts {
		role := part[0]
		if role != l.part && (l.part != "" || role == "prompt" || path != "" && role != "log") {
			continue
		}
		name := l.prefix + part[1]
		if l.prefix == "" && l.result != nil {
			// The Node.js tool names its files only in the result.
			if i := slices.IndexFunc(
				l.result.Evidence, func(e journal.Evidence) bool { return e.Role == role },
			); i >= 0 {
				name = l.result.Evidence[i].Path
			}
		}
		// An agent that swaps its log for a link or a pipe gets nothing shown through it.
		if info, err := os.Lstat(
			filepath.Join(l.dir, name),
		); err == nil && info.Mode().IsRegular() &&
			filepath.IsLocal(name) {
			path = filepath.Join(l.dir, name)
		}
	}
	return path
}

// Logs writes what the attempts of a run print, as its records come in.
type Logs struct {
	// Dir is the run's folder. Step and Part, if set, choose attempts and one of their files.
	Dir, Step, Part string
	// Bare leaves out the lines that say whose text follows and how it ended.
	Bare, Color bool

	// Open holds the attempts that Write has not finished with, oldest first.
	Open    []*Log
	latest  map[string]*Log
	current *Log
	buffer  []byte
}

// Add takes the next record.
func (s *Logs) Add(r *journal.Record) {
	l := s.latest[r.Address]
	switch {
	case r.Started != nil && (s.Step == "" || r.Within(s.Step)):
		if s.latest == nil {
			s.latest = map[string]*Log{}
		}
		l = &Log{Place: r.Place, dir: s.Dir, part: s.Part, prefix: r.Started.Files}
		s.latest[r.Address], s.Open = l, append(s.Open, l)
	case l == nil:
	case r.Result != nil:
		l.result = &journal.Result{Evidence: r.Result.Evidence}
	case r.Decision != nil:
		l.decision = r.Decision
		delete(s.latest, r.Address)
	}
}

// Write writes what is new. A line that is not yet whole waits, unless this is the last call.
func (s *Logs) Write(w io.Writer, last bool) error {
	for _, l := range s.Open {
		if err := s.copy(w, l, last || l.result != nil); err != nil {
			return err
		}
		if d := l.decision; d != nil && !s.Bare {
			// The rest of a summary repeats what was printed.
			first, _, _ := strings.Cut(d.Summary, "\n")
			if _, err := fmt.Fprintln(
				w, decisionStyle(d).Paint(s.Color, decisionMark(d)+" "+Line(Uncolored(first))),
			); err != nil {
				return err
			}
			s.current = nil
		}
	}
	s.Open = slices.DeleteFunc(s.Open, func(l *Log) bool { return l.decision != nil })
	return nil
}

func (s *Logs) copy(w io.Writer, l *Log, whole bool) error {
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
		text := Safe(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(Uncolored(string(chunk))))
		if text != "" && s.current != l && !s.Bare {
			title := "==> " + l.Address
			if l.headed {
				title += ", continued"
			}
			text, s.current, l.headed = Bold.Paint(s.Color, Line(title))+"\n"+text, l, true
		}
		if atEnd && text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		if _, err := io.WriteString(w, text); err != nil || atEnd {
			return err
		}
	}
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
