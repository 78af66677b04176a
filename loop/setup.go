package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/proc"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/secret"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/prepare"
	"github.com/vernier-loops/vernier/loop/internal/workspace"
)

const defaultSetupTimeout = 30 * time.Minute

// ErrSetupCommand is in the error of a start whose tree's setup command failed.
var ErrSetupCommand = errors.New("the setup command failed")

// setupFor returns how the project sets up a tree that stands for the user's folder workdir.
// A command that is given replaces the project's.
func (p *Project) setupFor(workdir, given string) journal.Setup {
	s := journal.Setup{Copy: p.Trees.Copy, Command: p.Trees.Setup, TimeoutMs: p.Trees.Timeout.Milliseconds()}
	workdir, project := disk.RealPath(workdir), disk.RealPath(p.Dir)
	top := git.Root(workdir)
	if top != "" && top == git.Root(project) && workdir != project && (len(s.Copy) > 0 || s.Command != "") {
		s.Folder, _ = filepath.Rel(workdir, project) // Both are absolute.
	}
	return withCommand(s, given)
}

func withCommand(s journal.Setup, given string) journal.Setup {
	if given != "" {
		s.Command, s.Given = given, true
	}
	return s
}

// givenCommand returns the command of a set-up, unless it is the config's.
func givenCommand(s journal.Setup) string {
	if !s.Given {
		return ""
	}
	return s.Command
}

// A treeSetup makes one tree ready to work in. It shares nothing with the driver, so a job may run it.
type treeSetup struct {
	journal.Setup
	// address is that of the tree's branch, or "" for the run's workdir.
	address string
	// source is the user's own folder that the workdir stands for, and origin is what a fork or a trial was made from.
	source, origin string
	// parent is the run's workdir, for the tree of a branch.
	parent string
	// noHistory and leftOut say what a trial must not be given: any other commit, and these files.
	// With likeParent, a branch of a trial is given no ignored file that the trial's tree lacks.
	noHistory, likeParent bool
	leftOut               []string
	noHook                bool
	// again says that the watched files have had their set-up, so what it does to them now is undone.
	again bool
	// found, if set, is a checkpoint of the tree. Its files that hold work, as past tells, outlast the set-up.
	found string
	past  workspace.Past
	notes setupNotes
	// ignored is set for the run's own tree, once found is.
	ignored *workspace.IgnoredWork
	// keep asks for extras, which are what set-up has added. If they are there already, they are put back instead.
	keep   bool
	extras *workspace.Extras
	// sandbox confines the hook and the command, and temp is their temp folder then.
	sandbox *proc.Sandbox
	temp    string

	runDir, ceiling string
	store           *checkpoint.Store
	supervisor      *proc.Supervisor
	recorder        *recorder

	// These are set by examine.
	tree           *workspace.Tree
	top, sourceTop string
	hook           string
	incomplete     bool

	log io.Writer
}

func (r *Run) newSetup(meta *journal.Meta, workdir string, settings journal.Setup) *treeSetup {
	return &treeSetup{
		Setup: settings, source: sourceOf(meta, workdir), origin: meta.Source,
		runDir: r.dir, ceiling: r.trees.ceiling(), store: r.trees.store, supervisor: r.supervisor, recorder: r.recorder,
	}
}

// examine looks at the tree that holds a workdir, and reports whether it needs any set-up.
func (s *treeSetup) examine(workdir string) (needed bool, err error) {
	if s.tree, err = workspace.Open(s.store, workdir, workspace.Options{}); err != nil {
		return false, err
	}
	if s.top, err = s.tree.Top(); err != nil {
		return false, err
	}
	s.sourceTop = s.topOf(s.source)
	// If the user's tree is gone, the only hook is one that a step may have written.
	var wg sync.WaitGroup
	if !s.noHook && (s.sourceTop != s.top || s.origin == "") && new(git.Files).IsTop(s.top) {
		wg.Go(func() { s.hook = prepare.Hook(s.sourceTop) })
	}
	s.incomplete = prepare.Needed(s.top)
	wg.Wait()
	return s.incomplete || s.hook != "" || len(s.Copy) > 0 || s.Command != "", nil
}

// topOf returns the top of another tree, given its counterpart of the workdir.
func (s *treeSetup) topOf(workdir string) string {
	return strings.TrimSuffix(disk.RealPath(workdir), strings.TrimPrefix(disk.RealPath(s.tree.Dir()), s.top))
}

func (s *treeSetup) record(r journal.Record) *journal.Record {
	r.Address = s.address
	return &r
}

