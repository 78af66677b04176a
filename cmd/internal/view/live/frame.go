package live

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
	"github.com/vernier-loops/vernier/loop/spec"
)

// listed is a node where a frame lists it.
type listed struct {
	node  *node
	name  string
	depth int
}

// frame is the tree at one moment.
type frame struct {
	*tree
	now     time.Time
	clockMs int64
	// ended says that the driver has left the run.
	ended bool
	// inside is what the running attempts in each node have reported.
	inside map[*node]history.Spent
}

// draw returns at most height lines of at most width columns.
func (t *tree) draw(now time.Time, width, height int) []view.Styled {
	f := frame{
		tree: t, now: now, clockMs: t.timeline.ClockMs(now), ended: t.timeline.Outcome != nil,
		inside: map[*node]history.Spent{},
	}
	for n, spent := range t.unrecorded {
		for ; n != nil; n = n.parent {
			f.inside[n] = f.inside[n].Plus(spent)
		}
	}
	var lines []view.Styled
	if f.ended || height < 4 {
		// Once the run has ended, its result has the title and what was spent.
		lines = fit(f.steps(width), height)
	} else {
		title := view.Styled{}.Add(view.Bold, t.root.name).Add(view.Dim, "  "+t.timeline.Meta.RunID)
		spent := t.timeline.Run().Spent.Plus(f.inside[&t.root])
		spent.TimeMs = f.clockMs
		lines = append([]view.Styled{title}, fit(f.steps(width), height-2)...)
		lines = append(lines, view.Spent(spent, t.timeline.Budget))
	}
	for i := range lines {
		lines[i] = lines[i].Cut(width)
	}
	return lines
}

// list appends the nodes inside n.
func (n *node) list(depth int, all []listed) []listed {
	for _, item := range n.items {
		if only := item.steps[0]; len(item.steps) == 1 && !only.isBlock() {
			all = append(all, listed{only, item.name, depth})
			continue
		}
		all = append(all, listed{item, item.name, depth})
		if item.state() != history.Passed && item.state() != history.Failed {
			all = item.list(depth+1, all)
		}
	}
	for _, step := range n.steps {
		all = append(all, listed{step, step.name, depth})
		all = step.list(depth+1, all)
	}
	return all
}

func (f frame) steps(width int) (lines []line) {
	all := f.root.list(0, nil)
	heads, column := make([]view.Styled, len(all)), 0
	for i, l := range all {
		style := view.Plain
		if l.node.row == nil || l.node.state() == history.Skipped {
			style = view.Dim
		}
		heads[i] = view.Styled{}.PadTo(2*l.depth).Add(f.mark(l.node)).Add(style, " "+l.name)
		column = max(column, heads[i].Width())
	}
	if setup := f.timeline.Run().Setup; setup != nil && !f.ended {
		lines = append(lines, line{view.Styled{}.Add(view.Cyan, "▸ "+view.SettingUp(setup)), rankActive, true})
	}
	column = min(column, max(width*2/5, min(width-8, 24)))
	for i, l := range all {
		n := l.node
		rank, detailRank := rankActive, rankDetail
		switch n.state() {
		case history.Failed:
			rank, detailRank = rankFailed, rankFailed
		case "", history.Passed, history.Approved, history.Skipped:
			rank, detailRank = rankRest, rankRest
		}
		head := slices.Clip(heads[i].Cut(column)).PadTo(column).Add(view.Dim, f.figures(n, width))
		head, below := beside(head, width, f.facts(n), n.skillMarks())
		lines = append(lines, line{head, rank, true})
		for _, detail := range append(below, f.details(n)...) {
			lines = append(lines, line{append(view.Styled{}.PadTo(2*l.depth+2), detail...), detailRank, false})
		}
	}
	return lines
}

