package loop

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/vernier-loops/vernier/executor/proc"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
	"github.com/vernier-loops/vernier/loop/internal/artifact"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/spec"
)

// Run is a run that this process holds. Drive it or Close it, from one goroutine.
type Run struct {
	// Warnings say what a person should know as it starts or is resumed, such as sources that differ from its pins.
	Warnings []string
	// Reloaded shows a person what a reload has changed: a line for each binding, and then a unified diff.
	Reloaded string

	project *Project
	dir     string
	loop    *spec.Loop
	state   *state.State
	loops   loops
	pins    *pins
	trees   *trees
	// artifacts is nil until artifactFolder is first called.
	artifacts *artifact.Folder

	// mail is the one way into a live run, and recorder the one way out.
	mail     *mailbox
	recorder *recorder
	receipts receipts
	// past are the records of earlier drivers.
	past []journal.Record
	// reused are the records that a new fork takes from its parent.
	reused []journal.Record
	tally  history.Tally
	// restoring puts secrets back, and secretFiles are the files that steps have written one into.
	restoring   restoring
	secretFiles []journal.SecretFile

	lock, share *journal.Lock
	supervisor  *proc.Supervisor
	// folderLock keeps out the runs of other projects, as share does those of this one.
	folderLock *os.File
	// cancelledAgain says that an earlier driver was already stopping the run when this one was told to.
	cancelledAgain bool
	closed         bool
}

func (p *Project) newRun(dir string) *Run {
	return &Run{
		project:  p,
		dir:      dir,
		pins:     newPins(dir),
		mail:     newMailbox(dir),
		recorder: &recorder{dir: dir},
		receipts: receipts{},
	}
}

// ID returns the run's id.
func (r *Run) ID() string { return filepath.Base(r.dir) }

// Dir returns the run's folder.
func (r *Run) Dir() string { return r.dir }

// Loop returns the loop as the run has last pinned it.
func (r *Run) Loop() *spec.Loop { return r.loop }

func (r *Run) warnf(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

func (r *Run) startSupervisor() (err error) {
	r.supervisor, err = proc.Start()
	return err
}

// occupy takes the workdir: alone if the loop writes, else beside other readers.
// The supervisor holds both locks too, so that they outlive a killed driver
// for as long as its children do.
// If an earlier supervisor was killed too, what is left of its children is ended first.
func (r *Run) occupy(at journal.Location, workdir string) (err error) {
	if err := r.supervisor.Track(runfolder.Folder(r.dir).Processes()); err != nil {
		return err
	}
	folder := runfolder.Root(r.project.Root()).WorkdirLocks()
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	if r.trees == nil {
		r.trees = r.newTrees(at, workdir)
	}
	if err := r.supervisor.Hold(r.lock.File()); err != nil || r.trees.private() {
		return err
	}
	// A run watches its whole repository, so runs in two folders of one would blame each other.
	name := sha256.Sum256([]byte(cmp.Or(git.Root(workdir), workdir)))
	r.share, err = journal.Share(filepath.Join(folder, fmt.Sprintf("%x", name[:8])), writes(r.loop), r.ID())
	if err == nil {
		err = r.lockFolder()
	}
	if _, held := errors.AsType[*journal.HeldError](err); held {
		return fmt.Errorf("%w\na run that writes needs its workdir to itself: "+
			"wait for the other, or run with --worktree", err)
	}
	if err != nil {
		return err
	}
	return r.supervisor.Hold(r.share.File())
}

// append records what has happened, and moves the state on. It does not sync.
func (r *Run) append(record *journal.Record) error {
	if err := r.recorder.record(record); err != nil {
		return err
	}
	return r.fold(record)
}

func (r *Run) fold(record *journal.Record) error {
	r.tally.Add(record)
	r.receipts.note(record)
	r.noteSecretFiles(record)
	switch record.Type {
	case journal.TypeMeta:
		r.pins.note(record.Meta.Pinned.Bindings)
	case journal.TypeRebind:
		r.pins.note(record.Rebind.Bindings)
	case journal.TypeReload:
		r.pins.note(record.Reload.Pinned.Bindings)
	}
	if err := r.noteLoop(record); err != nil {
		return err
	}
	r.noteReloadedSecrets(record)
	if err := r.state.Apply(r.restore(record)); err != nil {
		return fmt.Errorf("%s: %w", runfolder.Folder(r.dir).Journal(), err)
	}
	return nil
}

// openJournal folds the records of a stored run whose lock is held, and gets ready to append more.
func (r *Run) openJournal() (err error) {
	if r.recorder.journal, r.past, err = journal.Open(runfolder.Folder(r.dir).Journal()); err != nil {
		return err
	}
	return r.refold(r.past)
}

// refold rebuilds the state of a stored run, from its records and its pinned loop.
func (r *Run) refold(records []journal.Record) error {
	if len(records) == 0 || records[0].Meta == nil {
		return fmt.Errorf("run %s ended before its first record; start the loop again", r.ID())
	}
	if records[0].Meta.Format == 0 {
		return fmt.Errorf("run %s was made by the Node.js tool, so it can only be listed and shown", r.ID())
	}
	bundle, err := readBundle(r.pins.loopFile(), records[0].Meta.Pinned)
	if err != nil {
		return err
	}
	if r.loop, err = bundle.Load(); err != nil {
		return fmt.Errorf("the pinned loop of run %s: %w", r.ID(), err)
	}
	r.state = state.New(r.loop, r.dir)
	r.findSecrets(records)
	for i := range records {
		if err := r.fold(&records[i]); err != nil {
			return r.perhapsTooNew(err, records[:i])
		}
	}
	return nil
}

// Close lets go of a run that is not going to be driven. It can be resumed.
func (r *Run) Close() error {
	if r.closed {
		return nil
	}
	err := r.recorder.sync()
	var wg sync.WaitGroup
	var supervisorErr error
	if r.supervisor != nil {
		wg.Go(func() { supervisorErr = r.supervisor.Close() })
	}
	if err == nil {
		r.tally.Store(r.project.Root(), r.dir)
	}
	wg.Wait()
	return errors.Join(err, supervisorErr, r.release())
}

func (r *Run) release() error {
	r.closed = true
	r.mail.close(noDriver(r.dir))
	var errs []error
	if r.supervisor != nil {
		errs = append(errs, r.supervisor.Close())
	}
	if r.trees != nil {
		r.trees.close()
	}
	r.recorder.close()
	if r.folderLock != nil {
		errs = append(errs, r.folderLock.Close())
	}
	for _, lock := range []*journal.Lock{r.share, r.lock} {
		if lock != nil {
			errs = append(errs, lock.Release())
		}
	}
	return errors.Join(errs...)
}
