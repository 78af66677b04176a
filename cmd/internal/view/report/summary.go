package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
)

// Summary is a run in one screen, and the document of `show --summary --json`.
type Summary struct {
	history.Run
	// Why says why it is not done, or gives the reason of its `end` step.
	Why         string            `json:"why,omitempty"`
	FailedParts []history.Failure `json:"failures"`
	Gates       []loop.Gate       `json:"gates,omitempty"`
	Branch      string            `json:"branch,omitempty"`
	Commits     []loop.Commit     `json:"commits"`
	Changed     int               `json:"changed"`
	Spent       history.Spent     `json:"spent"`
	Budget      journal.Budget    `json:"budget,omitzero"`
	Warnings    []string          `json:"warnings,omitempty"`
	Next        commands          `json:"next"`

	// gateTitles names each of Gates, with its item's value.
	gateTitles []string
}

// Summarize sums a run up. The result is nil if the run's loop cannot be read.
func (run *Run) Summarize(result *loop.Result, commits []loop.Commit) *Summary {
	t := &run.Timeline
	s := &Summary{
		Run: run.Summary, FailedParts: t.FailedParts(), Commits: append([]loop.Commit{}, commits...),
		Spent: run.spent(), Budget: t.Budget, Next: commands{},
	}
	status, why := t.Status(s.Status == journal.Running)
	switch {
	case s.Problem != "":
		s.Why = s.Problem
	case t.Outcome != nil && t.Outcome.End != nil:
		s.Why = why
	case t.Cause != nil && t.Cause.Parent != nil && strings.HasPrefix(why, t.Cause.Step):
		s.Why = t.Cause.Title() + strings.TrimPrefix(strings.TrimPrefix(why, t.Cause.Address), t.Cause.Step)
	case status != journal.Done && (status != journal.NeedsHuman || result == nil || len(result.Gates) == 0):
		s.Why = why
	}
	if result != nil {
		s.addResult(result, t)
	}
	s.Warnings = append(s.Warnings, acceptedFailures(t)...)
	if len(s.FailedParts) > 0 {
		s.Next.add("what it printed as it failed", "vernier", "logs", s.RunID, s.FailedParts[0].Address)
	}
	s.Next.add("every attempt", "vernier", "show", s.RunID)
	return s
}

func (s *Summary) addResult(r *loop.Result, t *history.Timeline) {
	s.Changed, s.Warnings = r.Changed, slices.Clone(r.Warnings)
	if r.Worktree != nil {
		s.Branch = r.Worktree.Branch
	}
	if len(r.OffBranch) > 0 {
		var names []string
		for _, off := range r.OffBranch {
			names = append(names, off.Name)
		}
		s.Warnings = append(s.Warnings, "its branch lacks this work: "+view.Some(names, 5))
	}
	if answerable(r) && len(r.Gates) > 0 {
		s.Gates, s.Next = r.Gates, answers(r, r.Gates[0])
	}
	for _, g := range s.Gates {
		title := g.StepID
		if row := t.Row(g.Address); row != nil {
			title = cmp.Or(row.Title(), title)
		}
		s.gateTitles = append(s.gateTitles, title)
	}
	s.Next = append(s.Next, nextCommands(r)...)
	if r.Worktree != nil && r.Status.Finished() && len(s.Commits) > 0 {
		s.Next.add("take its work", append(gitIn(r.Worktree.Repository), "merge", s.Branch)...)
	}
}

// acceptedFailures names each escalation that a person approved. A run with one may be done without having passed.
func acceptedFailures(t *history.Timeline) (warnings []string) {
	for _, row := range t.Rows {
		var escalation *journal.Decision
		for _, r := range row.Records {
			switch {
			case r.Decision != nil && r.Decision.Kind == journal.Escalate:
				escalation = r.Decision
			case r.Decision != nil:
				escalation = nil
			case r.Answer != nil && r.Answer.Verdict == journal.Approve && escalation != nil && escalation.Cause != "":
				why, _, _ := strings.Cut(view.Uncolored(escalation.Summary), "\n")
				warnings = append(warnings, "a person accepted this: "+why)
			}
		}
	}
	return warnings
}

// spent is what the run has spent, with the time of a live run as of now.
func (run *Run) spent() history.Spent {
	spent := run.Timeline.Run().Spent
	if run.Summary.Status == journal.Running {
		spent.TimeMs = run.Timeline.ClockMs(time.Now())
	}
	return spent
}

// gateText says what one of the gates asks, or why it escalated.
func (s *Summary) gateText(i int) string {
	g := s.Gates[i]
	if g.Cause == "" {
		return s.gateTitles[i] + " asks: " + g.Summary
	}
	step, _, _ := strings.Cut(g.Address, "#")
	for _, lead := range []string{g.Address, step} {
		if rest, ok := strings.CutPrefix(g.Summary, lead); ok && lead != "" {
			return s.gateTitles[i] + rest
		}
	}
	return g.Summary
}

// failedNames names what failed for good: items by their value, and other steps by their title.
func (s *Summary) failedNames() (names []string) {
	for _, f := range s.FailedParts {
		if name := cmp.Or(f.Item, f.Title); !f.Passed && (len(names) == 0 || names[len(names)-1] != name) {
			names = append(names, name)
		}
	}
	return names
}

// failureHistory says how often a step failed, and whether it passed in the end.
func failureHistory(f history.Failure) string {
	switch {
	case f.Passed:
		return " (failed in " + view.Count(f.Times, "pass") + ", and passed in a later one)"
	case f.Times > 1:
		return fmt.Sprintf(" (the last of %d failures)", f.Times)
	}
	return ""
}

