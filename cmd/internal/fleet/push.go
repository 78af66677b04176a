package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/unfit"
	"github.com/vernier-loops/vernier/journal"
)

// Push is what came of delivering a run's branch to its repository.
type Push struct {
	Branch string `json:"branch"`
	Commit string `json:"commit,omitempty"`
	// Error says why the repository does not have it.
	Error string `json:"error,omitempty"`
}

// pushed reports whether the run's repository has taken its commit.
func (l *layer) pushed() bool { return l.Push != nil && l.Push.Error == "" }

// branchName returns the name under which a run that has begun is pulled and pushed.
func (c *runCopy) branchName() string {
	if b := c.last.Result.Branch; b.Named {
		return b.Name
	}
	return "vernier/" + c.request.RunID
}

// mustPush reports whether the run is done, and has work that is yet to be pushed.
func (c *runCopy) mustPush() bool {
	return c.request.Push && c.request.Repository != nil && c.last.Result.Status == journal.Done &&
		!c.last.pushed() && (c.last.Commit != c.request.Repository.Commit || len(c.last.Result.OffBranch) > 0)
}

// pushIfEnded serves a task whose run has ended and has its commit, so that at most its push is left.
// That needs no tree and no executor. For any other task, ended is false.
func (a *assignment) pushIfEnded(t task) (r report, ended bool, err error) {
	l, err := a.store.layer(a.ctx, t.Digest)
	if err != nil || l.Commit == "" || l.Result == nil || !l.Result.Status.Finished() {
		return report{}, false, err
	}
	a.takeCachedCopy(a.id)
	a.local = &runCopy{store: a.store, dir: a.copyDir(a.id)}
	if err := disk.RemoveAll(a.local.dir); err != nil {
		return report{}, true, err
	}
	if err := a.local.load(a.ctx, t.Digest, func(name string) bool { return within(name, partExtra) }); err != nil {
		return report{}, true, err
	}
	switch {
	case !a.local.mustPush() || t.Cancel && l.Push != nil:
		return report{Digest: t.Digest, Status: l.Result.Status}, true, nil
	case t.Cancel:
		r, err = a.storePush(errors.New("it was cancelled first"), journal.Done)
	default:
		r, err = a.push()
	}
	return r, true, err
}

// pushOrHandBack is push for the worker that has driven the run to its end.
// If that cannot reach the repository, any worker may try.
func (a *assignment) pushOrHandBack() (report, error) {
	r, err := a.push()
	if unfit.Is(err) {
		a.Logf("%s: handed back: %v", a.id, err)
		return report{Digest: a.local.digest, Status: journal.Running, AttemptFinished: true}, nil
	}
	return r, err
}

// push delivers the commit of a run whose end Temporal has accepted.
// Pushed any earlier, it might be the work of a worker that has lost the run.
func (a *assignment) push() (report, error) {
	err := a.pushCommit(a.local.last.Commit, a.local.branchName())
	switch {
	case a.ctx.Err() != nil:
		return report{}, context.Cause(a.ctx)
	case isOutage(err):
		// Another worker may have the access that this one lacks.
		return report{}, unfit.Mark(fmt.Errorf("it is done, and cannot be pushed\n%w", err))
	case err == nil:
		return a.storePush(nil, journal.Done)
	}
	observers := a.observe(a.id)
	defer observers.Close()
	why := notPushed + a.pushError(err)
	observers.Notify(config.Parked, a.local.last.Result, why, "vernier-fleet status "+a.id)
	return a.storePush(err, journal.Interrupted)
}

// notPushed begins the reason of a run whose push was refused.
const notPushed = "it is done, and not pushed: "

// pushError returns what may be stored of the error of a push.
func (a *assignment) pushError(err error) string {
	return fmt.Sprintf("%.2000s", a.Config.Secrets().Mask(withoutCredentials(err.Error())))
}

// storePush stores what came of a push, and returns the report of that with a status.
func (a *assignment) storePush(failure error, status journal.Status) (report, error) {
	c := a.local
	l := layer{Parent: c.digest, Result: c.last.Result, Commit: c.last.Commit}
	l.Push = &Push{Branch: c.branchName(), Commit: l.Commit}
	if failure != nil {
		l.Push.Error = a.pushError(failure)
		a.Logf("%s: done, and not pushed: %s", a.id, l.Push.Error)
	} else {
		a.Logf("%s: done, and pushed as %s", a.id, l.Push.Branch)
	}
	r := report{Status: status, Step: a.step, AttemptFinished: true}
	err := a.persist(a.ctx, func() (err error) {
		r.Digest, err = a.store.putLayer(a.ctx, l)
		return err
	})
	return r, err
}

// pushCommit pushes from a repository of its own, since the run's steps may have changed the config of their tree's.
func (a *assignment) pushCommit(commit, branch string) error {
	c, repository := a.local, a.local.request.Repository
	if !isCommit(commit) {
		return errors.New("its worker could not commit its tree; `vernier-fleet diff` gives its patch")
	}
	if off := c.last.Result.OffBranch; len(off) > 0 {
		return fmt.Errorf("the branch would lack its work in %s: %s; `vernier-fleet diff` gives its patch",
			off[0].Name, off[0].Why)
	}
	clone, err := a.clones.withCommit(a.ctx, repository, c.dir)
	if err != nil {
		return err
	}
	dir := c.path("push")
	defer os.RemoveAll(dir)
	if err := initBorrowing(a.ctx, dir, clone, commit); err != nil {
		return err
	}
	if err := addPack(a.ctx, dir, c.path(partExtra, packFile)); err != nil {
		return err
	}
	if err := c.pushLFSObjects(a.ctx, dir, commit, branch); err != nil {
		return err
	}
	return pushBranch(a.ctx, dir, repository.URL, commit, branch)
}

// pushBranch makes a branch of a repository, or moves it forward. It never forces.
// The error is an outage unless the repository has refused.
func pushBranch(ctx context.Context, dir, url, commit, branch string) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	var out strings.Builder
	// Nothing in the worker's git config may add to what is pushed.
	_, err := runGit(ctx, gitCall{dir: dir, stdout: &out}, "push", "--porcelain", "--no-follow-tags",
		"--recurse-submodules=no", "--", url, commit+":refs/heads/"+branch)
	if err == nil {
		return nil
	}
	// A ref's line is a flag, the refspec and a summary, with tabs between them.
	for line := range strings.Lines(out.String()) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		if len(fields) != 3 || fields[0] != "!" {
			continue
		}
		if strings.HasPrefix(fields[2], "[rejected]") {
			return fmt.Errorf("its branch is there already, with other commits\nrename or delete %s in %s", branch, url)
		}
		_, reason, _ := strings.Cut(strings.TrimSuffix(fields[2], ")"), "(")
		return fmt.Errorf("the repository refused it: %s\n%w", cmp.Or(reason, fields[2]), err)
	}
	return &OutageError{err}
}
