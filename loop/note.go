package loop

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/internal/transcript"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/state"
)

// attemptNotes are the notes of one attempt of an agent step.
type attemptNotes struct {
	// turn takes notes into the running turn. It is nil if the executor cannot do that.
	turn chan executor.Note
	// unconfirmed says, by number, how each note was sent that the model is not yet known to have got.
	// Only the driver touches it.
	unconfirmed map[int]string
}

// considerNote checks a message that has a note.
func (d *driver) considerNote(m *delivery) (act func() error, receipt Receipt, refused error) {
	record, err := d.noteRecord(*m.Note)
	if err != nil {
		return nil, receipt, err
	}
	record.Message, receipt.Note = m.id, record.Note.Number
	note := *record.Note
	for _, address := range slices.Sorted(maps.Keys(d.steerable)) {
		if state.IsFor(note, d.steerable[address].work.Place) {
			receipt.Turns = append(receipt.Turns, address)
		}
	}
	return func() error {
		for _, address := range receipt.Turns {
			a := d.steerable[address]
			d.queued = append(d.queued, func() { a.sendIntoTurn(note) })
		}
		return d.append(record)
	}, receipt, nil
}

// planNotes returns the part of the prompt that holds the attempt's notes, and lists them in step_started.
// From here on, new notes go into the attempt's turn if the executor takes them.
func (a *agent) planNotes(can executor.Capabilities) string {
	w := a.work
	a.notes.unconfirmed = map[int]string{}
	if can.Notes {
		a.notes.turn = make(chan executor.Note, maxWaitingNotes)
		a.request.Notes, a.driver.steerable[w.Address] = a.notes.turn, a
	}
	var parts []string
	for _, note := range w.Notes {
		if note.InConversation && a.from != nil {
			continue
		}
		parts = append(parts, noteText(note.Note))
		w.Started.Notes = append(w.Started.Notes, note.Number)
		a.notes.unconfirmed[note.Number] = stored.ViaPrompt
	}
	return strings.Join(parts, "\n\n")
}

func noteText(note journal.Note) string {
	return fmt.Sprintf("## Note %d from the person who runs this task\n\n%s",
		note.Number, strings.TrimRight(note.Text, "\r\n"))
}

func (a *agent) sendIntoTurn(note journal.Note) {
	// The model's reply to a note that comes during its last answer replaces that answer.
	const goOn = "(End of the note. Go on with the task in its light. " +
		"If you have given your final answer already, give it again, whole.)"
	select {
	case a.notes.turn <- executor.Note{Number: note.Number, Text: noteText(note) + "\n\n" + goOn}:
		a.notes.unconfirmed[note.Number] = stored.ViaTurn
	default:
		// The executor has stopped reading, so the note waits for the next attempt.
	}
}

// hearOfNotes has the driver record the notes that a running attempt's progress shows the model to have got.
func (a *agent) hearOfNotes(ctx context.Context, p executor.Progress) {
	answered := p.Tool != "" || p.Usage != nil
	if answered && len(a.work.Started.Notes) > 0 && !a.answered.Swap(true) {
		a.onDriver(ctx, func() error { return a.confirmNotes(stored.ViaPrompt, a.work.Started.Notes...) })
	}
	if p.Noted != 0 {
		a.onDriver(ctx, func() error { return a.confirmNotes(stored.ViaTurn, p.Noted) })
	}
}

// confirmNotes records the delivery of those of the notes that were sent in that way, and have no such record.
func (a *agent) confirmNotes(via string, numbers ...int) error {
	for _, number := range numbers {
		if a.notes.unconfirmed[number] != via {
			continue
		}
		delete(a.notes.unconfirmed, number)
		err := a.driver.append(&journal.Record{
			Type: journal.TypeNoteDelivered, Place: a.work.Place,
			NoteDelivered: &journal.NoteDelivered{Number: number, Via: via},
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// concludeNotes is called as the attempt ends, before its result is recorded.
func (a *agent) concludeNotes(r *journal.Result) error {
	delete(a.driver.steerable, a.work.Address)
	if r.Status != journal.AttemptCompleted && r.Usage.InputTokens == 0 && !a.answered.Load() {
		return nil
	}
	return a.confirmNotes(stored.ViaPrompt, a.work.Started.Notes...)
}

// warnOfNotes names, in the outcome of a run that ends, each note that no agent got.
func (d *driver) warnOfNotes(o *journal.Outcome) {
	// These have their secrets masked, which a shortened text might no longer allow.
	for _, note := range d.tally.Timeline().Notes {
		if len(note.Deliveries) > 0 {
			continue
		}
		text := transcript.Brief(note.Text)
		o.Warnings = append(o.Warnings, fmt.Sprintf("no agent got note %d: %s", note.Number, text))
	}
}
