package fleet

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAStoreOutlivesItsMarker(t *testing.T) {
	dir := t.TempDir()
	s, err := openStore(t.Context(), dir, true)
	check(t, err)
	_, err = s.put(t.Context(), strings.NewReader("one"))
	check(t, err)
	check(t, os.Remove(filepath.Join(dir, marker)))

	s, err = openStore(t.Context(), dir, false)
	check(t, err)
	_, err = s.put(t.Context(), strings.NewReader("two"))
	check(t, err)

	check(t, os.RemoveAll(filepath.Join(dir, "blobs")))
	if _, err := s.put(t.Context(), strings.NewReader("three")); err == nil {
		t.Error("a store whose mount is missing took a blob")
	}
	if _, err := openStore(t.Context(), dir, false); err == nil {
		t.Error("an empty folder was taken for a store")
	}
}
