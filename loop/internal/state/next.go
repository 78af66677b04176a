package state

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
)

// Turn says what the driver is doing, and may do, as it asks for an action.
type Turn struct {
	// Busy holds the addresses, without "#n", of the steps that it is working on.
	Busy map[string]bool
	// Settle asks only for the actions that record what has already happened.
	Settle bool
	// Hold keeps attempts from starting, and a repeat from going on after its pause.
	Hold bool
}

// Next returns an action that is due, or nil. Asking again, with its step
// marked busy or its record applied, yields the others.
func (s *State) Next(t Turn) *Action {
	if s.Outcome != nil && s.Outcome.Status.Finished() {
		return nil
	}
	if last := s.ending(); last != nil {
		o := &journal.Outcome{Status: journal.Stopped, Summary: last.Summary}
		if last.Kind == journal.Continue {
			o.Status = journal.Done
		}
		return &Action{Kind: End, Record: &journal.Record{Type: journal.TypeStatus, Outcome: o}}
	}
	// What has touched a tree is accounted for before anything else does. A
	// merge that a crash cut short comes first, or an attempt would get the blame.
	if a := s.firstDue(t, []phase{merging}, []phase{running, observing}); a != nil {
		return a
	}
	if a := s.requestedRollback(t.Busy); a != nil || t.Settle {
		return a
	}
	return s.firstDue(t,
		[]phase{backingOff, checking, deciding, answered, betweenPasses, closing},
		[]phase{entering, ready, open})
}

// firstDue returns the action of the oldest node in the first of the rounds that has one.
func (s *State) firstDue(t Turn, rounds ...[]phase) *Action {
	for _, phases := range rounds {
		for _, n := range s.live {
			if !slices.Contains(phases, n.phase) || t.Busy[n.address] || s.single() && !s.isOnly(n) {
				continue
			}
			if s.isHeld(n) {
				continue
			}
			if a, _ := s.actionOrLacking(n); a != nil && (!t.Hold || !a.startsOrWaits()) {
				return a
			}
		}
	}
	return nil
}

// action returns what is due for n, or nil.
func (s *State) action(n *node) *Action {
	//exhaustive:enforce
	switch n.phase {
	case entering:
		return s.onEntry(n)
	case ready:
		return s.start(n)
	case backingOff:
		return s.backOff(n)
	case running:
		return &Action{Kind: Recover, Work: s.work(n)}
	case observing:
		return &Action{Kind: Observe, Work: s.work(n)}
	case checking:
		return s.check(n)
	case deciding:
		return s.judge(n)
	case answered:
		if n == s.root {
			return s.decision(n, s.onCommitAnswer())
		}
		return s.decision(n, s.onAnswer(n))
	case open:
		return s.fanOut(n)
	case betweenPasses:
		return s.afterPass(n)
	case merging:
		b, w := n.branches[n.merged], s.work(n)
		w.Branch = &Branch{
			Address:     b.address,
			OK:          b.err == "" && !s.halts(n) || n.mergeBefore != "",
			Before:      n.mergeBefore,
			Base:        b.base,
			BeforeSetup: b.beforeSetup,
			Checkpoint:  b.checkpoint,
			Changes:     b.changes.spans(),
			Commits:     b.commits,
		}
		return &Action{Kind: Merge, Work: w}
	case closing:
		if n.undoDue() {
			return s.undoFailure(n)
		}
		return s.close(n)
	case gated:
	}
	return nil
}

func record(n *node, r journal.Record) *Action {
	r.Place = n.place()
	return &Action{Kind: Record, Record: &r}
}

// unevaluated decides on an expression that failed.
func (s *State) unevaluated(n *node, err error) *Action {
	d := s.giveUp(n, journal.CauseExpression, fmt.Sprintf("%s: %v", n.address, err))
	d.Free = true
	return s.decision(n, d)
}

