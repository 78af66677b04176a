package fleet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/amount"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// OpenGates returns, after Complete, what a parked run waits for within a step. An empty step means all of it.
func (r *Run) OpenGates(step string) []loop.Gate {
	if r.Status != journal.NeedsHuman || r.Result == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.Gates), func(g loop.Gate) bool { return step != "" && !g.Within(step) })
}

// cause says, after Complete, why a run has its status, in words that runs with the same reason share.
func (r *Run) cause() string {
	switch {
	case r.Problem != "":
		return firstLine(r.Problem)
	case r.Status == journal.Stopped && r.Result == nil:
		return "cancelled before it began"
	case r.Result == nil:
		return ""
	case r.Status == journal.NeedsHuman:
		return gatesInWords(r.Gates)
	case r.Status == journal.Stopped && r.Pruned:
		return "pruned"
	case r.Status == journal.Stopped:
		return firstLine(r.Decision.Summary)
	case r.Status == journal.Done:
		return r.doneInWords()
	case r.Status == Waiting && r.Waiting != nil:
		return firstLine(r.Waiting.Reason)
	case r.LastStep != "":
		return "at " + r.LastStep
	}
	return ""
}

func (r *Run) doneInWords() string {
	var parts []string
	if r.Failed > 0 {
		parts = append(parts, "with "+amount.Count(r.Failed, "failure"))
	}
	switch {
	case r.Push != nil && r.Push.Error != "":
		parts = append(parts, "not pushed: "+firstLine(r.Push.Error))
	case r.Push != nil:
		parts = append(parts, "pushed")
	case r.toPush && r.Changed > 0:
		parts = append(parts, "not pushed")
	case r.toPush:
		parts = append(parts, "nothing to push")
	case r.Changed == 0:
		parts = append(parts, "no change")
	}
	return strings.Join(parts, ", ")
}

// gatesInWords tells questions from escalations, and puts the escalations first.
func gatesInWords(gates []loop.Gate) string {
	var kinds []string
	for _, g := range gates {
		switch {
		case g.Cause == "":
			kinds = append(kinds, "question at "+g.StepID)
		case g.StepID == "":
			kinds = append(kinds, fmt.Sprintf("escalation (%s)", g.Cause))
		default:
			kinds = append(kinds, fmt.Sprintf("escalation at %s (%s)", g.StepID, g.Cause))
		}
	}
	slices.Sort(kinds)
	return strings.Join(slices.Compact(kinds), ", ")
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
