package loop

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/suggest"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
	"github.com/vernier-loops/vernier/loop/spec"
)

// Result is where a run stands.
type Result struct {
	RunID       string         `json:"runId"`
	LoopID      string         `json:"loopId"`
	LoopVersion string         `json:"loopVersion"`
	Status      journal.Status `json:"status"`
	// Decision sums up why it stands there.
	Decision journal.Decision `json:"decision"`
	// Failures counts the failures that it was allowed to go on from.
	history.Failures
	// Outstanding says that a finished run has such a failure which `vernier run --failed` would run again.
	Outstanding bool `json:"outstanding,omitempty"`
	// Output is the loop's `returns`, once it is done or an `end` step has stopped it.
	Output json.RawMessage `json:"output"`
	// Journal is the path of its journal.
	Journal string `json:"journal"`
	Workdir string `json:"workdir"`
	// Gates are what it needs a person for. A running run can have some, while its other branches work.
	Gates  []Gate         `json:"gates,omitempty"`
	Spent  Spent          `json:"spent"`
	Budget journal.Budget `json:"budget,omitzero"`
	// Changed counts the files that it has changed in its workdir.
	Changed  int               `json:"changed"`
	Worktree *journal.Worktree `json:"worktree,omitempty"`
	// Branch is where in git it began. CommitMessage is the loop's `commit`, once it is done.
	Branch        journal.Branch `json:"branch,omitzero"`
	CommitMessage string         `json:"commitMessage,omitempty"`
	// Artifacts are the files that its steps have handed to each other.
	Artifacts []history.Artifact `json:"artifacts,omitempty"`
	// OffBranch is the work of a finished run that the branch of its worktree does not have.
	OffBranch []journal.OffBranch `json:"offBranch,omitempty"`
	// Warnings say what vernier could not do as it set up a tree, or as the run ended.
	Warnings []string `json:"warnings,omitempty"`
	// Repository is set if the run is a pool's.
	Repository *journal.Repository `json:"repository,omitempty"`
	// Waiting is set while it does nothing but wait for a usage limit, an outage or the next pass of a repeat.
	Waiting *journal.Waiting `json:"waiting,omitempty"`
	// Notes are what people have told its agents, with the attempts that got each.
	Notes []history.Note `json:"notes,omitempty"`
	// Paused is set when Drive left an interrupted run because it was asked to.
	Paused bool `json:"paused,omitempty"`

	commits commitRange
}

func (r *Run) result(held bool) *Result {
	s, timeline := r.state, r.tally.Timeline()
	res := &Result{
		RunID:       s.Meta.RunID,
		LoopID:      s.Meta.LoopID,
		LoopVersion: s.Meta.LoopVersion,
		Status:      journal.Interrupted,
		Decision:    journal.Decision{Kind: journal.Continue, Summary: endedAbruptly},
		Journal:     runfolder.Folder(r.dir).Journal(),
		Workdir:     s.Workdir,
		Gates:       r.gates(),
		Spent:       s.Spent(),
		Waiting:     timeline.Waiting(),
		Failures:    timeline.Failures(),
		Notes:       slices.Clone(timeline.Notes),
		Budget:      s.Budget,
		Changed:     len(s.Changes()),
		Worktree:    r.worktreeNow(),
		Branch:      s.Meta.Branch,
		Repository:  s.Meta.Repository,
		Artifacts:   timeline.Artifacts(r.dir),
		commits:     commitRange{r.readableTree(), s.Meta.Checkpoint, s.Checkpoint()},
	}
	switch {
	case s.Outcome != nil:
		res.Status, res.Decision.Summary, res.Output = s.Outcome.Status, s.Outcome.Summary, s.Outcome.Output
		res.Decision.End, res.CommitMessage = s.Outcome.End, s.Outcome.CommitMessage
		res.OffBranch, res.Warnings = s.Outcome.OffBranch, s.Outcome.Warnings
		res.Outstanding = res.Status.Finished() && s.Meta.Trial == nil && timeline.Outstanding()
	case held:
		res.Status, res.Decision.Summary = journal.Running, "it is running"
	}
	res.Warnings = slices.Concat(s.SetupWarnings, res.Warnings)
	switch {
	case res.Status == journal.Stopped:
		res.Decision.Kind = journal.Stop
	case res.Status == journal.NeedsHuman && len(res.Gates) > 0:
		res.Decision.Kind, res.Decision.Cause = journal.Escalate, res.Gates[0].Cause
	}
	r.mask(res)
	return res
}

// Inspect says where a run stands, live or not. It changes nothing. Unlike Drive, it masks the
// secrets in the loop's `returns`.
func (p *Project) Inspect(ref string) (*Result, error) {
	dir, err := history.Find(p.Root(), ref)
	if err != nil {
		return nil, err
	}
	// Asked first: a driver that leaves after this has written its status by then.
	_, held := journal.Holder(dir)
	r, _, err := p.readWithoutAnswers(filepath.Base(dir))
	if err != nil {
		return nil, err
	}
	result := r.result(held)
	if status, summary := r.tally.Timeline().Status(held); status == journal.Running && !held {
		// It is a copy of a run that its pool drives.
		result.Status, result.Decision.Summary = status, summary
	}
	result.Output = r.recorder.secrets.MaskJSON(result.Output)
	return result, nil
}

// PinnedLoop returns the loop as a run has pinned it, live or not. It changes nothing.
func (p *Project) PinnedLoop(ref string) (*spec.Loop, error) {
	r, _, err := p.readWithoutAnswers(ref)
	if err != nil {
		return nil, err
	}
	return r.loop, nil
}

// readableTree returns the run's workdir or, if that is gone, the nearest thing to it.
func (r *Run) readableTree() string {
	// A private copy may be in use by another run by now.
	if _, err := os.Stat(r.state.Meta.Source); err == nil {
		return r.state.Meta.Source
	}
	// A pool's workdir is a worker's, even if it is on this machine.
	if _, err := os.Stat(r.state.Workdir); err == nil && r.state.Meta.Repository == nil {
		return r.state.Workdir
	}
	if w := r.state.Meta.Worktree; w != nil {
		if sub, err := filepath.Rel(w.Path, r.state.Workdir); err == nil {
			return filepath.Join(r.worktreeNow().Repository, sub)
		}
	}
	return r.project.Dir
}

func noSuchStep(runID, step string, records []journal.Record) error {
	ids := map[string]bool{}
	for _, r := range records {
		ids[r.StepID] = true
	}
	delete(ids, "")
	known := slices.Sorted(maps.Keys(ids))
	return fmt.Errorf("run %s has reached no step %q\n%s",
		runID, step, sentences(suggest.DidYouMean(step, known), "its steps so far: "+some(known)))
}