func (s *treeSetup) started() *journal.Record {
	started := &journal.SetupStarted{Workdir: s.tree.Dir(), Log: runfolder.SetupLogName(s.address)}
	if s.extras == nil {
		started.Command = s.Command
	}
	return s.record(journal.Record{Type: journal.TypeSetupStarted, SetupStarted: started})
}

// run sets the tree up. It returns the record of that, also with an error.
func (s *treeSetup) run(ctx context.Context) (*journal.Record, error) {
	timeout := cmp.Or(time.Duration(s.TimeoutMs)*time.Millisecond, defaultSetupTimeout)
	expiry := fmt.Errorf("the set-up timed out after %s; `worktree.timeout` in the config allows more", timeout)
	ctx, cancel := withTimeout(ctx, timeout, expiry)
	defer cancel()
	began, ended := time.Now(), &journal.SetupEnded{}
	log, err := s.recorder.create(runfolder.SetupLogName(s.address))
	if err == nil {
		s.log = log
		err = s.savingIgnored(ctx, ended)
		err = cmp.Or(err, log.Close())
	}
	ended.OK, ended.DurationMs = err == nil, time.Since(began).Milliseconds()
	if err != nil {
		s.extras, ended.Error = nil, err.Error()
	}
	return s.record(journal.Record{Type: journal.TypeSetupEnded, SetupEnded: ended}), err
}

func (s *treeSetup) stages(ctx context.Context, ended *journal.SetupEnded) error {
	defer s.tree.Close()
	failure := s.completeCheckout(ctx, ended)
	if failure != nil && (s.found == "" || s.address != "") {
		return failure
	}
	before, err := s.tree.Checkpoint()
	if err == nil && s.incomplete {
		if before, err = s.putWorkBack(before, ended); err == nil {
			err = s.noteNoWork(before)
		}
	}
	if err != nil {
		return errors.Join(failure, err)
	}
	switch add := func() error { return s.add(ctx, ended) }; {
	case failure != nil:
	case s.extras != nil:
		ended.Kept, failure = true, s.extras.PutBack()
	case s.keep:
		s.extras, failure = s.tree.Additions(add)
	default:
		failure = add()
	}
	after, changes, err := s.tree.Observe(before)
	if err != nil {
		return errors.Join(failure, err)
	}
	if s.again {
		return errors.Join(failure, s.undo(before, changes))
	}
	if !workspace.OnlyAdded(changes) || !s.store.SameRepository(before, after) {
		// A reset would take that back.
		s.extras = nil
	}
	if len(changes) > 0 {
		left := after
		if after, err = s.putWorkBack(left, ended); err == nil && after != left {
			s.extras = nil
			after, changes, err = s.tree.Observe(before)
		}
		if err != nil {
			return errors.Join(failure, err)
		}
	}
	warnOfChanges(ended, changes)
	ended.Before = before
	ended.After, err = s.tree.Next(after)
	return errors.Join(failure, err)
}

// completeCheckout gives the tree its submodules and its LFS files.
func (s *treeSetup) completeCheckout(ctx context.Context, ended *journal.SetupEnded) error {
	if !s.incomplete {
		return nil
	}
	checkout := prepare.Checkout{Top: s.top, Nearby: []string{s.sourceTop}, NoHistory: s.noHistory}
	if s.parent != "" {
		checkout.Nearby = []string{s.topOf(s.parent), s.sourceTop}
	}
	checkout.Run = func(ctx context.Context, dir string, env []string, argv ...string) error {
		return s.command(ctx, proc.Command{Argv: argv, Dir: dir, Env: env})
	}
	for _, warning := range checkout.Complete(ctx) {
		if err := errors.New(warning); disk.MachineFault(err) {
			return err
		}
		ended.Warnings = append(ended.Warnings, warning)
	}
	return context.Cause(ctx)
}

