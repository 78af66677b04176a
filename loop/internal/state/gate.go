package state

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
)

// Gate is a question or an escalation that waits for a person.
type Gate struct {
	journal.Place
	// Seq is the number of the record that made it wait. No other gate of the run has it.
	Seq int `json:"seq"`
	// Cause is empty for the question of an `ask` step.
	Cause   journal.Cause `json:"cause,omitempty"`
	Summary string        `json:"summary"`
	// Paths are the open changes out of scope.
	Paths []string `json:"paths,omitempty"`
	// Artifacts are those that have an open change out of scope.
	Artifacts []string `json:"artifacts,omitempty"`
	// Edit names the artifact that the person may change before they answer.
	Edit string `json:"edit,omitempty"`
	// Schema is what the input of an approval must meet, if it takes one.
	Schema json.RawMessage `json:"schema,omitempty"`
	// Budget is the key of the budget to raise: "usd", "tokens" or "time".
	Budget string `json:"budget,omitempty"`
	// Verdicts are the answers that it takes.
	Verdicts []journal.Verdict `json:"verdicts"`
	// Recheck says that it takes that verdict too, as its attempt has finished and failed only its contract.
	Recheck bool `json:"recheck,omitempty"`

	output *contract.Schema
	// noRecheck says why it does not.
	noRecheck string
}

// Gates returns what waits for a person, oldest step first.
func (s *State) Gates() (gates []Gate) {
	for _, n := range s.live {
		if n.phase != gated {
			continue
		}
		g := Gate{
			Place:     n.place(),
			Seq:       n.gateSeq,
			Cause:     n.gate.Cause,
			Summary:   n.gate.Summary,
			Paths:     slices.Sorted(maps.Keys(n.outOfScope)),
			Artifacts: n.artifactsOutOfScope.Names(),
		}
		g.noRecheck = s.noRecheck(n)
		g.Recheck = g.noRecheck == ""
		switch {
		case n.question != nil:
			g.Verdicts = []journal.Verdict{journal.Approve, journal.Reject}
			g.Schema, g.output, g.Edit = n.question.Schema, n.step.Output, n.question.Edit
		case g.Cause == journal.CauseBudget:
			g.Verdicts = []journal.Verdict{journal.Reject}
			g.Budget, _ = s.runAccount().overspent()
		case g.Cause == journal.CauseExpression,
			g.Cause == journal.CauseOwnBudget && (n.try == nil || n.leftScope()):
			g.Verdicts = []journal.Verdict{journal.TryAgain, journal.Reject}
		case g.Cause == journal.CauseConflict:
			g.Verdicts = []journal.Verdict{journal.Approve, journal.Reject}
		default:
			g.Verdicts = []journal.Verdict{journal.Approve, journal.TryAgain, journal.Reject}
		}
		gates = append(gates, g)
	}
	return gates
}

// Takes reports whether the gate can be given a verdict.
func (g Gate) Takes(v journal.Verdict) bool {
	return slices.Contains(g.Verdicts, v) || v == journal.Recheck && g.Recheck
}

// Answer returns the record of a person's answer to g, or why g cannot take it.
func Answer(ctx context.Context, g Gate, a journal.Answer) (*journal.Record, error) {
	// The gate of the closing commit has no address.
	name := cmp.Or(g.Address, "the run")
	switch {
	case g.Takes(a.Verdict):
	case a.Verdict == journal.Recheck:
		return nil, fmt.Errorf("%s cannot be checked again, as %s: %s", name, g.noRecheck, g.Summary)
	case g.Cause == journal.CauseBudget:
		return nil, fmt.Errorf("%s waits for a larger budget: raise it with `resume --budget`", name)
	case g.Cause == "":
		return nil, fmt.Errorf("%s is a question, so approve or reject it: %s", name, g.Summary)
	default:
		return nil, fmt.Errorf("%s takes %s or %s, not %s: %s",
			name, g.Verdicts[0], g.Verdicts[1], a.Verdict, g.Summary)
	}
	switch {
	case g.output != nil && a.Verdict == journal.Approve:
		var err error
		if a.Output, err = Conform(ctx, g.output, []byte(cmp.Or(string(a.Output), "{}"))); err != nil {
			return nil, fmt.Errorf("the input does not fit the `output` of step %q: %w", g.StepID, err)
		}
	case a.Output != nil:
		return nil, fmt.Errorf("%s takes no input: only the approval of an `ask` step with an `output` does", name)
	}
	return &journal.Record{Type: journal.TypeAnswer, Place: g.Place, Answer: &a}, nil
}

// onAnswer decides on what a person said.
func (s *State) onAnswer(n *node) journal.Decision {
	a, note := n.answer, ""
	if a.Note != "" {
		note = ": " + a.Note
	}
	switch {
	case a.Verdict == journal.Approve:
		return journal.Decision{Kind: journal.Continue, Summary: n.address + " was approved" + note}
	case a.Verdict == journal.Reject && n.question != nil && n.step.AllowFailure:
		return journal.Decision{
			Kind:    journal.Continue,
			Cause:   journal.CauseRejected,
			Error:   n.address + " was rejected" + note,
			Summary: n.address + " was rejected" + note,
		}
	case a.Verdict == journal.Reject:
		return journal.Decision{
			Kind:    journal.Stop,
			Cause:   journal.CauseRejected,
			Summary: n.address + " was rejected" + note,
		}
	}
	d := journal.Decision{
		Kind:      journal.Retry,
		Free:      true,
		Summary:   n.address + " was granted another attempt" + note,
		RetryHint: n.hint,
	}
	if n.gate.Cause == journal.CauseOwnBudget {
		d.Summary = n.gate.BudgetOf + " was granted its budget once more" + note
	}
	if n.step.Kind == spec.Repeat && (n.gate.Cause == journal.CausePasses || n.gate.Cause == journal.CauseStall) {
		d = journal.Decision{
			Kind:      journal.Iterate,
			Summary:   n.address + " was granted another pass" + note,
			RetryHint: n.gate.RetryHint,
		}
	}
	if a.Note != "" {
		d.RetryHint = paragraphs(d.RetryHint, "A person looked at this and says:\n"+a.Note)
	}
	return d
}

// ApprovedTree returns the tree of the gate at an address, and the checkpoint in which the run last saw it.
// That is empty if no step has run, and so nothing can have been checked.
func (s *State) ApprovedTree(gate string) (tree Tree, seen string) {
	n := s.nodeAt(gate)
	if s.Attempts == 0 {
		return *n.tree, ""
	}
	return *n.tree, n.gateCheckpoint
}

// LastSeen returns the checkpoint that has a path as the run's steps last left it, for the gate at an address.
// It is empty if a change there is expected: a running step may write the path, or the gate is about it.
func (s *State) LastSeen(gate, path string) string {
	n := s.nodeAt(gate)
	mayWrite := func(other *node) bool { return other.try.scope.Allows(path) }
	if _, named := n.outOfScope[path]; named || slices.ContainsFunc(s.concurrentWith(n), mayWrite) {
		return ""
	}
	top := n
	for top.parent != nil && top.parent.tree == n.tree {
		top = top.parent
	}
	return cmp.Or(top.value.changes.files[path].to, n.gateCheckpoint)
}
