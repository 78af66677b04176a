package history

import (
	"slices"
	"time"

	"github.com/vernier-loops/vernier/journal"
)

// Note is a note that a person has sent to a run, and what came of it.
type Note struct {
	journal.Note
	At time.Time `json:"at"`
	// Deliveries is empty while no agent has got it.
	Deliveries []NoteDelivery `json:"deliveries"`
}

// NoteDelivery says which attempt got a note. Via is as in journal.NoteDelivered.
type NoteDelivery struct {
	Address string `json:"address"`
	Via     string `json:"via"`
}

func (t *Timeline) addNote(r *journal.Record) {
	if !r.Reused {
		t.Notes = append(t.Notes, Note{*r.Note, r.At, []NoteDelivery{}})
	}
}

func (t *Timeline) addNoteDelivery(r *journal.Record) {
	i := slices.IndexFunc(t.Notes, func(n Note) bool { return n.Number == r.NoteDelivered.Number })
	if i >= 0 {
		t.Notes[i].Deliveries = append(t.Notes[i].Deliveries, NoteDelivery{r.Address, r.NoteDelivered.Via})
	}
}
