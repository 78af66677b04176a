package report

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// commands is a list of things to type, each with what it does.
type commands []command

type command struct {
	Line    string `json:"command"`
	Purpose string `json:"purpose"`
}

// alignedWidth is the longest command that the others' purposes are aligned with.
const alignedWidth = 76

func (c *commands) add(purpose string, words ...string) {
	for i, word := range words {
		words[i] = view.Quote(word)
	}
	*c = append(*c, command{strings.Join(words, " "), purpose})
}

// styled puts the purposes in shell comments, so that a whole line can be pasted.
func (c commands) styled() (lines []view.Styled) {
	column := 0
	for _, command := range c {
		if len(command.Line) <= alignedWidth {
			column = max(column, len(command.Line))
		}
	}
	for _, command := range c {
		line := view.Styled{}.Add(view.Cyan, "  "+command.Line).PadTo(column + 2)
		lines = append(lines, line.Add(view.Dim, "  # "+command.Purpose))
	}
	return lines
}

func (c commands) write(w io.Writer, color bool) {
	for _, line := range c.styled() {
		fmt.Fprintln(w, line.Paint(color))
	}
}

// lines counts the lines that the commands take on a screen of that width. They are never cut.
func (c commands) lines(width int) (n int) {
	for _, line := range c.styled() {
		n += (line.Width() + width - 1) / width
	}
	return n
}

const listedGates = 5

// Next writes what a run waits for, where it has put things, and the commands that take it on.
// A result with no Journal is of a run that is only on a pool.
func Next(w io.Writer, color bool, r *loop.Result) { writeNext(w, color, r, nil) }

func writeGates(w io.Writer, color bool, r *loop.Result) {
	for _, g := range r.Gates[:min(len(r.Gates), listedGates)] {
		fmt.Fprint(w, "\n", gateText(r, g))
		answers(r, g).write(w, color)
	}
	if others := len(r.Gates) - listedGates; others > 0 {
		fmt.Fprintf(w, "\n… and %d more; with --all in place of --step, one answer goes to all that wait\n", others)
	}
}

// answerable reports whether a run's gates can be answered now. A pool takes an answer only once the run has parked.
func answerable(r *loop.Result) bool {
	return r.Status == journal.NeedsHuman || r.Status == journal.Running && r.Repository == nil
}

func writeNext(w io.Writer, color bool, r *loop.Result, more commands) {
	if answerable(r) {
		writeGates(w, color, r)
	}
	writeWaitingNotes(w, r)
	if r.Waiting != nil {
		fmt.Fprintf(w, "\nIt %s\n", view.Waiting(r.Waiting))
	}
	if r.Journal == "" {
		more = nil
	}
	more = append(more, nextCommands(r)...)
	if len(more) > 0 {
		fmt.Fprintln(w)
		more.write(w, color)
	}
	if r.Journal != "" {
		writeSaved(w, filepath.Dir(r.Journal))
	}
	writeWarnings(w, r)
	writeWorktree(w, color, r)
}

// writeSaved says where a run has put what it undid or did not merge.
func writeSaved(w io.Writer, runDir string) {
	folder := runfolder.Folder(runDir).Saved()
	entries, _ := os.ReadDir(folder)
	if len(entries) == 1 {
		folder = filepath.Join(folder, entries[0].Name())
	}
	if len(entries) > 0 {
		fmt.Fprintf(w, "\nWhat was undone or not merged is saved in %s\n", view.Line(folder))
	}
}

func writeWarnings(w io.Writer, r *loop.Result) {
	for _, warning := range r.Warnings {
		fmt.Fprintln(w)
		for line := range strings.Lines("Warning: " + warning) {
			fmt.Fprintln(w, view.Line(strings.TrimSpace(line)))
		}
	}
}

// nextCommands lists what takes a run on, but for the answers to its gates.
func nextCommands(r *loop.Result) (more commands) {
	if r.Waiting != nil && r.Repository == nil {
		more.add("try again at once", "vernier", "resume", r.RunID, "--now")
	}
	switch {
	case r.Status == journal.NeedsHuman:
	case r.Repository != nil && !r.Status.Finished():
		more.add("where it stands on its pool", "vernier-fleet", "status", r.RunID)
	case r.Outstanding && r.Repository == nil:
		more.add("run again what failed", "vernier", "run", "--failed", r.RunID)
	case r.Status == journal.Interrupted:
		more.add("go on", "vernier", "resume", r.RunID)
		if r.Changed > 0 && r.Worktree == nil && !r.Paused {
			more.add("undo the unfinished attempt first", "vernier", "resume", r.RunID, "--rollback")
		}
		more.add("stop for good", "vernier", "cancel", r.RunID)
	case r.Status == journal.Running:
		more.add("follow it", "vernier", "watch", r.RunID)
		more.add("stop for good", "vernier", "cancel", r.RunID)
	}
	switch {
	case r.Journal == "":
		more = nil
		more.add("bring it here, for `vernier show` and `vernier diff`", "vernier-fleet", "pull", r.RunID)
	case r.Changed > 0:
		more.add("what it changed", "vernier", "diff", r.RunID)
	}
	if r.Changed > 0 && r.Repository != nil && r.Status.Finished() {
		more.add("take its changes as a branch", "vernier-fleet", "pull", r.RunID, "--branch")
	}
	return more
}
