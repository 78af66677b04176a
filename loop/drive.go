package loop

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/state"
)

// Drive says how far to take a run, and who watches. Its functions are called one at a time and in
// order, and all have returned when Drive does. The run waits only for Recall, Relay and Admit.
type Drive struct {
	// OnPast hears, first and once, the records that earlier drivers wrote.
	OnPast func([]journal.Record)
	// OnRecord hears each new record, once that is durable.
	OnRecord func(journal.Record)
	// OnProgress hears what the agent of a running attempt is doing.
	OnProgress func(address string, p executor.Progress)
	// Ask puts the question of an `ask` step to a person, when nothing else is
	// left to do. With no Ask, or a nil answer, the run parks. After an answer
	// that the step cannot take, it is asked again with the reason.
	Ask func(ctx context.Context, g Gate, refused error) *journal.Answer
	// AskEarly has Ask called as soon as a question waits, while other branches work. That call
	// runs beside those of the other functions. Its ctx ends if the question is answered elsewhere.
	AskEarly bool
	// Recall, if set, gives the rules of each `recall` attempt in place of the memory store.
	Recall func(address string) []string
	// Attempts, if not zero, pauses the run once it has started that many.
	Attempts int
	// Pause, once closed, lets running attempts finish and starts no more.
	Pause <-chan struct{}
	// Relay, if set, is called when new records are on disk and what they announce
	// has not begun, so that the run can be stored elsewhere first. After an
	// error, that work never begins.
	Relay func(Leg) error
	// Admit, if set, is asked before each attempt of an agent that is no `finally` step. False pauses the run.
	// It gets the records that OnRecord and Relay have not had, which may not be on disk yet.
	Admit func(unheard []journal.Record) bool
	// HandOn says that other machines can go on with the run. An agent that lacks its login or its set-up
	// then pauses the run, and escalates nothing. An interruption leaves even a NoPark run unfinished.
	HandOn bool
}

// driver is one call of Drive. Only its goroutine touches the run; a job
// reaches the run by sending it a function.
type driver struct {
	*Run
	Drive
	jobs    map[string]*job
	busy    map[string]bool
	queued  []func()
	events  chan func() error
	started int

	observers observers
	// accepted are the replies that wait for the next commit.
	accepted []acceptance
	// asking is the open call of Ask. Gates up to the record declinedUpTo are not put to it again.
	asking       *openQuestion
	declinedUpTo int

	// waitingForTree maps each step that waits for the tree of a branch to that branch.
	waitingForTree map[string]string
	// setupFailure is why a tree could not be set up. The driver then starts no more attempts.
	setupFailure error

	paused bool
	// pausedBy is the id of the message that paused the run, if it has one.
	pausedBy string
	// interrupted is why the driver is leaving before the run has ended.
	interrupted error
	ended       bool
	// base outlives the caller's context, as `finally` steps may.
	base    context.Context
	environ []string
	temp    string
	// extensible maps the folder of each conversation that this driver saw end to the attempt that left it.
	extensible map[string]string
	// steerable has, by address, the attempts under way whose turns take notes.
	steerable map[string]*agent
	// gitFolders has, by tree, what a sandbox opens for a commit. It is asked once, as a step can rewrite `.git`.
	gitFolders map[string][]string
}

// Drive takes the run as far as it goes: until it ends, needs a person, is
// paused, or ctx ends, which interrupts it. Then it lets go of the run. An
// error means that vernier itself could not go on; the run can be resumed.
func (r *Run) Drive(ctx context.Context, o Drive) (*Result, error) {
	if r.closed {
		return nil, errors.New("the run was closed; resume it")
	}
	if outcome := r.state.Outcome; outcome != nil && outcome.Status.Finished() {
		return r.result(false), r.release()
	}
	d := &driver{
		extensible: map[string]string{},
		steerable:  map[string]*agent{},
		Run:        r,
		Drive:      o,
		jobs:       map[string]*job{},
		busy:       map[string]bool{},
		events:     make(chan func() error),
		base:       context.WithoutCancel(ctx),
		environ:    r.trees.environ(),

		waitingForTree: map[string]string{},
	}
	r.state.HandOn = o.HandOn
	d.startObservers()
	// The run is let go of first, so that an observer that is stuck holds up no other command.
	defer d.waitForObservers()
	err := d.drive(ctx)
	if err != nil {
		d.abort(err)
	}
	if d.mustEndDespite(err) {
		err = d.endDespite(err)
	}
	d.keepDetached()
	d.trees.sweep()
	if d.temp != "" {
		_ = disk.RemoveAll(d.temp) // The run needs nothing in it.
	}
	if err != nil {
		// What was recorded before the failure is still worth having.
		_ = r.Close()
		return nil, fmt.Errorf("run %s cannot go on: %w", r.ID(), err)
	}
	result := r.result(false)
	result.Paused = d.paused && result.Status == journal.Interrupted && d.interrupted == nil && d.setupFailure == nil
	return result, r.Close()
}

