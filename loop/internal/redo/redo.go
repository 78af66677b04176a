// Package redo sorts the records of a finished run into those that a new run reuses, and the work that it does again.
package redo

import (
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
)

// plan is the work of one call of Plan.
type plan struct {
	// inside has the rows in each row, in order.
	inside map[*history.Row][]*history.Row
	// kept has the records to reuse, by their number.
	kept map[int]journal.Record
	redo journal.Redo
	// rerun maps a branch whose merge conflicted to the one that did its work again.
	rerun map[string]*history.Row
}

// Plan returns the records to reuse, and the record that follows them.
func Plan(records []journal.Record) ([]journal.Record, *journal.Redo) {
	p := &plan{
		inside: map[*history.Row][]*history.Row{}, kept: map[int]journal.Record{}, rerun: map[string]*history.Row{},
		redo: journal.Redo{Required: true},
	}
	timeline := history.Timeline{Keep: true}
	stopped := false
	var afterStop history.Row
	for i, r := range records {
		// After a stop nothing passes but `finally` steps, which the new run has of its own.
		stopped = stopped || r.Decision != nil && r.Decision.Kind == journal.Stop
		switch {
		case r.Reload != nil, r.Redo != nil, r.Resumed != nil, r.ArtifactsEdited != nil,
			r.SetupEnded != nil && r.Address == "":
			p.kept[r.Seq] = r
		case stopped:
			afterStop.Records = append(afterStop.Records, &records[i])
		case r.Known():
			row := timeline.Add(&records[i])
			if r.Block != nil && r.Block.Again != "" {
				p.rerun[r.Block.Again] = row
			}
		}
	}
	for _, row := range timeline.Rows[1:] {
		p.inside[row.Parent] = append(p.inside[row.Parent], row)
	}
	p.keepUpToFailure(timeline.Run())
	p.doLater([]*history.Row{&afterStop})
	var kept []journal.Record
	for _, r := range records {
		if reused, ok := p.kept[r.Seq]; ok {
			kept = append(kept, reused)
		}
	}
	return kept, &p.redo
}

func isPart(row *history.Row) bool {
	return row.Kind == history.KindPass || row.Kind == history.KindBranch
}

// parts returns the passes or the branches of a block, without those that do the work of another again.
func (p *plan) parts(row *history.Row) []*history.Row {
	return slices.DeleteFunc(slices.Clone(p.inside[row]), func(part *history.Row) bool {
		return !isPart(part) || has(part, func(r *journal.Record) bool { return r.Block != nil && r.Block.Again != "" })
	})
}

// steps returns the last row of each step in a row. For a block with parts, those are its `finally` steps.
func (p *plan) steps(row *history.Row) (steps []*history.Row) {
	for _, step := range p.inside[row] {
		switch last := len(steps) - 1; {
		case isPart(step):
		case last >= 0 && steps[last].Step == step.Step:
			steps[last] = step
		default:
			steps = append(steps, step)
		}
	}
	return steps
}

func has(row *history.Row, is func(*journal.Record) bool) bool {
	return slices.ContainsFunc(row.Records, is)
}

// failed reports whether a row did not pass, or holds a failure that nothing has made up for.
func (p *plan) failed(row *history.Row) bool {
	if again := p.rerun[row.Address]; again != nil {
		merged := has(again, func(r *journal.Record) bool { return r.Merge != nil && r.Merge.Merged })
		return !merged || p.failed(again)
	}
	passed := row.State == history.Passed || row.State == history.Approved || row.State == history.Skipped
	conflicted := has(row, func(r *journal.Record) bool { return r.Merge != nil && len(r.Merge.Conflicts) > 0 })
	return !passed && row.Kind != history.KindPass || conflicted ||
		len(p.failedParts(row)) > 0 || slices.ContainsFunc(p.steps(row), p.failed)
}

// failedParts returns the branches that failed, or the last pass if that did. Earlier passes are there to fail,
// and so is the last of a repeat that a person has approved.
func (p *plan) failedParts(row *history.Row) []*history.Row {
	parts := p.parts(row)
	if row.Kind == history.KindRepeat && len(parts) > 0 {
		if has(row, func(r *journal.Record) bool { return r.Answer != nil && r.Answer.Verdict == journal.Approve }) {
			return nil
		}
		parts = parts[len(parts)-1:]
	}
	return slices.DeleteFunc(parts, func(part *history.Row) bool { return !p.failed(part) })
}

// startsOver reports whether nothing of a failed row can be reused: it has no steps in it, it is a repeat that has
// had its passes, or its work was undone.
func (p *plan) startsOver(row *history.Row) bool {
	return len(p.inside[row]) == 0 || has(row, func(r *journal.Record) bool {
		return r.Rollback != nil && r.Rollback.Reason == stored.RollbackFailed ||
			r.Decision != nil && (r.Decision.Cause == journal.CausePasses || r.Decision.Cause == journal.CauseStall)
	})
}