// beside adds parts to a line for as long as they fit, and returns the others.
func beside(head view.Styled, width int, parts ...view.Styled) (_ view.Styled, below []view.Styled) {
	gap := "  "
	for _, part := range parts {
		longer := append(slices.Clip(head).Add(view.Dim, gap), part...)
		switch {
		case len(part) == 0:
		case len(below) == 0 && longer.Width() <= width:
			head, gap = longer, " · "
		default:
			below = append(below, part)
		}
	}
	return head, below
}

// details are the lines under a step: why it last failed, and what its agent is doing.
func (f frame) details(n *node) (lines []view.Styled) {
	// What a run waits for is put to the person in full, below the tree.
	toldBelow := n.state() == history.NeedsHuman && (f.ended || n.step.Kind == spec.Ask)
	if note := n.note(); note != "" && !toldBelow {
		style, lead := view.Yellow, "↳ "
		if n.state() == history.Failed {
			style = view.Red
		}
		for text := range strings.Lines(view.Excerpt(note, 3)) {
			lines = append(lines, view.Styled{}.Add(view.Dim, lead).Add(style, text))
			lead = "  "
		}
	}
	if setup := n.setup(); setup != nil && !f.ended {
		lines = append(lines, view.Styled{}.Add(view.Dim, "↳ ").Add(view.Cyan, view.SettingUp(setup)))
	}
	if n.tool != "" && !f.ended {
		lines = append(lines, view.Styled{}.Add(view.Dim, "↳ ").Add(view.Cyan, n.tool))
	}
	return lines
}

// setup returns the set-up of the tree that a step is waiting for, or nil. The first step of a branch shows it.
func (n *node) setup() *journal.SetupStarted {
	around := n.parent
	switch i := slices.Index(around.steps, n); {
	case around.isItem() && i == 0:
		return around.row.Setup
	case around.step.Kind == spec.Parallel && n.row == nil:
		return around.setups[i]
	}
	return nil
}

// note says why the step failed. While it is tried again, that is why its last attempt did.
func (n *node) note() string {
	row := n.row
	if row != nil && row.Decision == nil && row.Previous != nil {
		row = row.Previous
	}
	if row != nil && (row.Decision != nil && row.Decision.Cause != "" || n.isItem() && row.State == history.Failed) {
		return row.Note
	}
	return ""
}

func (f frame) mark(n *node) (view.Style, string) {
	switch state := n.state(); {
	case n.row == nil:
		return view.Dim, "○"
	case state == history.Skipped:
		return view.Dim, "–"
	case state == history.Passed, state == history.Approved:
		return view.Green, "✓"
	case state == history.Failed:
		return view.Red, "✗"
	case state == history.NeedsHuman && n.step.Kind == spec.Ask:
		return view.Yellow, "?"
	case state == history.NeedsHuman:
		return view.Yellow, "!"
	case state == history.Again, f.ended:
		return view.Yellow, "‖"
	case state == history.Waiting:
		return view.Yellow, "…"
	case n.isBlock():
		return view.Cyan, "▸"
	}
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return view.Cyan, string(spinner[int(view.Millis(f.clockMs)/view.FrameTime)%len(spinner)])
}

// figures are the columns of time, tokens and cost. A narrow window, or a loop with no agent, has only the first.
func (f frame) figures(n *node, width int) string {
	var elapsed, tokens, cost string
	if n.row != nil {
		startMs, spent := n.row.StepSpent()
		elapsed = f.elapsed(n, startMs, spent.TimeMs)
		// An agent gives its cost when it ends, so until then that is not missing.
		spent = spent.Plus(history.Spent{Tokens: f.inside[n].Tokens, USD: f.inside[n].USD})
		if spent.Tokens > 0 {
			tokens = view.Tokens(spent.Tokens)
		}
		if spent.USD > 0 || spent.Unpriced > 0 {
			cost = view.Cost(spent.USD, spent.Unpriced)
		}
	}
	if width < 60 || !f.hasAgents {
		return fmt.Sprintf(" %7s", elapsed)
	}
	return fmt.Sprintf(" %7s %7s %8s", elapsed, tokens, cost)
}

