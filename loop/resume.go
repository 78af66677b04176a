package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/internal/unfit"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/spec"
)

// Resume says what changes as a run is picked up. With none of it set, the run
// goes on from where it was, and passes no gate.
type Resume struct {
	// Answer is a person's word on what the run waits for. Where several steps
	// wait, Step picks one by its id or address, and All answers each.
	Answer *journal.Answer
	Step   string
	All    bool
	// Seen, if not zero, is the Seq of the last gate or record that the person has seen.
	// The answer then goes to no gate that was raised after it.
	Seen int `json:",omitempty"`

	// Edit, unless nil, replaces the artifact that the question offers, before the answer is recorded.
	Edit []byte `json:",omitzero"`

	// Note is for the agents, as in Project.Tell.
	Note *journal.Note `json:",omitempty"`

	// Now ends each wait for a usage limit or an outage, and retries the steps that one has parked.
	// Binding such a step to another executor does so too.
	Now bool `json:",omitempty"`
	// Reload reads the loop as it is today, given the path that the run read it from. That loop, and today's
	// skills and bindings, then hold for the work still to come. Steps that have started must keep their id,
	// kind, nesting and output.
	Reload func(path string) (*spec.Loop, error) `json:"-"`
	// Bindings and NoSkills rebind the attempts still to come.
	Bindings Bindings
	NoSkills bool
	Budget   Budget
	// Rollback undoes the changes of each interrupted or escalated attempt, and saves them.
	Rollback bool
	// Workdir moves the run to a folder that holds the same tree.
	Workdir string

	// Setup is shell text that sets up the run's trees from now on. A worktree or a copy gets it at once.
	Setup string `json:",omitempty"`

	// cancel stops the run for good, with this summary.
	cancel string
	// away says that the sources of what the run pinned are on another machine.
	away bool
}

// Resume takes hold of a stored run: ref is its id, a unique prefix or suffix of
// that, or "last". It records nothing unless all of o is valid. If another
// process drives the run, the error is a *journal.HeldError.
func (p *Project) Resume(ref string, o Resume) (_ *Run, err error) {
	dir, err := history.Find(p.Root(), ref)
	if err != nil {
		return nil, err
	}
	r := p.newRun(dir)
	defer func() {
		if err != nil {
			err = errors.Join(err, r.release())
		}
	}()
	if r.lock, err = journal.Acquire(dir); err != nil {
		return nil, err
	}
	if err := r.startSupervisor(); err != nil {
		return nil, err
	}
	r.restoring.approved = o.Answer != nil && o.Answer.Verdict == journal.Approve
	if err := r.openJournal(); err != nil {
		return nil, err
	}
	if outcome := r.state.Outcome; outcome != nil && outcome.Status.Finished() {
		if !reflect.ValueOf(o).IsZero() && !o.away {
			return nil, fmt.Errorf("run %s is already %s; `vernier fork` starts a new run from one of its steps, "+
				"and `vernier run --failed` one that does again what failed", r.ID(), outcome.Status)
		}
		return r, nil
	}
	if err := r.mayDrive(r.past); err != nil {
		return nil, err
	}
	if r.state.Meta.Repository != nil && !o.away {
		return nil, fmt.Errorf("run %s is a copy of one on a pool, and only the pool can go on with it; "+
			"`vernier-fleet status %[1]s` says how", r.ID())
	}
	if r.startCutShort() && o.cancel == "" {
		return nil, r.errStartCutShort()
	}
	r.cancelledAgain = o.cancel != "" && r.state.Stopping()
	records, err := r.resumeRecords(o)
	if err != nil {
		return nil, err
	}
	if err := r.takeEdit(records, o.Edit); err != nil {
		return nil, err
	}
	for i := range records {
		if err := r.appendAfterEdits(&records[i]); err != nil {
			return nil, err
		}
		if o.Rollback && records[i].Resumed != nil {
			if err := r.requestRollbacks(notApproved(records)); err != nil {
				return nil, err
			}
		} else if o.away && records[i].Resumed != nil {
			if err := r.requestRollbacks(r.rerunAfterInterruption(records)); err != nil {
				return nil, err
			}
		}
	}
	return r, r.recorder.sync()
}

