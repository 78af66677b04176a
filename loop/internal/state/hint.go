package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/amount"
	"github.com/vernier-loops/vernier/internal/language"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
)

// fullHint is the feedback of each repeat whose first agent step n is, and then n's own hint.
func (s *State) fullHint(n *node) string {
	hint := paragraphs(s.conflictHint(n), n.hint, n.halfDoneHint())
	for at := n.parent; at != nil; at = at.parent {
		if at.feedback == "" || at.finishing {
			continue
		}
		switch first := firstAgent(at.step.Steps, at.frame.prefix); {
		case first == n.id, s.loop.Language.Has(language.FeedbackPastSkips) && n.isFirstAgentToRun(at):
			hint = paragraphs("Feedback on the previous pass:\n"+at.feedback, hint)
		case first == "" && n.step.Kind != spec.Agent:
			hint = paragraphs(at.feedback, hint)
		}
	}
	return hint
}

// isFirstAgentToRun reports whether n is an agent step, and every agent step
// that is written before it in this pass of a repeat has been passed over.
func (n *node) isFirstAgentToRun(repeat *node) bool {
	if n.step.Kind != spec.Agent {
		return false
	}
	for at := n; at != repeat; at = at.parent {
		if at.branch != nil {
			continue
		}
		steps := at.parent.step.Steps
		if at.parent.step.Kind == spec.Uses {
			steps = at.parent.step.Loop.Steps
		}
		i := slices.Index(steps, at.step)
		if i < 0 || slices.ContainsFunc(steps[:i], at.frame.runsAgent) {
			return false
		}
	}
	return true
}

// runsAgent reports whether a step has started an agent in this pass, or still may.
func (f *frame) runsAgent(step *spec.Step) bool {
	v := cmp.Or(f.values[step.ID], &value{})
	ended := v.skipped || v.ok || v.err != ""
	return v.agentRan || !ended && firstAgent([]*spec.Step{step}, "") != ""
}

func (n *node) noteAgentRan() {
	for at := n; at != nil; at = at.parent {
		at.value.agentRan = true
	}
}

// firstAgent returns the id of the first agent step, or "".
func firstAgent(steps []*spec.Step, prefix string) string {
	for _, step := range steps {
		first := firstAgent(step.Steps, prefix)
		switch step.Kind {
		case spec.Agent:
			first = prefix + step.ID
		case spec.Uses:
			first = firstAgent(step.Loop.Steps, prefix+step.ID+".")
		}
		if first != "" {
			return first
		}
	}
	return ""
}

// fault says in short what is wrong with an attempt, or "" if nothing is.
func (a *attempt) fault() string {
	failed := a.failedChecks()
	switch {
	case a.result.Status != journal.AttemptCompleted:
		return brief(a.result.Error)
	case len(undone(a.rollback)) > 0:
		return fmt.Sprintf("its changes to %s were undone, and saved in %s",
			list(undone(a.rollback)), a.rollback.Saved)
	case len(failed) == 0:
		return ""
	}
	why := fmt.Sprintf("check %q failed", failed[0].Label)
	if len(failed) > 1 {
		why = fmt.Sprintf("%d checks failed, the first being %q", len(failed), failed[0].Label)
	}
	if failed[0].Detail != "" {
		why += ": " + brief(failed[0].Detail)
	}
	return why
}

func (a *attempt) failureHint() string {
	var parts []string
	if a.result.Status == journal.AttemptFailed {
		parts = append(parts, "The previous attempt failed:\n"+indent(a.result.Error))
	}
	if len(undone(a.rollback)) > 0 {
		parts = append(parts, fmt.Sprintf(
			"The previous attempt's changes to %s were undone. This step may write only: %s.",
			list(undone(a.rollback)), a.writesAndArtifacts()))
	}
	if failed := a.failedChecks(); len(failed) > 0 {
		text := "The previous attempt failed these checks. Fix the cause of each:"
		for _, c := range failed {
			text += "\n- " + c.Label
			if c.Detail != "" {
				text += "\n" + indent(c.Detail)
			}
		}
		parts = append(parts, text)
	}
	return paragraphs(append(parts, refusalHint(a.result.Refusals))...)
}

func refusalHint(refusals []journal.Refusal) string {
	if len(refusals) == 0 {
		return ""
	}
	text := "The previous attempt was not allowed to make these calls. Do without them, or say what you need:"
	for _, r := range refusals {
		text += "\n- " + r.String()
	}
	return text
}

func (n *node) noteHalfDone(path string) {
	if n.halfDone == nil {
		n.halfDone = map[string]bool{}
	}
	n.halfDone[path] = true
}

func (n *node) halfDoneHint() string {
	if len(n.halfDone) == 0 {
		return ""
	}
	files := amount.Some(slices.Sorted(maps.Keys(n.halfDone)), 100)
	return "Work on this task was cut off. It had changed these files, which may be half done: " + files
}

func (a *attempt) interruptionHint() string {
	const lead = "The previous attempt was interrupted. "
	files := append(slices.Sorted(maps.Keys(a.touched)), artifactLabels(a.artifactsBefore.List())...)
	switch {
	case a.rollback != nil && len(files) == len(a.rollback.Shared):
		return lead + "Its changes were undone, so start afresh."
	case len(files) == 0:
		return lead + "It had changed no files."
	}
	return lead + "It had changed these files, which may be half done: " + amount.Some(files, 100)
}

func (a *attempt) writes() string {
	if a.started == nil || len(a.started.Writes) == 0 {
		return "nothing"
	}
	return strings.Join(a.started.Writes, ", ")
}

func (a *attempt) writesAndArtifacts() string {
	all := slices.Clone(a.started.Writes)
	for _, name := range a.started.Artifacts {
		all = append(all, artifactLabel(name))
	}
	return cmp.Or(strings.Join(all, ", "), "nothing")
}