func (f frame) elapsed(n *node, startMs, tookMs int64) string {
	state, soFar := n.state(), view.Millis(f.clockMs-startMs)
	underWay := state == history.Running || state == history.Checking || state == history.Waiting
	switch {
	case underWay && soFar >= time.Second:
		return view.Duration(soFar)
	case underWay:
		return fmt.Sprintf("%.1fs", soFar.Truncate(view.FrameTime).Seconds())
	case state == history.Skipped, n.step.Kind == spec.Ask, n.row.Reused:
		return ""
	}
	return view.Duration(view.Millis(tookMs))
}

func (f frame) facts(n *node) (facts view.Styled) {
	if n.cleanup {
		facts = facts.Item(view.Dim, "finally")
	}
	row := n.row
	if row == nil {
		return facts
	}
	if row.Reused {
		facts = facts.Item(view.Dim, "reused")
	}
	if row.Started != nil && n.step.Kind == spec.Agent {
		facts = facts.Item(view.Plain, view.Executor(row.Started))
	}
	if row.Started != nil && row.Number > 1 {
		allowed := max(row.Number, n.step.Attempts+freeAttempts(row))
		facts = facts.Item(view.Yellow, fmt.Sprintf("attempt %d/%d", row.Number, allowed))
	}
	switch {
	case row.State == history.Skipped:
		facts = facts.Item(view.Dim, "skipped")
	case row.State == history.Checking && !f.ended && len(n.step.Contract) > 0:
		facts = facts.Item(view.Cyan, "checking")
	case row.State == history.Waiting && !f.ended:
		facts = facts.Item(view.Yellow, "again in "+view.Limit(max(row.Until.Sub(f.now), 0).Round(time.Second)))
	case n.step.Kind == spec.Repeat && n.pass > 0:
		facts = facts.Item(view.Plain, fmt.Sprintf("pass %d/%d", n.pass, max(n.pass, n.step.Max)))
	case n.step.Kind == spec.Each && !n.isItem():
		facts = facts.Item(view.Plain, fmt.Sprintf("%d/%d done", row.Passed, len(row.Items)))
		if row.Failed > 0 {
			facts = facts.Item(view.Red, fmt.Sprintf("%d failed", row.Failed))
		}
	}
	if row.Conflicts > 0 {
		facts = facts.Item(view.Red, fmt.Sprintf("%d not merged", row.Conflicts))
	}
	if row.Result != nil && row.Result.Login != "" {
		facts = facts.Item(view.Dim, "billed to "+view.Line(row.Result.Login))
	}
	return facts
}

// freeAttempts counts a step's attempts that used up none of `attempts`.
func freeAttempts(row *history.Row) (n int) {
	for ; row != nil; row = row.Previous {
		if row.Started != nil && row.Judged != nil && row.Judged.Free {
			n++
		}
	}
	return n
}

// skillMarks shows each bound skill, and those of the offered ones that were loaded.
func (n *node) skillMarks() (marks view.Styled) {
	if n.row == nil || n.row.Started == nil || n.row.Started.Skills == nil {
		return nil
	}
	unused := 0
	for _, s := range n.row.Skills {
		inPrompt := s.Evidence == "" && !s.Offered && n.row.Started.Skills.Delivery == stored.ViaPrompt
		switch {
		case view.Loaded(s), inPrompt, slices.Contains(n.loaded, s.Name):
			marks = marks.Item(view.Plain, s.Name).Add(view.Green, " ✓")
		case s.Offered:
			unused++
		case s.Evidence == "":
			marks = marks.Item(view.Plain, s.Name).Add(view.Dim, " ○")
		default:
			marks = marks.Item(view.Plain, s.Name).Add(view.Red, " ✗ not loaded")
		}
	}
	if unused > 0 {
		marks = marks.Item(view.Dim, fmt.Sprintf("%d on offer", unused))
	}
	return marks
}
