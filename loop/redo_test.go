package loop_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

// itemsThatFail runs a loop over some items, of which those in failing fail. It returns the function that starts a
// run to redo them, in which all pass. Each call of the agent is given to called.
func (s *site) itemsThatFail(items int, failing []string, called func(item string)) (redo func() (*loop.Result, error)) {
	text := fmt.Sprintf(`
steps:
  - id: all
    each: {in: "1..%d"}
    allowFailure: true
    steps: [{id: work, prompt: "${{ item }}", attempts: 1, writes: ["out/${{ item }}"]}]
returns: ${{ len(steps.all.changed) }}
`, items)
	s.agent(executor.Capabilities{}, func(_ context.Context, req executor.Request) executor.Result {
		item := strings.Fields(req.Prompt)[0]
		if slices.Contains(failing, item) {
			return executor.Result{Failure: &executor.Failure{Class: executor.Failed, Message: "no"}}
		}
		called(item)
		s.write("out/"+item, "done")
		return executor.Result{Text: "done"}
	})
	first := s.run(text, loop.Options{})
	if first.Failed != len(failing) || !first.Outstanding {
		s.t.Fatalf("%d items failed, want %d", first.Failed, len(failing))
	}
	failing = nil
	return func() (*loop.Result, error) {
		plan, err := s.PlanRedo(first.RunID, loop.Redo{Load: func(string) (*spec.Loop, error) { return s.parse(text), nil }})
		must(s.t, err)
		run, err := plan.Start()
		must(s.t, err)
		return run.Drive(s.t.Context(), loop.Drive{})
	}
}

func TestRedoOfThreeItemsInFortyMakesThreeCalls(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var calls []string
	redo := s.itemsThatFail(40, []string{"5", "18", "32"}, func(item string) { calls = append(calls, item) })
	calls = nil
	result, err := redo()
	must(t, err)
	if fmt.Sprint(calls) != "[5 18 32]" || result.Failed != 0 || result.Changed != 40 || string(result.Output) != "40" {
		t.Errorf("it called the agent for %v, and gave %+v", calls, result)
	}
	s.expectSound(result)
}

// Until its `redo` record a run lacks some of what it reuses, so it is started again and not resumed.
func TestResumeFromEveryRecordOfARedo(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	pause, passedAgain := func() {}, false
	redo := s.itemsThatFail(3, []string{"1", "3"}, func(item string) { passedAgain = item == "2" || passedAgain; pause() })
	passedAgain = false
	var undisturbed *loop.Result
	var whole int
	s.atEveryRecord(func(still func()) *loop.Result {
		pause = still
		defer func() { pause = func() {} }()
		var err error
		undisturbed, err = redo()
		must(t, err)
		whole = s.records(undisturbed, journal.TypeRedo)[0].Seq
		return undisturbed
	}, func(records int) {
		var result *loop.Result
		run, err := s.Resume(undisturbed.RunID, loop.Resume{})
		switch {
		case (err != nil) != (records < whole):
			t.Fatalf("cut after record %d of which %d is the redo, a resume gave %v", records, whole, err)
		case err != nil:
			result, err = redo()
		default:
			result, err = run.Drive(t.Context(), loop.Drive{})
		}
		must(t, err)
		if result.Status != journal.Done || string(result.Output) != "3" || passedAgain {
			t.Fatalf("cut after record %d: %+v", records, result)
		}
		s.expectFinishedOnce(result)
	})
}
