package checkpoint

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
)

// worthSharing is the size from which a store's file is linked and not copied.
const worthSharing = 1 << 20

// ShareWith makes a new store in dir that holds all that this one holds now, and needs it no further.
//
// A large file is shared by a hard link, so its bytes stay until the last store that has it is deleted. That is
// safe while this store grows, as whole records never change, and the new store reads only those that are there now.
func (s *Store) ShareWith(dir string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.load(); err != nil {
		return err
	}
	if s.file == nil {
		return fmt.Errorf("%s: %w", s.path(), fs.ErrNotExist)
	}
	if s.unsynced {
		if err := s.file.Sync(); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// What a killed call has left must not be written through, as it may be a link.
	for _, name := range append([]string{runfolder.ObjectsName, s.nextSharedName()}, s.shared...) {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, name := range s.shared {
		if err := disk.Share(filepath.Join(s.folder, name), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	own := io.Reader(io.NewSectionReader(s.file, 0, s.end))
	if s.end >= worthSharing {
		if err := disk.Share(s.path(), filepath.Join(dir, s.nextSharedName())); err != nil {
			return err
		}
		own = bytes.NewReader(including(s.nextSharedName(), s.end))
	}
	err := disk.Write(filepath.Join(dir, runfolder.ObjectsName), 0o600, func(w io.Writer) error {
		_, err := io.Copy(w, own)
		return err
	})
	if err != nil {
		return err
	}
	return errors.Join(disk.SyncFolder(dir), disk.SyncFolder(filepath.Dir(dir)))
}

func (s *Store) nextSharedName() string { return runfolder.SharedName(len(s.shared) + 1) }

// including returns the records with which a store begins that includes the first bytes of a shared file.
func including(name string, size int64) (records []byte) {
	add := func(kind byte, data []byte) {
		r := record{extent{size: int64(len(data))}, kind, SumOf(data)}
		records = append(append(records, r.header()...), data...)
	}
	add(formatRecord, []byte(strconv.Itoa(latestFormat)))
	add(sharedRecord, append(binary.BigEndian.AppendUint64(nil, uint64(size)), name...))
	return records
}

// indexShared takes in the records of the file that r includes.
func (s *Store) indexShared(r record) error {
	data, err := r.content(r.id).Bytes()
	if err != nil {
		return err
	}
	if len(data) < 8 || !runfolder.IsShared(string(data[8:])) || slices.Contains(s.shared, string(data[8:])) {
		return r.damaged()
	}
	size, name := int64(binary.BigEndian.Uint64(data)), string(data[8:])
	// It is listed first, so that a file that includes itself is found out, and unlisted if it cannot be read.
	before := len(s.shared)
	s.shared = append(s.shared, name)
	if err := s.indexFile(filepath.Join(s.folder, name), size); err != nil {
		s.shared = s.shared[:before]
		return err
	}
	return nil
}

// indexFile takes in the first size bytes of a file, which were whole when it was shared.
func (s *Store) indexFile(path string, size int64) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("the run's checkpoints were deleted or are %w: %w", ErrDamaged, err)
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	records, _ := readRecords(file, 0, min(size, info.Size()))
	if len(records) == 0 || records[len(records)-1].end() != size {
		return fmt.Errorf("%s is %w: its first %d bytes are not all there", path, ErrDamaged, size)
	}
	for _, r := range records {
		if err := s.index(r); err != nil {
			return err
		}
	}
	return nil
}
