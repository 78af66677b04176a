package state

import (
	"fmt"
	"maps"
	"slices"

	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// undo returns the rollback that the loop itself asks for, if one is due.
func (s *State) undo(n *node) *Action {
	a := n.try
	switch {
	case a.result.Status == journal.AttemptInterrupted && a.rollback == nil && a.base != "" && s.ownsTree(n) &&
		!s.asksBeforeUndo(n):
		return s.rollback(n, stored.RollbackUnfinished, n.undoable())
	// Beside other branches, nobody can tell whose change it is.
	case n.step.Revert && n.canRevert() && len(a.concurrent) == 0:
		return s.rollback(n, stored.RollbackOutOfScope, n.outOfScope)
	}
	return nil
}

// asksBeforeUndo reports whether the changes of n's interrupted attempt stay until a person has answered.
// Nobody can put them back by hand in the tree of a pool's run.
func (s *State) asksBeforeUndo(n *node) bool {
	return n.step.RerunAsk && s.Meta.Repository != nil && s.mayPark()
}

// canRevert reports whether n has a change out of scope that no rollback has had to leave.
func (n *node) canRevert() bool {
	for path := range n.outOfScope {
		if n.try.rollback == nil || !slices.Contains(n.try.rollback.Shared, path) {
			return true
		}
	}
	return len(n.artifactsOutOfScope) > 0 && !n.try.besideOthers
}

func (s *State) ownsTree(n *node) bool {
	return s.Meta.Worktree != nil || s.Meta.Repository != nil || n.tree.Address != ""
}

func (s *State) rollback(n *node, reason string, files map[string]string) *Action {
	w := s.work(n)
	w.Undo = &Undo{Reason: reason, Files: spansTo(files, ""), Before: w.Started.Checkpoint, Name: w.Started.Files}
	if reason == stored.RollbackUnfinished {
		w.Undo.Artifacts = n.undoableArtifacts().List()
	} else if !n.try.besideOthers {
		w.Undo.Artifacts = n.artifactsOutOfScope.List()
	}
	if n.try.rollbacks > 0 {
		w.Undo.Name += fmt.Sprint("-", n.try.rollbacks+1)
	}
	w.Undo.Whole = reason == stored.RollbackUnfinished && len(n.try.concurrent) == 0
	if w.Undo.Whole && s.ownsTree(n) {
		w.Undo.Head = n.try.started.Checkpoint
	}
	return &Action{Kind: Rollback, Work: w}
}

// RequestRollbacks returns a record for each attempt that was interrupted or escalated, which makes
// its rollback due. Whoever drives the run then finishes that before anything else touches the tree.
func (s *State) RequestRollbacks() (records []journal.Record) {
	for _, n := range s.live {
		a := n.try
		if n.isBlock() || a == nil || a.base == "" || a.rollbackRequested || n.phase == closing {
			continue
		}
		cutShort := a.result == nil || unfinished(a.result)
		escalated := n.phase == gated || n.phase == answered && n.answer.Verdict != journal.Approve
		changed := len(n.undoable())+len(n.undoableArtifacts()) > 0
		// An attempt that was cut short may have left a half-made repository, and no changed file.
		if cutShort && a.rollback == nil || (cutShort || escalated) && changed {
			records = append(records, journal.Record{Type: journal.TypeRollbackRequested, Place: n.place()})
		}
	}
	return records
}

func (n *node) awaitsRollback() bool { return n.try != nil && n.try.rollbackRequested }

// requestedRollback returns a rollback that a person has asked for, once the attempt's changes are on record.
func (s *State) requestedRollback(busy map[string]bool) *Action {
	for _, n := range s.live {
		if n.awaitsRollback() && !busy[n.address] {
			return s.rollback(n, stored.RollbackUnfinished, n.undoable())
		}
	}
	return nil
}

// undoable maps each file that a rollback of n's attempt restores to its checkpoint.
func (n *node) undoable() map[string]string {
	files := map[string]string{}
	maps.Copy(files, n.try.touched)
	maps.Copy(files, n.outOfScope)
	return files
}

// undone lists the files and the artifacts that a rollback has put back.
func undone(r *journal.Rollback) []string {
	if r == nil {
		return nil
	}
	return slices.Concat(r.Paths, artifactLabels(r.Artifacts))
}

func (s *State) rolledBack(n *node, r *journal.Record) {
	files := n.undoable()
	for _, path := range r.Rollback.Paths {
		noteChange(n, r.Seq, checkpoint.Span{Path: path, From: n.try.base, To: files[path]}, "")
		delete(n.outOfScope, path)
		delete(n.try.touched, path)
	}
	s.rolledBackArtifacts(n, r.Rollback.Artifacts)
	s.noteRollback(n, undone(r.Rollback))
	n.try.rollback = r.Rollback
	n.try.rollbacks++
	n.try.base, n.tree.Checkpoint = r.Rollback.After, r.Rollback.After
	if n.phase == checking || n.phase == gated && n.gate.Cause == journal.CauseScope {
		n.phase = deciding
	}
	requested := n.try.rollbackRequested
	n.try.rollbackRequested = false
	// A stop has left the step alone until now.
	if requested && s.stop != nil && !n.inFlight() && (!n.cleanup || n.phase == gated) {
		s.abandon(n, "the run was stopped")
	}
}
