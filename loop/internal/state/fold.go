package state

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/internal/scope"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
)

// advance applies a record to its node, and reports whether the node could take it.
func (s *State) advance(n *node, r *journal.Record) bool {
	in := func(phases ...phase) bool { return slices.Contains(phases, n.phase) }
	//exhaustive:enforce
	switch r.Type {
	case journal.TypeDecision:
		return s.decided(n, r)
	case journal.TypeSkipped:
		if !in(entering) {
			return false
		}
		n.frame.skip(n.step)
		s.finish(n, "")
	case journal.TypeStepStarted:
		if !in(entering, ready, backingOff) || n.isBlock() || n.step.Kind == spec.Ask {
			return false
		}
		s.Attempts++
		s.FirstAttempt = cmp.Or(s.FirstAttempt, r.At)
		if n.step.Kind == spec.Agent {
			n.noteAuthor()
			n.noteAgentRan()
			s.giveNotes(n, r, r.Started.Notes...)
		}
		n.serial++
		n.phase, n.notBefore = running, time.Time{}
		s.beginAttempt(n, &attempt{started: r.Started, scope: scope.New(r.Started.Writes), base: r.Started.Checkpoint})
	case journal.TypeNoteDelivered:
		if !in(running) {
			return false
		}
		s.giveNotes(n, r, r.NoteDelivered.Number)
	case journal.TypeStepResult:
		if !in(running) {
			return false
		}
		s.resulted(n, r)
	case journal.TypeEffects:
		if !in(observing, checking) {
			return false
		}
		s.observed(n, r)
		n.phase = checking
	case journal.TypeCheckpoint:
		switch n.phase {
		case checking:
			s.rebased(n, r.Checkpoint.Checkpoint)
		case betweenPasses:
			n.phase = checking
			s.beginAttempt(n, &attempt{base: r.Checkpoint.Checkpoint})
		case merging:
			n.mergeBefore = r.Checkpoint.Checkpoint
		case closing:
			// The closing commit begins.
			return n == s.root
		default:
			return false
		}
	case journal.TypeContract:
		if !in(checking) {
			return false
		}
		n.try.contract, n.phase = r.Contract, deciding
	case journal.TypeRollbackRequested:
		if n.try == nil || n.isBlock() {
			return false
		}
		n.try.rollbackRequested = true
	case journal.TypeRollback:
		switch {
		case in(closing) && n.undoDue():
			s.undidFailure(n, r)
		case n.try != nil && r.Rollback.Reason != stored.RollbackFailed:
			s.rolledBack(n, r)
		default:
			return false
		}
	case journal.TypeWait:
		switch {
		case in(backingOff):
			n.beginWait(r)
		case in(betweenPasses) && n.pass > 0:
			n.current.paused, n.notBefore = true, endOfWait(r)
		default:
			return false
		}
	case journal.TypeWaitEnded:
		switch {
		case in(backingOff, ready):
			s.endWait(n)
			n.phase = ready
		case in(betweenPasses):
			n.waits = waits{}
		default:
			return false
		}
	case journal.TypeQuestion:
		if !in(entering) || n.step.Kind != spec.Ask {
			return false
		}
		n.serial++
		n.question, n.before, n.phase = r.Question, ready, gated
		n.gateCheckpoint = n.tree.Checkpoint
		n.gate, n.gateSeq = &journal.Decision{Kind: journal.Escalate, Summary: r.Question.Text}, r.Seq
	case journal.TypeAnswer:
		if !in(gated) {
			return false
		}
		if r.Answer.Verdict == journal.Recheck {
			return s.recheck(n)
		}
		n.answered(r.Answer)
	case journal.TypeBlockStarted:
		if in(entering) && n.isBlock() {
			return s.opened(n, r.Block)
		}
		switch {
		case !opensBranch(r) || !in(open) || !n.fansOut():
			return false
		case s.nodes[r.Address] != nil && s.nodes[r.Address].held:
			s.nodes[r.Address].held = false
		case n.toRerun != nil:
			s.startRerun(n, r.Block.Checkpoint)
		case len(n.branches) < n.width():
			s.startBranch(n, r.Block.Held)
		default:
			return false
		}
	case journal.TypeSetupStarted, journal.TypeSetupEnded:
		return s.setUp(n, r)
	case journal.TypeMerge:
		if !in(merging) {
			return false
		}
		s.mergedBranch(n, r)
	case journal.TypeBlockEnded:
		if !in(closing) || n == s.root {
			return false
		}
		if n.branch == nil {
			n.value.output = r.Ended.Output
		} else {
			n.branch.commits = r.Ended.Commits
		}
		n.tree.Checkpoint = cmp.Or(r.Ended.Checkpoint, n.tree.Checkpoint)
		s.finish(n, r.Ended.Error)
	case journal.TypeNote,
		journal.TypeMeta, journal.TypeResumed, journal.TypeRebind, journal.TypeStatus,
		journal.TypeArtifactsEdited, journal.TypeSkill,
		journal.TypeReload, journal.TypeRedo:
		// Apply takes these itself, as they move no step.
		return false
	default:
		return false
	}
	return true
}

func opensBranch(r *journal.Record) bool {
	return r.Type == journal.TypeBlockStarted && r.Block.Kind == stored.BlockBranch
}

func (s *State) resulted(n *node, r *journal.Record) {
	n.try.result, n.phase = r.Result, observing
	if n.try.base == "" {
		n.phase = checking
	}
	n.value.take(r.Result)
	s.noteAvailability(n, r)
	if n.step.Kind != spec.Agent {
		return
	}
	s.keepConversation(n, r)
	if !unfinished(r.Result) && !n.try.cutOff() {
		n.halfDone, s.refusals[n.key()] = nil, r.Result.Refusals
	}
}

