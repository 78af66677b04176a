//go:build agents

package pi

import (
	"errors"
	"os"
	"sync/atomic"
	"testing"

	et "github.com/vernier-loops/vernier/executor/executortest"
)

func TestMain(m *testing.M) { et.Main(m) }

func TestLinksAndRelativePathsDoNotLeaveTheScope(t *testing.T) {
	s := et.NewStep(t)
	s.Writes = []string{"**", "!gen", "gen/keep.txt"}
	s.Put("gen/old.txt", "")
	if err := errors.Join(
		os.Symlink("gen", s.Path("link")), os.Symlink("gen/new.txt", s.Path("dangling")),
	); err != nil {
		t.Fatal(err)
	}
	server := et.NewServer(t, et.Replies(
		et.Write("a/b.txt", "x"), et.Write("link/c.txt", "x"), et.Write("dangling", "x"), et.Write("@gen/d.txt", "x"),
		et.Write("~/e.txt", "x"), et.Write("gen/keep.txt", "x"), et.Reply{Text: "Done."},
	))
	s.Pass(New(et.Settings(t, "pi", server, s.Home)))
	for name, want := range map[string]bool{"a/b.txt": true, "gen/keep.txt": true, "gen/c.txt": false, "gen/new.txt": false, "gen/d.txt": false, "../home/e.txt": false} {
		if s.Has(name) != want {
			t.Errorf("%s exists: %t", name, !want)
		}
	}
}

func TestARetryAfterTheEndOfTheTurnCounts(t *testing.T) {
	s := et.NewStep(t)
	var calls atomic.Int32
	server := et.NewServer(t, func(et.Request) et.Reply {
		// Its HTTP client makes three calls before the agent hears of a failure.
		if calls.Add(1) <= 3 {
			return et.Reply{Status: 503}
		}
		return et.Reply{Text: "Done."}
	})
	if result := s.Pass(New(et.Settings(t, "pi", server, s.Home))); result.Text != "Done." {
		t.Errorf("got %+v", result)
	}
}
