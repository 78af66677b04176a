package journal

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
)

const (
	sumOpening = `,"sum":"`
	sumClosing = `"}`
	sumDigits  = 16
	sumSize    = len(sumOpening) + sumDigits + len(sumClosing)
)

// chain is how far a journal has come.
type chain struct {
	seq  int
	sum  string
	hash hash.Hash
	// scratch and decoder save allocations for each line.
	scratch []byte
	decoder decoder
	// node is the meta record of a journal that the Node.js tool wrote, which has no chain.
	node *Meta
}

// next returns the sum of the next record, whose line begins with body.
func (c *chain) next(body []byte) string {
	if c.hash == nil {
		c.hash = sha256.New()
	}
	c.hash.Reset()
	c.scratch = append(c.scratch[:0], c.sum...)
	c.hash.Write(c.scratch)
	c.hash.Write(body)
	c.scratch = c.hash.Sum(c.scratch[:0])
	return hex.EncodeToString(c.scratch[:sumDigits/2])
}

// DamageError says that a journal is not as it was written.
type DamageError struct {
	Path string
	// Line counts from 1. The lines before it are sound.
	Line   int
	Reason string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s:%d: the journal is damaged: %s; restore the file from a copy, or start a new run",
		e.Path, e.Line, e.Reason)
}

// FormatError says that a journal is newer than this version, or, if Format
// is 0, that it is one of the Node.js tool's and cannot be added to.
type FormatError struct {
	Path   string
	Format int
}

func (e *FormatError) Error() string {
	if e.Format == 0 {
		return e.Path + " was written by the Node.js vernier: " +
			"this run can be shown, but it cannot go on; start a new run"
	}
	return fmt.Sprintf("%s has format %d, and this vernier reads up to format %d; upgrade vernier",
		e.Path, e.Format, Format)
}

// begin looks at the first line before it is verified, since another format may have another checksum.
// It returns the format.
func (c *chain) begin(line []byte) int {
	var first struct {
		Type   Type
		RunID  string
		Format *int
		Seq    *int
		Sum    *string
	}
	if json.Unmarshal(line, &first) != nil || first.Type != TypeMeta {
		return Format
	}
	if first.Format != nil {
		return *first.Format
	}
	if first.Seq == nil && first.Sum == nil {
		c.node = &Meta{RunID: first.RunID}
	}
	return 0
}

// accept decodes the next line into r, or says what is wrong with it.
func (c *chain) accept(line []byte, r *Record) (fault string) {
	if c.node != nil {
		if err := r.decodeNode(line, c.node.RunID); err != nil {
			return "the line is not a record"
		}
		c.seq++
		r.Seq = c.seq
		return ""
	}
	body := len(line) - sumSize
	hasSum := body > 0 && bytes.HasPrefix(line[body:], []byte(sumOpening)) && bytes.HasSuffix(line, []byte(sumClosing))
	if !hasSum || c.next(line[:body]) != string(line[body+len(sumOpening):][:sumDigits]) {
		return c.diagnose(line, hasSum)
	}
	if err := c.decoder.decode(line, r); err != nil {
		return fmt.Sprintf("the record cannot be read (%v)", err)
	}
	if r.Seq != c.seq+1 {
		return c.diagnose(line, hasSum)
	}
	c.seq, c.sum = r.Seq, r.Sum
	return ""
}

func (c *chain) diagnose(line []byte, hasSum bool) string {
	var head header
	switch {
	case json.Unmarshal(line, &head) != nil:
		return "the line is not a JSON record"
	case !hasSum:
		return "the record does not end with its checksum, so it was added or rewritten"
	case head.Seq != c.seq+1:
		return fmt.Sprintf("record %d stands where record %d belongs, so lines were deleted, added or moved",
			head.Seq, c.seq+1)
	}
	return "the record does not match its checksum, so it was edited"
}
