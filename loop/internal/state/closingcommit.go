package state

import (
	"fmt"
	"strings"

	"github.com/vernier-loops/vernier/journal"
)

// closingCommit is the state of the closing commit of a loop with `commit`. Its records are the run's own,
// and have no address.
type closingCommit struct {
	// over says that it was made, or that there was nothing to commit. made says which.
	over, made bool
	// heldUp says that it was refused, or not tried because of a changed hook.
	heldUp bool
	// hooksApproved and skipHooks are what a person has allowed.
	hooksApproved, skipHooks bool
}

// UsersCommit is the closing commit to make as the user.
type UsersCommit struct {
	Message string
	// HooksApproved says that hooks which the run has changed may run, and SkipHooks that none is to.
	HooksApproved, SkipHooks bool
}

// CommitIsUsers reports whether the closing commit was the user's to make. Then vernier makes none of its own,
// which would pass their hooks by.
func (s *State) CommitIsUsers() bool { return s.commit.over || s.commit.heldUp }

// DefaultCommitMessage is that of a closing commit for which the loop gives none.
func (s *State) DefaultCommitMessage() string {
	return fmt.Sprintf("Run loop %s\n\nvernier run %s", s.Meta.LoopID, s.Meta.RunID)
}

// endRun returns the run's last record, or first its closing commit.
func (s *State) endRun(o *journal.Outcome) *Action {
	end := &Action{Kind: End, Record: &journal.Record{Type: journal.TypeStatus, Outcome: o}}
	if s.loop.Commit == nil || o.Status != journal.Done {
		return end
	}
	message, err := s.loop.Commit.Render(s.env(s.root, s.root.inner))
	message = strings.TrimSpace(strings.ReplaceAll(message, "\x00", ""))
	if message == "" {
		message = s.DefaultCommitMessage()
		warning := "the loop's `commit` gave no text, so the closing commit has vernier's message"
		if err != nil {
			warning += ": " + err.Error()
		}
		if s.commit.made {
			o.Warnings = append(o.Warnings, warning)
		}
	}
	o.CommitMessage = message
	if s.Meta.Worktree == nil || s.commit.over {
		return end
	}
	w := s.work(s.root)
	w.Commit = &UsersCommit{Message: message, HooksApproved: s.commit.hooksApproved, SkipHooks: s.commit.skipHooks}
	return &Action{Kind: Commit, Work: w}
}

// CommitDecision returns the record of what came of the closing commit.
func (s *State) CommitDecision(d journal.Decision) *journal.Record {
	return s.decision(s.root, d).Record
}

// onCommitAnswer decides on what a person said about the closing commit.
func (s *State) onCommitAnswer() journal.Decision {
	a := s.root.answer
	d := journal.Decision{Kind: journal.Retry, Free: true, Summary: "the closing commit is tried again"}
	switch {
	case a.Verdict == journal.Reject:
		d = journal.Decision{Kind: journal.Stop, Cause: journal.CauseRejected}
		d.Summary = "the closing commit was rejected"
	case a.Verdict == journal.Approve && s.root.gate.Cause == journal.CauseHooks:
		d.Summary = "the changed hooks were approved"
	case a.Verdict == journal.Approve:
		d.Summary = "the closing commit was approved without its hooks"
	}
	if a.Note != "" {
		d.Summary += ": " + a.Note
	}
	return d
}

// decidedOnRun takes a decision that is about the run as a whole: a stop, or one about its closing commit.
func (s *State) decidedOnRun(r *journal.Record) bool {
	d, n := r.Decision, s.root
	s.commit.heldUp = s.commit.heldUp || d.Cause == journal.CauseCommit || d.Cause == journal.CauseHooks
	switch {
	case d.Kind == journal.Stop:
		s.halt(d, nil)
	case d.Kind == journal.Continue && n.phase == closing:
		s.commit.over, s.commit.made = true, d.Commit != ""
	case d.Kind == journal.Escalate && n.phase == closing:
		n.gate, n.gateSeq, n.before, n.phase = d, r.Seq, closing, gated
		n.gateCheckpoint = n.tree.Checkpoint
	case d.Kind == journal.Retry && n.phase == answered:
		approved := n.answer.Verdict == journal.Approve
		s.commit.hooksApproved = s.commit.hooksApproved || approved && n.gate.Cause == journal.CauseHooks
		s.commit.skipHooks = approved && n.gate.Cause == journal.CauseCommit
		n.phase = closing
	default:
		return false
	}
	return true
}
