package state

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/amount"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
)

// The checks that vernier adds to a contract.
const (
	checkLoaded = "skills-loaded"
	checkIntact = "skills-intact"
	checkOutput = "output-schema"
)

// unfinished reports whether an attempt ended through no fault of its own, before its work was done.
func unfinished(r *journal.Result) bool {
	switch executor.Class(r.Class) {
	case executor.Login, executor.Setup, executor.RateLimit, executor.Outage, executor.Budget, executor.Gone:
		return true
	}
	return r.Status == journal.AttemptInterrupted
}

// decide is the policy after an attempt. The order of the cases is the policy's.
func (s *State) decide(n *node) journal.Decision {
	r, at := n.try.result, n.place().Address
	class, why := executor.Class(r.Class), n.try.fault()
	switch {
	case n.leftScope():
		d := s.scopeEscalation(n)
		if why != "" {
			d.Summary += "; also, " + why
		}
		d.Free, d.RetryHint = unfinished(r), paragraphs(n.try.failureHint(), d.RetryHint)
		return d

	case n.try.unavailable():
		return s.afterCut(n)

	case class == executor.Login || class == executor.Setup:
		d := journal.Decision{
			Kind:    journal.Escalate,
			Cause:   journal.CauseSetup,
			Free:    true,
			Summary: strings.TrimSpace(fmt.Sprintf("%s: %s\n%s", at, r.Error, r.Advice)),
		}
		if s.mayHandOn(n) {
			d.Kind, d.HandedOn, d.RetryHint = journal.Retry, true, n.hint
			who := n.try.started.ExecutorID
			d.Summary = strings.TrimSpace(fmt.Sprintf("executor %q: %s\n%s", who, r.Error, r.Advice))
		}
		return d

	case (class == executor.Gone || class == executor.Overflow) && n.try.tookUp():
		return n.retryConversation(at + ": " + r.Error + "; it runs again in a fresh conversation")

	case class == executor.Budget:
		return s.cutByBudget(n)

	case r.Status == journal.AttemptInterrupted:
		d := journal.Decision{
			Kind:      journal.Retry,
			Cause:     journal.CauseInterrupted,
			Free:      true,
			Summary:   at + " was interrupted",
			RetryHint: paragraphs(n.failure, n.try.interruptionHint()),
		}
		if n.step.RerunAsk {
			d.Kind, d.Summary = journal.Escalate, at+" was interrupted, and has `rerun: ask`: check how far it got"
			d.Summary += s.whatApprovalKeeps(n)
		}
		return d

	case s.missedSkill(n) && voided(r):
		lost := list(n.try.unloaded())
		return n.retryConversation(fmt.Sprintf("%s lost %s in a compaction, and gets that again", at, lost))

	case s.missedSkill(n) && n.try.started.Skills.Delivery != stored.ViaPrompt:
		d := journal.Decision{
			Kind:      journal.Retry,
			Cause:     journal.CauseUnloaded,
			Free:      true,
			RetryHint: n.hint,
			Summary: fmt.Sprintf("%s did not load %s; it runs again with the skills in its prompt",
				at, list(n.try.unloaded())),
		}
		if n.step.RerunAsk {
			d.Kind = journal.Escalate
			d.Summary = fmt.Sprintf("%s did not load %s, and has `rerun: ask`", at, list(n.try.unloaded()))
		}
		return d

	case class == executor.Overflow || class == executor.Declined:
		// A hint would only make the prompt longer.
		summary := fmt.Sprintf("%s failed: %s\n%s", n.address, why, r.Advice)
		return s.giveUp(n, journal.CauseFailed, strings.TrimSpace(summary))

	case why == "":
		return journal.Decision{Kind: journal.Continue, Summary: at + " passed"}
	}

	used := n.used
	if !n.try.counted {
		used++
	}
	d := journal.Decision{Kind: journal.Retry, Cause: journal.CauseFailed, Summary: at + ": " + why}
	if used >= n.limit || s.isOnly(n) || n.try.rechecks > 0 {
		d = s.giveUp(n, journal.CauseFailed,
			fmt.Sprintf("%s failed after %s: %s", n.address, amount.Count(used, "attempt"), why))
	}
	d.RetryHint = n.try.failureHint()
	return d
}

// mayHandOn reports whether another machine may try n's agent again, with no word from a person.
func (s *State) mayHandOn(n *node) bool {
	didWork := n.try.result.Usage.OutputTokens > 0 || len(n.try.touched) > 0
	return s.HandOn && n.step.Kind == spec.Agent && s.stop == nil && !n.cleanup && (!n.step.RerunAsk || !didWork)
}

// whatApprovalKeeps tells a person who cannot look at the tree what is left of an interrupted attempt.
func (s *State) whatApprovalKeeps(n *node) string {
	switch {
	case !s.asksBeforeUndo(n):
	case len(n.try.touched) > 0:
		return "\napproving keeps its changes to " + list(slices.Sorted(maps.Keys(n.try.touched))) +
			", and a retry undoes them first"
	case len(n.try.started.Writes) > 0:
		return "\nthe run's tree has no change from it, so approving goes on with none"
	}
	return ""
}

// retryConversation decides on an attempt that failed because of its conversation, and not of its work.
func (n *node) retryConversation(summary string) journal.Decision {
	d := journal.Decision{
		Kind: journal.Retry, Cause: journal.CauseConversation, Free: true, Summary: summary, RetryHint: n.hint,
	}
	if n.step.RerunAsk && executor.Class(n.try.result.Class) == executor.Overflow {
		d.Kind = journal.Escalate
		d.Summary = n.place().Address + " outgrew its context, and has `rerun: ask`: check how far it got"
	}
	return d
}

