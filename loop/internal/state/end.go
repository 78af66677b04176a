package state

import (
	"fmt"
	"strings"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
)

// end decides on an `end` step.
func (s *State) end(n *node, env spec.Env) *Action {
	e := &journal.End{Status: journal.Status(n.step.End)}
	if n.step.Reason != nil {
		reason, err := n.step.Reason.Render(env)
		if err != nil {
			return s.unevaluated(n, err)
		}
		e.Reason = strings.TrimSpace(reason)
	}
	d, what := journal.Decision{Kind: journal.Continue, End: e}, "the run"
	loop := n.endedLoop(e.Status)
	if loop != s.root {
		what = loop.address
	}
	if e.Status == journal.Stopped {
		d.Cause = journal.CauseEnd
		if loop == s.root {
			d.Kind = journal.Stop
		}
	}
	d.Summary = fmt.Sprintf("%s ends %s as %s", n.address, what, e.Status)
	if e.Reason == "" {
		e.Reason = d.Summary
	} else {
		d.Summary += ": " + e.Reason
	}
	return s.decision(n, d)
}

// endedLoop returns the node of the loop that an `end` step ends: the used loop that holds it, or the run's own.
// A used loop that is stopped and may not fail stops the loop around it too.
func (n *node) endedLoop(status journal.Status) *node {
	at := n.parent
	for at.parent != nil && (at.step.Kind != spec.Uses || status == journal.Stopped && !at.failureAllowed()) {
		at = at.parent
	}
	return at
}

// ended takes the decision of an `end` step. Branches beside it that have begun run to their own end.
func (s *State) ended(n *node, e *journal.End) {
	loop, err := n.endedLoop(e.Status), ""
	if e.Status == journal.Stopped {
		err = e.Reason
	}
	if loop.end == nil || loop.end.Status == journal.Done && err != "" {
		loop.end = e
	}
	for at := n.parent; at != loop.parent; at = at.parent {
		if !at.finishing {
			at.inner.skipAll(at.steps)
		}
		if loop == s.root {
			// The end of the run is no failure to go on from, so its work stays.
			at.made = nil
		}
	}
	n.cutShortUpTo(loop, err)
	s.finish(n, err)
}

// cutShortUpTo keeps the blocks around n, as far as top, from starting another step, pass or branch.
// With an err, they fail.
func (n *node) cutShortUpTo(top *node, err string) {
	for at := n; at != top; {
		at = at.parent
		at.cutShort = true
		at.fail(err)
	}
}

// runStatus is `run.status` for n: how the nearest block whose `finally` holds it is ending.
func (s *State) runStatus(n *node) string {
	if !n.cleanup {
		return ""
	}
	block := n.parent
	for !block.finishing {
		block = block.parent
	}
	stopping := s.stop != nil || s.root.err != ""
	switch {
	case block.err == "" && !s.halts(block):
		return string(journal.Done)
	case stopping:
		return string(journal.Stopped)
	}
	return "failed"
}
