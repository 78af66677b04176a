package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

// writeBoundSteps writes a line for each step: who runs it, with which skills, and which layer said so.
func writeBoundSteps(w io.Writer, color bool, steps []*loop.Step) {
	table := view.Table{Indent: "  "}
	table.WriteRows(w, color, len(steps), func(n int) []view.Cell { return boundStepRow(steps[n]) })
}

func boundStepRow(s *loop.Step) []view.Cell {
	name := view.Cell{Text: strings.Repeat("  ", s.Depth) + okMark(s.OK).Text + " " + s.StepID}
	if !s.OK {
		name.Style = view.Red
	}
	who := view.Cell{Text: string(s.Kind), Style: view.Dim}
	switch {
	case s.Kind == spec.Repeat:
		who.Text = fmt.Sprintf("repeat, at most %d", s.Spec.Max)
	case s.Kind == spec.Uses:
		who.Text = "uses " + s.Spec.Loop.ID
	case s.Kind == spec.Agent && s.Resolved == "":
		who = view.Cell{Text: s.Declared + " → unbound", Style: view.Red}
	case s.Kind == spec.Agent:
		who = view.Cell{Text: fmt.Sprintf("%s → %s (by %s)", s.Declared, s.Resolved, s.ExecutorBy)}
	}
	var given []string
	if len(s.Skills) > 0 && s.Resolved == "" {
		given = append(given, fmt.Sprintf("skills: %s (by %s)", boundNames(s.Skills), s.BoundBy))
	} else if len(s.Skills) > 0 {
		given = append(given,
			fmt.Sprintf("skills: %s (by %s, %s delivery)", boundNames(s.Skills), s.BoundBy, s.Delivery))
	} else if s.BoundBy != "" {
		given = append(given, "no skills (by "+s.BoundBy+")")
	}
	if len(s.Offered) > 0 {
		given = append(given,
			fmt.Sprintf("offered: %s (by %s, via %s)", boundNames(s.Offered), s.OfferedBy, s.OfferedVia))
	}
	return []view.Cell{name, who, {Text: strings.Join(given, "; ")}}
}

func boundNames(list []loop.BoundSkill) string {
	var names []string
	for _, skill := range list {
		name := skill.Name
		if !skill.OK {
			name += " !!"
		}
		names = append(names, name)
	}
	return view.Some(names, 8)
}

func okMark(ok bool) view.Cell {
	if ok {
		return view.Cell{Text: "✓", Style: view.Green}
	}
	return view.Cell{Text: "✗", Style: view.Red}
}
