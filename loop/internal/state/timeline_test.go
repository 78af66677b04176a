package state

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/vernier-loops/vernier/internal/seeded"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
)

// After every record, the timeline shows what the state decides by: the spend, the clock and what waits for a person.
func TestTheTimelineAgreesWithTheState(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		s := simulate(t, drawLoop(t), journal.Meta{Format: journal.Format})
		usual := seededFate(rapid.Int().Draw(t, "seed"), true)
		s.fate = func(w *Work) fate {
			f, luck := usual(w), hashOf(w.Address)
			if luck%9 == 0 {
				f = fails(stored.ClassRateLimit)
			}
			f.result.Usage = journal.Usage{InputTokens: int(luck % 1000), OutputTokens: 7}
			if luck%4 > 0 {
				f.result.Usage.CostUSD = new(float64(luck%100) / 70)
			}
			return f
		}
		s.disturb(t)
		s.drive()
		for s.state.Outcome.Status == journal.NeedsHuman {
			s.answer(rapid.SampledFrom(s.state.Gates()[0].Verdicts).Draw(t, "verdict"), "")
		}

		state, kept, brief := New(s.loop, "/run"), history.Timeline{Keep: true}, history.Timeline{}
		for i := range s.records {
			r := &s.records[i]
			if err := state.Apply(r); err != nil {
				t.Fatal(err)
			}
			row, same := kept.Add(r), brief.Add(r)
			if row.Index != same.Index || row.State != same.State || row.Spent != same.Spent {
				t.Fatalf("record %d: letting rows go changed %+v to %+v", r.Seq, row, same)
			}
			if got := kept.Run().Spent; got != state.Spent() {
				t.Fatalf("record %d: the timeline has spent %+v, and the state %+v", r.Seq, got, state.Spent())
			}
			if r.Outcome == nil || r.Outcome.Status != journal.NeedsHuman {
				continue
			}
			var gates, shown []string
			for _, g := range state.Gates() {
				gates = append(gates, g.Address)
			}
			for _, row := range kept.Rows {
				if row.State == history.NeedsHuman {
					shown = append(shown, row.Address)
				}
			}
			if !slices.Equal(slices.Sorted(slices.Values(gates)), slices.Sorted(slices.Values(shown))) {
				t.Fatalf("record %d: the gates are %v, and the timeline shows %v\n%s", r.Seq, gates, shown, s.trail())
			}
		}
	})
}
