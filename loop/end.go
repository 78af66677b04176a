package loop

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/lastcopy"
	"github.com/vernier-loops/vernier/loop/internal/worktree"
)

// end appends the run's last record, once its work is on its branch.
func (d *driver) end(record *journal.Record) error {
	record.Outcome.Warnings = append(record.Outcome.Warnings, d.warnOfSecretsInPatch()...)
	if d.state.Meta.Worktree != nil {
		// The closing commit is made again after a kill, but the steps before it must not be.
		if err := d.recorder.sync(); err != nil {
			return err
		}
		if err := d.closeWorktree(record.Outcome); err != nil {
			return fmt.Errorf("cannot commit its work: %w", err)
		}
	}
	d.warnOfNotes(record.Outcome)
	d.ended = true
	return d.append(record)
}

// mayPass reports whether a failure is worth leaving the run for another try. A second cancel waits for none.
func (d *driver) mayPass(err error) bool { return disk.MachineFault(err) && !d.cancelledAgain }

// closeWorktree makes the closing commit, and notes in the outcome what the branch lacks.
// It returns only a failure that may pass. Any other is a warning, and the worktree keeps the work.
func (d *driver) closeWorktree(o *journal.Outcome) error {
	meta := d.state.Meta
	w := worktree.Worktree(*meta.Worktree)
	warn := func(format string, args ...any) { o.Warnings = append(o.Warnings, fmt.Sprintf(format, args...)) }
	if _, err := os.Stat(w.Path); errors.Is(err, os.ErrNotExist) {
		warn("its worktree %s is gone, so nothing was committed; `vernier diff %s` has the changes that were recorded",
			w.Path, d.ID())
		return nil
	}
	var conflicts []string
	bySetup, err := d.madeBySetup()
	switch {
	case err != nil:
	case d.state.CommitIsUsers():
		conflicts, err = w.Conflicts()
	default:
		conflicts, err = w.Commit(d.state.DefaultCommitMessage(), bySetup...)
	}
	switch {
	case d.mayPass(err):
		return err
	case err != nil:
		warn("the closing commit was not made: %v", err)
	case len(conflicts) > 0:
		warn("branch %s has conflicts that may be unresolved, in %s", w.Branch, some(conflicts))
	}
	// After any other failure the commits have no ref, but are still named.
	if err := w.KeepDetached(); d.mayPass(err) {
		return err
	}
	o.OffBranch, err = offBranch(w, bySetup)
	if d.mayPass(err) {
		return err
	}
	if err != nil {
		o.OffBranch = append(o.OffBranch, journal.OffBranch{Kind: stored.OffPath, Name: ".", Why: err.Error()})
	}
	o.OffBranch = o.OffBranch[:min(len(o.OffBranch), 100)]
	return nil
}

// keepDetached gives refs to the commits on a detached HEAD of an unfinished run. That is due before a rollback
// moves HEAD, and when the driver leaves, as the run may wait until git's logs have expired.
func (d *driver) keepDetached() {
	finished := d.state.Outcome != nil && d.state.Outcome.Status.Finished()
	if w := d.state.Meta.Worktree; w != nil && !finished {
		_ = worktree.Worktree(*w).KeepDetached() // The log still has them, and the run's end tries again.
	}
}

func offBranch(w worktree.Worktree, bySetup []string) (all []journal.OffBranch, err error) {
	var wg sync.WaitGroup
	var loose []lastcopy.Loose
	var looseErr error
	wg.Go(func() { loose, looseErr = lastcopy.OffBranch(w.Path, w.Repository) })
	elsewhere, err := w.Elsewhere()
	wg.Wait()
	if err != nil {
		return nil, err
	}
	add := func(kind, why string, names ...string) {
		for _, name := range names {
			all = append(all, journal.OffBranch{Kind: kind, Name: name, Why: why})
		}
	}
	add(stored.OffBranch, "another branch that was committed to", elsewhere.Branches...)
	add(stored.OffCommit, "committed on a detached HEAD", elsewhere.Detached...)
	add(stored.OffStash, "stashed", elsewhere.Stashes...)
	for _, l := range lastcopy.Without(loose, bySetup) {
		add(stored.OffPath, l.What, l.Path)
	}
	return all, looseErr
}

// actionError is the failure of something that the state said was due.
type actionError struct{ error }

func (e actionError) Unwrap() error { return e.error }

// mustEndDespite reports whether err is all that keeps a run from stopping, and would be so for every later driver.
func (d *driver) mustEndDespite(err error) bool {
	_, ofAction := errors.AsType[actionError](err)
	return ofAction && d.state.Stopping() && !d.mayPass(err)
}

// endDespite stops the run where it is. Its trees stay as they are.
func (d *driver) endDespite(cause error) error {
	outcome := &journal.Outcome{Status: journal.Stopped, Summary: d.state.StopSummary()}
	warning := fmt.Sprintf("%v\nthe run was ended there", cause)
	if cleansUp(d.loop) {
		warning += ", without the `finally` steps that had not yet run"
	}
	outcome.Warnings = []string{warning}
	d.queued, d.accepted = nil, nil
	if err := d.end(&journal.Record{Type: journal.TypeStatus, Outcome: outcome}); err != nil {
		return errors.Join(cause, err)
	}
	return d.commit()
}
