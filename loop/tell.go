package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/vernier-loops/vernier/internal/address"
	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/internal/suggest"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
	"github.com/vernier-loops/vernier/loop/spec"
)

const (
	// maxNote is the size of one note, and maxWaitingNotes how many may wait for an agent at once.
	maxNote         = 64 << 10
	maxWaitingNotes = 100
)

// Tell gives a note to the agents of a run that is live, parked or interrupted. It returns once the note is durable.
// A run that has no driver does not go on.
func (p *Project) Tell(ctx context.Context, ref string, note journal.Note) (Receipt, error) {
	dir, err := history.Find(p.Root(), ref)
	if err != nil {
		return Receipt{}, err
	}
	// Checked here too, as JSON would replace what is not UTF-8 on the way to a driver.
	if err := checkNoteText(note.Text); err != nil {
		return Receipt{}, err
	}
	note.By = cmp.Or(note.By, os.Getenv("USER"))
	for ctx.Err() == nil {
		receipt, err := p.newRun(dir).storeNote(note)
		if _, held := errors.AsType[*journal.HeldError](err); !held {
			return receipt, err
		}
		// If the holder leaves before it has taken the note, this process stores it after all.
		receipt, err = p.Send(ctx, filepath.Base(dir), Message{Note: &note})
		if !errors.Is(err, ErrNoDriver) {
			return receipt, err
		}
	}
	return Receipt{}, context.Cause(ctx)
}

// storeNote holds a run that has no driver just long enough to record a note.
func (r *Run) storeNote(note journal.Note) (_ Receipt, err error) {
	defer func() { err = errors.Join(err, r.release()) }()
	if r.lock, err = journal.Acquire(r.dir); err != nil {
		return Receipt{}, err
	}
	if err := r.openJournal(); err != nil {
		return Receipt{}, err
	}
	if err := r.mayDrive(r.past); err != nil {
		return Receipt{}, err
	}
	if r.state.Meta.Repository != nil && !r.project.away {
		return Receipt{}, fmt.Errorf("run %s is a copy of one on a pool; `vernier-fleet tell` reaches that", r.ID())
	}
	record, err := r.noteRecord(note)
	if err != nil {
		return Receipt{}, err
	}
	if err := r.append(record); err != nil {
		return Receipt{}, err
	}
	if err := r.recorder.sync(); err != nil {
		return Receipt{}, err
	}
	r.tally.Store(r.project.Root(), r.dir)
	return Receipt{Note: record.Note.Number, Stopping: r.state.Stopping()}, nil
}

// noteRecords is noteRecord for the note of a resume, which may have none.
func (r *Run) noteRecords(note *journal.Note) ([]journal.Record, error) {
	if note == nil {
		return nil, nil
	}
	record, err := r.noteRecord(*note)
	if err != nil {
		return nil, err
	}
	return []journal.Record{*record}, nil
}

// noteRecord returns the record of a note, or why the run cannot take it.
func (r *Run) noteRecord(note journal.Note) (*journal.Record, error) {
	if err := checkNoteText(note.Text); err != nil {
		return nil, err
	}
	// A note is for a step, whichever attempt that has come to.
	note.Step = address.Address(note.Step).Step().String()
	switch outcome := r.state.Outcome; {
	case outcome != nil && outcome.Status.Finished():
		return nil, fmt.Errorf("run %s is already %s, so no agent would get the note", r.ID(), outcome.Status)
	case r.state.Meta.Trial != nil:
		return nil, fmt.Errorf("run %s is a trial of eval %s, whose result a note would distort",
			r.ID(), r.state.Meta.Trial.EvalID)
	case r.state.UndeliveredNotes() >= maxWaitingNotes:
		return nil, fmt.Errorf("%d notes wait for an agent of run %s already, which is the limit",
			maxWaitingNotes, r.ID())
	}
	if err := checkNoteStep(r.ID(), r.loop, note.Step); err != nil {
		return nil, err
	}
	note.Number, note.By = r.state.NextNote(), cmp.Or(note.By, os.Getenv("USER"))
	return &journal.Record{Type: journal.TypeNote, Note: &note}, nil
}

// CheckNote says why the plan's run could not take a note.
func (pl *Plan) CheckNote(note journal.Note) error {
	if err := checkNoteText(note.Text); err != nil {
		return err
	}
	return checkNoteStep(pl.runID, pl.Loop, address.Address(note.Step).Step().String())
}

// checkNoteStep refuses a note that no agent of the loop could get. An empty step means any.
func checkNoteStep(runID string, l *spec.Loop, step string) error {
	agents := agentPaths(l)
	switch {
	case len(agents) == 0:
		return fmt.Errorf("loop %s has no agent step, so no agent would get the note", l.ID)
	case step != "" && !slices.ContainsFunc(agents, func(a agentPath) bool { return a.within(step) }):
		return noSuchAgent(runID, step, agents)
	}
	return nil
}

func checkNoteText(text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		return errors.New("the note is empty")
	case len(text) > maxNote:
		return fmt.Errorf("the note is over the limit of %s; put the text in a file, and name that in the note",
			source.Size(maxNote))
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return errors.New("the note is not UTF-8 text")
	}
	return nil
}

// agentPath says where an agent step lies in its loop.
type agentPath struct {
	stepID string
	// ids are those of the blocks around it, from the outermost, and then its own.
	ids []string
}

// agentPaths lists the agent steps of a loop.
func agentPaths(l *spec.Loop) (all []agentPath) {
	var ids []string
	walkLoop(l, func(id string, depth int, step *spec.Step) {
		ids = append(ids[:depth], step.ID)
		if step.Kind == spec.Agent {
			all = append(all, agentPath{id, slices.Clone(ids)})
		}
	})
	return all
}

// within reports whether some attempt of the step could be within an id or an address.
func (a agentPath) within(step string) bool {
	if step == a.stepID || slices.Contains(a.ids, step) {
		return true
	}
	var ids []string
	for part := range address.Address(step).Parts() {
		ids = append(ids, part.ID)
	}
	return len(ids) <= len(a.ids) && slices.Equal(ids, a.ids[:len(ids)])
}

func noSuchAgent(runID, step string, agents []agentPath) error {
	ids := make([]string, len(agents))
	for i, a := range agents {
		ids[i] = a.stepID
	}
	return fmt.Errorf("run %s has no agent in a step %q\n%s",
		runID, step, sentences(suggest.DidYouMean(step, ids), "its agent steps: "+some(ids)))
}
