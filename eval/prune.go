package eval

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/space"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
)

// Pruned says what became of the chosen runs, evals and searches. Bytes and Spared cover all three.
type Pruned struct {
	history.Pruned
	// Evals and Searches have the ids of those that were removed.
	Evals    []string `json:"removedEvals,omitempty"`
	Searches []string `json:"removedSearches,omitempty"`
}

// Prune is history.Prune, and also deletes evals and searches: those that o.Runs names by their whole ids, with their
// trials, or with o.Trials those that the limits choose. It spares one that is unfinished or has trials left, and a
// search whose better version was never applied. If a deletion fails, it returns the result together with the error.
func Prune(project *loop.Project, o history.PruneOptions) (*Pruned, error) {
	all, err := storedFolders(project)
	if err != nil {
		return nil, err
	}
	chosen, byName := choosePruned(all, o), len(o.Runs) > 0
	pruned := &Pruned{Pruned: history.Pruned{DryRun: o.DryRun, Removed: []string{}, Spared: []history.Spared{}}}
	var spared []history.Spared
	o.Runs = slices.DeleteFunc(slices.Clone(o.Runs), func(ref string) bool {
		return slices.ContainsFunc(chosen, func(f storedFolder) bool { return f.id == ref })
	})
	chosen = slices.DeleteFunc(chosen, func(f storedFolder) bool {
		why := f.reasonToSpare(project, o.Discard, byName)
		if why != nil {
			spared = append(spared, *why)
		}
		return why != nil
	})
	var trials map[string][]string
	if len(chosen) > 0 {
		if trials, err = trialsByEval(project); err != nil {
			return nil, err
		}
	}
	for _, f := range chosen {
		if byName {
			o.Runs = append(o.Runs, trials[f.id]...)
		}
	}
	var failure error
	if !byName || len(o.Runs) > 0 {
		var runs *history.Pruned
		if runs, failure = history.Prune(project.Root(), o); runs == nil {
			return nil, failure
		}
		pruned.Pruned = *runs
	}
	pruned.Spared = append(pruned.Spared, spared...)
	if !o.DryRun {
		failure = errors.Join(failure, finishDeleting(project))
	}
	return pruned, errors.Join(failure, pruned.removeAll(project, chosen, trials))
}

// storedFolder is the folder of an eval or a search.
type storedFolder struct {
	id, dir  string
	isSearch bool
	// changed is when its report was last written.
	changed time.Time
}

// storedFolders returns a project's evals and searches, the last changed first.
func storedFolders(project *loop.Project) (all []storedFolder, err error) {
	for _, parent := range []string{folder(project, ""), improvementFolder(project, "")} {
		ids, err := idsIn(parent)
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			f := storedFolder{id: id, dir: filepath.Join(parent, id), isSearch: parent != folder(project, "")}
			if info, err := os.Stat(filepath.Join(f.dir, reportFile)); err == nil {
				f.changed = info.ModTime()
				all = append(all, f)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b storedFolder) int { return b.changed.Compare(a.changed) })
	return all, nil
}

func choosePruned(all []storedFolder, o history.PruneOptions) []storedFolder {
	switch {
	case len(o.Runs) > 0:
		return slices.DeleteFunc(all, func(f storedFolder) bool { return !slices.Contains(o.Runs, f.id) })
	case !o.Trials || o.Loop != "" || o.Keep < 0:
		return nil
	}
	return slices.DeleteFunc(all[min(o.Keep, len(all)):], func(f storedFolder) bool {
		return o.OlderThan > 0 && time.Since(f.changed) < o.OlderThan
	})
}