// leftScope reports whether n has a change out of scope that is not yet undone or approved.
func (n *node) leftScope() bool { return len(n.outOfScope)+len(n.artifactsOutOfScope) > 0 }

// scopeEscalation reports n's changes out of scope.
func (s *State) scopeEscalation(n *node) journal.Decision {
	d := journal.Decision{Kind: journal.Escalate, Cause: journal.CauseScope, Free: true}
	if len(n.outOfScope) > 0 {
		d = n.treeEscalation(s.Meta.Worktree != nil && n.tree.Address == "")
	}
	if len(n.artifactsOutOfScope) > 0 {
		summary, hint := n.artifactEscalation()
		d.Summary, d.RetryHint = strings.TrimPrefix(d.Summary+"; "+summary, "; "), paragraphs(d.RetryHint, hint)
	}
	return d
}

// treeEscalation is for those in its tree. shared says that the tree has the user's git config and hooks.
func (n *node) treeEscalation(shared bool) journal.Decision {
	all, who := slices.Sorted(maps.Keys(n.outOfScope)), n.place().Address
	// A change to what is shared may be the user's, so no agent is told to undo it.
	own := slices.DeleteFunc(slices.Clone(all), func(path string) bool {
		return shared && strings.HasPrefix(path, ".git/")
	})
	d := journal.Decision{Kind: journal.Escalate, Cause: journal.CauseScope, Free: true}
	switch {
	case len(own) == 0:
		d.Summary = fmt.Sprintf("%s changed while %s ran, and can make git run a program; "+
			"your own tree shares that, so vernier cannot tell who changed it", list(all), who)
		return d
	case len(n.try.concurrent) > 0:
		d.Summary = fmt.Sprintf("%s changed while %s ran beside other branches, "+
			"outside the `writes` of all that were running", list(all), who)
	default:
		d.Summary = fmt.Sprintf("%s changed %s, outside its `writes` (%s)", who, list(all), n.try.writes())
	}
	d.RetryHint = fmt.Sprintf("These files were changed, but are outside what this step may write (%s). "+
		"Put them back as they were: %s", n.try.writes(), list(own))
	return d
}

// giveUp escalates, unless the step or a block around it is allowed to fail.
func (s *State) giveUp(n *node, cause journal.Cause, summary string) journal.Decision {
	if n.failureAllowed() && !s.isOnly(n) {
		return journal.Decision{
			Kind: journal.Continue, Cause: cause, Error: summary, Summary: summary + " (allowed to fail)",
		}
	}
	return journal.Decision{Kind: journal.Escalate, Cause: cause, Summary: summary}
}

// mayPark reports whether the run may wait for a person.
func (s *State) mayPark() bool { return s.stop == nil && !s.Meta.NoPark }

// decision makes the record of d. A run that may not wait, or is stopping, stops instead.
func (s *State) decision(n *node, d journal.Decision) *Action {
	if d.Kind == journal.Escalate && !s.mayPark() ||
		s.halts(n) && (d.Kind == journal.Retry || d.Kind == journal.Iterate) {
		d.Kind = journal.Stop
	}
	if d.Kind == journal.Retry && d.Cause == journal.CauseInterrupted {
		d.Summary += ", and runs again"
	}
	return &Action{Kind: Record, Record: &journal.Record{Type: journal.TypeDecision, Place: n.place(), Decision: &d}}
}

// ownChecks are the checks that follow from the result alone.
func (s *State) ownChecks(n *node) (checks []journal.Check) {
	r := n.try.result
	bound := slices.ContainsFunc(r.Skills, func(load journal.SkillLoad) bool { return !load.Offered })
	// A trial measures what the agent does with its skills, so one left unloaded is no fault there.
	if bound && s.Meta.Trial == nil {
		c := journal.Check{Label: checkLoaded, Passed: true}
		if names := n.try.unloaded(); len(names) > 0 {
			c.Passed, c.Detail = false, "the agent did not load "+list(names)
		}
		checks = append(checks, c)
	}
	if len(r.Skills) > 0 {
		var damage []string
		for _, load := range r.Skills {
			for _, path := range load.Damage {
				damage = append(damage, load.Name+"/"+path)
			}
		}
		c := journal.Check{Label: checkIntact, Passed: len(damage) == 0}
		if !c.Passed {
			c.Detail = "a skill's files must not be changed; these were, and have been put back: " + list(damage)
		}
		checks = append(checks, c)
	}
	if n.step.Output != nil {
		checks = append(checks, journal.Check{Label: checkOutput, Passed: r.OutputValid, Detail: r.Error})
	}
	return append(checks, s.artifactChecks(n)...)
}

func (a *attempt) unloaded() (names []string) {
	for _, load := range a.result.Skills {
		if !load.Offered && load.Evidence == stored.LoadNone {
			names = append(names, load.Name)
		}
	}
	return names
}

func (a *attempt) failedChecks() []journal.Check {
	if a.contract == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(a.contract.Checks), func(c journal.Check) bool { return c.Passed })
}

// missedSkill reports whether n's attempt failed vernier's own check that its bound skills were loaded.
func (s *State) missedSkill(n *node) bool {
	return n.try.contract != nil && s.Meta.Trial == nil && n.try.started.Skills != nil && len(n.try.unloaded()) > 0
}