// add copies the ignored files, and then runs the hook and the command.
func (s *treeSetup) add(ctx context.Context, ended *journal.SetupEnded) error {
	from, dir := filepath.Join(s.source, s.Folder), filepath.Join(s.tree.Dir(), s.Folder)
	if !disk.Within(disk.RealPath(dir), s.top) {
		from, dir = s.source, s.tree.Dir()
	}
	// A folder with no committed file is not checked out.
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	if err := s.copyIgnored(ctx, from, dir, ended); err != nil {
		return fmt.Errorf("`worktree.copy`: %w", err)
	}
	if err := s.runHook(ctx, ended); err != nil {
		return err
	}
	if err := s.tree.LeaveOut(s.leftOut); err != nil || s.Command == "" {
		return err
	}
	if lacking := secret.Lacking(s.Command); lacking != nil {
		return fmt.Errorf("the setup command needs the value that %s", s.recorder.describeLacking(lacking))
	}
	if s.Given {
		from, dir = cmp.Or(s.origin, s.source), s.tree.Dir()
	}
	err := s.command(ctx, proc.Command{
		Argv: []string{"sh", "-e", "-c", s.Command}, Dir: dir, Env: []string{"VERNIER_SOURCE=" + from},
		Sandbox: s.sandbox,
	})
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case s.sandbox != nil:
		err = fmt.Errorf("%w\nunder --sandbox it may write only its tree; `sandbox.allow` opens a cache", err)
	}
	return fmt.Errorf("%w: %w", ErrSetupCommand, err)
}

func (s *treeSetup) copyIgnored(ctx context.Context, from, to string, ended *journal.SetupEnded) error {
	if len(s.Copy) == 0 || s.sourceTop == s.top {
		return nil
	}
	found, err := prepare.Find(from, s.Copy)
	if err != nil {
		return err
	}
	if len(found.Untracked) > 0 {
		ended.Warnings = append(ended.Warnings, "`worktree.copy` takes only files that git ignores, and so not "+
			some(found.Untracked))
	}
	names := slices.DeleteFunc(found.Ignored, func(name string) bool {
		return s.likeParent && !exists(filepath.Join(s.parent, s.Folder, name))
	})
	if err := prepare.Copy(ctx, from, to, names, s.beforeReplacing); err != nil {
		return err
	}
	ended.Copied = len(names)
	_, err = fmt.Fprintf(s.log, "copied from %s: %s\n", from, cmp.Or(some(names), "no ignored file matches"))
	return err
}

func (s *treeSetup) runHook(ctx context.Context, ended *journal.SetupEnded) error {
	if s.hook == "" {
		return nil
	}
	head, err := git.Run(s.top, nil, "rev-parse", "--quiet", "--verify", "HEAD")
	if git.Declined(err) {
		return nil // With no commit, nothing was checked out.
	}
	if err == nil {
		err = s.command(ctx, proc.Command{Argv: prepare.HookCommand(s.hook, head), Dir: s.top, Sandbox: s.sandbox})
	}
	if err == nil || ctx.Err() != nil || disk.MachineFault(err) {
		return err
	}
	ended.Warnings = append(ended.Warnings, fmt.Sprintf("the %s hook failed: %v", prepare.HookName, err))
	return nil
}

// command runs one with its output in the log, and returns why it failed.
func (s *treeSetup) command(ctx context.Context, c proc.Command) error {
	printed := &executor.Text{Limit: maxDetail}
	out := io.MultiWriter(s.log, printed)
	c.Stdout, c.Stderr = out, out
	c.Env = slices.Concat(git.Environ(), []string{s.ceiling, "PWD=" + c.Dir}, c.Env)
	if c.Sandbox != nil {
		c.Env = append(c.Env, "TMPDIR="+s.temp)
	}
	exit, err := s.supervisor.Run(ctx, c)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if why := commandFailure(exit, err, printed.String()); why != "" {
		return errors.New(why)
	}
	return nil
}

// undo puts the watched files back as they were before.
func (s *treeSetup) undo(before string, changes []checkpoint.Change) error {
	spans := make([]checkpoint.Span, len(changes))
	for i, change := range changes {
		spans[i] = checkpoint.Span{Path: change.Path, From: before}
	}
	return s.discard(spans)
}

// discard restores files, and keeps nothing of what set-up had made of them.
func (s *treeSetup) discard(spans []checkpoint.Span) error {
	undone := filepath.Join(s.runDir, runfolder.SetupUndoneName(s.address))
	if err := s.tree.Restore(spans, undone); err != nil {
		return err
	}
	return disk.RemoveAll(undone)
}

func warnOfChanges(ended *journal.SetupEnded, changes []checkpoint.Change) {
	var paths []string
	for _, change := range changes {
		if !strings.HasPrefix(change.Path, ".git/") {
			paths = append(paths, change.Path)
		}
	}
	if len(paths) > 0 {
		ended.Warnings = append(ended.Warnings, "set-up changed files that git does not ignore: "+some(paths)+
			"\nvernier leaves them out of its own commit and merges, but a step that commits may take them")
	}
}
