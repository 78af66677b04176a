package eval

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/eval/internal/edit"
	"github.com/vernier-loops/vernier/eval/internal/search"
	"github.com/vernier-loops/vernier/internal/amount"
	"github.com/vernier-loops/vernier/internal/evalpool"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// Improvement is a stored search for a better version of a skill, which this process holds. It is for one goroutine.
type Improvement struct {
	state improvementState
	dir   string
	// stages has the outcomes of each finished stage, and then of the one that has begun.
	stages  [][]Outcome
	project *loop.Project
	lock    *journal.Lock
}

// ImprovementWatch hears how a search goes. Any of its functions may be nil.
type ImprovementWatch struct {
	// OnStage hears that some trials, or the author's turn, are about to run, and returns their observers.
	// The stage's own report has its title as Subject, and the search's has what has been spent in all.
	OnStage func(stage *Report, search *ImprovementReport) Watch
	// OnStageEnd follows each OnStage.
	OnStageEnd func()
	// OnCandidate gets each edit once it is refused, rejected or kept.
	OnCandidate func(Candidate)
}

// ResumeImprovement takes hold of a stored search, given its id, a unique prefix or suffix of that, or "last".
// It runs no trial. The caller closes the search. If another process holds it, the error is a *journal.HeldError.
func ResumeImprovement(project *loop.Project, ref string, l Limits) (_ *Improvement, err error) {
	m := &Improvement{project: project}
	if m.dir, err = findImprovement(project, ref); err != nil {
		return nil, err
	}
	if m.lock, err = journal.Acquire(m.dir); err != nil {
		return nil, err
	}
	if m.state, err = readState(m.dir); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	for n := range m.state.Stages + 1 {
		stage, err := readReport(m.stageDir(n))
		if err == nil {
			m.stages = append(m.stages, stage.Trials)
		} else if n < m.state.Stages {
			return nil, errors.Join(err, m.Close())
		}
	}
	m.state.Suite.limit(l)
	return m, nil
}

// Close lets go of the search.
func (m *Improvement) Close() error {
	if m.lock == nil {
		return nil
	}
	lock := m.lock
	m.lock = nil
	return lock.Release()
}

// Report returns what the search has found so far.
func (m *Improvement) Report() *ImprovementReport {
	r := m.state.report(m.stages)
	r.placePatch(m.dir)
	return r
}

// SetApply says whether Run is to write the winner over the user's skill, if the test finds it better.
// A resumed search remembers that.
func (m *Improvement) SetApply(apply bool) error {
	if err := m.state.checkApply(); apply && err != nil {
		return err
	}
	m.state.Apply = apply
	return nil
}

func (s *improvementState) checkApply() error {
	if s.NotOwn == "" {
		return nil
	}
	return fmt.Errorf("skill %q is a %s skill, so vernier does not write to it; "+
		"leave out --apply to get a patch, or improve a copy in .agents/skills", s.Skill, s.NotOwn)
}

// Run goes on until the search has its verdict, the budget is spent or ctx ends. The report's
// Status says which. With an error there is still a report, and the search can be resumed.
func (m *Improvement) Run(ctx context.Context, w ImprovementWatch) (*ImprovementReport, error) {
	if m.lock == nil {
		return m.Report(), errors.New("the search is closed")
	}
	stopped, err := m.search(ctx, w)
	if stopped == "" && err == nil {
		err = m.conclude()
	}
	r := m.Report()
	switch {
	case m.state.Ended:
	case ctx.Err() != nil:
		r.Status, r.Summary = journal.Interrupted, fmt.Sprintf("it was interrupted (%v)", context.Cause(ctx))
	case err != nil:
		r.Status, r.Summary = journal.Stopped, err.Error()
	default:
		r.Status, r.Summary = journal.Stopped, stopped
	}
	return r, errors.Join(err, m.save(r))
}

