package state

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/vernier-loops/vernier/internal/seeded"
	"github.com/vernier-loops/vernier/journal"
)

func TestLimits(t *testing.T) {
	// A limit's reset is given from the time of its result, and the simulated clock runs on through each wait.
	limit := func(d time.Duration) fate {
		f := fails("rate_limit")
		f.result.RetryAfterMs = d.Milliseconds()
		return f
	}
	worked := func(f fate) fate { return f.costing(new(0.1), 10) }
	ok, down := passes("fine"), fails("outage")
	const hour = time.Hour
	for name, c := range map[string]struct {
		keys      string
		meta      journal.Meta
		fallbacks []string
		fates     []fate
		// trail has the executor of each try, each wait in whole minutes or seconds, and the status.
		trail, summary string
	}{
		"a known reset is slept to, past the timeout": {
			fates: []fate{limit(3 * hour), ok}, trail: "main 3h0m main done",
		},
		"a distant one parks at once, with the time, whatever is allowed": {
			keys: "allowFailure: true", fates: []fate{limit(72 * hour)},
			trail: "main needs_human", summary: "resets at Wed 12 Sep 01:46 UTC, and the step may wait only 6h",
		},
		"maxWait reaches it": {
			keys: "maxWait: 100h", fates: []fate{limit(72 * hour), ok}, trail: "main 72h0m main done",
		},
		"maxWait may be zero": {keys: "maxWait: 0", fates: []fate{down}, trail: "main needs_human"},
		"maxWait bounds an outage": {
			keys: "maxWait: 3s, allowFailure: true", fates: []fate{down, down, down},
			trail: "main 1s main 2s main needs_human", summary: "not cleared in 3s",
		},
		"a run that may not park waits only for its timeout": {
			meta: journal.Meta{NoPark: true}, fates: []fate{limit(hour)}, trail: "main stopped",
		},
		"a wait does not outlast the time budget": {
			meta: journal.Meta{Budget: journal.Budget{TimeMs: hour.Milliseconds()}}, fates: []fate{limit(2 * hour)},
			trail: "main needs_human", summary: "time budget",
		},
		"a reset that comes late is backed off from": {
			fates: []fate{limit(5 * hour), fails("rate_limit"), ok}, trail: "main 5h0m main 1s main done",
		},
		"resets that bring nothing add up": {
			fates: []fate{limit(5 * hour), limit(5 * hour)}, trail: "main 5h0m main needs_human",
		},
		"those between which it works do not": {
			fates: []fate{limit(5 * hour), worked(limit(5 * hour)), ok}, trail: "main 5h0m main 5h0m main done",
		},
		"a fallback takes over at once": {
			fallbacks: []string{"spare"}, fates: []fate{limit(72 * hour), ok}, trail: "main spare done",
		},
		"and keeps the step while the limit lasts": {
			fallbacks: []string{"spare"}, fates: []fate{limit(hour), fails("failed"), ok}, trail: "main spare spare done",
		},
		"with both at a limit, the first to reset goes on": {
			fallbacks: []string{"spare"}, fates: []fate{limit(4 * hour), limit(2 * hour), ok},
			trail: "main spare 2h0m spare done",
		},
		"with both down, each is tried after each pause": {
			fallbacks: []string{"spare"}, fates: []fate{down, down, down, ok}, trail: "main spare 1s main spare done",
		},
		"a fallback that stays down leaves the reset to wait for": {
			keys: "timeout: 1s", fallbacks: []string{"spare"}, fates: []fate{limit(hour), down, down, ok},
			trail: "main spare 1s spare 1h0m main done",
		},
		"a fallback with a bad login parks nothing": {
			fallbacks: []string{"spare"}, fates: []fate{limit(hour), fails("login"), ok},
			trail: "main spare 1h0m main done",
		},
		"a trial never falls back": {
			meta: journal.Meta{Trial: &journal.Trial{}}, fallbacks: []string{"spare"}, fates: []fate{down, ok},
			trail: "main 1s main done",
		},
		"an overflow is not tried again": {fates: []fate{fails("overflow")}, trail: "main needs_human"},
		"nor is what the model declined": {
			keys: "allowFailure: true", fates: []fate{fails("declined")}, trail: "main done",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.meta.Pinned.Bindings = map[string]journal.Binding{"a": {ExecutorID: "main"}}
			s := simulate(t, "steps: [{id: a, prompt: p, "+c.keys+"}]", c.meta)
			s.now, s.state.Fallbacks = s.now.UTC(), map[string][]string{"a": c.fallbacks}
			s.fate = func(w *Work) fate {
				if w.NotBefore.After(s.now) {
					s.now = w.NotBefore
				}
				f := c.fates[w.Attempt-1]
				if f.result.RetryAfterMs > 0 {
					f.result.ResetAt = s.now.Add(time.Duration(f.result.RetryAfterMs) * time.Millisecond)
					f.result.RetryAfterMs = 0
				}
				return f
			}
			s.drive()
			var trail []string
			var summary string
			for _, r := range s.records {
				switch {
				case r.Started != nil:
					trail = append(trail, r.Started.ExecutorID)
				case r.Wait != nil && r.Wait.Reset:
					wait := (time.Duration(r.Wait.DurationMs) * time.Millisecond).Round(time.Minute)
					trail = append(trail, strings.TrimSuffix(wait.String(), "0s"))
				case r.Wait != nil:
					trail = append(trail, (time.Duration(r.Wait.DurationMs) * time.Millisecond).String())
				case r.Decision != nil:
					summary = r.Decision.Summary
				case r.Outcome != nil:
					trail = append(trail, string(r.Outcome.Status))
				}
			}
			if got := strings.Join(trail, " "); got != c.trail || !strings.Contains(summary, c.summary) {
				t.Errorf("got  %s\nwant %s\n%s", got, c.trail, summary)
			}
		})
	}
}

// A crash also takes the fallbacks away, as a resume with another config may.
func TestNoLimitPassesForAResult(t *testing.T) {
	classes := []string{"", "failed", "rate_limit", "rate_limit", "outage", "login", "gone"}
	seeded.Check(t, func(t *rapid.T) {
		meta := journal.Meta{Pinned: journal.Pinned{Bindings: map[string]journal.Binding{"a": {ExecutorID: "main"}}}}
		s := simulate(t, `steps: [{id: e, each: {in: 1..3, concurrency: 2}, allowFailure: true,
			steps: [{id: a, prompt: p, timeout: 5s, conversation: continue}]}]`, meta)
		s.state.Fallbacks = map[string][]string{"a": {"spare"}}
		seed := rapid.Int().Draw(t, "seed")
		s.pick = func(n int) int { return rapid.IntRange(0, n-1).Draw(t, "next") }
		s.crash = func() bool { return hashOf(seed, len(s.records))%50 == 0 }
		s.fate = func(w *Work) fate {
			roll := int(hashOf(seed, w.Address))
			f := fails(classes[roll%len(classes)])
			if f.result.Class == "" {
				return passes("fine")
			}
			if f.result.Class == "rate_limit" && roll%3 > 0 {
				f.result.ResetAt = s.now.Add(time.Duration(roll%9) * time.Hour)
			}
			return f
		}
		s.drive()
		last := map[string]*journal.Result{}
		for _, r := range s.records {
			if r.Result != nil {
				last[stepOf(r.Address)] = r.Result
			}
		}
		for step, r := range last {
			if s.state.Outcome.Status == journal.Done && (limited(r) || r.Class == "login") {
				t.Fatalf("the run is done, though %s last met %s\n%s", step, r.Class, s.trail())
			}
		}
	})
}
