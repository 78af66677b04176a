package history

import (
	"cmp"
	"slices"

	"github.com/vernier-loops/vernier/internal/address"
	"github.com/vernier-loops/vernier/journal"
)

// Failures counts the failures that `allowFailure` let a run go on from.
type Failures struct {
	// Failed counts each once, however many attempts it took and however many blocks it ended.
	Failed int `json:"failed"`
	// FailedOf counts all items, branches or passes of the blocks in which they happened.
	// It is 0 unless each failure had one of those to itself.
	FailedOf int `json:"failedOf,omitempty"`
}

// failureCounter is the part of a Timeline that counts allowed failures.
type failureCounter struct {
	failed int
	// parts counts the passes or branches of each block, and hit marks the blocks that had a failure.
	// A block inside another counts as one, however often it is reached.
	parts map[address.Address]int
	hit   map[address.Address]bool
	// uneven is set once a failure has had no pass or branch to itself.
	uneven bool
	// passes has the nearest pass around each failure, or nil for one that is in none.
	passes []*Row
	// rows lists the failures, if keep is set.
	keep bool
	rows []failedRow
}

// blockOf names the block of a pass or a branch, without the numbers of those around it.
func blockOf(part *Row) (block address.Address) {
	for step := range address.Address(part.Address).Parts() {
		block = block.Child(step.ID)
	}
	return block
}

func (c *failureCounter) addPart(part *Row) {
	if c.parts == nil {
		c.parts, c.hit = map[address.Address]int{}, map[address.Address]bool{}
	}
	c.parts[blockOf(part)]++
}

func (c *failureCounter) addDecision(row *Row, d *journal.Decision) {
	if d.Kind != journal.Continue || d.Cause == "" {
		return
	}
	// A person who sends work back for another pass has steered the run. Nothing has failed.
	if d.Cause == journal.CauseRejected && row.Parent != nil && row.Parent.Kind == KindPass {
		return
	}
	if d.Cause == journal.CauseConflict {
		// The decision is the block's, and stands for each of its branches that did not merge.
		for _, branch := range row.inside {
			if branch.conflicted {
				c.addFailure(branch, branch.Note)
			}
		}
		return
	}
	c.addFailure(row, row.reason(&journal.Decision{Cause: d.Cause, Summary: cmp.Or(d.Error, d.Summary)}))
}

func (c *failureCounter) addFailure(row *Row, why string) {
	c.failed++
	c.passes = append(c.passes, passAround(row))
	if c.keep {
		c.rows = append(c.rows, failedRow{row, why, lastSaid(row, why)})
	}
	for row != nil && row.Kind != KindPass && row.Kind != KindBranch {
		row = row.Parent
	}
	if row == nil || row.hadFailure {
		c.uneven = true
		return
	}
	row.hadFailure, c.hit[blockOf(row)] = true, true
}

// Failures counts the failures that the run was allowed to go on from.
func (t *Timeline) Failures() Failures {
	f := Failures{Failed: t.failures.failed}
	if !t.failures.uneven {
		for block := range t.failures.hit {
			f.FailedOf += t.failures.parts[block]
			for outer := range t.failures.hit {
				if outer != block && block.Within(outer) {
					// Items and the passes inside them add up to nothing.
					return Failures{Failed: f.Failed}
				}
			}
		}
	}
	return f
}

func passAround(row *Row) *Row {
	for row != nil && row.Kind != KindPass {
		row = row.Parent
	}
	return row
}

// Outstanding reports whether the run has an allowed failure that no later pass has followed.
func (t *Tally) Outstanding() bool {
	return slices.ContainsFunc(t.timeline.failures.passes, func(pass *Row) bool {
		for ; pass != nil; pass = passAround(pass.Parent) {
			if pass.Parent.pass != pass {
				return false
			}
		}
		return true
	})
}

// Failures is that of the run's Timeline.
func (t *Tally) Failures() Failures { return t.timeline.Failures() }
