package journal

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/vernier-loops/vernier/internal/disk"
)

// flushAt bounds what a Writer holds back.
const flushAt = 1 << 20

// Writer appends to a journal. Only the holder of the run's Lock may have one.
// Its first error is the result of every later call, so no record ever follows a gap.
type Writer struct {
	mu       sync.Mutex
	path     string
	file     *os.File
	identity fs.FileInfo
	chain    chain
	pending  bytes.Buffer
	// size is the length of the file without a torn line.
	size int64
	// torn and unended describe the last line as Open found it.
	torn, unended bool
	// created says that the file's name has yet to be made durable.
	created, unsynced bool
	err               error
}

// Create starts a journal. It fails if the file exists.
func Create(path string) (*Writer, error) {
	w := &Writer{path: path, created: true}
	if err := w.open(os.O_CREATE | os.O_EXCL); err != nil {
		return nil, err
	}
	return w, nil
}

// Open reads a journal as Read does, and goes on from its end. The file stays as
// it is until something is written; a torn last line is cut then.
func Open(path string) (*Writer, []Record, error) {
	f := Follow(path)
	records, err := f.Next()
	if f.node != nil {
		err = &FormatError{Path: path}
	}
	if err != nil {
		return nil, records, err
	}
	// What a killed driver wrote may not be durable, and the new one is about to act on it.
	w := &Writer{
		path:     path,
		chain:    f.chain,
		size:     f.offset,
		torn:     f.size > f.offset,
		unended:  f.unended,
		unsynced: true,
	}
	if err := w.open(0); err != nil {
		return nil, records, err
	}
	return w, records, nil
}

func (w *Writer) open(flags int) (err error) {
	if w.file, err = os.OpenFile(w.path, os.O_WRONLY|os.O_APPEND|flags, 0o600); err != nil {
		return w.fail(err)
	}
	if w.identity, err = w.file.Stat(); err != nil {
		w.file.Close()
	}
	return w.fail(err)
}

// Append sets r's Seq and Sum, its At if that is zero, and a meta record's
// Format. The record is in the file after Flush, and durable after Sync.
func (w *Writer) Append(r *Record) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return w.err
	}
	if r.At.IsZero() {
		r.At = time.Now()
	}
	r.At, r.Seq = r.At.UTC().Truncate(time.Millisecond), w.chain.seq+1
	// An empty payload is filled in, so that the caller's record is the one that a reader will get.
	r.payload()
	if r.Meta != nil && r.Meta.Format == 0 {
		r.Meta.Format = Format
	}
	if w.unended {
		w.pending.WriteByte('\n')
		w.unended = false
	}
	start := w.pending.Len()
	if err := r.encode(&w.pending); err != nil {
		// The records before this one are sound, and may be paid work.
		w.pending.Truncate(start)
		_ = w.flush()
		return w.fail(fmt.Errorf("its %s record is not JSON: %w", r.Type, err))
	}
	r.Sum = w.chain.next(w.pending.Bytes()[start:])
	w.pending.WriteString(sumOpening + r.Sum + sumClosing + "\n")
	w.chain.seq, w.chain.sum = r.Seq, r.Sum
	if w.pending.Len() >= flushAt {
		return w.flush()
	}
	return nil
}

// Flush writes the appended records, so that readers see them and they outlive a kill.
func (w *Writer) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.flush()
}

func (w *Writer) flush() error {
	if w.err != nil || w.pending.Len() == 0 {
		return w.err
	}
	if w.torn {
		if err := w.file.Truncate(w.size); err != nil {
			return w.fail(err)
		}
		w.torn = false
	}
	n, err := w.file.Write(w.pending.Bytes())
	w.size += int64(n)
	w.pending.Reset()
	w.unsynced = true
	return w.fail(err)
}

// Sync makes the appended records durable, with one write and one fdatasync.
// It fails if the journal was deleted, replaced or written to by someone else.
func (w *Writer) Sync() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.sync()
}

func (w *Writer) sync() error {
	if w.flush() != nil || !w.unsynced {
		return w.err
	}
	if err := syncData(w.file); err != nil {
		return w.fail(err)
	}
	if w.created {
		// Some file systems refuse this, and have no need of it.
		_ = disk.SyncFolder(filepath.Dir(w.path))
	}
	w.created, w.unsynced = false, false
	switch now, err := os.Stat(w.path); {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return w.fail(
			errors.New("it was deleted or moved during the run; set VERNIER_HOME to keep runs out of a step's reach"),
		)
	case err != nil:
		return w.fail(err)
	case !os.SameFile(now, w.identity):
		return w.fail(errors.New("it was replaced by another file during the run"))
	case now.Size() != w.size && !w.torn:
		return w.fail(errors.New("another program wrote to it during the run"))
	}
	return nil
}

// Close syncs and closes the journal.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if errors.Is(w.err, fs.ErrClosed) {
		return nil
	}
	_ = w.sync()
	err := w.fail(w.file.Close())
	_ = w.fail(fs.ErrClosed)
	return err
}

// fail keeps the first error, and returns it.
func (w *Writer) fail(err error) error {
	if w.err == nil && err != nil {
		w.err = cannotWrite("the journal "+w.path, err)
	}
	return w.err
}

func cannotWrite(what string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("cannot write %s: the disk is full (%w); free some space, then resume the run", what, err)
	}
	return fmt.Errorf("cannot write %s: %w", what, err)
}