func (d *driver) drive(ctx context.Context) error {
	if err := d.catchUp(); err != nil {
		return err
	}
	watching, stopWatching := context.WithCancel(d.base)
	defer stopWatching()
	go d.mail.watch(watching)
	signal, pause := ctx.Done(), d.Pause
	defer func() { d.state.Interrupt = nil }()
	for {
		if signal != nil && ctx.Err() != nil {
			signal = nil
			if err := d.interrupt(context.Cause(ctx)); err != nil {
				return err
			}
		}
		select {
		case <-pause:
			pause = nil
			d.mail.put(&delivery{Message: Message{Pause: true}})
		default:
		}
		if err := d.receive(); err != nil {
			return err
		}
		d.state.Interrupt = nil
		if signal != nil {
			d.state.Interrupt = ctx
		}
		more, err := d.advance(d.interrupted != nil)
		if err != nil {
			return err
		}
		if err := d.commit(); err != nil || d.ended {
			return err
		}
		if more {
			if err := d.takeEvent(); err != nil {
				return err
			}
			continue
		}
		if len(d.jobs) == 0 {
			if err := d.idle(ctx); err != nil {
				return err
			}
			continue
		}
		if d.AskEarly && !d.paused {
			d.ask(ctx)
		}
		select {
		case event := <-d.events:
			if err := event(); err != nil {
				return err
			}
		case declined := <-d.questionOver():
			d.closeQuestion(declined)
		case <-d.mail.arrived:
		case <-signal:
		case <-pause:
		}
	}
}

// takeEvent handles what a job has sent, without waiting for one.
func (d *driver) takeEvent() error {
	select {
	case event := <-d.events:
		return event()
	default:
		return nil
	}
}

// catchUp accounts for what the last driver left, before anything new touches the tree.
func (d *driver) catchUp() error {
	if _, err := d.advance(true); err != nil {
		return err
	}
	d.mail.collect()
	return nil
}

// actionsPerTurn keeps a run with much to record from being deaf to messages and to its jobs.
const actionsPerTurn = 1000

// advance performs the actions that are due. more says that it left some for the next turn.
func (d *driver) advance(settle bool) (more bool, _ error) {
	for performed := 0; !d.ended; performed++ {
		if performed == actionsPerTurn && !settle {
			return true, nil
		}
		d.paused = d.paused || d.Attempts > 0 && d.started >= d.Attempts
		if d.paused || d.state.Stopping() {
			d.cancelJobs(errors.New("paused"), func(j *job) bool { return j.waiting && (d.paused || !j.cleanup) })
		}
		d.wakeForTrees()
		unready, err := d.setUpWorkdir(settle)
		if err != nil {
			return false, actionError{err}
		}
		a := d.state.Next(state.Turn{Busy: d.busy, Settle: settle || unready, Hold: d.paused})
		if d.state.Interrupted() {
			// An expression or a check may have been cut short, so the action is not to be trusted.
			return true, nil
		}
		if err := d.trees.writePatches(d.state.Patches()); err != nil {
			return false, actionError{err}
		}
		if a == nil {
			return false, nil
		}
		if err := d.perform(a); err != nil {
			return false, actionError{err}
		}
	}
	return false, nil
}

