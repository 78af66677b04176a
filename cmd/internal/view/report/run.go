// Package report writes what a terminal shows of stored runs: a run's result and the commands
// that take it on, its records in order, its logs, and the statistics of many runs.
package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
)

// Run is a stored run, as `vernier show` tells it.
type Run struct {
	Summary history.Run
	// Dir is the run's folder.
	Dir string
	// Step, if set, keeps only the attempts within that id or address.
	Step     string
	Timeline history.Timeline

	entries []entry
}

// entry is the start of an attempt, or a record that is no part of one.
type entry struct {
	record *journal.Record
	row    *history.Row
}

// Add takes the next record. An attempt is told where it started, so that concurrent branches read one by one.
// It keeps only what is shown of long texts, and cuts those in r's payload.
func (run *Run) Add(r *journal.Record) {
	r = new(*r)
	if r.Decision != nil {
		r.Decision.RetryHint = excerpt(r.Decision.RetryHint, 6)
	} else if r.Ended != nil {
		r.Ended.Output = nil
	}
	run.Timeline.Keep = true
	before := run.Timeline.Row(r.Address)
	partOfAttempt := before != nil && before.Started != nil && before.Judged == nil && r.Started == nil
	row := run.Timeline.Add(r)
	if !partOfAttempt {
		run.entries = append(run.entries, entry{r, row})
	}
	if result := r.Result; result != nil {
		result.Text, result.Output = excerpt(cmp.Or(result.Text, string(result.Output)), 4), nil
	}
}

// excerpt is view.Excerpt, and holds on to no part of text.
func excerpt(text string, lines int) string { return strings.Clone(view.Excerpt(text, lines)) }

// Write writes where the run stands and why, and then what happened in order.
func (run *Run) Write(w io.Writer, color bool) {
	t, p := &run.Timeline, page{w: w, color: color}
	head := headline(run.Summary.Status, t.Failures(), run.Summary.RunID)
	writeHeadline(w, color, head, view.Spent(run.spent(), t.Budget))
	run.writeCause(p)
	if t.Meta == nil {
		return
	}
	fmt.Fprintln(w)
	run.writeAbout(p)
	fmt.Fprintln(w)
	run.writeEntries(p)
	run.writeArtifacts(p)
	if o := t.Outcome; o != nil && run.Step == "" && len(o.Output) > 0 && string(o.Output) != "null" {
		fmt.Fprintf(w, "\n%s\n", view.Bold.Paint(color, "Output"))
		writeFields(w, color, "  ", o.Output)
	}
}

func (run *Run) writeEntries(p page) {
	p.indent = len(time.TimeOnly) + 4
	day := run.Timeline.StartedAt.Local().Format(time.DateOnly)
	for _, e := range run.entries {
		head := run.heading(e)
		if len(head) == 0 || run.Step != "" && !e.record.Within(run.Step) {
			continue
		}
		at := e.record.At.Local()
		if date := at.Format(time.DateOnly); date != day {
			day = date
			fmt.Fprintln(p.w, view.Dim.Paint(p.color, day))
		}
		line := view.Styled{}.Add(view.Dim, at.Format(time.TimeOnly)+"  ")
		fmt.Fprintln(p.w, append(line, head...).Paint(p.color))
		if e.record.Started != nil {
			run.writeAttempt(p, e.row)
		} else if e.record.Contract != nil {
			writeChecks(p, e.record.Contract)
		} else if d := e.record.Decision; d != nil && d.Kind == journal.Iterate {
			p.field("feedback", view.Plain, d.RetryHint)
		}
	}
}

// page writes values beside their labels.
type page struct {
	w      io.Writer
	color  bool
	indent int
}

const labelWidth = 9

func (p page) line(label string, value view.Styled) {
	line := view.Styled{}.PadTo(p.indent).Add(view.Dim, label).PadTo(p.indent + labelWidth)
	fmt.Fprintln(p.w, append(line, value...).Paint(p.color))
}

func (p page) field(label string, style view.Style, text string) {
	for line := range strings.Lines(view.Safe(text)) {
		p.line(label, view.Styled{{Text: strings.TrimSuffix(line, "\n"), Style: style}})
		label = ""
	}
}

// writeCause says why a run is not done.
func (run *Run) writeCause(p page) {
	t := &run.Timeline
	if run.Summary.Problem != "" {
		fmt.Fprint(p.w, "\n", view.Indent("", run.Summary.Problem))
		if t.Rev > 0 {
			fmt.Fprintf(p.w, "Below is what the first %s say.\n", view.Count(t.Rev, "record"))
		}
		return
	}
	status, summary := t.Status(run.Summary.Status == journal.Running)
	if t.Outcome != nil && t.Outcome.End != nil {
		fmt.Fprint(p.w, "\n", view.Indent("", summary))
		return
	}
	if status == journal.Done || status == journal.Running || t.Rev == 0 {
		return
	}
	cause := t.Cause
	gate := slices.IndexFunc(t.Rows, func(row *history.Row) bool { return row.State == history.NeedsHuman })
	if status == journal.NeedsHuman && gate >= 0 {
		cause = t.Rows[gate]
	}
	if cause != nil && cause.Decision != cause.Judged && cause.Decision.Cause == journal.CauseRejected {
		// A person gave up on it; what they gave up on is the cause.
		summary += "\nbefore that, " + lastEscalation(cause).Summary
	}
	fmt.Fprint(p.w, "\n", view.Indent("", summary))
	if cause == nil || cause.Result == nil {
		return
	}
	if t.Legacy {
		fmt.Fprint(p.w, view.Indent("", view.Excerpt(cause.Result.Error, 12)))
	}
	printed := func(e journal.Evidence) bool { return e.Role != stored.RolePrompt }
	if slices.ContainsFunc(cause.Result.Evidence, printed) {
		var c commands
		c.add("all that it printed", "vernier", "logs", run.Summary.RunID, cause.Address)
		c.write(p.w, p.color)
	}
}

