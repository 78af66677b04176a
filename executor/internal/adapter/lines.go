package adapter

import (
	"bytes"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// maxLine is the longest event that is parsed.
const maxLine = 16 << 20

// lines is a writer that passes on whole lines of at most limit bytes.
type lines struct {
	limit int
	// If these are set, a line that opens with a brace is copied to json and heard, and any other only copied to other.
	json, other io.Writer
	hear        func(line []byte)

	heard, skipped int

	// held has the start of a line. It is mapped apart from the heap, where the
	// collector would let as much garbage again pile up beside it.
	held        []byte
	size        int
	begun, text bool
}

func (l *lines) Write(p []byte) (int, error) {
	if l.hear == nil {
		return len(p), nil
	}
	for rest := p; len(rest) > 0; {
		if !l.begun {
			l.begun, l.text = true, l.json != nil && rest[0] != '{'
		}
		run := l.run(rest)
		rest = rest[len(run):]
		to := l.json
		if l.text {
			to = l.other
		}
		if to != nil {
			if _, err := to.Write(run); err != nil {
				return 0, err
			}
		}
		if !l.text {
			if err := l.split(run); err != nil {
				return 0, err
			}
		}
		l.begun = run[len(run)-1] != '\n'
	}
	return len(p), nil
}

// run returns the leading lines of p that go where its first one goes, so that they take one write.
func (l *lines) run(p []byte) []byte {
	for end := 0; l.json != nil; {
		n := bytes.IndexByte(p[end:], '\n')
		if end += n + 1; n < 0 || end == len(p) {
			break
		}
		if l.text == (p[end] == '{') {
			return p[:end]
		}
	}
	return p
}

func (l *lines) split(p []byte) (err error) {
	for len(p) > 0 {
		part, rest, ended := bytes.Cut(p, []byte{'\n'})
		p = rest
		if ended && l.size == 0 && len(part) <= l.limit {
			l.heard++
			l.hear(part)
			continue
		}
		if l.held == nil {
			if l.held, err = unix.Mmap(
				-1, 0, l.limit, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE,
			); err != nil {
				return err
			}
		}
		if l.size+len(part) <= l.limit {
			copy(l.held[l.size:], part)
		}
		if l.size += len(part); ended {
			l.flush()
		}
	}
	return nil
}

func (l *lines) flush() {
	if l.size > l.limit {
		l.skipped++
	} else if l.size > 0 {
		l.heard++
		l.hear(l.held[:l.size])
	}
	l.size = 0
}

// close passes on a last line that has no end.
func (l *lines) close() {
	l.flush()
	if l.held != nil {
		_ = unix.Munmap(l.held)
	}
}

// ScanLines passes on each line of a file that is short enough to be an event.
func ScanLines(path string, hear func(line []byte)) {
	if f, err := os.Open(path); err == nil {
		defer f.Close()
		split := &lines{limit: maxLine, hear: hear}
		defer split.close()
		_, _ = io.Copy(split, f)
	}
}

// FollowLines is ScanLines for a file that is still written. It starts at a byte, and returns where to start next.
func FollowLines(path string, from int64, hear func(line []byte)) (next int64) {
	f, err := os.Open(path)
	if err != nil {
		return from
	}
	defer f.Close()
	split := &lines{limit: maxLine, hear: hear}
	defer split.close()
	n, _ := io.Copy(split, io.NewSectionReader(f, from, 1<<62))
	// A last line with no end is read again next time.
	unfinished := int64(split.size)
	split.size = 0
	return from + n - unfinished
}
