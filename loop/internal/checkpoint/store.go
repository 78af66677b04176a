// Package checkpoint holds the checkpoints of a run: file contents, folder listings and manifests,
// each stored once in an append-only file. docs/formats.md gives the bytes.
package checkpoint

import (
	"bufio"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/vernier-loops/vernier/internal/disk"
)

// The store is one append-only file of records: a kind, a size, a sum and the content.
const (
	headerSize = 1 + 8 + sha1.Size

	objectRecord = 'o'
	baseRecord   = 'b' // the commit whose blobs need not be stored
	syncedRecord = 's' // written after a sync: the offset below which records are whole
)

type extent struct{ offset, size int64 }

// Store holds the checkpoints of one run. It is safe for concurrent use.
type Store struct {
	folder    string
	shards    shardCache
	baseBlobs baseBlobs

	mu       sync.Mutex
	file     *os.File
	writable bool
	objects  map[Sum]extent
	base     *extent
	end      int64 // of the last whole record
	unsynced bool
	created  bool // the file's name is not yet durable
}

// Open returns the store in dir, which is created on first need.
func Open(dir string) *Store {
	return &Store{folder: dir, objects: map[Sum]extent{}}
}

func (s *Store) path() string { return filepath.Join(s.folder, "objects") }

// load indexes the records that other processes have added, up to a torn one,
// and returns the size of the file.
func (s *Store) load() (int64, error) {
	if s.file == nil {
		f, err := os.Open(s.path())
		if errors.Is(err, fs.ErrNotExist) {
			return 0, nil
		} else if err != nil {
			return 0, err
		}
		s.file = f
	}
	size, err := s.file.Seek(0, io.SeekEnd)
	if err != nil || size == s.end {
		return size, err
	}
	type record struct {
		extent
		kind byte
		id   Sum
	}
	var records []record
	var synced int64
	r := bufio.NewReader(io.NewSectionReader(s.file, s.end, size))
	for at := s.end + headerSize; at <= size; at += headerSize {
		var header [headerSize]byte
		if _, err := io.ReadFull(r, header[:]); err != nil {
			break
		}
		n := int64(binary.BigEndian.Uint64(header[1:]))
		if header[0] == 0 || n < 0 || n > size-at {
			break
		}
		if header[0] == syncedRecord {
			synced = int64(binary.BigEndian.Uint64(header[9:]))
		}
		records = append(records, record{extent{at, n}, header[0], Sum(header[9:])})
		at += n
		if n <= int64(r.Buffered()) {
			_, _ = r.Discard(int(n))
		} else {
			r.Reset(io.NewSectionReader(s.file, at, size))
		}
	}
	for _, r := range records {
		if r.kind != syncedRecord && r.offset+r.size > synced {
			if _, err := io.Copy(io.Discard, s.reader(r.id, r.extent)); errors.Is(err, ErrDamaged) {
				break
			} else if err != nil {
				return 0, err
			}
			s.unsynced = true
		}
		s.index(r.kind, r.id, r.extent)
	}
	return size, nil
}

func (s *Store) index(kind byte, id Sum, at extent) {
	switch {
	case kind == objectRecord:
		s.objects[id] = at
	case kind == baseRecord && s.base == nil:
		s.base = &at
	}
	s.end = at.offset + at.size
}

// appending calls write with the file locked and cut to its last whole record. The caller holds mu.
func (s *Store) appending(write func() error) error {
	if !s.writable {
		if err := os.MkdirAll(s.folder, 0o700); err != nil {
			return err
		}
		f, err := os.OpenFile(s.path(), os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		// A reader may still use the earlier descriptor; it is closed when collected.
		s.file, s.writable, s.created = f, true, s.end == 0
	}
	fd := int(s.file.Fd())
	if err := disk.Retry(func() error { return unix.Flock(fd, unix.LOCK_EX) }); err != nil {
		return fmt.Errorf("lock %s: %w", s.path(), err)
	}
	defer func() { _ = unix.Flock(fd, unix.LOCK_UN) }()
	size, err := s.load()
	if err == nil && size < s.end {
		err = s.lost()
	} else if err == nil && size > s.end {
		err = s.file.Truncate(s.end)
	}
	if err != nil {
		return err
	}
	if err = write(); err != nil {
		_ = s.file.Truncate(s.end) // gives a full disk its space back
	}
	return err
}

func (s *Store) lost() error {
	return fmt.Errorf("the checkpoints in %s were deleted or replaced while in use", s.folder)
}

func header(kind byte, id Sum, size int64) []byte {
	return append(binary.BigEndian.AppendUint64([]byte{kind}, uint64(size)), id...)
}

func (s *Store) add(kind byte, id Sum, data []byte) error {
	return s.appending(func() error {
		size := int64(len(data))
		if _, err := s.file.WriteAt(append(header(kind, id, size), data...), s.end); err != nil {
			return err
		}
		s.index(kind, id, extent{s.end + headerSize, size})
		s.unsynced = s.unsynced || kind != syncedRecord
		return nil
	})
}

// Put stores data unless it is there. It is durable after the next commit.
func (s *Store) Put(data []byte) (Sum, error) {
	id := SumOf(data)
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.objects[id]; ok {
		return id, nil
	}
	return id, s.add(objectRecord, id, data)
}

// PutStream stores the next size bytes of r, and returns io.EOF if it has fewer.
func (s *Store) PutStream(r io.Reader, size int64) (id Sum, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err = s.appending(func() error {
		h, at := NewHash(size), extent{s.end + headerSize, size}
		if _, err := io.CopyN(io.MultiWriter(h, io.NewOffsetWriter(s.file, at.offset)), r, size); err != nil {
			return err
		}
		id = Sum(h.Sum(nil))
		if _, err := s.file.WriteAt(header(objectRecord, id, size), s.end); err != nil {
			return err
		}
		s.index(objectRecord, id, at)
		s.unsynced = true
		return nil
	})
	return id, err
}

// Commit makes all that was put durable.
func (s *Store) Commit() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.unsynced {
		return nil
	}
	if err := s.file.Sync(); err != nil {
		return err
	}
	open, _ := s.file.Stat()
	if named, err := os.Stat(s.path()); err != nil || !os.SameFile(open, named) {
		return s.lost()
	}
	if s.created {
		if err := errors.Join(disk.SyncFolder(s.folder), disk.SyncFolder(filepath.Dir(s.folder))); err != nil {
			return err
		}
	}
	s.unsynced, s.created = false, false
	var offset [sha1.Size]byte
	binary.BigEndian.PutUint64(offset[:], uint64(s.end))
	return s.add(syncedRecord, Sum(offset[:]), nil)
}

// Refresh takes in what other processes have stored.
func (s *Store) Refresh() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.load()
	return err
}

func (s *Store) Has(id Sum) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ok := s.objects[id]
	return ok
}

// open returns nil if the store does not hold id.
func (s *Store) open(id Sum) *content {
	s.mu.Lock()
	defer s.mu.Unlock()
	at, ok := s.objects[id]
	if !ok {
		return nil
	}
	return s.reader(id, at)
}

func (s *Store) reader(id Sum, at extent) *content {
	return newContent(io.NewSectionReader(s.file, at.offset, at.size), id, at.size, s.path())
}

func (s *Store) read(id Sum) ([]byte, error) {
	c := s.open(id)
	if c == nil {
		return nil, fmt.Errorf("%s lacks %s: the run's checkpoints were deleted or are damaged", s.path(), id)
	}
	return c.Bytes()
}

// Dir returns the folder of the store.
func (s *Store) Dir() string { return s.folder }
