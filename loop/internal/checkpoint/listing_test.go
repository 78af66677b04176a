package checkpoint

import (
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
