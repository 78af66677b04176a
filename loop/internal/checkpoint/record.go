package checkpoint

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
)

// latestFormat is the highest that this version reads. A store stays in format 1 until it needs more.
const latestFormat = 2

// A store's file is a series of records: a kind, a size, a sum and the content.
const (
	headerSize = 1 + 8 + SumSize

	objectRecord = 'o'
	baseRecord   = 'b' // the commit whose blobs need not be stored
	syncedRecord = 's' // written after a sync: the offset below which records are whole

	// Format 2 added these.
	formatRecord  = 'v' // the format of the records after it
	chunkedRecord = 'c' // a large file, as a list of objects
	sharedRecord  = 'i' // includes the start of another store's file
)

// An extent is where a record's content lies.
type extent struct {
	file         *os.File
	offset, size int64
}

func (e extent) end() int64 { return e.offset + e.size }

func (e extent) section() *io.SectionReader { return io.NewSectionReader(e.file, e.offset, e.size) }

func (e extent) content(id Sum) *content { return newContent(e.section(), id, e.size, e.file.Name()) }

// An object is stored content. For a file in chunks, its extent is the list of their sums.
type object struct {
	extent
	joinedSize int64
}

func (o object) chunked() bool { return o.joinedSize > 0 }

type record struct {
	extent
	kind byte
	id   Sum
}

func (r record) header() []byte {
	return append(binary.BigEndian.AppendUint64([]byte{r.kind}, uint64(r.size)), r.id...)
}

// readRecords lists the records of a file between two offsets, up to one that is cut short.
// synced is the offset below which they are known to be whole.
func readRecords(file *os.File, start, end int64) (records []record, synced int64) {
	in := bufio.NewReader(io.NewSectionReader(file, start, end))
	for at := start + headerSize; at <= end; at += headerSize {
		var header [headerSize]byte
		if _, err := io.ReadFull(in, header[:]); err != nil {
			break
		}
		size := int64(binary.BigEndian.Uint64(header[1:]))
		if header[0] == 0 || size < 0 || size > end-at {
			break
		}
		if header[0] == syncedRecord {
			synced = int64(binary.BigEndian.Uint64(header[9:]))
		}
		records = append(records, record{extent{file, at, size}, header[0], Sum(header[9:])})
		at += size
		if size <= int64(in.Buffered()) {
			_, _ = in.Discard(int(size))
		} else {
			in.Reset(io.NewSectionReader(file, at, end))
		}
	}
	return records, synced
}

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
	records, synced := readRecords(s.file, s.end, size)
	for _, r := range records {
		if r.kind != syncedRecord && r.end() > synced {
			if _, err := io.Copy(io.Discard, r.content(r.id)); errors.Is(err, ErrDamaged) {
				break
			} else if err != nil {
				return 0, err
			}
			s.unsynced = true
		}
		if err := s.indexOwn(r); err != nil {
			return 0, err
		}
	}
	return size, nil
}

// indexOwn takes in the next record of the store's own file.
func (s *Store) indexOwn(r record) error {
	if err := s.index(r); err != nil {
		return err
	}
	s.end = r.end()
	return nil
}

func (s *Store) index(r record) error {
	switch r.kind {
	case objectRecord:
		s.objects[r.id] = object{extent: r.extent}
	case baseRecord:
		if s.base == nil {
			s.base = new(r.extent)
		}
	case formatRecord:
		return s.indexFormat(r)
	case chunkedRecord:
		return s.indexChunked(r)
	case sharedRecord:
		return s.indexShared(r)
	}
	return nil
}

func (s *Store) indexFormat(r record) error {
	text, err := r.content(r.id).Bytes()
	if err != nil {
		return err
	}
	format, err := strconv.Atoi(string(text))
	if err != nil || format > latestFormat {
		return fmt.Errorf("%s is in format %.20q, and this vernier reads up to format %d; upgrade it",
			r.file.Name(), text, latestFormat)
	}
	s.format = format
	return nil
}

func (r record) damaged() error {
	return fmt.Errorf("%s is %w: the record at byte %d cannot be read", r.file.Name(), ErrDamaged, r.offset-headerSize)
}

// A batch appends records that other processes see all at once, as its first header is written last.
// Until then they look like a write that was cut short, so a failure may take them back.
type batch struct {
	store   *Store
	records []record
	end     int64
	buffer  []byte
}

// newBatch begins records of the latest format. The caller is appending.
func (s *Store) newBatch() (*batch, error) {
	b := &batch{store: s, end: s.end}
	if s.format == latestFormat {
		return b, nil
	}
	text := []byte(strconv.Itoa(latestFormat))
	return b, b.add(formatRecord, SumOf(text), text)
}

func (b *batch) add(kind byte, id Sum, data []byte) error {
	r := record{extent{b.store.file, b.end + headerSize, int64(len(data))}, kind, id}
	b.buffer = append(append(b.buffer[:0], r.header()...), data...)
	if len(b.records) == 0 {
		b.buffer[0] = 0
	}
	_, err := r.file.WriteAt(b.buffer, b.end)
	b.records, b.end = append(b.records, r), r.end()
	return err
}

// finish makes the records part of the store. They are durable after the next commit.
func (b *batch) finish() error {
	s := b.store
	if _, err := s.file.WriteAt([]byte{b.records[0].kind}, s.end); err != nil {
		return err
	}
	s.unsynced = true
	for _, r := range b.records {
		if err := s.indexOwn(r); err != nil {
			return err
		}
	}
	return nil
}
