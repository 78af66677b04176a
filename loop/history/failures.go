package history

import (
	"cmp"
	"slices"

	"github.com/vernier-loops/vernier/internal/address"
	"github.com/vernier-loops/vernier/journal"
)

// Failures counts the failures that a run went on from, by `allowFailure` or by a person's approval.
type Failures struct {
	// Failed counts each once, however many attempts it took and however many blocks it ended.
	Failed int `json:"failed"`
	// FailedOf counts all items, branches or passes of the blocks in which they happened.
	// It is 0 unless each failure had one of those to itself.
	FailedOf int `json:"failedOf,omitempty"`
}

// failureCounter is the part of a Timeline that counts those failures.
type failureCounter struct {
	counted []countedFailure
	// parts counts the passes or branches of each block.
	// A block inside another counts as one, however often it is reached.
	parts map[address.Address]int
	// rows lists the failures, if keep is set.
	keep bool
	rows []failedRow
}

type countedFailure struct {
	// part is the nearest pass or branch around it, or nil.
	part *Row
	// accepted says that a person has taken the work as it is, so that none of it is left to do.
	accepted bool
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
		c.parts = map[address.Address]int{}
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
	c.addFailure(row, d, false)
}

// addApproval counts the failure that a person lets the run go on from, if a row has escalated with one.
func (c *failureCounter) addApproval(row *Row) {
	d := row.Decision
	if d == nil || d.Kind != journal.Escalate {
		return
	}
	switch d.Cause {
	case journal.CauseInterrupted, journal.CauseConversation, journal.CauseCommit, journal.CauseHooks:
		// The person vouches for work that was cut off, or lets the closing commit be made.
		return
	case journal.CauseScope:
		// The approval of a finished attempt's changes also covers its failure, if it had one.
		if d.Free || row.Result == nil || row.Result.OutputValid && (row.Contract == nil || row.Contract.Valid) {
			return
		}
	}
	row.accepted = true
	c.addFailure(row, d, true)
}

func (c *failureCounter) addFailure(row *Row, d *journal.Decision, accepted bool) {
	add := func(row *Row, why string, accepted bool) {
		c.counted = append(c.counted, countedFailure{partAround(row), accepted})
		if c.keep {
			c.rows = append(c.rows, failedRow{row, why, lastSaid(row, why)})
		}
	}
	if d.Cause != journal.CauseConflict {
		add(row, row.reason(&journal.Decision{Cause: d.Cause, Summary: cmp.Or(d.Error, d.Summary)}), accepted)
		return
	}
	// The decision is the block's, and stands for each of its branches that did not merge. Their work is still to do.
	for _, branch := range row.inside {
		if branch.conflicted {
			add(branch, branch.Note, false)
		}
	}
}

// Failures counts the failures that the run went on from.
func (t *Timeline) Failures() Failures {
	return Failures{Failed: len(t.failures.counted), FailedOf: t.failures.total()}
}

// total is Failures.FailedOf.
func (c *failureCounter) total() (total int) {
	// oneOf has, for each row of a block, one of its parts with a failure.
	failed, oneOf := map[*Row]bool{}, map[*Row]*Row{}
	for _, f := range c.counted {
		part := failedWith(f.part)
		if part == nil || failed[part] {
			return 0
		}
		failed[part], oneOf[part.Parent] = true, part
	}
	blocks := map[address.Address]bool{}
	for _, part := range oneOf {
		blocks[blockOf(part)] = true
	}
	for block := range blocks {
		for outer := range blocks {
			if outer != block && block.Within(outer) {
				// Items and the passes inside them add up to nothing.
				return 0
			}
		}
		total += c.parts[block]
	}
	return total
}

// failedWith returns the part that a failure counts as: the item around its pass if that has failed too.
func failedWith(part *Row) *Row {
	around := part
	for around != nil && around.Kind != KindBranch {
		around = around.Parent
	}
	if around != nil && around.State == Failed {
		return around
	}
	return part
}

func partAround(row *Row) *Row {
	for row != nil && row.Kind != KindPass && row.Kind != KindBranch {
		row = row.Parent
	}
	return row
}

func passAround(row *Row) *Row {
	for row != nil && row.Kind != KindPass {
		row = row.Parent
	}
	return row
}

// Outstanding reports whether the run has a failure that no person has accepted, and no later pass has followed.
func (t *Timeline) Outstanding() bool {
	return slices.ContainsFunc(t.failures.counted, func(f countedFailure) bool {
		for pass := passAround(f.part); pass != nil; pass = passAround(pass.Parent) {
			if repeat := pass.Parent; repeat.pass != pass || repeat.accepted {
				return false
			}
		}
		return !f.accepted
	})
}
