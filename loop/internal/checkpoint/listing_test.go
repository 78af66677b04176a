package checkpoint

import (
	"errors"
	"path/filepath"
	"testing"
)

func FuzzShard(f *testing.F) {
	f.Add([]byte("L\x01\x00\x02.."))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, ok := parseShard(data)
		for _, e := range p.entries {
			if ok && !p.split && !filepath.IsLocal(e.Name) {
				t.Fatalf("accepted the name %q", e.Name)
			}
		}
	})
}

// A file of the tree may look like a manifest, and name another file as its listing.
func TestFindInWhatIsNoListing(t *testing.T) {
	s := Open(t.TempDir())
	id, err := s.Put([]byte("Some text"))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := s.Find(id, ".git"); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}
