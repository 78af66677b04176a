package checkpoint

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/restic/chunker"
)

// A large file is cut where its content says, so an edit leaves all chunks but those around it as they were.
// Readers need none of these values. Other ones would only keep new chunks from matching stored ones.
const (
	minChunk = 16 << 10
	maxChunk = 256 << 10
	// cutBits gives a cut every 32 KiB past minChunk, on average.
	cutBits    = 15
	polynomial = chunker.Pol(0x3DA3358B4DC173)
)

// chunkedHead is the size of what precedes the chunks' sums in a record: the file's sum and its size.
const chunkedHead = SumSize + 8

// PutStream stores the next size bytes of r, and returns io.EOF if it has fewer.
// Of a large file it adds only the chunks that are new.
func (s *Store) PutStream(r io.Reader, size int64) (id Sum, err error) {
	if size <= maxChunk {
		data := make([]byte, size)
		if _, err := io.ReadFull(r, data); errors.Is(err, io.ErrUnexpectedEOF) {
			return "", io.EOF
		} else if err != nil {
			return "", err
		}
		return s.Put(data)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	err = s.appending(func() error {
		b, err := s.newBatch()
		if err != nil {
			return err
		}
		whole := NewHash(size)
		sums, err := b.addChunks(io.TeeReader(r, whole), size)
		if err != nil {
			return err
		}
		id = Sum(whole.Sum(nil))
		list := slices.Concat([]byte(id), binary.BigEndian.AppendUint64(nil, uint64(size)), sums)
		if err := b.add(chunkedRecord, SumOf(list), list); err != nil {
			return err
		}
		return b.finish()
	})
	return id, err
}

// addChunks adds those chunks of the next size bytes that the store lacks, and returns the sums of all.
func (b *batch) addChunks(r io.Reader, size int64) (sums []byte, _ error) {
	chunks := chunker.New(io.LimitReader(r, size), polynomial,
		chunker.WithBoundaries(minChunk, maxChunk), chunker.WithAverageBits(cutBits))
	buffer, added := make([]byte, maxChunk), map[Sum]bool{}
	for left := size; left > 0; {
		chunk, err := chunks.Next(buffer)
		if err != nil {
			return nil, err
		}
		left -= int64(chunk.Length)
		id := SumOf(chunk.Data)
		sums = append(sums, id...)
		if _, stored := b.store.objects[id]; stored || added[id] {
			continue
		}
		added[id] = true
		if err := b.add(objectRecord, id, chunk.Data); err != nil {
			return nil, err
		}
	}
	return sums, nil
}

func (s *Store) indexChunked(r record) error {
	var head [chunkedHead]byte
	if r.size < chunkedHead || (r.size-chunkedHead)%SumSize != 0 {
		return r.damaged()
	}
	if _, err := r.file.ReadAt(head[:], r.offset); err != nil {
		return err
	}
	size, count := int64(binary.BigEndian.Uint64(head[SumSize:])), (r.size-chunkedHead)/SumSize
	if size <= 0 || size > count*maxChunk {
		return r.damaged()
	}
	s.objects[Sum(head[:SumSize])] = object{extent{r.file, r.offset + chunkedHead, r.size - chunkedHead}, size}
	return nil
}

// A chunkReader reads the chunks of a file in turn. The file's own sum checks them.
type chunkReader struct {
	store *Store
	sums  *bufio.Reader
	chunk io.LimitedReader
}

func (s *Store) newChunkReader(o object) *chunkReader {
	return &chunkReader{store: s, sums: bufio.NewReader(o.section())}
}

func (c *chunkReader) Read(p []byte) (int, error) {
	for c.chunk.N == 0 {
		var sum [SumSize]byte
		if _, err := io.ReadFull(c.sums, sum[:]); err != nil {
			return 0, err
		}
		c.store.mu.Lock()
		next, stored := c.store.objects[Sum(sum[:])]
		c.store.mu.Unlock()
		if !stored || next.chunked() {
			return 0, fmt.Errorf("%s is %w: it lacks the chunk %s", c.store.path(), ErrDamaged, Sum(sum[:]))
		}
		c.chunk = io.LimitedReader{R: next.section(), N: next.size}
	}
	return c.chunk.Read(p)
}