func (n *node) answered(a *journal.Answer) {
	n.answer, n.phase = a, answered
	if n.question != nil {
		n.value.text, n.value.output = a.Note, a.Output
		if a.Verdict == journal.Reject {
			n.noteSentBack()
		}
	}
	if a.Verdict == journal.Approve && n.gate.Cause == journal.CauseScope {
		n.outOfScope, n.artifactsOutOfScope = nil, nil
		// With no finished work to accept, the approval covers the changes alone.
		if n.isBlock() || unfinished(n.try.result) {
			n.phase = deciding
		}
	}
}

func (s *State) opened(n *node, b *journal.Block) bool {
	if b.Kind != string(n.step.Kind) {
		return false
	}
	switch n.step.Kind {
	case spec.Each, spec.Parallel:
		n.phase, n.items, n.base = open, b.Items, b.Checkpoint
		n.tree.Checkpoint = cmp.Or(b.Checkpoint, n.tree.Checkpoint)
		n.noteTree(b.Checkpoint, false)
		s.afterBranch(n)
	case spec.Repeat:
		n.phase = betweenPasses
		if len(n.step.While) == 0 {
			s.nextPass(n, "")
		}
	case spec.Uses:
		input, err := contract.Decode(b.Input)
		if err != nil {
			return false
		}
		n.inner, n.input = newFrame(nil, input), b.Input
		n.inner.prefix = n.id + "."
		s.runSteps(n, n.step.Loop.Steps)
	default:
		s.runSteps(n, n.step.Steps)
	}
	return true
}

func (s *State) decided(n *node, r *journal.Record) bool {
	d := r.Decision
	if n == s.root {
		return s.decidedOnRun(r)
	}
	if n.phase == open {
		return false
	}
	was := n.phase
	if n.inFlight() && n.try != nil {
		n.try.end()
		if !d.Free && !n.try.counted {
			n.try.counted = true
			n.used++
		}
	}
	if d.Cause == journal.CauseUnloaded && !r.Reused {
		s.embed[n.id] = true
	}
	if d.Cause == journal.CauseFailed {
		n.failure = d.RetryHint
	}
	if s.isOnly(n) && !r.Reused && d.Kind != journal.Retry {
		s.last = d
		return true
	}
	if d.End != nil && n.step.Kind == spec.End {
		s.ended(n, d.End)
		return true
	}
	switch d.Kind {
	case journal.Continue:
		s.goOn(n, d)
	case journal.Retry:
		s.retry(n, d, was)
	case journal.Iterate:
		if n.step.Kind != spec.Repeat {
			return false
		}
		if was == answered && n.pass >= n.step.Max+n.extra {
			n.extra++
		}
		if was == answered && n.gate.Cause == journal.CauseStall {
			n.stalled = 0
		}
		s.nextPass(n, d.RetryHint)
	case journal.Escalate:
		n.gate, n.gateSeq, n.before, n.phase = d, r.Seq, was, gated
		n.gateCheckpoint = n.tree.Checkpoint
		if n.step.Kind == spec.Repeat && d.Cause == journal.CauseSetup {
			// Its `while` could not be tested, so a retry tests it again.
			n.before = betweenPasses
		}
		n.hint = cmp.Or(d.RetryHint, n.hint)
	case journal.Stop:
		s.halt(d, n)
		s.abandon(n, d.Summary)
	default:
		return false
	}
	return true
}

// allowedError returns the error of a step whose failure the run goes on from. The first release
// recorded it only in the summary, and this is the one place that reads a summary's wording.
func allowedError(d *journal.Decision) string {
	return cmp.Or(d.Error, strings.TrimSuffix(d.Summary, " (allowed to fail)"))
}

func (s *State) goOn(n *node, d *journal.Decision) {
	if owner := n.budgetOwner(d); d.Cause == journal.CauseOwnBudget && owner != nil {
		n.cutShortUpTo(owner, d.Error)
	}
	switch {
	case d.Cause != "":
		s.abandon(n, allowedError(d))
	case n.isBlock():
		s.runFinally(n, "")
	default:
		s.finish(n, "")
	}
}

func (s *State) retry(n *node, d *journal.Decision, was phase) {
	n.hint, n.phase = d.RetryHint, ready
	if was == answered && n.gate.Cause == journal.CauseOwnBudget {
		// The person has granted the same budget once more.
		if owner := n.budgetOwner(n.gate); owner != nil && owner.meter != nil {
			owner.meter.Spent, owner.meter.CostUnknown = Spent{}, false
		}
	}
	switch {
	case was == answered && (n.isBlock() || n.before == entering):
		n.phase = n.before
	case was == answered:
		n.limit = max(n.limit, n.used+1)
		if n.gate.Cause == journal.CauseOutage {
			s.endWait(n)
		}
		n.waits = waits{}
	case d.Cause == journal.CauseOutage:
		n.phase = backingOff
	}
}

// halt stops the run: whatever is waiting ends now, and attempts in flight at their decision.
// The caller ends the node that decided it.
func (s *State) halt(d *journal.Decision, decider *node) {
	if s.stop != nil {
		return
	}
	s.stop = d
	for _, n := range slices.Clone(s.live) {
		switch {
		case n == decider,
			s.nodes[n.address] != n,
			n.inFlight() && n.try != nil,
			n.awaitsRollback(),
			n.phase == closing,
			n.phase == merging:
		case n.phase == open:
			if n.fansOut() && !n.finishing {
				s.afterBranch(n)
			}
		case !n.cleanup || n.phase == gated:
			s.abandon(n, "the run was stopped")
		}
	}
}
