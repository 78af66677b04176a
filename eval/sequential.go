package eval

import (
	"slices"

	"github.com/vernier-loops/vernier/eval/internal/stats"
)

// rowKey names a variant on an executor.
type rowKey struct{ variant, executor string }

// A sequence is the sequential test of one variant against its baseline.
type sequence struct {
	stats.Sequential
	// waiting says that its next pair has not ended. Later pairs are not counted before
	// that one, or a variant could gain from ending sooner when it passes.
	waiting bool
	// settled says that it has its verdict, which later pairs do not change.
	settled bool
}

// sequences has the test of every variant but the baselines. It is nil unless the eval stops early.
type sequences map[rowKey]*sequence

// sequences pairs each variant's trials with the baseline's by case and round, and
// counts the pairs in their scheduled order. A pair with an unscored trial is left out.
func (d *design) sequences(outcomes []Outcome) sequences {
	if !d.StopEarly {
		return nil
	}
	baseline := d.Cells[0].Variant
	all := sequences{}
	for _, c := range d.Cells {
		if c.Variant != baseline {
			all[rowKey{c.Variant, c.Executor}] = &sequence{}
		}
	}
	trials := d.trials()
	results := resultsByIndex(outcomes, len(trials))
	for round := range slices.Chunk(trials, len(d.Cells)) {
		for _, t := range round {
			s := all[rowKey{t.Variant, t.Executor}]
			if s == nil || s.waiting || s.settled {
				continue
			}
			partner := slices.IndexFunc(round, func(b Trial) bool {
				return b.Variant == baseline && b.Case == t.Case && b.Executor == t.Executor
			})
			s.add(results[round[partner].Index], results[t.Index], len(all))
		}
	}
	return all
}

func (s *sequence) add(base, other Result, comparisons int) {
	switch {
	case !base.ended() || !other.ended():
		s.waiting = true
	case base.Scored() && other.Scored():
		s.Add(base == Passed, other == Passed)
		s.settled = s.P(comparisons) <= stats.Alpha
	}
}

// ended reports whether a trial with this result has had its turn.
func (r Result) ended() bool { return r != "" && r != Interrupted }

// resultsByIndex gives each trial its first scored result, or else its last.
func resultsByIndex(outcomes []Outcome, trials int) []Result {
	outcomes = slices.Clone(outcomes)
	slices.SortFunc(outcomes, inSeededOrder)
	results := make([]Result, trials)
	for _, o := range outcomes {
		if !results[o.Index].Scored() {
			results[o.Index] = o.Result
		}
	}
	return results
}

// spares reports whether no verdict waits for a trial any more.
func (all sequences) spares(t Trial) bool {
	if own := all[rowKey{t.Variant, t.Executor}]; own != nil {
		return own.settled
	}
	for key, s := range all {
		if key.executor == t.Executor && !s.settled {
			return false
		}
	}
	return len(all) > 0
}

// setVerdicts gives the rows the verdicts of their sequential tests, in place of the exact test's.
func (all sequences) setVerdicts(rows []*row) {
	for _, r := range rows {
		s := all[rowKey{r.Name, r.Executor}]
		if s == nil || r.Difference == nil {
			continue
		}
		r.Difference.P, r.Difference.AdjustedP = s.P(1), s.P(len(all))
		r.Difference.Pairs = &Pairs{Wins: s.Wins, Losses: s.Losses, E: s.Evidence()}
		switch {
		case !s.settled:
			r.Verdict = WithinNoise
		case s.Wins > s.Losses:
			r.Verdict, r.Provisional = Better, false
		default:
			r.Verdict, r.Provisional = Worse, false
		}
	}
}
