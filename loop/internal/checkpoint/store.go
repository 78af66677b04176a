// Package checkpoint holds the checkpoints of a run: file contents, folder listings and manifests,
// each stored once in an append-only file. docs/formats.md gives the bytes.
package checkpoint

import (
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
)

// Store holds the checkpoints of one run. It is safe for concurrent use.
type Store struct {
	folder    string
	shards    shardCache
	baseBlobs baseBlobs

	mu       sync.Mutex
	file     *os.File
	writable bool
	objects  map[Sum]object
	base     *extent
	format   int      // 1 until a record says otherwise
	shared   []string // the names of the files that it shares with other stores
	end      int64    // of the last whole record
	unsynced bool
	created  bool // the file's name is not yet durable
}

// Open returns the store in dir, which is created on first need.
func Open(dir string) *Store {
	return &Store{folder: dir, objects: map[Sum]object{}, format: 1}
}

func (s *Store) path() string { return filepath.Join(s.folder, runfolder.ObjectsName) }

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

func (s *Store) add(kind byte, id Sum, data []byte) error {
	return s.appending(func() error {
		r := record{kind: kind, id: id, extent: extent{s.file, s.end + headerSize, int64(len(data))}}
		if _, err := s.file.WriteAt(append(r.header(), data...), s.end); err != nil {
			return err
		}
		s.unsynced = s.unsynced || kind != syncedRecord
		return s.indexOwn(r)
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
	o, ok := s.objects[id]
	switch {
	case !ok:
		return nil
	case o.chunked():
		return newContent(s.newChunkReader(o), id, o.joinedSize, s.path())
	}
	return o.content(id)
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