// search does the tasks that are due. It says why it stopped, unless none is left.
func (m *Improvement) search(ctx context.Context, w ImprovementWatch) (stopped string, err error) {
	s := m.state.Search
	for {
		task := s.Next(m.affordable())
		switch task.Kind {
		case search.Done:
			return "", nil
		case search.Unaffordable:
			return m.lacking(task.Needed), nil
		}
		m.state.Suite.OnPool = evalpool.From(ctx) != nil
		if err := m.save(m.Report()); err != nil {
			return "", err
		}
		outcomes, stopped, err := m.runStage(ctx, task, w)
		if stopped != "" || err != nil {
			return stopped, err
		}
		if task.Kind == search.Write {
			err = m.takeEdit(outcomes)
		} else {
			stopped = m.takeScores(task, outcomes)
		}
		if stopped != "" || err != nil {
			return stopped, err
		}
		m.state.Stages++
		candidates := m.Report().Candidates
		decides := task.Kind == search.Write || task.Kind == search.Validate && task.Versions[0] != search.Today
		if decides && w.OnCandidate != nil && candidates[len(candidates)-1].Fate != Waiting {
			w.OnCandidate(candidates[len(candidates)-1])
		}
	}
}

// takeScores ends a task of trials, or says why it cannot.
func (m *Improvement) takeScores(task search.Task, outcomes []Outcome) (stopped string) {
	var all []search.Scores
	for _, version := range task.Versions {
		scores := search.NewScores(task.Part)
		for _, o := range outcomes {
			if o.Variant != search.Name(version) || !o.Result.Scored() {
				continue
			}
			score := &scores[slices.Index(task.Part.Cases, o.Case)][o.Number-1]
			if *score == search.Unscored && o.Result == Passed {
				*score = search.Passed
			} else if *score == search.Unscored {
				*score = search.Failed
			}
		}
		all = append(all, scores)
	}
	if task.Kind == search.Test {
		if n := search.Compare(all[0], all[1]).Cases; n < search.FewestTestCases {
			return fmt.Sprintf("only %d test cases could be scored, too few for a verdict%s", n, lastUnscored(outcomes))
		}
	}
	m.state.Search.Scored(all)
	return ""
}

// margin allows for later trials that take more than the mean so far.
const margin = 1.1

// affordable estimates how many more trials the budget pays for, with the author's share.
func (m *Improvement) affordable() int {
	b, ran := m.state.Suite.Budget, float64(m.state.Search.Trials)
	meter := newMeter(b, slices.Concat(m.stages...), m.state.time())
	trials := float64(math.MaxInt32)
	limit := func(budget, spent float64) {
		if budget > 0 && spent > 0 && ran > 0 {
			trials = min(trials, (budget-spent)/(margin*spent/ran))
		}
	}
	limit(b.USD, meter.spent.CostUSD+float64(meter.spent.Unpriced)*meter.highest.CostUSD)
	limit(float64(b.Tokens), float64(meter.spent.Tokens))
	limit(float64(b.TimeMs), float64(meter.before.Milliseconds()))
	return int(max(trials, 0))
}

// lacking says that the budget is too small for so many more trials.
func (m *Improvement) lacking(trials int) string {
	text := fmt.Sprintf("an edit and its test take %s more, and the budget is expected to pay for %d",
		amount.Count(trials, "trial"), m.affordable())
	if spent := m.Report().Spent.CostUSD; m.state.Suite.Budget.USD > 0 {
		needed := spent + margin*spent/float64(m.state.Search.Trials)*float64(trials)
		text += fmt.Sprintf("; it would take about %s in all", amount.USD(math.Ceil(needed*100)/100))
	}
	return text
}

// conclude applies a better version if that was asked for. The verdict and the
// wish are stored first, so that a resume finishes what a kill leaves half written.
func (m *Improvement) conclude() error {
	s := &m.state
	if !s.Apply || s.Applied || s.Search.Verdict() <= 0 {
		s.Ended = true
		return nil
	}
	s.Ended = false
	if err := m.save(m.Report()); err != nil {
		return err
	}
	whole, place, err := m.winningEdit()
	if err != nil {
		return err
	}
	if err := whole.Apply(place); err != nil {
		return fmt.Errorf("%s is better, and was not applied: %w", search.Name(s.Search.Best), err)
	}
	s.Applied, s.Ended = true, true
	return nil
}

// winningEdit returns what turns today's skill into the winner, and where the user's skill is.
func (m *Improvement) winningEdit() (edit.Edit, edit.Place, error) {
	winner, place := m.state.Search.Best, m.state.Place
	if !filepath.IsAbs(place.Path) {
		place.Path = filepath.Join(m.project.Dir, place.Path)
	}
	whole, err := edit.Between(m.versionDir(search.Today), m.versionDir(winner), m.state.Edits[winner-1].Changed)
	return whole, place, err
}
