package loop_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/otiai10/copy"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

func (s *site) reloading(text string) loop.Resume {
	return loop.Resume{Reload: func(string) (*spec.Loop, error) { return s.parse(text), nil }}
}

// atEveryRecord runs play, and copies the project each time that play calls still. It then puts the project back
// as a crash after each record would have left it, and calls resume with the number of whole records.
func (s *site) atEveryRecord(play func(still func()) *loop.Result, resume func(records int)) {
	var stills []string
	still := func() {
		stills = append(stills, filepath.Join(s.t.TempDir(), "still"))
		must(s.t, copy.Copy(s.Dir, stills[len(stills)-1]))
	}
	result := play(still)
	still()
	covered := 0
	for _, dir := range stills {
		whole, err := os.ReadFile(dir + strings.TrimPrefix(result.Journal, s.Dir))
		must(s.t, err)
		lines := bytes.SplitAfter(whole, []byte("\n"))
		for ; covered < len(lines)-1; covered++ {
			must(s.t, os.RemoveAll(s.Dir))
			must(s.t, copy.Copy(dir, s.Dir))
			must(s.t, os.WriteFile(result.Journal, bytes.Join(lines[:covered+1], nil), 0o600))
			resume(covered + 1)
		}
	}
}

func (s *site) expectSound(r *loop.Result) {
	s.t.Helper()
	v, err := s.Verify(r.RunID)
	if must(s.t, err); !v.OK {
		s.t.Fatalf("the run does not verify: %v", v.Problems)
	}
}

// A crash may come after any record, and whoever resumes may then bring another loop.
func TestReloadAfterEveryRecord(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	edited := strings.Replace(storyLoop, `returns: {`, `returns: {reloaded: true, `, 1)
	edited = strings.Replace(edited, `{id: never, if: "false", prompt: never}`, `{id: never, if: "1 > 2", prompt: no}`, 1)
	var want string
	var total int
	s.atEveryRecord(func(still func()) *loop.Result {
		s.tellStory(still)
		undisturbed := s.run(storyLoop, loop.Options{})
		s.tellStory(func() {})
		want = strings.Replace(s.storyEnding(undisturbed), `{"changed"`, `{"reloaded":true,"changed"`, 1)
		total = s.records(undisturbed, journal.TypeStatus)[0].Seq
		return undisturbed
	}, func(records int) {
		if records == total {
			return
		}
		resumed := s.resume(s.reloading(edited))
		if got := s.storyEnding(resumed); got != want {
			t.Fatalf("reloaded after record %d\ngot  %s\nwant %s", records, got, want)
		}
		s.expectFinishedOnce(resumed)
		s.expectSound(resumed)
	})
}

// A crash may also come after any record of the mending itself. The same command then finishes it, at no cost.
func TestResumeFromEveryRecordOfAMend(t *testing.T) {
	t.Parallel()
	const broken = `
steps:
  - {id: work, prompt: work, attempts: 1, writes: [out], contract: [{check: typo}]}
  - {id: after, prompt: old}
returns: ${{ steps.after.text }}
`
	mended := strings.NewReplacer("typo", "exists", "old", "new").Replace(broken)
	s := newSite(t)
	pause, paid := func() {}, 0
	s.agent(executor.Capabilities{}, func(_ context.Context, req executor.Request) executor.Result {
		pause()
		if strings.HasPrefix(req.Prompt, "work") {
			paid++
			s.write("out", "done")
		}
		return executor.Result{Text: req.Prompt[:3]}
	})
	s.Checks = map[string]contract.Func{
		"typo":   func(context.Context, contract.Attempt) error { return os.ErrNotExist },
		"exists": func(context.Context, contract.Attempt) error { pause(); return nil },
	}
	mend := func() *loop.Result {
		o := s.reloading(mended)
		o.Answer = &journal.Answer{Verdict: journal.Recheck}
		return s.resume(o)
	}
	parkedAt, resumes := 0, 0
	s.atEveryRecord(func(still func()) *loop.Result {
		parked := s.run(broken, loop.Options{})
		s.expect(parked, journal.NeedsHuman, "typo")
		parkedAt, pause = s.records(parked, journal.TypeStatus)[0].Seq, still
		defer func() { pause = func() {} }()
		return mend()
	}, func(records int) {
		if records < parkedAt {
			return
		}
		resumes++
		resumed := s.resume(loop.Resume{})
		if resumed.Status == journal.NeedsHuman {
			resumed = mend()
		}
		reloads := len(s.records(resumed, journal.TypeReload))
		if string(resumed.Output) != `"new"` || paid != 1 || reloads != 1 {
			t.Fatalf("cut after record %d: %s with %s, %d calls and %d reloads",
				records, resumed.Status, resumed.Output, paid, reloads)
		}
		s.expectSound(resumed)
	})
	if resumes < 10 {
		t.Errorf("only %d records were tried", resumes)
	}
}
