// Package source reads the text files that users write, and points at positions in them.
package source

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns the text of a regular file of at most limit bytes.
func Read(path string, limit int64) (string, error) {
	raw, err := ReadBytes(path, limit)
	return Decode(raw), err
}

// ReadBytes returns the bytes of a regular file of at most limit bytes.
func ReadBytes(path string, limit int64) ([]byte, error) {
	// Opening a FIFO would block without O_NONBLOCK.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > limit:
		return nil, fmt.Errorf("%s has %d bytes, over the limit of %s", path, info.Size(), Size(limit))
	}
	raw := make([]byte, info.Size())
	if _, err := io.ReadFull(f, raw); err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return raw, nil
}

// Decode turns UTF-8, or UTF-16 with a byte order mark, into text with LF line ends.
func Decode(raw []byte) string {
	// The decoders replace what they cannot read, and never fail.
	// After a UTF-8 mark, BOMOverride alone would check nothing.
	text, _, _ := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), unicode.UTF8.NewDecoder()), raw)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// Size writes a number of bytes for people.
func Size(n int64) string {
	switch {
	case n >= 1<<20:
		return strings.TrimSuffix(fmt.Sprintf("%.1f", float64(n)/(1<<20)), ".0") + " MiB"
	case n >= 1<<10:
		return strings.TrimSuffix(fmt.Sprintf("%.1f", float64(n)/(1<<10)), ".0") + " KiB"
	}
	return fmt.Sprintf("%d bytes", n)
}
