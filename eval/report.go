package eval

import (
	"fmt"
	"time"

	"github.com/vernier-loops/vernier/journal"
)

// Report is what an eval has found so far. Every rate is between 0 and 1.
type Report struct {
	Format int    `json:"format"`
	EvalID string `json:"evalId"`
	// Kind is "step", "suite" or "skill", and Subject says which, for people.
	Kind      string    `json:"kind"`
	Subject   string    `json:"subject"`
	StartedAt time.Time `json:"startedAt"`
	Seed      uint64    `json:"seed"`
	// Status is running, interrupted, stopped or done, and Summary says why.
	Status  journal.Status `json:"status"`
	Summary string         `json:"summary"`
	OnPool  bool           `json:"onPool,omitempty"`
	// Warnings say why the results may mislead.
	Warnings []string `json:"warnings,omitempty"`
	// Planned counts the trials of all variants.
	Planned int `json:"planned"`
	// StopEarly says that a sequential test gave the verdicts. Planned is then only a cap.
	StopEarly bool `json:"stopEarly,omitempty"`
	// ModelGraded says that a judge, and no contract, scored the trials.
	ModelGraded bool `json:"modelGraded"`
	// Variants has a row for each variant on each executor. An executor's first row is its baseline.
	Variants []VariantResult `json:"variants"`
	// Trials holds every run so far, in the seeded order. A trial that could not be scored may have several.
	Trials []Outcome `json:"trials"`
	// Spent covers every run of the eval, also those that could not be scored.
	Spent Usage `json:"spent"`
}

// Verdict compares a variant with the baseline.
type Verdict string

// The verdicts. NoData means that no case has a scored trial of both.
const (
	Baseline    Verdict = "baseline"
	Better      Verdict = "better"
	Worse       Verdict = "worse"
	WithinNoise Verdict = "within noise"
	NoData      Verdict = "no data"
)

// VariantResult is the result of one variant on one executor.
type VariantResult struct {
	Name string `json:"name"`
	// Executor is set if the eval names its executors.
	Executor string  `json:"executor,omitempty"`
	Skills   []Skill `json:"skills"`
	// Trials counts those that were scored, and Passed those that passed on the first attempt.
	Trials   int     `json:"trials"`
	Passed   int     `json:"passed"`
	PassRate Rate    `json:"passRate"`
	Verdict  Verdict `json:"verdict"`
	// Provisional says that trials which have not run may still change the verdict.
	Provisional bool `json:"provisional,omitempty"`
	// Difference is nil for the baseline, and with no data.
	Difference *Difference `json:"difference"`
	// Finished counts the trials whose loop got to its end, with retries or without.
	Finished int `json:"finished"`
	// Outages counts the attempts that met an outage or a rate limit, and
	// Unscored the trials that ended through no fault of the variant.
	Outages  int `json:"outages"`
	Unscored int `json:"unscored"`

	// Loaded is of the trials that are no control, LoadedRight of those where a
	// certain skill should load, and LoadedOnControl of the controls.
	Loaded          Rate `json:"loaded"`
	LoadedRight     Rate `json:"loadedRight"`
	LoadedOnControl Rate `json:"loadedOnControl"`
	// Checks are each of the trials that got as far as that check.
	Checks []NamedRate `json:"checks"`
	// Cases has the pass rate of each case of a suite.
	Cases []NamedRate `json:"cases,omitempty"`
	// Mean is per scored trial, without the judge's share.
	Mean Usage `json:"mean"`
}

// Label names the row.
func (v VariantResult) Label() string { return label(v.Name, v.Executor) }

func label(variant, executor string) string {
	if executor == "" {
		return variant
	}
	return variant + " on " + executor
}

// Skill names the bytes that a variant got.
type Skill struct {
	Name    string `json:"name"`
	Digest  string `json:"digest"`
	Offered bool   `json:"offered,omitempty"`
}