// notApproved picks the attempts that none of the records approves.
func notApproved(records []journal.Record) func(address string) bool {
	return func(address string) bool {
		return !slices.ContainsFunc(records, func(r journal.Record) bool {
			return r.Address == address && r.Answer != nil && r.Answer.Verdict == journal.Approve
		})
	}
}

// rerunAfterInterruption picks the attempts that were interrupted, and that one of the records has run again.
func (r *Run) rerunAfterInterruption(records []journal.Record) func(address string) bool {
	gates := r.gates()
	return func(address string) bool {
		interrupted := func(g Gate) bool { return g.Address == address && g.Cause == journal.CauseInterrupted }
		return slices.ContainsFunc(gates, interrupted) && slices.ContainsFunc(records, func(r journal.Record) bool {
			return r.Address == address && r.Answer != nil && r.Answer.Verdict == journal.TryAgain
		})
	}
}

// waitedElsewhere returns how long a run that paused for a timed wait has spent on that wait since.
func (r *Run) waitedElsewhere() time.Duration {
	wait, outcome := r.tally.Timeline().Waiting(), r.state.Outcome
	if wait == nil || outcome == nil || outcome.Status != journal.Interrupted {
		return 0
	}
	paused := r.past[len(r.past)-1].At
	return max(min(time.Since(paused), wait.Until.Sub(paused)), 0)
}

// resumeRecords checks what a resume asks for, and returns its records.
func (r *Run) resumeRecords(o Resume) ([]journal.Record, error) {
	answers, err := r.answers(o)
	if err != nil {
		return nil, err
	}
	notes, err := r.noteRecords(o.Note)
	if err != nil {
		return nil, err
	}
	// Stopping a run must work even when its agents, or its workdir, are gone.
	ending := o.cancel != "" || o.Answer != nil && o.Answer.Verdict == journal.Reject
	move, err := r.findMove(o)
	if err != nil && (!ending || move == nil || disk.MachineFault(err)) {
		return nil, err
	}
	location := r.state.Meta.Location
	if move != nil {
		o.Workdir, location = cmp.Or(o.Workdir, move.path(r.state.Workdir)), move.to
	}
	var pl *Plan
	if o.Reload == nil {
		pl = r.replan(o)
	} else if pl, err = r.planReload(o, move); err != nil {
		return nil, err
	}
	if err := pl.Err(); err != nil && (!ending || o.Reload != nil) {
		if o.away {
			// The plan was sound where it was submitted.
			return nil, unfit.Mark(err)
		}
		if _, gone := os.Stat(pl.Workdir); gone != nil && o.Workdir == "" {
			err = fmt.Errorf("%w\nif it has moved, `vernier resume %s --workdir FOLDER` goes on there; "+
				"`vernier cancel %[2]s` ends the run", err, r.ID())
		}
		return nil, err
	}
	// A run with no `finally` steps can be cancelled while another works in its tree.
	var held *journal.HeldError
	err = r.occupy(location, pl.Workdir)
	if err != nil && (o.cancel == "" || !errors.As(err, &held) || cleansUp(r.loop)) {
		return nil, err
	}

	resumed := &journal.Resumed{Vernier: r.project.Version, Secrets: r.restoring.added}
	if o.away {
		resumed.WaitedMs = r.waitedElsewhere().Milliseconds()
	}
	if move != nil {
		if err := r.follow(move, resumed); err != nil && (!ending || disk.MachineFault(err)) {
			return nil, err
		}
	} else if o.Workdir == "" && !o.away {
		r.warnOfOtherProject()
	}
	// A tree that has moved can be scanned only once it is linked to its repository again.
	if warning := r.noteUnchecked(answers); warning != "" {
		r.Warnings = append(r.Warnings, warning)
	}
	if !o.away && o.Reload == nil {
		resumed.Drift = r.drift(move)
	}
	if o.cancel == "" {
		r.warnOfDrift(resumed.Drift)
		r.warnOfOtherBranch(pl.Workdir)
	}
	if pl.Workdir != r.state.Workdir {
		resumed.Workdir = pl.Workdir
	}
	if pl.Budget != r.state.Budget {
		resumed.Budget = &pl.Budget
	}
	r.state.Fallbacks = pl.fallbacks()
	if !ending {
		meta := *r.state.Meta
		meta.Worktree = cmp.Or(resumed.Worktree, meta.Worktree)
		source := sourceOf(&meta, pl.Workdir)
		r.renewSetup(o, &meta, pl.Workdir, resumed)
		if resumed.Settings, err = r.pinSettings(pl, source, r.state.Settings); err != nil {
			return nil, err
		}
	}
	waitsEnded := r.endWaits(pl, o)
	rebound, err := r.rebind(pl, o)
	if err != nil {
		return nil, err
	}
	if o.cancel != "" {
		answers = append(answers, *state.Stop(o.cancel))
	}
	first := []journal.Record{{Type: journal.TypeResumed, Resumed: resumed}}
	return slices.Concat(first, rebound, waitsEnded, notes, answers), nil
}

