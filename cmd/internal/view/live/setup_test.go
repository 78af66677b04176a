package live

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
)

func TestASetUpIsShownWhileItLasts(t *testing.T) {
	l, err := spec.Parse("fix.loop.yaml", `steps:
  - {id: both, parallel: true, worktree: true, steps: [{id: left, run: a}, {id: right, run: b}]}`)
	if err != nil {
		t.Fatal(err)
	}
	p := NewInset(false, l)
	for _, c := range []struct{ record, want string }{
		{`{"type": "meta", "format": 1}`, "fix ○ both"},
		{`{"type": "setup_started", "command": "make"}`, "▸ setting up the tree: make ○ both"},
		{`{"type": "setup_ended", "ok": true}`, "fix ○ both"},
		{`{"type": "block_started", "address": "both", "kind": "parallel"}`, "○ left ○ right"},
		{`{"type": "block_started", "address": "both[0]", "kind": "branch"}`, "○ left ○ right"},
		{`{"type": "setup_started", "address": "both[0]"}`, "○ left ↳ setting up the tree ○ right"},
		{`{"type": "setup_ended", "address": "both[0]", "ok": true}`, "○ left ○ right"},
	} {
		var r journal.Record
		if err := json.Unmarshal([]byte(c.record), &r); err != nil {
			t.Fatal(err)
		}
		p.Record(r)
		got := strings.Join(strings.Fields(strings.Join(p.Lines(100, 20), " ")), " ")
		if !strings.Contains(got, c.want) {
			t.Errorf("after %s: got %q, want %q in it", c.record, got, c.want)
		}
	}
}
