package journal

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
)

// FileName is the journal's name in a run's folder.
const FileName = "journal.jsonl"

// Read returns the records of a journal, and verifies their chain. A torn last
// line is ignored. With a *DamageError come the records before the damage. A
// newer format gives a *FormatError. A journal of the Node.js tool has Meta.Format 0.
func Read(path string) ([]Record, error) { return Follow(path).Next() }

// Scan is Read for one record at a time. The record is reused once each returns; its payload is not.
func Scan(path string, each func(*Record)) error { return Follow(path).scan(each) }

// Follower reads a journal that is still being written.
type Follower struct {
	path string
	chain
	// offset is the end of what was accepted, which holds that many line ends.
	offset int64
	lines  int
	// unended says that the last record lacks only its line end.
	unended bool
	// size is that of the file when it was last opened.
	size int64
}

// Follow starts at the top of a journal. It does no I/O.
func Follow(path string) *Follower { return &Follower{path: path} }

// Next returns the records that were added since the last call. It never waits.
func (f *Follower) Next() ([]Record, error) {
	var records []Record
	start := f.offset
	err := f.scan(func(r *Record) {
		if n := len(records); n == cap(records) && n >= 256 {
			// Records are large, and growing by quarters would copy each of them five times.
			expected := (f.size - f.offset) * int64(n) / (f.offset - start)
			records = slices.Grow(records, min(int(max(expected, 0))*11/10+1, 256*n))
		}
		records = append(records, *r)
	})
	return records, err
}

func (f *Follower) scan(each func(*Record)) error {
	// Opening a named pipe would otherwise wait for ever.
	file, err := os.OpenFile(f.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a file", f.path)
	case info.Size() < f.offset:
		return &DamageError{f.path, max(f.lines, 1), "the file became shorter while it was followed"}
	}
	f.size = info.Size()
	left := f.size - f.offset
	reader := bufio.NewReaderSize(io.NewSectionReader(file, f.offset, left), int(min(left, 256<<10)))
	var r Record
	for {
		raw, err := readLine(reader)
		ended := err == nil
		if !ended && !errors.Is(err, io.EOF) {
			return err
		}
		line := bytes.TrimRight(raw, " \t\r\n")
		if f.offset == 0 {
			line = bytes.TrimPrefix(line, []byte("\ufeff"))
		}
		if len(line) > 0 {
			if f.seq == 0 {
				if format := f.begin(line); format > Format {
					return &FormatError{f.path, format}
				}
			}
			if fault := f.accept(line, &r); fault != "" && ended {
				return &DamageError{f.path, f.lines + 1, fault}
			} else if fault != "" {
				return nil
			}
		} else if !ended {
			return nil
		}
		f.offset += int64(len(raw))
		f.unended = !ended
		if ended {
			f.lines++
		}
		if len(line) > 0 {
			each(&r)
		}
	}
}

// readLine returns bytes that are good until the next read.
func readLine(r *bufio.Reader) ([]byte, error) {
	line, err := r.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		return line, err
	}
	line = bytes.Clone(line)
	rest, err := r.ReadBytes('\n')
	return append(line, rest...), err
}
