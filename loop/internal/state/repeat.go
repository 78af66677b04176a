package state

import (
	"fmt"
	"slices"

	"github.com/vernier-loops/vernier/internal/amount"
	"github.com/vernier-loops/vernier/internal/language"
	"github.com/vernier-loops/vernier/journal"
)

// afterPass tests `until`, pauses for `every`, and asks for a test of `while` if there is one.
func (s *State) afterPass(n *node) *Action {
	if n.pass > 0 && n.step.Until != nil {
		met, err := n.step.Until.Bool(s.env(n, n.inner))
		if err != nil {
			return s.unevaluated(n, err)
		}
		if met {
			return s.decision(n, journal.Decision{
				Kind:    journal.Continue,
				Summary: fmt.Sprintf("%s is done after %s", n.address, amount.Count(n.pass, "pass")),
			})
		}
	}
	if n.pauseDue() {
		return n.pauseRecord()
	}
	a := &Action{Kind: Rebase}
	if len(n.step.While) == 0 {
		a = s.anotherPass(n, "")
	}
	a.Work = s.work(n)
	a.Work.NotBefore = n.notBefore
	return a
}

// afterWhile decides on a test of `while`.
func (s *State) afterWhile(n *node) *Action {
	switch {
	case n.leftScope():
		return s.decision(n, s.scopeEscalation(n))
	case n.try.contract == nil:
		return s.decision(n,
			journal.Decision{Kind: journal.Stop, Cause: journal.CauseCancelled, Summary: n.address + " was stopped"})
	case n.try.contract.Valid:
		return s.anotherPass(n, "its `while` still holds")
	}
	failed := n.try.failedChecks()
	// One check that says no settles it, whatever the others would have said.
	if i := slices.IndexFunc(failed, func(c journal.Check) bool { return !c.Undecided }); i >= 0 {
		summary := fmt.Sprintf("%s is done after %s: `%s` no longer holds",
			n.address, amount.Count(n.pass, "pass"), failed[i].Label)
		if n.pass == 0 && failed[i].Detail != "" {
			// A block that did nothing may have been pointed at the wrong file.
			summary += ": " + brief(failed[i].Detail)
		}
		return s.decision(n, journal.Decision{Kind: journal.Continue, Summary: summary})
	}
	return s.decision(n, journal.Decision{
		Kind:  journal.Escalate,
		Cause: journal.CauseSetup,
		Free:  true,
		Summary: fmt.Sprintf("%s cannot tell whether to go on, as `%s` said neither yes nor no: %s",
			n.address, failed[0].Label, brief(failed[0].Detail)),
	})
}

// anotherPass starts one, if one is left. why is what calls for it.
func (s *State) anotherPass(n *node, why string) *Action {
	feedback := ""
	if n.pass > 0 && n.step.Feedback != nil {
		var err error
		if feedback, err = n.step.Feedback.Text(s.env(n, n.inner)); err != nil {
			return s.unevaluated(n, err)
		}
	}
	if why == "" && n.step.Until != nil {
		why = fmt.Sprintf("`%s` is still false", n.step.Until)
	}
	limit := n.step.Max + n.extra
	d := journal.Decision{
		Kind:    journal.Iterate,
		Summary: fmt.Sprintf("%s starts pass %d of at most %d", n.address, n.pass+1, limit),
	}
	switch {
	case n.stalls() && (n.pass < limit || why != ""):
		summary := fmt.Sprintf("%s has stalled: %s changed no file and made no commit",
			n.address, idlePasses(n.stalled))
		if author := n.current.author; author != nil && author.value.text != "" {
			summary += fmt.Sprintf("; %s last said: %s", author.id, brief(author.value.text))
		}
		d = s.giveUp(n, journal.CauseStall, summary)
	case n.pass < limit && n.emptyPasses > maxEmptyPasses && s.loop.Language.Has(language.LimitedWork):
		d = s.giveUp(n, journal.CauseStall, fmt.Sprintf(
			"%s has run no step for %d passes in a row, which is the limit; "+
				"give it an `until` that holds when its steps are skipped", n.address, maxEmptyPasses))
	case n.pass < limit:
	case why == "":
		d = journal.Decision{
			Kind:    journal.Continue,
			Summary: fmt.Sprintf("%s is done after %s", n.address, amount.Count(n.pass, "pass")),
		}
	default:
		if feedback != "" {
			why += "; the last feedback: " + brief(feedback)
		}
		d = s.giveUp(n, journal.CausePasses,
			fmt.Sprintf("%s has had its %s, and %s", n.address, amount.Count(n.pass, "pass"), why))
	}
	if d.Kind != journal.Continue {
		d.RetryHint = paragraphs(feedback, s.sentBackHint(n, feedback))
	}
	return s.decision(n, d)
}

func idlePasses(n int) string {
	if n == 1 {
		return "its last pass"
	}
	return "its last " + amount.Count(n, "pass")
}
