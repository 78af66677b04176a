package disk

import (
	"io"
	"os"
)

// Share gives the file at from a second name, which keeps its bytes after the first is deleted.
// Where a hard link cannot be made, as across file systems, it makes a copy.
func Share(from, to string) error {
	if os.Link(from, to) == nil {
		return nil
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return replace(to, 0o600, func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	}, func(*os.File) error { return nil })
}
