package acp

import (
	"io"
	"os"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/gate"
)

// A file that was emptied first would be lost to a kill or a full disk.
func TestAFileIsReplacedWhole(t *testing.T) {
	dir := t.TempDir()
	turn := &adapter.Turn{Request: executor.Request{Workdir: dir, Dir: dir, Writes: []string{"**"}}}
	s := &session{Turn: turn, grants: gate.Of(turn)}
	if err := os.WriteFile(dir+"/a.sh", []byte("old"), 0o700); err != nil {
		t.Fatal(err)
	}
	earlier, err := os.Open(dir + "/a.sh")
	if err != nil {
		t.Fatal(err)
	}
	defer earlier.Close()

	err = s.writeFile("a.sh", adapter.Value(`"new"`))
	old, _ := io.ReadAll(earlier)
	now, _ := os.ReadFile(dir + "/a.sh")
	info, _ := os.Stat(dir + "/a.sh")
	if err != nil || string(old) != "old" || string(now) != "new" || info.Mode() != 0o700 {
		t.Errorf("the earlier file has %q, and the new one %q with the mode %v: %v", old, now, info.Mode(), err)
	}
}

func TestAPathThatACallRepeatsIsNamedOnce(t *testing.T) {
	var r report
	adapter.Decode([]byte(`{"rawInput": {"filePath": "/a"}, "locations": [{"path": "/a"}], "content": [{"path": "/a"}]}`), &r)
	s := &session{Turn: &adapter.Turn{}, calls: map[string]*toolCall{}}
	if got := s.merge(&r).subject(); got != "/a" {
		t.Errorf("the subject is %q", got)
	}
}
