package eval

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/eval/internal/suite"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
)

// score says how a trial went, from its run's records and nothing else.
func (d *design) score(t Trial, records []journal.Record) Outcome {
	s := scorer{
		Outcome:  Outcome{Trial: t, Loaded: []string{}, Checks: []Check{}},
		kind:     d.Kind,
		evalCase: d.caseOf(t),
		answered: map[string]bool{},
		pass:     map[string]int{},
	}
	var timeline history.Timeline
	for _, r := range records {
		row := timeline.Add(&r)
		if !r.Reused {
			s.add(&r, row)
		}
	}
	_, why := timeline.Status(false)
	s.conclude(Interrupted, why)
	return d.scoreTrigger(s.Outcome)
}

type scorer struct {
	Outcome
	kind     string
	evalCase evalCase
	// reached is set once a tested step has had a fair attempt, and asked once the loop has come to a question.
	reached, asked bool
	// answered holds the address of each step that has had one, and of that attempt.
	answered map[string]bool
	// pass has the pass in which each step first ran.
	pass map[string]int
	// checkPassed is the answer of the case's check, whatever files that changed.
	checkPassed bool
	// grades is the judge's last answer.
	grades json.RawMessage
}

// conclude keeps the first result. So a failure counts even if an outage then cuts its retry short.
func (s *scorer) conclude(result Result, why string) {
	if s.Result != "" {
		return
	}
	if result.Scored() && !s.reached {
		unreached := "the loop never got to " + strings.Join(s.evalCase.Tested, ", ")
		result, why = Broken, strings.TrimSuffix(unreached+": "+why, ": ")
	}
	s.Result, s.Why = result, why
}

func (s *scorer) add(r *journal.Record, row *history.Row) {
	if r.Resumed == nil && r.Outcome == nil {
		s.EndedAt = r.At
	}
	tested := slices.Contains(s.evalCase.Tested, r.StepID)
	switch {
	case s.evalCase.Checked && suite.IsCheckStep(r.StepID):
		s.caseCheck(r)
	case r.Meta != nil:
		s.RunID, s.StartedAt = r.Meta.RunID, r.At
	case r.Started != nil:
		s.pass[r.StepID] = cmp.Or(s.pass[r.StepID], r.Iteration)
		if r.Iteration > s.pass[r.StepID] && slices.Contains(s.evalCase.Redone, r.StepID) {
			s.fail(r.StepID + " needed a second pass")
		}
	case r.Result != nil:
		s.result(r, row, tested)
	case r.Contract != nil && s.answered[r.Address] && r.Iteration == s.pass[r.StepID]:
		s.checks(r)
	case r.Decision != nil:
		s.decision(r, tested)
	case r.Outcome != nil && s.evalCase.Checked && r.Outcome.Status.Finished():
		s.conclude(Failed, "the check never ran: "+r.Outcome.Summary)
	case r.Outcome != nil && (r.Outcome.Status == journal.Done || s.asked):
		s.Finished = true
		s.conclude(Passed, "")
	case r.Outcome != nil && r.Outcome.Status == journal.Stopped:
		s.conclude(Failed, r.Outcome.Summary)
	}
}

// fail notes that the loop has failed. Where the case has a check, that decides.
func (s *scorer) fail(why string) {
	if !s.evalCase.Checked {
		s.conclude(Failed, why)
	}
}

// caseCheck takes a record of the steps that put the hidden files in place and run the case's check.
func (s *scorer) caseCheck(r *journal.Record) {
	if r.Result != nil && r.StepID == suite.CheckStep {
		s.checkPassed = r.Result.Status == journal.AttemptCompleted
	}
	d := r.Decision
	if d == nil {
		return
	}
	switch {
	case d.Cause == journal.CauseInterrupted && d.Kind == journal.Retry:
	case d.Cause == journal.CauseCancelled || d.Cause == journal.CauseInterrupted:
		s.conclude(Interrupted, d.Summary)
	case d.Cause == journal.CauseSetup:
		s.conclude(Broken, d.Summary)
	case r.StepID == suite.HiddenStep && d.Cause != "":
		s.conclude(Broken, "the hidden files could not be put in place: "+d.Summary)
	case r.StepID != suite.CheckStep:
	case s.checkPassed:
		s.Finished = true
		s.conclude(Passed, "")
	default:
		s.conclude(Failed, d.Summary)
	}
}

func (s *scorer) result(r *journal.Record, attempt *history.Row, tested bool) {
	usage := &s.Usage
	if r.StepID == s.evalCase.Judge {
		usage, s.grades = &s.Judge, r.Result.Output
	}
	spent := attempt.Spent
	used := Usage{Tokens: spent.Tokens, CostUSD: spent.USD, Unpriced: spent.Unpriced, TimeMs: r.Result.Usage.DurationMs}
	if used.Tokens == 0 {
		used.Uncounted = used.Unpriced
	}
	*usage = usage.plus(used)
	if class := executor.Class(r.Result.Class); class == executor.Outage || class == executor.RateLimit {
		s.Outages++
		return
	}
	// Only a step's first attempt that got an answer counts.
	if s.answered[attempt.Step] {
		return
	}
	s.answered[attempt.Step], s.answered[r.Address] = true, true
	if !tested {
		return
	}
	s.reached = true
	for _, load := range r.Result.Skills {
		if load.Evidence != stored.LoadNone && r.Iteration == s.pass[r.StepID] {
			s.Loaded = appendNew(s.Loaded, load.Name)
		}
	}
}

// maxDetail limits a check's texts in a report, which is written again after each trial.
const maxDetail = 500

func (s *scorer) checks(r *journal.Record) {
	lead := ""
	switch {
	case s.kind == kindSkill && r.StepID != suite.ScoreStep:
		return
	case s.kind == kindSkill:
		lead = s.Case + ": "
	case s.kind == kindSuite:
		lead = r.StepID + ": "
	}
	for n, c := range r.Contract.Checks {
		check := Check{Name: lead + c.Label, Passed: c.Passed}
		if !c.Passed {
			check.Detail = document.Clip(c.Detail, maxDetail)
			check.Evidence = document.Clip(suite.Evidence(s.grades, n), maxDetail)
		}
		if i := slices.IndexFunc(s.Checks, func(seen Check) bool { return seen.Name == check.Name }); i < 0 {
			s.Checks = append(s.Checks, check)
		} else if s.Checks[i].Passed {
			s.Checks[i] = check
		}
	}
}

func (s *scorer) decision(r *journal.Record, tested bool) {
	switch d := r.Decision; {
	case d.Cause == "", d.HandedOn, d.Cause == journal.CauseConversation && d.Kind == journal.Retry:
	case d.Cause == journal.CauseCancelled || d.Cause == journal.CauseInterrupted:
		s.conclude(Interrupted, d.Summary)
	case d.Cause == journal.CauseSetup:
		s.conclude(Broken, d.Summary)
	case d.Cause == journal.CauseOutage:
		if d.Kind != journal.Retry {
			s.conclude(Outage, d.Summary)
		}
	case d.Cause == journal.CauseRejected:
		// Nobody answers a trial's question, so the trial has come as far as it can.
		s.asked = true
	case d.Kind == journal.Stop && r.StepID == s.evalCase.Judge:
		s.conclude(Broken, "the judge gave no grades: "+d.Summary)
	case d.Kind == journal.Stop || tested:
		s.fail(d.Summary)
	}
}