func (r *Run) warnOfDrift(changed []string) {
	if len(changed) > 0 {
		r.warnf("changed or gone since the run began, so it goes on with its pinned copy: %s\n"+
			"`resume --reload` takes today's files", some(changed))
	}
}

// warnOfOtherBranch says so if the workdir is no longer on the branch that the run left it on.
func (r *Run) warnOfOtherBranch(workdir string) {
	was := r.trees.store.Head(r.state.Checkpoint()).Branch
	if was == "" {
		return
	}
	now, _ := git.Output(context.Background(), workdir, "symbolic-ref", "--quiet", "HEAD") // A detached HEAD has none.
	if now != was {
		short := func(ref string) string { return strings.TrimPrefix(ref, "refs/heads/") }
		r.warnf("the run left its workdir on branch %s, and goes on there on %s; its earlier changes may be missing",
			short(was), cmp.Or(short(now), "no branch"))
	}
}

// replan binds the run's pinned loop, with what a resume changes.
func (r *Run) replan(o Resume) *Plan {
	pl := r.project.newPlan(r.loop, Options{
		Workdir:  cmp.Or(o.Workdir, r.state.Workdir),
		Bindings: o.Bindings,
		NoSkills: o.NoSkills,
		Sandbox:  r.state.Meta.Sandbox,
	})
	pl.pinned, pl.pinnedIn, pl.Budget = r.state.Bindings, r.pins, o.Budget.over(r.state.Budget)
	pl.bind()
	return pl
}

// rebind pins what a resume binds anew, and returns the record of that, if there is anything.
func (r *Run) rebind(pl *Plan, o Resume) ([]journal.Record, error) {
	if o.Reload != nil {
		return r.pinReload(pl)
	}
	if !o.NoSkills && len(o.Bindings.Executors)+len(o.Bindings.Skills)+len(o.Bindings.Offer) == 0 {
		return nil, nil
	}
	rebound := slices.DeleteFunc(slices.Clone(pl.Steps), func(s *Step) bool {
		layers := []string{s.ExecutorBy, s.BoundBy, s.OfferedBy}
		return !slices.Contains(layers, stored.ByFlag) && !pl.clearsOffer(s)
	})
	bindings, err := r.pins.bindings(rebound)
	if err != nil {
		return nil, err
	}
	return []journal.Record{{Type: journal.TypeRebind, Rebind: &journal.Rebind{Bindings: bindings}}}, r.pins.sync()
}

func (pl *Plan) clearsOffer(s *Step) bool {
	return len(s.Offered) == 0 && len(pl.pinned[s.StepID].Offered) > 0
}
