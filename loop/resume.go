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
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/internal/unfit"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/spec"
)

// Gate is a question or an escalation that waits for a person.
type Gate = state.Gate

// ErrGateGone is wrapped by the error about an answer whose gate no longer waits.
var ErrGateGone = errors.New("what it was meant for no longer waits")

// gateGone is an ErrGateGone with its own text.
type gateGone string

func (e gateGone) Error() string { return string(e) }
func (gateGone) Unwrap() error   { return ErrGateGone }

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
	var records []journal.Record
	if r.recorder.journal, records, err = journal.Open(runfolder.Folder(dir).Journal()); err != nil {
		return nil, err
	}
	r.restoring.approved = o.Answer != nil && o.Answer.Verdict == journal.Approve
	if err := r.refold(records); err != nil {
		return nil, err
	}
	r.past = records
	if outcome := r.state.Outcome; outcome != nil && outcome.Status.Finished() {
		if !reflect.ValueOf(o).IsZero() && !o.away {
			return nil, fmt.Errorf("run %s is already %s; `vernier fork` starts a new run from one of its steps, "+
				"and `vernier run --failed` one that does again what failed", r.ID(), outcome.Status)
		}
		return r, nil
	}
	if err := r.mayDrive(records); err != nil {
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
	if records, err = r.changes(o); err != nil {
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
	wait, outcome := r.tally.Waiting(), r.state.Outcome
	if wait == nil || outcome == nil || outcome.Status != journal.Interrupted {
		return 0
	}
	paused := r.past[len(r.past)-1].At
	return max(min(time.Since(paused), wait.Until.Sub(paused)), 0)
}

// changes checks what a resume asks for, and returns its records.
func (r *Run) changes(o Resume) ([]journal.Record, error) {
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
	if len(resumed.Drift) > 0 && o.cancel == "" {
		r.Warnings = append(r.Warnings,
			"changed or gone since the run began, so it goes on with its pinned copy: "+some(resumed.Drift)+
				"\n`resume --reload` takes today's files")
	}
	if was := r.trees.store.Head(r.state.Checkpoint()).Branch; was != "" && o.cancel == "" {
		if now, _ := git.Output(context.Background(), pl.Workdir, "symbolic-ref", "--quiet", "HEAD"); now != was {
			short := func(ref string) string { return strings.TrimPrefix(ref, "refs/heads/") }
			r.Warnings = append(r.Warnings, fmt.Sprintf("the run left its workdir on branch %s, "+
				"and goes on there on %s; its earlier changes may be missing",
				short(was), cmp.Or(short(now), "no branch")))
		}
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

func cleansUp(l *spec.Loop) bool {
	found := len(l.Finally) > 0
	walkLoop(l, func(_ string, _ int, step *spec.Step) {
		found = found || len(step.Finally) > 0 || step.Loop != nil && len(step.Loop.Finally) > 0
	})
	return found
}

func (pl *Plan) clearsOffer(s *Step) bool {
	return len(s.Offered) == 0 && len(pl.pinned[s.StepID].Offered) > 0
}

// answers returns the records of a person's answer, one for each gate that it is meant for.
func (r *Run) answers(o Resume) (records []journal.Record, err error) {
	if o.Answer == nil {
		return nil, nil
	}
	if r.parkedOnSecrets() {
		return r.answerSecrets(o)
	}
	all := r.gates()
	gates := slices.DeleteFunc(slices.Clone(all), func(g Gate) bool {
		return o.Step != "" && !g.Within(o.Step) || o.Seen != 0 && g.Seq > o.Seen
	})
	switch {
	case len(gates) > 0:
	case len(all) == 0:
		return nil, gateGone(fmt.Sprintf("run %s is not waiting for a person; `vernier resume %[1]s` goes on with it",
			r.ID()))
	case o.Step != "" && !slices.ContainsFunc(all, func(g Gate) bool { return g.Within(o.Step) }):
		return nil, gateGone(fmt.Sprintf("no step %q is waiting; these are: %s", o.Step, addresses(all)))
	default:
		return nil, gateGone(fmt.Sprintf("the run has moved on since you looked, so the answer was not recorded\n"+
			"%s waits now; `vernier show %s` says for what", addresses(all), r.ID()))
	}
	// A change out of scope holds up every branch that saw it, and a retry grants nothing that needs a second look.
	alike := !slices.ContainsFunc(gates, func(g Gate) bool {
		return g.Cause != journal.CauseScope || !slices.Equal(g.Paths, gates[0].Paths) ||
			!slices.Equal(g.Artifacts, gates[0].Artifacts)
	})
	verdict := o.Answer.Verdict
	if verdict == journal.Recheck && o.Rollback {
		return nil, errors.New("--rollback would undo the very work that --recheck is to check; leave one out")
	}
	if verdict == journal.TryAgain || verdict == journal.Recheck {
		retriable := slices.DeleteFunc(slices.Clone(gates), func(g Gate) bool { return !g.Takes(verdict) })
		if len(retriable) > 0 {
			gates, alike = retriable, true
		}
	}
	if len(gates) > 1 && !alike && !o.All {
		return nil, fmt.Errorf("%d steps are waiting: %s\nname one with --step, or answer them all with --all",
			len(gates), addresses(gates))
	}
	for _, g := range gates {
		record, err := answer(g, *o.Answer)
		if err != nil {
			return nil, err
		}
		records = append(records, *record)
	}
	return records, nil
}

func answer(g Gate, a journal.Answer) (*journal.Record, error) {
	a.By = cmp.Or(a.By, os.Getenv("USER"))
	return state.Answer(g, a)
}

func addresses(gates []Gate) string {
	list := make([]string, len(gates))
	for i, g := range gates {
		list[i] = g.Address
	}
	return some(list)
}