// reasonToSpare returns nil if the folder may be deleted, once its trials are.
// Nothing cancels an eval, so an unfinished one goes if it is both named and discarded.
func (f storedFolder) reasonToSpare(project *loop.Project, discard, named bool) *history.Spared {
	if pid, held := journal.Holder(f.dir); held {
		return &history.Spared{RunID: f.id, Reason: fmt.Sprintf("it is held by process %d", pid)}
	}
	if discard && named {
		return nil
	}
	// Both kinds of report have this field.
	var report struct{ Status journal.Status }
	if err := readJSON(filepath.Join(f.dir, reportFile), reportFormat, &report); err != nil {
		return &history.Spared{RunID: f.id, Reason: "its state is unknown: " + err.Error()}
	}
	if report.Status != journal.Done {
		return &history.Spared{RunID: f.id, Reason: "it is unfinished, and can be resumed", LastCopy: true}
	}
	if !f.isSearch || discard {
		return nil
	}
	switch waits, err := waitsToBeApplied(project, f.dir); {
	case err != nil:
		return &history.Spared{RunID: f.id, Reason: "it may hold a better skill: " + err.Error(), LastCopy: true}
	case waits:
		reason := "its better skill was never applied; the patch is in " + filepath.Join(f.dir, patchFile)
		return &history.Spared{RunID: f.id, Reason: reason, LastCopy: true}
	}
	return nil
}

// waitsToBeApplied reports whether a search has found a better version that the user's skill lacks.
func waitsToBeApplied(project *loop.Project, dir string) (bool, error) {
	state, err := readState(dir)
	if err != nil || state.Applied || state.Search.Verdict() <= 0 {
		return false, err
	}
	whole, place, err := (&Improvement{state: state, dir: dir, project: project}).winningEdit()
	if err != nil {
		return false, err
	}
	return state.NotOwn != "" || !whole.IsMade(place), nil
}

// trialsByEval returns the ids of the project's trials, by that of their eval or search.
func trialsByEval(project *loop.Project) (map[string][]string, error) {
	runs, err := history.List(project.Root(), history.Filter{Trials: true})
	trials := map[string][]string{}
	for _, run := range runs {
		trials[run.EvalID] = append(trials[run.EvalID], run.RunID)
	}
	return trials, err
}

// removeAll deletes the folders whose trials are all gone.
func (p *Pruned) removeAll(project *loop.Project, chosen []storedFolder, trials map[string][]string) (failure error) {
	gone := map[string]bool{}
	for _, id := range p.Removed {
		gone[id] = true
	}
	for _, f := range chosen {
		if i := slices.IndexFunc(trials[f.id], func(id string) bool { return !gone[id] }); i >= 0 {
			p.Spared = append(p.Spared, history.Spared{RunID: f.id, Reason: "its trial " + trials[f.id][i] + " stays"})
			continue
		}
		files := space.Measure(f.dir)
		if !p.DryRun {
			if err := f.remove(project); err != nil {
				reason := "it could not be deleted: " + err.Error()
				p.Spared = append(p.Spared, history.Spared{RunID: f.id, Reason: reason})
				failure = errors.Join(failure, fmt.Errorf("cannot delete %s: %w", f.id, err))
				continue
			}
		}
		p.Bytes += p.Space.Add(f.id, files)
		if f.isSearch {
			p.Searches = append(p.Searches, f.id)
		} else {
			p.Evals = append(p.Evals, f.id)
		}
	}
	return failure
}

// remove renames the folder before it deletes the first file in it, so that a kill leaves it whole or marked.
func (f storedFolder) remove(project *loop.Project) error {
	// An eval has no such state, and a damaged one has none to keep.
	if state, err := readState(f.dir); err == nil && state.hasBegunTest() {
		if err := keepTestCases(project, f.id, state); err != nil {
			return err
		}
	}
	marked := runfolder.Deleted(f.dir)
	if err := os.Rename(f.dir, marked); err != nil {
		return err
	}
	return disk.RemoveAll(marked)
}

// keepTestCases keeps the state of a search that has used its test cases, without its edits.
// A later search must still say that those cases have judged the skill before.
func keepTestCases(project *loop.Project, id string, state improvementState) error {
	clear(state.Edits)
	state.Ended = true
	dir := filepath.Join(improvementFolder(project, prunedFolder), id)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return writeJSON(filepath.Join(dir, stateFile), state)
}

// finishDeleting removes the folders that an earlier prune had marked.
func finishDeleting(project *loop.Project) (failure error) {
	for _, parent := range []string{folder(project, ""), improvementFolder(project, "")} {
		// A folder that cannot be read has been reported by then.
		entries, _ := os.ReadDir(parent)
		for _, entry := range entries {
			if runfolder.IsDeleted(entry.Name()) {
				failure = errors.Join(failure, disk.RemoveAll(filepath.Join(parent, entry.Name())))
			}
		}
	}
	return failure
}