// hasPassedItems reports whether the first failure in a row is among branches of which others have passed.
// Only then is a part of an item reused, as its earlier steps may be the cause of its failure.
func (p *plan) hasPassedItems(row *history.Row) bool {
	if p.startsOver(row) {
		return false
	}
	failed := p.failedParts(row)
	if len(failed) > 0 && row.Kind == stored.BlockEach && len(failed) < len(p.parts(row)) {
		return true
	}
	if len(failed) > 0 {
		return slices.ContainsFunc(failed, p.hasPassedItems)
	}
	i := slices.IndexFunc(p.steps(row), p.failed)
	return i >= 0 && p.hasPassedItems(p.steps(row)[i])
}

// keepUpToFailure keeps what a row has done before its first failure.
func (p *plan) keepUpToFailure(row *history.Row) {
	parts, steps, failedParts := p.parts(row), p.steps(row), p.failedParts(row)
	// The row's own records are kept as far as they lead up to this one.
	var goesOnIn *history.Row
	switch {
	case len(failedParts) == 0 && len(steps) > 0:
		for _, part := range p.inside[row] {
			if isPart(part) {
				p.keep(part, nil)
			}
		}
		goesOnIn = steps[0]
		p.keepSteps(steps)
	case row.Kind == history.KindRepeat:
		goesOnIn = parts[len(parts)-1]
		for _, pass := range parts[:len(parts)-1] {
			p.keep(pass, nil)
		}
		p.keepUpToFailure(goesOnIn)
		p.doLater(steps)
	case len(parts) > 0:
		goesOnIn = parts[0]
		for _, branch := range parts {
			p.keepBranch(branch, slices.Contains(failedParts, branch))
		}
		p.doLater(steps)
	}
	if row.Kind == history.KindRun || row.Kind == history.KindBranch {
		return
	}
	for _, r := range row.Records {
		if r.Seq < p.firstSeq(goesOnIn) {
			p.kept[r.Seq] = *r
		}
	}
}

// keepSteps keeps the steps of a sequence, up to the first that failed.
func (p *plan) keepSteps(steps []*history.Row) {
	for i, step := range steps {
		switch {
		case !p.failed(step):
			for row := step; row != nil; row = row.Previous {
				p.keep(row, nil)
			}
			continue
		case p.startsOver(step):
			p.redo.Failed = append(p.redo.Failed, journal.Failed{Address: step.Step})
		default:
			p.keepUpToFailure(step)
		}
		p.doLater(steps[i+1:])
		return
	}
}

// keepBranch keeps a branch that passed, and the beginning of one that failed. Merges are left out, since those of
// the failed branches are still to come. So a branch that ran again after a conflict takes the place of its first.
func (p *plan) keepBranch(branch *history.Row, failed bool) {
	start := *branch.Records[0]
	ownTree := has(branch.Parent, func(r *journal.Record) bool { return r.Block != nil && r.Block.Checkpoint != "" })
	if failed {
		held := *start.Block
		held.Held = true
		start.Block = &held
		p.kept[start.Seq] = start
		if !ownTree && p.hasPassedItems(branch) {
			p.keepUpToFailure(branch)
			return
		}
		again := journal.Failed{Address: branch.Address}
		if items := branch.Parent.Items; branch.Number < len(items) {
			again.Item = items[branch.Number]
		}
		p.redo.Failed = append(p.redo.Failed, again)
		return
	}
	done := branch
	if again := p.rerun[branch.Address]; again != nil {
		done = again
	}
	p.keep(done, func(r *journal.Record) bool {
		r.Address = branch.Address + strings.TrimPrefix(r.Address, done.Address)
		if r.Address != branch.Address {
			return true
		}
		if r.Merge != nil && r.Merge.Merged {
			p.redo.Merged = append(p.redo.Merged, branch.Address)
		}
		return r.Merge == nil && (r.Block == nil || r.Block.Again == "")
	})
	p.kept[start.Seq] = start
}

// keep keeps the records of a row and of all in it. edit, if set, may change each, or refuse it.
func (p *plan) keep(row *history.Row, edit func(*journal.Record) bool) {
	for _, r := range row.Records {
		if kept := *r; edit == nil || edit(&kept) {
			p.kept[r.Seq] = kept
		}
	}
	for _, inner := range p.inside[row] {
		p.keep(inner, edit)
	}
}

// doLater notes the steps that have run in some rows, and will run again.
func (p *plan) doLater(rows []*history.Row) {
	for _, row := range rows {
		for _, r := range row.Records {
			if (r.Started != nil || r.Question != nil) && !slices.Contains(p.redo.Later, r.StepID) {
				p.redo.Later = append(p.redo.Later, r.StepID)
			}
		}
		p.doLater(p.inside[row])
	}
}

// firstSeq returns the number of the first record in a row. A pass has none of its own.
func (p *plan) firstSeq(row *history.Row) int {
	if len(row.Records) == 0 {
		return p.firstSeq(p.inside[row][0])
	}
	return row.Records[0].Seq
}