func (s *State) onEntry(n *node) *Action {
	env := s.env(n, n.frame)
	if n.step.If != nil {
		wanted, err := n.step.If.Bool(env)
		if err != nil {
			return s.unevaluated(n, err)
		}
		if !wanted {
			skipped := &journal.Skipped{Condition: n.step.If.String()}
			return record(n, journal.Record{Type: journal.TypeSkipped, Skipped: skipped})
		}
	}
	switch {
	case n.step.Kind == spec.Ask:
		return s.ask(n, env)
	case n.step.Kind == spec.End:
		return s.end(n, env)
	case !n.isBlock():
		return s.start(n)
	}
	block, err := s.opening(n.step, env)
	if err != nil {
		return s.unevaluated(n, err)
	}
	a := record(n, journal.Record{Type: journal.TypeBlockStarted, Block: block})
	if n.step.Worktree {
		a.Kind, a.Work = Open, s.work(n)
	}
	return a
}

func (s *State) ask(n *node, env spec.Env) *Action {
	text, err := n.step.Question.Render(env)
	if err != nil {
		return s.unevaluated(n, err)
	}
	if !s.mayPark() {
		return s.decision(n, journal.Decision{
			Kind:    journal.Stop,
			Cause:   journal.CauseRejected,
			Summary: fmt.Sprintf("%s asks %q, and the run may not wait for an answer", n.address, brief(text)),
		})
	}
	edit, err := n.step.ArtifactNames(env)
	if err != nil {
		return s.unevaluated(n, err)
	}
	if s.artifactsAreTaken(n, edit) {
		return nil
	}
	q := &journal.Question{Text: text}
	if len(edit) > 0 {
		q.Edit = edit[0]
	}
	if n.step.Output != nil {
		q.Schema = n.step.Output.JSON()
	}
	a := record(n, journal.Record{Type: journal.TypeQuestion, Question: q})
	a.Record.Address, a.Record.Attempt = n.attemptAddress(1), 1
	return a
}

func (s *State) opening(step *spec.Step, env spec.Env) (*journal.Block, error) {
	block := &journal.Block{Kind: string(step.Kind)}
	switch step.Kind {
	case spec.Each:
		items, err := step.In.List(env)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			raw, err := json.Marshal(item)
			if err != nil {
				return nil, err
			}
			block.Items = append(block.Items, raw)
		}
	case spec.Uses:
		with, err := json.RawMessage("{}"), error(nil)
		if step.With != nil {
			if with, err = step.With.JSON(env); err != nil {
				return nil, err
			}
		}
		if block.Input, err = s.conformWith(step, with); err != nil {
			return nil, fmt.Errorf("`with` does not fit the input of loop %q: %w", step.Loop.ID, err)
		}
	}
	return block, nil
}

func (s *State) judge(n *node) *Action {
	switch {
	case n.fansOut():
		return s.decision(n, s.giveUp(n, journal.CauseConflict, n.address+": "+n.branchFailure()))
	case n.isBlock():
		return s.afterWhile(n)
	}
	if a := s.undo(n); a != nil {
		return a
	}
	return s.decision(n, s.decide(n))
}

func (s *State) close(n *node) *Action {
	loop := n.step.Loop
	if n == s.root {
		loop = s.loop
	}
	var output json.RawMessage
	failure := n.err
	if loop != nil && loop.Returns != nil && (failure == "" || n.end != nil) && !s.halts(n) {
		var err error
		if output, err = loop.Returns.JSON(s.env(n, n.inner)); err != nil && n != s.root {
			return s.unevaluated(n, err)
		} else if err != nil {
			failure = strings.TrimSpace(failure + "\n" + err.Error())
		}
	}
	if n != s.root {
		a := record(n, journal.Record{
			Type:  journal.TypeBlockEnded,
			Ended: &journal.Ended{OK: failure == "", Error: failure, Output: output},
		})
		if n.branch != nil && n.tree.Address == n.address {
			a.Kind, a.Work = EndBranch, s.work(n)
			a.Work.Branch = &Branch{Address: n.address, Base: n.branch.base, Changes: n.value.changes.spans()}
		}
		return a
	}
	o := &journal.Outcome{Status: journal.Done, Summary: fmt.Sprintf("loop %s is done", s.loop.ID), Output: output}
	if s.stop != nil {
		failure = s.stop.Summary
	} else if n.end != nil && (failure == "" || n.end.Status == journal.Stopped) {
		o.Summary, o.End = n.end.Reason, n.end
	}
	if failure != "" {
		o.Status, o.Summary = journal.Stopped, failure
		if !strings.Contains(failure, s.cleanupFailure) {
			o.Summary += "\nand a `finally` step failed: " + s.cleanupFailure
		}
	}
	return s.endRun(o)
}
