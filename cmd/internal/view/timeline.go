package view

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
)

// Timeline is a stored run, told from its records alone.
type Timeline struct {
	Run history.Run
	// Dir is the run's folder, and Records what could be read of its journal.
	Dir     string
	Records []journal.Record
	// Step, if set, keeps only the attempts within that id or address.
	Step string
}

// entry is an attempt with all its records, or one other record.
type entry struct {
	first    *journal.Record
	result   *journal.Result
	decision *journal.Decision
	records  []*journal.Record
}

// entries gathers each attempt's records where it started, so that concurrent branches read one by one.
func (t Timeline) entries() (all []*entry) {
	open := map[string]*entry{}
	for i := range t.Records {
		r := &t.Records[i]
		e := open[r.Address]
		if r.Started != nil || e == nil {
			e = &entry{first: r}
			all = append(all, e)
		}
		if r.Started != nil {
			open[r.Address] = e
		}
		e.records, e.result = append(e.records, r), cmp.Or(r.Result, e.result)
		if r.Decision != nil {
			e.decision = r.Decision
			delete(open, r.Address)
		}
	}
	return all
}

// Write writes where the run stands and why, and then what happened in order.
func (t Timeline) Write(w io.Writer, color bool) {
	var spent ledger
	var meta journal.Meta
	for i := range t.Records {
		if spent.add(&t.Records[i]); t.Records[i].Meta != nil {
			meta = *t.Records[i].Meta
		}
	}
	writeHeadline(w, color, headline(t.Run.Status, t.Run.RunID), spent.against(spent.budget, spent.elapsed))
	entries, p := t.entries(), page{w: w, color: color}
	t.cause(p, entries)
	if len(t.Records) == 0 {
		return
	}
	fmt.Fprintln(w)
	t.about(p, meta)
	fmt.Fprintln(w)
	p.indent = spaces(len(time.TimeOnly) + 4)
	day := t.Records[0].At.Local().Format(time.DateOnly)
	for _, e := range entries {
		if t.Step != "" && !e.first.Within(t.Step) {
			continue
		}
		head := t.heading(e)
		if len(head) == 0 {
			continue
		}
		at := e.first.At.Local()
		if date := at.Format(time.DateOnly); date != day {
			day = date
			fmt.Fprintln(w, Dim.Paint(color, day))
		}
		fmt.Fprintln(w, append(cells{{at.Format(time.TimeOnly) + "  ", Dim}}, head...).paint(color))
		if e.first.Started != nil {
			t.attempt(p, e)
		} else if d := e.decision; d != nil && d.Kind == journal.Iterate {
			p.field("feedback", Plain, excerpt(d.RetryHint, 6))
		}
	}
	if last := t.Records[len(t.Records)-1].Outcome; last != nil && t.Step == "" && len(last.Output) > 0 &&
		string(last.Output) != "null" {
		fmt.Fprintf(w, "\n%s\n", Bold.Paint(color, "Output"))
		fields(w, color, "  ", last.Output)
	}
}

// page writes values beside their labels.
type page struct {
	w      io.Writer
	color  bool
	indent string
}

const labelWidth = 9

func (p page) line(label string, value cells) {
	fmt.Fprintln(p.w,
		append(cells{{Text: p.indent}, {label, Dim}, {Text: spaces(labelWidth - len(label))}}, value...).paint(p.color))
}

func (p page) field(label string, style Style, text string) {
	for line := range strings.Lines(Safe(text)) {
		p.line(label, cells{{strings.TrimSuffix(line, "\n"), style}})
		label = ""
	}
}

