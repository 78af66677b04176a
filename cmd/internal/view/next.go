package view

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// commands is a list of things to type, each with what it does.
type commands [][2]string

func (c *commands) add(purpose string, words ...string) {
	for i, word := range words {
		words[i] = Quote(word)
	}
	*c = append(*c, [2]string{strings.Join(words, " "), purpose})
}

// write puts the purposes in shell comments, so that a whole line can be pasted.
func (c commands) write(w io.Writer, color bool) {
	column := 0
	for _, command := range c {
		if len(command[0]) <= 76 {
			column = max(column, len(command[0]))
		}
	}
	for _, command := range c {
		fmt.Fprintln(w, cells{}.add(Cyan, "  "+command[0]).padTo(column+2).add(Dim, "  # "+command[1]).paint(color))
	}
}

const listedGates = 5

// Next writes what a run waits for, where it has put things, and the commands that take it on.
// A result with no Journal is of a run that is only on a pool.
func Next(w io.Writer, color bool, r *loop.Result) { next(w, color, r, nil) }

func next(w io.Writer, color bool, r *loop.Result, more commands) {
	switch {
	case r.Status == journal.NeedsHuman:
		for _, g := range r.Gates[:min(len(r.Gates), listedGates)] {
			fmt.Fprint(w, "\n", gateText(g))
			answers(r, g).write(w, color)
		}
		if others := len(r.Gates) - listedGates; others > 0 {
			fmt.Fprintf(w, "\n… and %d more; with --all in place of --step, one answer goes to all that wait\n", others)
		}
	case r.Repository != nil && !r.Status.Finished():
		more.add("where it stands on its pool", "vernier-fleet", "status", r.RunID)
	case r.Status == journal.Interrupted:
		more.add("go on", "vernier", "resume", r.RunID)
		if r.Changed > 0 && r.Worktree == nil && !r.Paused {
			more.add("undo the unfinished attempt first", "vernier", "resume", r.RunID, "--rollback")
		}
		more.add("stop for good", "vernier", "cancel", r.RunID)
	case r.Status == journal.Running:
		more.add("follow it", "vernier", "logs", r.RunID, "-f")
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
	if len(more) > 0 {
		fmt.Fprintln(w)
		more.write(w, color)
	}
	if r.Journal != "" {
		saved(w, filepath.Dir(r.Journal))
	}
	worktree(w, color, r)
}

func gateText(g loop.Gate) string {
	if g.Cause == "" {
		text := Indent("", g.StepID+" asks: "+g.Summary)
		if len(g.Schema) > 0 {
			text += "It takes an input; put your values in the --input below.\n"
		}
		return text
	}
	text := Indent("", g.Summary)
	if slices.ContainsFunc(g.Paths, func(path string) bool { return !strings.Contains(g.Summary, path) }) {
		text += "Out of scope: " + Line(Some(g.Paths, 50)) + "\n"
	}
	return text
}

// answers lists the commands that settle a gate.
func answers(r *loop.Result, g loop.Gate) (c commands) {
	program := "vernier"
	if r.Repository != nil {
		program = "vernier-fleet"
	}
	add := func(purpose, verb string, flags ...string) {
		if len(r.Gates) > 1 {
			flags = append(flags, "--step", g.Address)
		}
		c.add(purpose, append([]string{program, verb, r.RunID}, flags...)...)
	}
	if g.Cause == journal.CauseBudget {
		c.add("raise the budget and go on", program, "resume", r.RunID, "--budget", raised(r, g.Budget))
	}
	if slices.Contains(g.Verdicts, journal.TryAgain) {
		switch g.Cause {
		case journal.CauseScope:
			add("undo the attempt, try again", "resume", "--retry", "--rollback")
		case journal.CausePasses:
			add("one more pass", "resume", "--retry")
		case journal.CauseSetup:
			add("once that is fixed", "resume", "--retry")
		default:
			add("one more attempt", "resume", "--retry")
		}
	}
	switch {
	case !slices.Contains(g.Verdicts, journal.Approve):
	case len(g.Schema) > 0:
		add("say yes", "approve", "--input", blankInput(g.Schema))
	case g.Cause == "":
		add("say yes", "approve")
	case g.Cause == journal.CauseScope:
		add("keep the changes", "approve")
	case g.Cause == journal.CauseConflict:
		add("go on without that branch", "approve")
	default:
		add("accept it as it is", "approve")
	}
	switch g.Cause {
	case "":
		add("say no; --note says why", "reject")
	case journal.CauseScope:
		add("undo the attempt, and stop", "reject", "--rollback")
	default:
		add("stop the run", "reject")
	}
	return c
}

// raised proposes twice the budget, or twice what is spent if that is more.
func raised(r *loop.Result, key string) string {
	switch {
	case key == "tokens":
		return fmt.Sprintf("tokens=%d", 2*max(r.Budget.Tokens, r.Spent.Tokens))
	case key == "time":
		return "time=" + limit(max(millis(2*max(r.Budget.TimeMs, r.Spent.TimeMs)).Round(time.Minute), time.Minute))
	case r.Spent.USD == 0 && r.Spent.Unpriced > 0:
		// No limit in dollars can be held while no cost is known.
		return "usd=0"
	}
	usd := 2 * max(r.Budget.USD, r.Spent.USD)
	if usd >= 1 {
		return fmt.Sprintf("usd=%.0f", usd)
	}
	return fmt.Sprintf("usd=%.2g", usd)
}

// blankInput returns an object with the fields that a schema requires, to be filled in.
func blankInput(schema json.RawMessage) string {
	var s struct {
		Required   []string
		Properties map[string]struct {
			Type any
			Enum []json.RawMessage
		}
	}
	// A shape that does not fit these types leaves its field a blank text.
	_ = json.Unmarshal(schema, &s)
	blanks := map[string]string{"integer": "0", "number": "0", "boolean": "false", "array": "[]", "object": "{}"}
	object := map[string]json.RawMessage{}
	for _, name := range s.Required {
		field := s.Properties[name]
		object[name] = json.RawMessage(`"..."`)
		if len(field.Enum) > 0 {
			object[name] = field.Enum[0]
		} else if blank, ok := blanks[fmt.Sprint(field.Type)]; ok {
			object[name] = json.RawMessage(blank)
		}
	}
	text, _ := json.Marshal(object)
	return string(text)
}

// saved says where a run has put what it undid or did not merge.
func saved(w io.Writer, runDir string) {
	folder := filepath.Join(runDir, "saved")
	entries, _ := os.ReadDir(folder)
	if len(entries) == 1 {
		folder = filepath.Join(folder, entries[0].Name())
	}
	if len(entries) > 0 {
		fmt.Fprintf(w, "\nWhat was undone or not merged is saved in %s\n", Line(folder))
	}
}

func worktree(w io.Writer, color bool, r *loop.Result) {
	tree := r.Worktree
	if tree == nil {
		return
	}
	if _, err := os.Stat(tree.Path); err != nil {
		return
	}
	if !r.Status.Finished() {
		fmt.Fprintf(w, "\nIt works on branch %s, in %s\n", Line(tree.Branch), Line(tree.Path))
		return
	}
	there := []string{"git", "-C", tree.Repository}
	if here, _ := os.Getwd(); here == tree.Repository {
		there = there[:1]
	}
	var c commands
	// The branch also has what a person did there while the run was parked.
	if tip, _ := git.Output(
		context.Background(), tree.Repository, "rev-parse", "--verify", "refs/heads/"+tree.Branch,
	); tip == tree.Base {
		fmt.Fprintf(w, "\nIt changed no file on branch %s\n", Line(tree.Branch))
	} else {
		fmt.Fprintf(w, "\nIts work is on branch %s\n", Line(tree.Branch))
		c.add("take it", slices.Concat(there, []string{"merge", tree.Branch})...)
	}
	c.add("remove the worktree", slices.Concat(there, []string{"worktree", "remove", tree.Path})...)
	c.write(w, color)
}
