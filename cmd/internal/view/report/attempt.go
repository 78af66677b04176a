package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
)

func (run *Run) attemptHeading(row *history.Row) view.Styled {
	style, mark, state := view.Yellow, "‖", "unfinished"
	if d := row.Judged; d != nil {
		style, mark, state = view.DecisionStyle(d), decisionMark(d), ""
	} else if run.Summary.Status == journal.Running {
		style, mark, state = view.Cyan, "▸", "running"
	}
	facts := view.Styled{}.Item(view.Plain, view.Executor(row.Started))
	if row.Result != nil {
		facts = facts.Item(view.Plain, view.Duration(view.Millis(row.Result.Usage.DurationMs)))
	}
	facts = facts.Item(style, state)
	if row.Reused {
		facts = facts.Item(view.Dim, "reused from the parent run")
	}
	return append(view.Styled{}.Add(style, mark+" ").Add(view.Bold, row.Address+"  "), facts...)
}

// writeAttempt tells an attempt up to its first decision. What follows that has entries of its own.
func (run *Run) writeAttempt(p page, row *history.Row) {
	if row.Result != nil {
		p.field("error", view.Red, view.Excerpt(row.Result.Error, 12))
		p.field("advice", view.Plain, row.Result.Advice)
	}
	writeConversation(p, row)
	writeSkills(p, row)
	for _, r := range row.Records {
		if r.Decision != nil {
			break
		}
		switch {
		case r.SkillEvent != nil:
			p.field("asked", view.Plain, view.Line(view.SkillEvent(r.SkillEvent)))
		case r.NoteDelivered != nil:
			note := r.NoteDelivered
			p.field("got", view.Plain, fmt.Sprintf("note %d %s", note.Number, view.Via(note.Via)))
		case r.Effects != nil:
			writeEffects(p, r.Effects)
			writeArtifactEffects(p, r.Effects)
		case r.Rollback != nil:
			run.writeRollback(p, r.Rollback)
		case r.Contract != nil:
			writeChecks(p, r.Contract)
		case !r.Known() && !run.Timeline.Legacy:
			p.field("unknown", view.Dim, unknownRecord(r))
		}
	}
	if row.Result != nil {
		writeResult(p, row.Result)
	}
	if d := row.Judged; d != nil && d.Cause != "" {
		first, _, _ := strings.Cut(d.Summary, "\n")
		first = view.Uncolored(strings.TrimPrefix(first, row.Address+": "))
		p.field(string(d.Kind), view.DecisionStyle(d), view.Shorten(first, 400))
	}
}

func (run *Run) writeRollback(p page, r *journal.Rollback) {
	undone := slices.Concat(r.Paths, view.ArtifactLabels(r.Artifacts))
	p.field("undone", view.Yellow, view.Line(view.Some(undone, 10)))
	if len(r.Edited) > 0 {
		p.field("", view.Yellow, "with later edits to "+view.Line(view.Some(r.Edited, 10)))
	}
	if len(r.Repositories) > 0 {
		p.field("", view.Yellow, "with the new repository in "+view.Line(view.Some(r.Repositories, 10)))
	}
	for _, left := range view.NotUndone(r) {
		p.field("", view.Yellow, "but "+view.Line(left))
	}
	if r.Saved != "" {
		p.field("saved", view.Plain, view.Line(filepath.Join(run.Dir, r.Saved)))
	}
}

func writeConversation(p page, row *history.Row) {
	c := cmp.Or(row.Started.Conversation, &journal.Conversation{})
	var facts view.Styled
	switch {
	case c.Branched:
		facts = facts.Item(view.Plain, "a copy of the conversation of "+c.From)
	case c.From != "":
		facts = facts.Item(view.Plain, "the conversation of "+c.From)
	case c.Fresh != "":
		facts = facts.Item(view.Yellow, "a fresh conversation, as "+view.Line(c.Fresh))
	}
	if r := row.Result; r != nil && r.Conversation != nil && r.Conversation.Compacted {
		facts = facts.Item(view.Plain, "compacted")
	}
	if len(facts) > 0 {
		p.line("context", facts)
	}
}