// cause says first why a run is not done.
func (t Timeline) cause(p page, entries []*entry) {
	if t.Run.Problem != "" {
		fmt.Fprint(p.w, "\n", Indent("", t.Run.Problem))
		if len(t.Records) > 0 {
			fmt.Fprintf(p.w, "Below is what the first %s say.\n", Count(len(t.Records), "record"))
		}
		return
	}
	if t.Run.Status == journal.Done || t.Run.Status == journal.Running || len(entries) == 0 {
		return
	}
	var summary string
	var culprit *entry
	if last := entries[len(entries)-1].first.Outcome; last != nil {
		summary = last.Summary
	} else if t.Run.Status == journal.Interrupted {
		summary = "its driver died, and left no last record"
	}
	for _, e := range slices.Backward(entries) {
		// The Node.js tool ends on a decision, with no status record.
		if d := e.decision; d != nil && d.Cause != "" && (summary == "" || strings.HasPrefix(summary, d.Summary)) {
			summary, culprit = cmp.Or(summary, d.Summary), e
			break
		}
	}
	if culprit != nil && culprit.decision.Cause == journal.CauseRejected {
		// A person gave up on it; what they gave up on is the cause.
		for _, e := range slices.Backward(entries) {
			if e.decision != nil && e.decision.Kind == journal.Escalate && e.first.Address == culprit.first.Address {
				summary, culprit = summary+"\nbefore that, "+e.decision.Summary, e
				break
			}
		}
	}
	fmt.Fprint(p.w, "\n", Indent("", summary))
	if culprit == nil || culprit.result == nil {
		return
	}
	if t.Run.Legacy {
		fmt.Fprint(p.w, Indent("", excerpt(culprit.result.Error, 12)))
	}
	if slices.ContainsFunc(culprit.result.Evidence, func(e journal.Evidence) bool { return e.Role != "prompt" }) {
		var c commands
		c.add("all that it printed", "vernier", "logs", t.Run.RunID, culprit.first.Address)
		c.write(p.w, p.color)
	}
}

func (t Timeline) about(p page, meta journal.Meta) {
	loop := cells{}.item(Plain, meta.LoopID)
	if meta.LoopVersion != "" {
		loop = loop.item(Plain, "version "+meta.LoopVersion)
	}
	if t.Run.Legacy {
		loop = loop.item(Yellow, "a run of the Node.js tool, read-only")
	}
	p.line("loop", loop.item(Dim, Digest(meta.Pinned.Digest)))
	p.field("started", Plain, t.Records[0].At.Local().Format(time.DateTime+" MST"))
	if r := meta.Repository; r != nil {
		p.field("pool", Plain, Line(r.URL+"@"+r.Commit))
	} else {
		p.field("workdir", Plain, Line(meta.Workdir))
	}
	p.field("folder", Plain, Line(t.Dir))
	if meta.Worktree != nil {
		p.field("branch", Plain, Line(meta.Worktree.Branch))
	}
	if meta.Parent != nil {
		p.field("fork of", Plain, meta.Parent.RunID+" at "+meta.Parent.Address)
	}
	if meta.Trial != nil {
		p.field("trial", Plain,
			fmt.Sprintf("%d of variant %s in eval %s", meta.Trial.Number, meta.Trial.Variant, meta.Trial.EvalID))
	}
	var input strings.Builder
	fields(&input, false, "", meta.Inputs)
	p.field("input", Plain, excerpt(input.String(), 12))
}

// heading is an entry's first line, or empty for a record that tells a reader nothing.
func (t Timeline) heading(e *entry) cells {
	r := e.first
	say := func(mark string, style Style, text string) cells {
		if text == "" {
			return nil
		}
		return cells{{mark + " ", style}}.add(Plain, Shorten(Line(Uncolored(text)), 600))
	}
	switch {
	case r.Started != nil:
		return t.attemptHeading(e)
	case r.Decision != nil:
		return say(decisionMark(r.Decision), decisionStyle(r.Decision), r.Decision.Summary)
	case r.Question != nil:
		return say("?", Yellow, r.Address+" asks: "+r.Question.Text)
	case r.Answer != nil:
		text := fmt.Sprintf("%s answered %s: %s", cmp.Or(r.Answer.By, "a person"), r.Address, r.Answer.Verdict)
		return say("·", Dim, strings.TrimSpace(text+" "+string(r.Answer.Output)))
	case r.Resumed != nil && len(r.Resumed.Drift) > 0:
		return say("▸", Cyan, "resumed, with the pinned copies of what had changed: "+Some(r.Resumed.Drift, 5))
	case r.Resumed != nil:
		return say("▸", Cyan, "resumed")
	case r.Outcome != nil && r.Outcome.Status == journal.Interrupted:
		return say("‖", Yellow, r.Outcome.Summary)
	case r.Outcome != nil:
		return headline(r.Outcome.Status, "")
	}
	style, text := event(r)
	return say("·", style, text)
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
