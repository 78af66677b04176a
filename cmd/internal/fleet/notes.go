package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/vernier-loops/vernier/internal/inbox"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// A note waits in the store, where it needs no worker. Whichever worker drives the run puts it into the
// run's inbox under the same id, so the journal has it once.

// maxStoredNotes is as many as a run lets wait for an agent.
const maxStoredNotes = 100

func notesKey(runID string) string { return "notes/" + runID + "/" }

// Tell gives a note to a run's agents, and returns once that is durable. It brings r up to date.
// unreached hears why the run's worker could not be given the note at once.
func (p *Pool) Tell(ctx context.Context, r *Run, note journal.Note, unreached func(error)) (loop.Receipt, error) {
	if r.Status.Finished() {
		return loop.Receipt{}, fmt.Errorf("run %s is already %s, so no agent would get the note", r.RunID, r.Status)
	}
	receipt, err := p.checkNote(ctx, r, note)
	if err != nil {
		return receipt, err
	}
	c := newCall()
	c.Note = c.ID
	if err := p.store.writeJSON(ctx, notesKey(r.RunID)+c.Note+".json", loop.Message{Note: &note}); err != nil {
		return receipt, err
	}
	now, err := p.describe(ctx, r.RunID)
	if err == nil {
		*r = *now
	}
	if err == nil && r.Status == journal.Running && r.state.Queue != "" {
		var reply *callReply
		if reply, err = p.call(ctx, r, c); err == nil && reply.Refused != "" {
			return receipt, errors.New(reply.Refused)
		} else if err == nil {
			return reply.Receipt, nil
		}
	}
	if errors.Is(err, errNotDriving) {
		// The run is about to park or to end.
		soon, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		queue := r.state.Queue
		err = p.Wait(soon, []*Run{r}, func(r *Run) bool { return r.state.Queue != queue }, Watch{})
	}
	if r.Status.Finished() {
		return receipt, fmt.Errorf("run %s has just ended, so an agent may not have got the note; "+
			"`vernier-fleet status %[1]s --json` lists those that it took", r.RunID)
	} else if err != nil {
		unreached(err)
	}
	return receipt, nil
}

// checkNote refuses here what a worker would refuse later. It says what the note would get if none came between.
func (p *Pool) checkNote(ctx context.Context, r *Run, note journal.Note) (receipt loop.Receipt, err error) {
	m, err := p.Mirror()
	if err != nil {
		return receipt, err
	}
	defer m.Close()
	records, err := m.Update(ctx, r)
	if err != nil {
		return receipt, err
	}
	if receipt, err = m.tryNote(ctx, note); err != nil {
		return receipt, err
	}
	ids, err := p.store.namesIn(ctx, notesKey(r.RunID))
	for _, record := range records {
		if record.Note != nil {
			ids = slices.DeleteFunc(ids, func(id string) bool { return id == record.Message })
		}
	}
	if len(ids) >= maxStoredNotes {
		return receipt, fmt.Errorf("%d notes wait for a worker of run %s already, which is the limit",
			len(ids), r.RunID)
	}
	receipt.Note += len(ids)
	return receipt, err
}

// tryNote gives a note to the copy alone.
func (m *Mirror) tryNote(ctx context.Context, note journal.Note) (loop.Receipt, error) {
	request := m.local.request
	if request.Trial != nil {
		return loop.Receipt{}, fmt.Errorf("run %s is a trial of an eval, whose result a note would distort",
			request.RunID)
	}
	if !m.Begun() {
		plan, err := m.plan()
		if err != nil {
			return loop.Receipt{}, err
		}
		plan.Assign(request.RunID, request.Repository)
		return loop.Receipt{Note: 1}, plan.CheckNote(note)
	}
	project, _, err := m.Open()
	if err != nil {
		return loop.Receipt{}, err
	}
	return project.Tell(ctx, request.RunID, note)
}

// takeNotes puts the run's stored notes into its inbox, but for those that are there already.
func (a *assignment) takeNotes(ctx context.Context, folder runfolder.Folder) error {
	a.takingNotes.Lock()
	defer a.takingNotes.Unlock()
	ids, err := a.store.namesIn(ctx, notesKey(a.id))
	if err != nil {
		return err
	}
	box := inbox.Of(folder.Path())
	for _, id := range ids {
		if box.Stage(id) != inbox.Gone {
			continue
		}
		var stored loop.Message
		if _, err := a.store.readJSON(ctx, notesKey(a.id)+id+".json", &stored); err != nil {
			return err
		}
		body, err := json.Marshal(loop.Message{Note: stored.Note})
		if err != nil {
			return err
		}
		if err := box.PostAs(id, body); err != nil {
			return err
		}
	}
	return nil
}

// withNotes takes the notes that wait, and returns d so that it looks again before each agent attempt.
// That finds a note whose sender could not reach this worker.
func (a *assignment) withNotes(d loop.Drive) loop.Drive {
	d.Admit = func([]journal.Record) bool {
		if a.local.request.Trial != nil {
			return true
		}
		if err := a.persist(a.ctx, func() error { return a.takeNotes(a.ctx, a.local.folder()) }); err != nil {
			a.Logf("%s: its notes cannot be read: %v", a.id, err)
		}
		return true
	}
	d.Admit(nil)
	return d
}

// takeNoteNow returns the driver's reply to a stored note, which comes once Temporal has accepted its record.
// It returns nil if the driver leaves first.
func (a *assignment) takeNoteNow(ctx context.Context, folder runfolder.Folder, id string) (*callReply, error) {
	taken := a.takeNotes(ctx, folder)
	for box := inbox.Of(folder.Path()); ; {
		// Asked first: a driver that has left by now has written its reply.
		_, held := journal.Holder(folder.Path())
		if body, err := box.ReadReply(id); err == nil {
			reply := &callReply{}
			return reply, json.Unmarshal(body, reply)
		}
		if !held {
			return nil, nil
		} else if taken != nil {
			return nil, taken
		}
		if !sleep(ctx, 50*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
}
