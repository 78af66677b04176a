package report

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

func gateText(r *loop.Result, g loop.Gate) string {
	if g.Cause == "" {
		text := view.Indent("", g.StepID+" asks: "+g.Summary) + editText(r, g)
		if len(g.Schema) > 0 {
			text += "It takes an input; put your values in the --input below.\n"
		}
		return text
	}
	text := view.Indent("", g.Summary)
	if slices.ContainsFunc(g.Paths, func(path string) bool { return !strings.Contains(g.Summary, path) }) {
		text += "Out of scope: " + view.Line(view.Some(g.Paths, 50)) + "\n"
	}
	return text
}

// programOf returns the program that can go on with a run.
func programOf(r *loop.Result) string {
	if r.Repository != nil {
		return "vernier-fleet"
	}
	return "vernier"
}

// Answers returns the commands that answer the first gates of a run, as they are typed.
func Answers(r *loop.Result) []string {
	lines := []string{}
	for _, g := range r.Gates[:min(len(r.Gates), listedGates)] {
		for _, c := range answers(r, g) {
			lines = append(lines, c.Line)
		}
	}
	return lines
}

// answers lists the commands that answer a gate.
func answers(r *loop.Result, g loop.Gate) (c commands) {
	program := programOf(r)
	add := func(purpose, verb string, flags ...string) {
		if len(r.Gates) > 1 {
			flags = append(flags, "--step", g.Address)
		}
		c.add(purpose, append([]string{program, verb, r.RunID}, flags...)...)
	}
	if g.Cause == journal.CauseBudget {
		c.add("raise the budget and go on", program, "resume", r.RunID, "--budget", raisedBudget(r, g.Budget))
	}
	if g.Cause == journal.CauseSecret {
		add("once the variable has that value again", "resume", "--retry")
		add("go on with the value that it has now", "approve")
		add("stop the run", "reject")
		return c
	}
	inTree := func(path string) bool { return !strings.HasPrefix(path, ".git/") }
	onlyShared := len(g.Artifacts) == 0 && !slices.ContainsFunc(g.Paths, inTree)
	if r.Worktree != nil && g.Cause == journal.CauseScope && onlyShared {
		// No rollback touches what worktrees share.
		add("if the change is yours, or fine", "approve")
		add("once you have undone it", "resume", "--retry")
		add("stop the run", "reject")
		return c
	}
	if slices.Contains(g.Verdicts, journal.TryAgain) {
		switch g.Cause {
		case journal.CauseScope:
			add("undo the attempt, try again", "resume", "--retry", "--rollback")
		case journal.CausePasses:
			add("one more pass", "resume", "--retry")
		case journal.CauseStall:
			add("go on; --note tells the agent what to do", "resume", "--retry")
		case journal.CauseOwnBudget:
			add("grant that budget once more", "resume", "--retry")
		case journal.CauseCommit:
			add("once that is fixed, in the worktree", "resume", "--retry")
		case journal.CauseHooks:
			add("once you have put them back", "resume", "--retry")
		case journal.CauseSetup:
			add("once that is fixed", "resume", "--retry")
		case journal.CauseOutage:
			add("once it has cleared", "resume", "--retry")
			if r.Repository == nil {
				c.add("or go on with another executor", program, "resume", r.RunID, "--executor", g.StepID+"=ID")
			}
		default:
			add("one more attempt", "resume", "--retry")
		}
	}
	switch local := r.Repository == nil && r.Status != journal.Running; {
	case g.Recheck && local:
		add("if the check is wrong: mend it, and run only that", "resume", "--reload", "--recheck")
	case g.Recheck:
		add("run only its checks again", "resume", "--recheck")
	case local && (g.Cause == journal.CauseExpression || g.Cause == journal.CauseFailed):
		add("once you have mended the loop", "resume", "--reload", "--retry")
	}
	switch {
	case !slices.Contains(g.Verdicts, journal.Approve):
	case len(g.Schema) > 0:
		add("say yes", "approve", "--input", blankInput(g.Schema))
	case g.Cause == "":
		add("say yes", "approve")
	case g.Cause == journal.CauseScope:
		add("keep the changes", "approve")
	case g.Cause == journal.CauseCommit:
		add("commit without your hooks", "approve")
	case g.Cause == journal.CauseHooks:
		add("commit, and let them run", "approve")
	case g.Cause == journal.CauseConflict:
		add("go on without that branch", "approve")
	default:
		add("accept it as it is", "approve")
	}
	switch {
	case g.Edit != "" && len(g.Schema) > 0:
		add("edit "+g.Edit+", then say yes", "approve", "--edit", "--input", blankInput(g.Schema))
	case g.Edit != "":
		add("edit "+g.Edit+", then say yes", "approve", "--edit")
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

// raisedBudget proposes twice the budget, or twice what is spent if that is more.
func raisedBudget(r *loop.Result, key string) string {
	switch {
	case key == "tokens":
		return fmt.Sprintf("tokens=%d", 2*max(r.Budget.Tokens, r.Spent.Tokens))
	case key == "time":
		twice := view.Millis(2 * max(r.Budget.TimeMs, r.Spent.TimeMs))
		return "time=" + view.Limit(max(twice.Round(time.Minute), time.Minute))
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