// writeResult takes a result whose answer Add has made an excerpt of.
func writeResult(p page, r *journal.Result) {
	label := "refused"
	for _, refusal := range r.Refusals {
		p.field(label, view.Yellow, view.Line(refusal.String()))
		label = ""
	}
	if r.Status == journal.AttemptCompleted {
		p.field("answer", view.Plain, r.Text)
	}
	var used view.Styled
	spent := history.SpentOn(r.Usage)
	u := r.Usage
	if spent.Tokens > 0 {
		in, cached, out := view.Tokens(u.InputTokens), view.Tokens(u.CachedTokens), view.Tokens(u.OutputTokens)
		used = used.Item(view.Plain, fmt.Sprintf("%s tokens in (%s cached), %s out", in, cached, out))
	}
	used = used.Item(view.Plain, view.CostInWords(spent))
	if r.Login != "" {
		used = used.Item(view.Plain, "billed to "+view.Line(r.Login))
	}
	if len(used) > 0 {
		p.line("usage", used)
	}
	var files []string
	for _, file := range r.Evidence {
		files = append(files, file.Path)
	}
	p.field("files", view.Dim, view.Line(strings.Join(files, " ")))
}

func writeSkills(p page, row *history.Row) {
	given := row.Started.Skills
	if given == nil {
		return
	}
	loads := map[string]journal.SkillLoad{}
	for _, load := range row.Skills {
		loads[load.Name] = load
	}
	for _, s := range given.Resolved {
		writeSkill(p, s, loads[s.Name], "bound", given.BoundBy, given.Delivery)
	}
	var unused []journal.Skill
	for _, s := range given.Offered {
		if view.Loaded(loads[s.Name]) {
			writeSkill(p, s, loads[s.Name], "offered", given.OfferedBy, given.OfferedVia)
		} else {
			unused = append(unused, s)
		}
	}
	if len(unused) > 0 && row.Result != nil {
		p.field("offered", view.Dim, "not loaded: "+view.SkillNames(unused))
	} else {
		p.field("offered", view.Dim, view.SkillNames(unused))
	}
}

// writeSkill tells one skill of an attempt. How is "bound" or "offered".
func writeSkill(p page, s journal.Skill, load journal.SkillLoad, how, layer, delivery string) {
	name := view.Styled{}.Add(view.Bold, s.Name)
	switch {
	case view.Loaded(load):
		name = name.Add(view.Green, "  ✓ "+load.Evidence)
		if load.Earlier {
			name = name.Add(view.Green, " earlier in the conversation")
		}
	case load.Earlier:
		name = name.Add(view.Red, "  ✗ lost in a compaction")
	case load.Evidence == stored.LoadNone:
		name = name.Add(view.Red, "  ✗ not loaded")
	}
	p.line("skill", name.Item(view.Dim, view.Digest(s.Digest)))
	var facts view.Styled
	if s.Origin != "" {
		facts = facts.Item(view.Dim, s.Origin+" tier")
	}
	if layer != "" {
		facts = facts.Item(view.Dim, how+" by "+layer)
	}
	p.line("", facts.Item(view.Dim, delivery+" delivery"))
	if len(load.Damage) > 0 {
		p.field("", view.Red, "it changed "+view.Line(view.Some(load.Damage, 5)))
	}
}

func writeEffects(p page, e *journal.Effects) {
	const most = 10
	o, label := e.Observation, "changed"
	for i, path := range o.Changed[:min(len(o.Changed), most)] {
		line := view.Styled{}.Add(view.Plain, path)
		if i < len(o.Kinds) {
			line = line.Item(view.Dim, o.Kinds[i])
		}
		if e.Checks {
			line = line.Item(view.Dim, "by a check")
		}
		p.line(label, line)
		label = ""
	}
	if len(o.Changed) > most {
		p.field("", view.Dim, fmt.Sprintf("… and %d more", len(o.Changed)-most))
	}
	if len(o.Unexpected) > 0 {
		p.field("scope", view.Red, "outside its `writes`: "+view.Line(view.Some(o.Unexpected, most)))
	}
}

func writeChecks(p page, c *journal.Contract) {
	label := "checks"
	for _, check := range c.Checks {
		if check.Passed {
			p.line(label, view.Styled{}.Add(view.Green, "✓ ").Add(view.Plain, check.Label))
		} else {
			p.line(label, view.Styled{}.Add(view.Red, "✗ ").Add(view.Plain, check.Label))
			p.field("", view.Plain, view.Indent("  ", view.Excerpt(check.Detail, 12)))
		}
		label = ""
	}
}