func lastEscalation(row *history.Row) *journal.Decision {
	for _, r := range slices.Backward(row.Records) {
		if r.Decision != nil && r.Decision.Kind == journal.Escalate {
			return r.Decision
		}
	}
	return row.Judged
}

func (run *Run) writeAbout(p page) {
	meta := run.Timeline.Meta
	loop := view.Styled{}.Item(view.Plain, meta.LoopID)
	if meta.LoopVersion != "" {
		loop = loop.Item(view.Plain, "version "+meta.LoopVersion)
	}
	if run.Timeline.Legacy {
		loop = loop.Item(view.Yellow, "a run of the Node.js tool, read-only")
	}
	p.line("loop", loop.Item(view.Dim, view.Digest(meta.Pinned.Digest)))
	p.field("started", view.Plain, run.Timeline.StartedAt.Local().Format(time.DateTime+" MST"))
	if r := meta.Repository; r != nil {
		p.field("pool", view.Plain, view.Line(r.URL+"@"+r.Commit))
	} else {
		p.field("workdir", view.Plain, view.Line(meta.Workdir))
	}
	p.field("folder", view.Plain, view.Line(run.Dir))
	if meta.Worktree != nil {
		p.field("branch", view.Plain, view.Line(meta.Worktree.Branch))
	}
	if meta.Parent != nil && meta.Parent.Failed {
		p.field("follows", view.Plain, meta.Parent.RunID+", whose failures it runs again")
	} else if meta.Parent != nil {
		p.field("fork of", view.Plain, meta.Parent.RunID+" at "+meta.Parent.Address)
	}
	if trial := meta.Trial; trial != nil {
		text := fmt.Sprintf("%d of variant %s in eval %s", trial.Number, trial.Variant, trial.EvalID)
		p.field("trial", view.Plain, text)
	}
	var input strings.Builder
	writeFields(&input, false, "", meta.Inputs)
	p.field("input", view.Plain, view.Excerpt(input.String(), 12))
}

// heading is an entry's first line, or empty for a record that tells a reader nothing.
func (run *Run) heading(e entry) view.Styled {
	r := e.record
	switch {
	case r.Started != nil:
		return run.attemptHeading(e.row)
	case r.Decision != nil:
		return marked(decisionMark(r.Decision), view.DecisionStyle(r.Decision), r.Decision.Summary)
	case r.Contract != nil && e.row.Started != nil:
		return marked("·", view.Plain, r.Address+" was checked again")
	case r.Question != nil:
		return marked("?", view.Yellow, r.Address+" asks: "+r.Question.Text)
	case r.Answer != nil:
		gate := cmp.Or(r.Address, "on the closing commit")
		text := fmt.Sprintf("%s answered %s: %s", cmp.Or(r.Answer.By, "a person"), gate, r.Answer.Verdict)
		text = strings.TrimSpace(text + " " + string(r.Answer.Output))
		if style, unchecked := view.Event(r, e.row); unchecked != "" {
			return marked("·", style, text+"; "+unchecked)
		}
		return marked("·", view.Dim, text)
	case r.Resumed != nil && len(r.Resumed.Drift) > 0:
		drift := view.Some(r.Resumed.Drift, 5)
		return marked("▸", view.Cyan, "resumed, with the pinned copies of what had changed: "+drift)
	case r.Resumed != nil:
		return marked("▸", view.Cyan, "resumed")
	case r.Outcome != nil && r.Outcome.Status == journal.Interrupted:
		return marked("‖", view.Yellow, r.Outcome.Summary)
	case r.Outcome != nil:
		var failures history.Failures
		if r.Outcome.Status.Finished() {
			failures = run.Timeline.Failures()
		}
		return headline(r.Outcome.Status, failures, "")
	case !r.Known() && !run.Timeline.Legacy:
		return marked("·", view.Dim, unknownRecord(r))
	}
	style, text := view.Event(r, e.row)
	return marked("·", style, text)
}

func unknownRecord(r *journal.Record) string {
	return fmt.Sprintf("a record of type %q, from a later version of vernier", r.Type)
}

// marked is a line of text after a mark, or nothing if there is no text.
func marked(mark string, style view.Style, text string) view.Styled {
	if text == "" {
		return nil
	}
	return view.Styled{}.Add(style, mark+" ").Add(view.Plain, view.Shorten(view.Line(view.Uncolored(text)), 600))
}

func decisionMark(d *journal.Decision) string {
	switch {
	case d.Kind == journal.Iterate, d.Kind == journal.Retry && d.Cause == "":
		return "↻"
	case d.Cause == journal.CauseInterrupted:
		return "‖"
	case d.Cause != "":
		return "✗"
	}
	return "✓"
}