// The screen that a summary fits, with a line left for the shell's prompt.
const (
	screenLines = 23
	screenWidth = 100
)

// section is a list in a summary, whose entries are left out from the end where the screen is too small.
type section struct {
	entries [][]view.Styled
	// shown counts the entries that fit, and indent is that of the line that counts the others.
	shown, indent int
	// weight is its share of the lines, against the other sections'.
	weight int
}

func (c *section) add(lines ...view.Styled) {
	c.entries = append(c.entries, lines)
	c.shown = min(len(c.entries), screenLines)
}

func (c *section) lines() []view.Styled {
	lines := slices.Concat(c.entries[:c.shown]...)
	if others := len(c.entries) - c.shown; others > 0 {
		lines = append(lines, view.Styled{}.PadTo(c.indent).Add(view.Dim, fmt.Sprintf("… and %d more", others)))
	}
	return lines
}

// fit leaves entries out until the sections take no more than so many lines. Each keeps its first.
func fit(room int, sections ...*section) {
	for {
		var fullest *section
		used := 0
		for _, c := range sections {
			used += len(c.lines())
			if c.shown > 1 && (fullest == nil || len(c.lines())*fullest.weight > len(fullest.lines())*c.weight) {
				fullest = c
			}
		}
		if used <= room || fullest == nil {
			return
		}
		fullest.shown--
	}
}

// Write writes the summary for a terminal of that width, which is 0 if it is not known.
func (s *Summary) Write(w io.Writer, color bool, width int) {
	width = cmp.Or(width, screenWidth)
	gates, failures := &section{weight: 3}, &section{weight: 4}
	for i := range s.Gates {
		gates.add(paragraph("! ", view.Yellow, s.gateText(i), 3)...)
	}
	for _, f := range s.FailedParts {
		failures.add(failureLines(f)...)
	}
	commits, warnings := &section{weight: 1, indent: labelWidth}, &section{weight: 2, indent: labelWidth}
	for _, c := range s.Commits {
		commits.add(labelled("").Add(view.Dim, fmt.Sprintf("%.7s ", c.ID)).Add(view.Plain, c.Subject))
	}
	for _, warning := range s.Warnings {
		warnings.add(labelled("warning").Add(view.Yellow, warning))
	}
	head, facts := s.headLines(), s.factLines()
	next := s.Next[:min(len(s.Next), 4)]
	const blankLines = 2
	fit(screenLines-len(head)-len(facts)-next.lines(width)-blankLines, gates, failures, commits, warnings)

	blank := []view.Styled{nil}
	all := slices.Concat(head, failures.lines(), gates.lines(), blank, facts, commits.lines(), warnings.lines(), blank)
	for _, line := range all {
		fmt.Fprintln(w, line.Cut(width).Paint(color))
	}
	next.write(w, color)
}

func (s *Summary) headLines() []view.Styled {
	head := headline(s.Status, s.Failures, "")
	if names := s.failedNames(); len(names) > 0 {
		head = head[:len(head)-1].Add(view.Bold, ": "+view.Some(names, 3))
	}
	lines := append([]view.Styled{head}, paragraph("  ", view.Plain, s.Why, 3)...)
	if s.Waiting != nil {
		lines = append(lines, view.Styled{}.PadTo(2).Add(view.Yellow, "It "+view.Waiting(s.Waiting)))
	}
	return lines
}

func (s *Summary) factLines() []view.Styled {
	lines := []view.Styled{
		append(labelled("run"), view.Styled{}.Item(view.Plain, s.RunID).Item(view.Dim, s.About)...),
		append(labelled("spent"), view.Spent(s.Spent, s.Budget)...),
	}
	return append(lines, labelled("work").Add(view.Plain, s.work(s.Branch)))
}

// work counts what the run has changed and committed, on the branch of that name.
func (s *Summary) work(branch string) string {
	text := view.Count(s.Changed, "file") + " changed"
	if len(s.Commits) > 0 {
		text += ", " + view.Count(len(s.Commits), "commit")
	}
	if s.Branch != "" {
		text += " on branch " + branch
	}
	return text
}

func labelled(label string) view.Styled { return view.Styled{}.Add(view.Dim, label).PadTo(labelWidth) }

func failureLines(f history.Failure) []view.Styled {
	if f.Passed {
		return []view.Styled{view.Styled{}.Add(view.Dim, "↻ "+f.Title+failureHistory(f))}
	}
	lines := []view.Styled{view.Styled{}.Add(view.Red, "✗ ").Add(view.Bold, f.Title).Add(view.Dim, failureHistory(f))}
	// What sent the last pass back says more than the last answer, and would be cut off behind a long `until`.
	const lastFeedback = "the last feedback: "
	why, feedback, sentBack := strings.Cut(view.Uncolored(f.Why), "; "+lastFeedback)
	lines = append(lines, view.Styled{}.PadTo(4).Add(view.Plain, why))
	if sentBack {
		lines = append(lines, view.Styled{}.PadTo(4).Add(view.Dim, lastFeedback).Add(view.Plain, feedback))
	} else if f.Said != "" {
		lines = append(lines, view.Styled{}.PadTo(4).Add(view.Dim, "the agent said: ").Add(view.Plain, f.Said))
	}
	return lines
}

// paragraph returns the first lines of a text, after a mark. The last of them also takes the rest.
func paragraph(mark string, style view.Style, text string, most int) (lines []view.Styled) {
	if text = strings.TrimSpace(view.Uncolored(text)); text == "" {
		return nil
	}
	for _, line := range strings.SplitN(text, "\n", most) {
		lines = append(lines, view.Styled{}.Add(style, mark).Add(view.Plain, line))
		mark = "  "
	}
	return lines
}
