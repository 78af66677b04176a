package checkpoint

import (
	"bytes"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"strconv"
)

// A Sum names content by the raw bytes of its git blob id. "" is no content.
type Sum string

// SumSize is the length of a Sum in bytes.
const SumSize = sha1.Size

func (s Sum) String() string { return hex.EncodeToString([]byte(s)) }

// ParseSum reads a Sum from its hex digits.
func ParseSum(text string) Sum {
	raw, _ := hex.DecodeString(text)
	return Sum(raw)
}

// NewHash returns the hash that gives the Sum of size bytes.
func NewHash(size int64) hash.Hash {
	h := sha1.New()
	h.Write(append(strconv.AppendInt([]byte("blob "), size, 10), 0))
	return h
}

// SumOf returns the name of data.
func SumOf(data []byte) Sum {
	h := NewHash(int64(len(data)))
	h.Write(data)
	return Sum(h.Sum(nil))
}

// Size returns that of stored content, or 0 if the store does not hold it.
func (s *Store) Size(id Sum) int64 {
	if c := s.open(id); c != nil {
		return c.Size
	}
	return 0
}

// ErrDamaged is in the error about stored bytes that are not as they were written.
var ErrDamaged = errors.New("damaged")

// content reads a stored file, and fails at its end unless it matches its sum.
type content struct {
	r      io.Reader
	hash   hash.Hash
	id     Sum
	Size   int64
	source string
}

func newContent(r io.Reader, id Sum, size int64, source string) *content {
	return &content{r, NewHash(size), id, size, source}
}

func (c *content) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.hash.Write(p[:n])
	if errors.Is(err, io.EOF) && Sum(c.hash.Sum(nil)) != c.id {
		err = fmt.Errorf("%s is %w: the content of %s does not match its checksum", c.source, ErrDamaged, c.id)
	}
	return n, err
}

func (c *content) Bytes() ([]byte, error) {
	b := bytes.NewBuffer(make([]byte, 0, c.Size+bytes.MinRead))
	_, err := b.ReadFrom(c)
	return b.Bytes(), err
}
