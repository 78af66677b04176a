package state

import (
	"slices"

	"github.com/vernier-loops/vernier/journal"
)

// note is a person's note, and who has had it.
type note struct {
	journal.Note
	// delivered says that some model has got it.
	delivered bool
	// givenAt has, by the address of a step, the number of the first record that gave that step the note.
	givenAt map[string]int
}

// DueNote is a note for the prompt of an attempt.
type DueNote struct {
	journal.Note
	// InConversation says that the attempt needs it only if it cannot take up Talk.From after all.
	InConversation bool
}

// NextNote returns the number for a new note.
func (s *State) NextNote() int { return s.lastNote + 1 }

// UndeliveredNotes counts the notes that no model has got.
func (s *State) UndeliveredNotes() (count int) {
	for _, n := range s.notes {
		if !n.delivered {
			count++
		}
	}
	return count
}

// IsFor reports whether a note is meant for the attempt at a place.
func IsFor(n journal.Note, attempt journal.Place) bool { return n.Step == "" || attempt.Within(n.Step) }

func (s *State) addNote(r *journal.Record) {
	s.lastNote = r.Note.Number
	// A note is for the run that it was sent to, and not for a fork of that.
	if !r.Reused {
		s.notes = append(s.notes, &note{Note: *r.Note, givenAt: map[string]int{}})
	}
}

// giveNotes marks notes as given to the step of n by a record.
func (s *State) giveNotes(n *node, r *journal.Record, numbers ...int) {
	for _, note := range s.notes {
		if !slices.Contains(numbers, note.Number) {
			continue
		}
		if note.givenAt[n.address] == 0 {
			note.givenAt[n.address] = r.Seq
		}
		note.delivered = note.delivered || r.NoteDelivered != nil
	}
}

// dueNotes returns the notes for the next attempt of n, an agent step: those that no model has got,
// and those that an earlier attempt of the step was given, since a new attempt would not know of them.
func (s *State) dueNotes(n *node, w *Work) (due []DueNote) {
	from := w.Talk.From
	for _, note := range s.notes {
		switch givenAt := note.givenAt[n.address]; {
		case !note.delivered && IsFor(note.Note, w.Place):
			due = append(due, DueNote{Note: note.Note})
		case givenAt > 0:
			held := from != nil && from.step == n.address && from.seq > givenAt && !from.Kept.Compacted
			due = append(due, DueNote{note.Note, held})
		}
	}
	return due
}
