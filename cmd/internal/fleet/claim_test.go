package fleet

import (
	"testing"
	"time"

	"github.com/vernier-loops/vernier/loop"
)

func TestAClaimHoldsOnlyWhileNobodyHasGoneOn(t *testing.T) {
	atWork := claim{From: []string{"a"}, Report: report{Digest: "a", Queue: "q", Claim: "1"}}
	offered := claim{From: []string{"a", "b"}, Report: report{Digest: "b", Queue: "q", Claim: "1"}}
	left := claim{From: []string{"a"}, Report: report{Digest: "c"}}
	for name, c := range map[string]struct {
		claim claim
		task  task
		// want is the digest and the queue that the run goes on with.
		want string
	}{
		"at work":                   {atWork, task{Digest: "a"}, "a q"},
		"heard of since":            {atWork, task{Digest: "a", Tried: "0"}, "a q"},
		"silent since":              {atWork, task{Digest: "a", Tried: "1"}, ""},
		"finished, not accepted":    {offered, task{Digest: "a"}, "b q"},
		"accepted, not begun":       {offered, task{Digest: "b"}, "b q"},
		"accepted, silent since":    {offered, task{Digest: "b", Tried: "1"}, ""},
		"left":                      {left, task{Digest: "a"}, "c "},
		"left, and taken":           {left, task{Digest: "c"}, ""},
		"left, another has gone on": {left, task{Digest: "z"}, ""},
	} {
		s, err := openStore(t.Context(), t.TempDir(), true)
		check(t, err)
		check(t, s.putClaim(t.Context(), "run", "id", c.claim))
		found, err := s.findClaim(t.Context(), "run", c.task)
		check(t, err)
		got := ""
		if found != nil {
			got = found.Digest + " " + found.Queue
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAnAnswerOutlastsWorkersThatCannotTakeTheRun(t *testing.T) {
	s := workflowState{report: report{Digest: "a", Step: "ship"}, Answer: approval}
	for range 100 {
		s.take(report{Digest: "a", Status: Waiting, Lacks: "no login\nlog in", Unopened: true}, time.Time{})
	}
	if s.Answer != approval || s.Begun || s.Step != "ship" || s.Wait != slowestOffer || s.Waiting.Reason != "no login" {
		t.Fatalf("got %+v", s)
	}
	rebind := answer{ID: "2", Resume: loop.Resume{Bindings: loop.Bindings{Executors: map[string]string{"agent": "b"}}}}
	if both := rebind.after(s.Answer).Resume; both.Answer == nil || both.Bindings.Executors["agent"] != "b" {
		t.Errorf("after a resume: %+v", both)
	}
}

func TestGivenUpWorkHasTheCostThatTheRunLacks(t *testing.T) {
	s, err := openStore(t.Context(), t.TempDir(), true)
	check(t, err)
	after := func(parent string, usd float64) string {
		digest, err := s.putLayer(t.Context(), layer{Parent: parent, Result: &loop.Result{Spent: loop.Spent{USD: usd}}})
		check(t, err)
		return digest
	}
	parted := after("", 1)
	lost, taken := after(after(parted, 2), 5), after(parted, 3)
	last := after(taken, 8)
	check(t, s.putClaim(t.Context(), "run", "lost", claim{From: []string{parted}, Report: report{Digest: lost}}))
	if got, err := s.givenUp(t.Context(), "run", parted); err != nil || len(got) > 0 {
		t.Errorf("while the run can still take it: %+v, %v", got, err)
	}
	check(t, s.putClaim(t.Context(), "run", "taken", claim{From: []string{parted}, Report: report{Digest: taken}}))
	r := &Run{RunID: "run", Digest: last}
	check(t, (&Pool{store: s}).Complete(t.Context(), r))
	if len(r.GivenUp) != 1 || r.GivenUp[0].Spent.USD != 4 || r.Spent.USD != 12 {
		t.Errorf("got %+v, and $%v in all", r.GivenUp, r.Spent.USD)
	}
}