func (d *driver) perform(a *state.Action) (err error) {
	if a.Work != nil && time.Now().Before(a.Work.NotBefore) {
		d.sleep(a.Work)
		return nil
	}
	if waits, err := d.waitsForTree(a); waits || err != nil {
		return err
	}
	switch a.Kind {
	case state.Start:
		if !d.admits(a.Work) {
			d.pause("")
			return nil
		}
		return d.start(a.Work)
	case state.Recover:
		return d.recover(a.Work)
	case state.Observe:
		return d.observe(a.Work, false)
	case state.Check:
		return d.check(a.Work)
	case state.Rebase:
		return d.rebase(a.Work)
	case state.Rollback:
		return d.undo(a.Work)
	case state.Merge:
		return d.merge(a.Work)
	case state.Open:
		a.Record.Block.Checkpoint, err = d.openBlock(a.Work.Tree)
	case state.Commit:
		return d.commitAsUser(a.Work)
	case state.End:
		return d.end(a.Record)
	case state.EndBranch:
		return d.endBranch(a.Work, a.Record)
	}
	if err != nil {
		return err
	}
	if decision := a.Record.Decision; decision != nil && decision.HandedOn {
		d.pause("")
	}
	return d.append(a.Record)
}

// commit is the one sync of a turn. Nothing starts, and nobody is told, before its record is durable.
func (d *driver) commit() error {
	if err := d.recorder.sync(); err != nil {
		return err
	}
	d.withdrawStaleQuestion()
	if err := d.relay(); err != nil {
		return err
	}
	d.announce(d.recorder.takeUnheard())
	for _, launch := range d.queued {
		launch()
	}
	for _, m := range d.accepted {
		m.receipt.Stopping = d.state.Stopping()
		m.answer(m.receipt, nil)
	}
	d.queued, d.accepted = nil, nil
	return nil
}

func (d *driver) interrupt(cause error) error {
	if errors.Is(cause, context.Canceled) {
		cause = errors.New("the program that ran it was told to stop")
	}
	if d.state.Meta.NoPark && !d.HandOn {
		return d.stop(fmt.Sprintf("the run was stopped (%v), as --no-park leaves no run to resume", cause), "")
	}
	d.interrupted = cause
	d.cancelJobs(cause, func(*job) bool { return true })
	return nil
}

// stop ends the run for good. Only its `finally` steps go on.
// messageID is that of the message that asked for it, if it has one.
func (d *driver) stop(summary, messageID string) error {
	d.cancelJobs(errors.New(summary), func(j *job) bool { return !j.cleanup })
	if d.state.Stopping() {
		return nil
	}
	record := state.Stop(summary)
	record.Message = messageID
	return d.append(record)
}

// abort ends every job after a failure of vernier's own, and keeps what results it can.
func (d *driver) abort(cause error) {
	d.cancelJobs(cause, func(*job) bool { return true })
	for len(d.jobs) > 0 {
		// The first failure is the one to report.
		_ = (<-d.events)()
	}
	// A sender in another process learns from the journal whether its message was recorded.
	for _, m := range d.accepted {
		m.answer(Receipt{}, fmt.Errorf("%w: %w", ErrNoDriver, cause))
	}
}

// idle is reached when nothing is running and nothing is due: the driver asks a person, or leaves.
func (d *driver) idle(ctx context.Context) error {
	gates := d.state.Gates()
	outcome := &journal.Outcome{Status: journal.Interrupted}
	switch {
	case d.interrupted != nil:
		outcome.Summary = fmt.Sprintf("the run was interrupted: %v", d.interrupted)
	case d.setupFailure != nil:
		outcome.Summary, outcome.SetupFailed = d.setupFailure.Error(), true
	case d.paused && d.state.Next(state.Turn{}) != nil:
		outcome.Summary = "the run is paused between attempts"
	case len(gates) == 0:
		if reader, lacking := d.state.LackingSecrets(); len(lacking) > 0 {
			return d.parkOnSecrets(reader, lacking)
		}
		return errors.New("it has nothing to do and has not ended; this is a fault in vernier")
	default:
		if d.awaitAnswer(ctx) {
			return nil
		}
		outcome.Status, outcome.Summary = journal.NeedsHuman, gates[0].Summary
	}
	d.ended = true
	return d.append(&journal.Record{Type: journal.TypeStatus, Message: d.pausedBy, Outcome: outcome})
}
