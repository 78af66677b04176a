package report

import (
	"fmt"
	"io"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
)

// Detached writes that a run goes on with no terminal, and what to type next.
func Detached(w io.Writer, color bool, runID string) {
	fmt.Fprint(w, headline(journal.Running, history.Failures{}, runID).Paint(color), "\n\n")
	var next commands
	next.add("follow it", "vernier", "watch", runID)
	next.add("stop for good", "vernier", "cancel", runID)
	next.write(w, color)
}

// Told writes how a note will reach an agent of a run.
func Told(w io.Writer, color bool, receipt loop.Receipt, step string, r *loop.Result) {
	where := "the prompt of the next agent attempt"
	switch {
	case len(receipt.Turns) > 0:
		where = "the running turn of " + view.Some(receipt.Turns, 10)
	case step != "":
		where += " of " + step
	}
	fmt.Fprintf(w, "Note %d goes into %s.\n", receipt.Note, view.Line(where))
	switch {
	case receipt.Stopping:
		fmt.Fprintln(w, "The run is stopping, so only its `finally` steps will still start.")
	case r.Status == journal.NeedsHuman:
		fmt.Fprintln(w, "The run still waits for a person.")
		writeGates(w, color, r)
	case r.Status == journal.Interrupted:
		fmt.Fprint(w, "The run is interrupted.\n\n")
		var next commands
		next.add("go on", programOf(r), "resume", r.RunID)
		next.write(w, color)
	}
}

// writeWaitingNotes lists the notes that no agent has got yet. Those of a finished run are among its warnings.
func writeWaitingNotes(w io.Writer, r *loop.Result) {
	lead := "\nNo agent has got these yet:\n"
	for _, note := range r.Notes {
		if len(note.Deliveries) == 0 && !r.Status.Finished() {
			fmt.Fprint(w, lead, "  ", view.Note(note.Note), "\n")
			lead = ""
		}
	}
}
