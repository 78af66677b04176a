// Package search decides how `vernier improve` looks for a better version of a skill, and whether it has found one.
//
// It has no disk, clock or agent. Next says what is due, and the caller reports what came of it with Scored
// or Wrote. So the command and the simulations run the same code, and a Search that was stored as JSON goes on.
package search

import (
	"fmt"
	"slices"

	"github.com/vernier-loops/vernier/eval/internal/stats"
)

// Today numbers the skill as it is. Candidates count from 1.
const Today = 0

// refusalsInARow is how many of the author's edits may be refused before it is asked for no more.
const refusalsInARow = 3

// Search is all that has been decided and measured so far.
type Search struct {
	Plan Plan `json:"plan"`
	// Versions are today's skill and then each candidate, and Best numbers the one that validation prefers.
	Versions []Version `json:"versions"`
	Best     int       `json:"best"`
	// Trials counts those of the finished tasks.
	Trials int `json:"trials"`
	// Due is the task that has been begun.
	Due *Task `json:"due,omitempty"`
	// Closed says why there will be no more candidates.
	Closed string `json:"closed,omitempty"`
	// Tested has today's scores and the winner's, once the test has run.
	Tested []Scores `json:"tested,omitempty"`
}

// Version is the skill, or an edit of it.
type Version struct {
	// Parent is the version that was edited.
	Parent int `json:"parent"`
	// Refused says why the edit got no trials.
	Refused string `json:"refused,omitempty"`
	// Kept says that it beat its parent in validation.
	Kept       bool   `json:"kept,omitempty"`
	Training   Scores `json:"training,omitempty"`
	Validation Scores `json:"validation,omitempty"`
}

// Kind says what a task is.
type Kind string

// The kinds of task. The first three are trials, which Scored ends, and Wrote ends a Write.
const (
	Train    Kind = "training"
	Validate Kind = "validation"
	Test     Kind = "test"
	// Write has the author edit a version, from that version's failed training trials.
	Write Kind = "author"
	// Unaffordable says that the budget cannot pay for one candidate and its test. A larger one goes on.
	Unaffordable Kind = "unaffordable"
	Done         Kind = "done"
)

// Task is what to do next: to try or to edit some versions, on or from a part of the cases.
type Task struct {
	Kind     Kind  `json:"kind"`
	Versions []int `json:"versions"`
	Part     Part  `json:"part"`
	// Needed is how many trials an Unaffordable search lacks the budget for.
	Needed int `json:"-"`
}

// New begins a search.
func New(p Plan) *Search { return &Search{Plan: p, Versions: []Version{{}}} }

// Next returns the task that is due, and the same one until that has been ended.
// affordable is how many more trials the budget is expected to pay for.
func (s *Search) Next(affordable int) Task {
	if s.Due != nil {
		return *s.Due
	}
	task := s.choose(affordable)
	if task.Kind != Done && task.Kind != Unaffordable {
		s.Due = &task
	}
	return task
}

func (s *Search) choose(affordable int) Task {
	if last := len(s.Versions) - 1; last != Today && s.Versions[last].waits() {
		return Task{Kind: Validate, Versions: []int{last}, Part: s.Plan.Validation}
	}
	if s.Closed == "" {
		s.Closed = s.whyClose(affordable)
	}
	switch {
	case s.Closed == "":
		return s.towardsCandidate(affordable)
	case s.Best == Today || s.Tested != nil:
		return Task{Kind: Done}
	}
	return Task{Kind: Test, Versions: []int{Today, s.Best}, Part: s.Plan.Test}
}

// waits reports whether a candidate is still to be validated.
func (v Version) waits() bool { return v.Refused == "" && v.Validation == nil }

// whyClose says why no further candidate is worth its trials, or returns "".
func (s *Search) whyClose(affordable int) string {
	best, name := s.Versions[s.Best], Name(s.Best)
	latest := s.Versions[max(len(s.Versions)-refusalsInARow, 0):]
	needed := s.candidateTrials() + s.Plan.Reserved()
	switch {
	case best.Training != nil && !best.Training.hasFailure():
		return name + " failed no training trial, so the author has nothing to learn from"
	case best.Validation != nil && !best.Validation.hasFailure():
		return name + " failed no validation trial, so no edit can beat it"
	case !slices.ContainsFunc(latest, func(v Version) bool { return v.Refused == "" }):
		return fmt.Sprintf("%d edits in a row were refused", refusalsInARow)
	case len(s.Versions) > mostCandidates:
		return fmt.Sprintf("the author has had its %d turns", mostCandidates)
	case s.Trials+needed > s.Plan.Cap:
		return "another edit would take trials that are reserved for the test"
	case s.Best != Today && needed > affordable:
		return "another edit would take the budget that the test needs"
	}
	return ""
}

// candidateTrials counts the trials between now and the next candidate's fate.
func (s *Search) candidateTrials() int {
	best, trials := s.Versions[s.Best], s.Plan.Validation.Trials()
	if best.Training == nil {
		trials += s.Plan.Training.Trials()
	}
	if best.Validation == nil {
		trials += s.Plan.Validation.Trials()
	}
	return trials
}

// towardsCandidate returns the next task on the way to a candidate.
func (s *Search) towardsCandidate(affordable int) Task {
	// Until there is a candidate, a small budget gets a test of fewer rounds. After that the test keeps what it has.
	fewest := s.Plan.Test.Rounds
	if len(s.Versions) == 1 {
		fewest = 1
	}
	round := 2 * len(s.Plan.Test.Cases)
	rounds := (affordable - s.candidateTrials()) / round
	if rounds < fewest {
		return Task{Kind: Unaffordable, Needed: s.candidateTrials() + fewest*round}
	}
	s.Plan.Test.Rounds = min(s.Plan.Test.Rounds, rounds)

	task := Task{Kind: Write, Versions: []int{s.Best}, Part: s.Plan.Training}
	if best := s.Versions[s.Best]; best.Training == nil {
		task.Kind = Train
	} else if best.Validation == nil {
		task.Kind, task.Part = Validate, s.Plan.Validation
	}
	return task
}

// Wrote ends a Write with a new candidate. refused says why that gets no trials, if it gets none.
func (s *Search) Wrote(refused string) {
	s.Versions = append(s.Versions, Version{Parent: s.Best, Refused: refused})
	s.Due = nil
}

// Scored ends a task of trials, with the scores of each of its versions.
func (s *Search) Scored(scores []Scores) {
	task := *s.Due
	s.Due = nil
	s.Trials += len(task.Versions) * task.Part.Trials()
	number := task.Versions[0]
	v := &s.Versions[number]
	switch task.Kind {
	case Train:
		v.Training = scores[0]
	case Validate:
		v.Validation = scores[0]
		if number != Today && Compare(s.Versions[v.Parent].Validation, v.Validation).Gain > 0 {
			v.Kept, s.Best = true, number
		}
	case Test:
		s.Tested = scores
	}
}

// Verdict is 1 if the test has found the winner better than today's skill, -1 if worse, and otherwise 0.
func (s *Search) Verdict() int {
	if s.Tested == nil {
		return 0
	}
	switch c := Compare(s.Tested[0], s.Tested[1]); {
	case c.P() > stats.Alpha:
		return 0
	case c.Gain > 0:
		return 1
	}
	return -1
}

// Name names a version for people.
func Name(version int) string {
	if version == Today {
		return "today's skill"
	}
	return fmt.Sprintf("edit %d", version)
}
