package view

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/journal"
)

func (t Timeline) attemptHeading(e *entry) cells {
	mark, state := Cell{"‖ ", Yellow}, "unfinished"
	if d := e.decision; d != nil {
		mark, state = Cell{decisionMark(d) + " ", decisionStyle(d)}, ""
	} else if t.Run.Status == journal.Running {
		mark, state = Cell{"▸ ", Cyan}, "running"
	}
	facts := cells{}.item(Plain, e.first.Started.ExecutorID)
	if e.result != nil {
		facts = facts.item(Plain, Duration(millis(e.result.Usage.DurationMs)))
	}
	if facts = facts.item(mark.Style, state); e.first.Reused {
		facts = facts.item(Dim, "reused from the parent run")
	}
	return append(cells{mark}.add(Bold, e.first.Address+"  "), facts...)
}

func (t Timeline) attempt(p page, e *entry) {
	if e.result != nil {
		p.field("error", Red, excerpt(e.result.Error, 12))
		p.field("advice", Plain, e.result.Advice)
	}
	skillLines(p, e)
	for _, r := range e.records {
		switch {
		case r.SkillEvent != nil:
			p.field("asked", Plain, Line(skillEvent(r.SkillEvent)))
		case r.Effects != nil:
			effectLines(p, r.Effects)
		case r.Rollback != nil:
			p.field("undone", Yellow, Line(Some(r.Rollback.Paths, 10)))
			if len(r.Rollback.Edited) > 0 {
				p.field("", Yellow, "with later edits to "+Line(Some(r.Rollback.Edited, 10)))
			}
			if r.Rollback.Saved != "" {
				p.field("saved", Plain, Line(filepath.Join(t.Dir, r.Rollback.Saved)))
			}
		case r.Contract != nil:
			checkLines(p, r.Contract)
		}
	}
	if r := e.result; r != nil {
		if r.Status == journal.AttemptCompleted {
			p.field("answer", Plain, excerpt(cmp.Or(r.Text, string(r.Output)), 4))
		}
		var used cells
		if u := r.Usage; u.InputTokens+u.OutputTokens > 0 {
			used = used.item(
				Plain,
				fmt.Sprintf("%s tokens in (%s cached), %s out",
					Tokens(u.InputTokens), Tokens(u.CachedTokens), Tokens(u.OutputTokens)),
			)
		}
		if used = used.item(Plain, usageIn(r).cost()); len(used) > 0 {
			p.line("usage", used)
		}
		var files []string
		for _, file := range r.Evidence {
			files = append(files, file.Path)
		}
		p.field("files", Dim, Line(strings.Join(files, " ")))
	}
	if d := e.decision; d != nil && d.Cause != "" {
		first, _, _ := strings.Cut(d.Summary, "\n")
		p.field(string(d.Kind), decisionStyle(d),
			Shorten(Uncolored(strings.TrimPrefix(first, e.first.Address+": ")), 400))
	}
}

func skillLines(p page, e *entry) {
	d := e.first.Started.Skills
	if d == nil {
		return
	}
	evidence := map[string]journal.SkillLoad{}
	if e.result != nil {
		for _, load := range e.result.Skills {
			evidence[load.Name] = load
		}
	}
	write := func(s journal.Skill, layer, delivery string) {
		load, name := evidence[s.Name], cells{}.add(Bold, s.Name)
		switch {
		case loaded(load):
			name = name.add(Green, "  ✓ "+load.Evidence)
		case load.Evidence == "none":
			name = name.add(Red, "  ✗ not loaded")
		}
		p.line("skill", name.item(Dim, Digest(s.Digest)))
		var how cells
		if s.Origin != "" {
			how = how.item(Dim, s.Origin+" tier")
		}
		if !strings.HasSuffix(layer, " ") {
			how = how.item(Dim, layer)
		}
		p.line("", how.item(Dim, delivery+" delivery"))
		if len(load.Damage) > 0 {
			p.field("", Red, "it changed "+Line(Some(load.Damage, 5)))
		}
	}
	for _, s := range d.Resolved {
		write(s, "bound by "+d.BoundBy, d.Delivery)
	}
	var left []journal.Skill
	for _, s := range d.Offered {
		if load := evidence[s.Name]; loaded(load) {
			write(s, "offered by "+d.OfferedBy, d.OfferedVia)
		} else {
			left = append(left, s)
		}
	}
	if len(left) > 0 && e.result != nil {
		p.field("offered", Dim, "not loaded: "+skillNames(left))
	} else {
		p.field("offered", Dim, skillNames(left))
	}
}

func effectLines(p page, e *journal.Effects) {
	const most = 10
	o, label := e.Observation, "changed"
	for i, path := range o.Changed[:min(len(o.Changed), most)] {
		line := cells{}.add(Plain, path)
		if i < len(o.Kinds) {
			line = line.item(Dim, o.Kinds[i])
		}
		if e.Checks {
			line = line.item(Dim, "by a check")
		}
		p.line(label, line)
		label = ""
	}
	if len(o.Changed) > most {
		p.field("", Dim, fmt.Sprintf("… and %d more", len(o.Changed)-most))
	}
	if len(o.Unexpected) > 0 {
		p.field("scope", Red, "outside its `writes`: "+Line(Some(o.Unexpected, most)))
	}
}

func checkLines(p page, c *journal.Contract) {
	label := "checks"
	for _, check := range c.Checks {
		if check.Passed {
			p.line(label, cells{{"✓ ", Green}}.add(Plain, check.Label))
		} else {
			p.line(label, cells{{"✗ ", Red}}.add(Plain, check.Label))
			p.field("", Plain, Indent("  ", excerpt(check.Detail, 12)))
		}
		label = ""
	}
}