// Rate is Count out of Of, with its 95% Wilson interval. With Of zero it says nothing.
type Rate struct {
	Count int     `json:"count"`
	Of    int     `json:"of"`
	Rate  float64 `json:"rate"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

// NamedRate is the pass rate of a check or a case.
type NamedRate struct {
	Name string `json:"name"`
	Rate
}

// Difference is a variant's pass rate minus the baseline's, with its 95% interval.
type Difference struct {
	Estimate float64 `json:"estimate"`
	Low      float64 `json:"low"`
	High     float64 `json:"high"`
	// P is from the exact test, and AdjustedP, which gives the verdict, after Holm's correction.
	// In an eval that stops early they are from the sequential test, and the correction is Bonferroni's.
	P         float64 `json:"p"`
	AdjustedP float64 `json:"adjustedP"`
	// TrialsNeeded is how many of each variant, over all cases, find a gap of this size four times in five.
	// It is zero with no gap.
	TrialsNeeded int `json:"trialsNeeded"`
	// Pairs is set in an eval that stops early.
	Pairs *Pairs `json:"pairs,omitempty"`
}

// Pairs is what a sequential test has counted, up to its verdict.
type Pairs struct {
	// Wins counts the pairs in which only the variant passed, and Losses those in which only the baseline did.
	Wins   int `json:"wins"`
	Losses int `json:"losses"`
	// E is the evidence for the side that is ahead. A verdict takes 40 times the number of comparisons.
	E float64 `json:"e"`
}

// Usage is what trials consumed.
type Usage struct {
	Tokens int `json:"tokens"`
	// CostUSD is the known cost, and Unpriced counts the attempts whose cost is unknown.
	CostUSD  float64 `json:"costUsd"`
	Unpriced int     `json:"unpriced"`
	TimeMs   int64   `json:"timeMs"`
	// Uncounted counts the attempts that reported neither tokens nor a cost.
	Uncounted int `json:"uncounted,omitempty"`
}

// Result is how a trial ended.
type Result string

// The results. Only Passed and Failed are scored; a resumed eval runs the others again.
const (
	Passed Result = "passed"
	Failed Result = "failed"
	// Outage: the provider did not come back within the step's timeout.
	Outage Result = "outage"
	// Broken: a login, a program, the judge or the loop itself failed.
	Broken      Result = "broken"
	Interrupted Result = "interrupted"
)

// Scored reports whether the result says something of the variant.
func (r Result) Scored() bool { return r == Passed || r == Failed }

// Trial is one run that a design calls for.
type Trial struct {
	// Index is its position in the seeded order, from 0.
	Index    int    `json:"index"`
	Case     string `json:"case,omitempty"`
	Variant  string `json:"variant"`
	Executor string `json:"executor,omitempty"`
	// Number counts the trials of this case, variant and executor from 1.
	Number int `json:"number"`
}

// Label names the trial.
func (t Trial) Label() string {
	name := fmt.Sprintf("%s #%d", label(t.Variant, t.Executor), t.Number)
	if t.Case != "" {
		return t.Case + ": " + name
	}
	return name
}

// Outcome is what a trial's journal says.
type Outcome struct {
	Trial
	RunID  string `json:"runId"`
	Result Result `json:"result"`
	// Why is the cause of any result but Passed.
	Why      string `json:"why,omitempty"`
	Finished bool   `json:"finished"`
	Outages  int    `json:"outages,omitempty"`
	// Loaded names the skills that reached the model.
	Loaded []string `json:"loaded"`
	Checks []Check  `json:"checks"`
	// Usage is the variant's, and Judge what grading took besides.
	Usage     Usage     `json:"usage"`
	Judge     Usage     `json:"judge,omitzero"`
	StartedAt time.Time `json:"startedAt"`
	EndedAt   time.Time `json:"endedAt"`
}

// Check is how a check went the first time that a trial ran it.
type Check struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	// Detail is the start of why it failed, and Evidence that of what the judge gave for failing it.
	Detail   string `json:"detail,omitempty"`
	Evidence string `json:"evidence,omitempty"`
}

// Worse reports whether any variant is worse than its baseline.
func (r *Report) Worse() bool {
	for _, v := range r.Variants {
		if v.Verdict == Worse {
			return true
		}
	}
	return false
}
