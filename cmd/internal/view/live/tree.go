package live

import (
	"slices"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
	"github.com/vernier-loops/vernier/loop/spec"
)

// An `each` of up to listedItems shows them all. A longer one keeps only its live items and first failures.
const listedItems, listedFailures = 8, 3

// node is a step, a block, or one item of an `each`, as the tree shows it.
type node struct {
	name   string
	step   *spec.Step
	parent *node
	// row is its latest in the timeline, or nil if it has not begun.
	row *history.Row
	// steps are those of the current pass, then the `finally` steps. They are made when it begins.
	steps   []*node
	pass    int
	cleanup bool
	// items are those of an `each` that are shown, by rising number.
	items []*node
	// setups are those under way in the branches of a `parallel`, by number.
	setups map[int]*journal.SetupStarted

	// tool and loaded are what a running agent has reported, and no record has yet.
	tool   string
	loaded []string
}

// tree lays a loop's steps out, and gives each its row of the timeline.
type tree struct {
	timeline history.Timeline
	root     node
	// unrecorded holds what the running attempts have reported so far.
	unrecorded map[*node]history.Spent
	hasAgents  bool
}

func newTree(l *spec.Loop) *tree {
	t := &tree{unrecorded: map[*node]history.Spent{}, hasAgents: anyAgent(l.Steps) || anyAgent(l.Finally)}
	t.root = node{name: l.ID, step: &spec.Step{Kind: spec.Uses, Loop: l}}
	t.root.layOut()
	return t
}

func anyAgent(steps []*spec.Step) bool {
	return slices.ContainsFunc(steps, func(s *spec.Step) bool {
		if s.Loop != nil {
			return anyAgent(s.Loop.Steps) || anyAgent(s.Loop.Finally)
		}
		return s.Kind == spec.Agent || anyAgent(s.Steps) || anyAgent(s.Finally)
	})
}

func (n *node) isBlock() bool { return len(n.step.Steps) > 0 || n.step.Kind == spec.Uses }

func (n *node) isItem() bool { return n.row != nil && n.row.Kind == history.KindBranch }

// state is empty for a step that has not begun.
func (n *node) state() history.State {
	if n.row == nil {
		return ""
	}
	return n.row.State
}

// layOut makes the steps inside n anew.
func (n *node) layOut() {
	steps, finally := n.step.Steps, n.step.Finally
	switch {
	case n.isItem():
		finally = nil
	case n.step.Kind == spec.Each:
		steps = nil
	case n.step.Kind == spec.Uses:
		steps, finally = n.step.Loop.Steps, n.step.Loop.Finally
	}
	n.steps = nil
	for i, step := range slices.Concat(steps, finally) {
		n.steps = append(n.steps, &node{name: step.ID, step: step, parent: n, cleanup: i >= len(steps)})
	}
}

// nodeOf returns the node that shows a row, or nil. It lays out the block, pass or item that the row begins.
func (t *tree) nodeOf(row *history.Row) *node {
	if row.Parent == nil {
		return &t.root
	}
	around := t.nodeOf(row.Parent)
	switch {
	case around == nil:
		return nil
	case row.Kind == history.KindBranch && around.step.Kind == spec.Each:
		return around.item(row)
	case row.Kind == history.KindBranch:
		// The branches of a `parallel` are drawn as its steps.
		return around
	case row.Kind == history.KindPass:
		if around.pass != row.Number {
			around.pass = row.Number
			around.layOut()
		}
		return around
	}
	i := slices.IndexFunc(around.steps, func(step *node) bool { return step.name == row.Name })
	if i < 0 {
		return nil
	}
	n := around.steps[i]
	if n.row == nil || n.row.Index < row.Index {
		n.row, n.loaded = row, nil
	}
	if n.steps == nil && row.Kind != history.KindStep {
		n.layOut()
	}
	return n
}

func (n *node) item(row *history.Row) *node {
	byNumber := func(item *node, number int) int { return item.row.Number - number }
	i, found := slices.BinarySearchFunc(n.items, row.Number, byNumber)
	if !found {
		item := &node{name: view.Shorten(view.Line(row.Name), 64), step: n.step, parent: n, row: row}
		item.layOut()
		n.items = slices.Insert(n.items, i, item)
	}
	return n.items[i]
}

func (t *tree) add(r *journal.Record) {
	row := t.timeline.Add(r)
	if row.Kind == history.KindBranch && (r.SetupStarted != nil || r.SetupEnded != nil) {
		if block := t.nodeOf(row.Parent); block != nil {
			if block.setups == nil {
				block.setups = map[int]*journal.SetupStarted{}
			}
			block.setups[row.Number] = row.Setup
		}
	}
	if row.Kind == history.KindBranch && r.Block == nil && r.Ended == nil {
		// A merge must not bring back an item that is no longer shown.
		return
	}
	n := t.nodeOf(row)
	switch {
	case n == nil:
	case r.Result != nil:
		delete(t.unrecorded, n)
		n.tool, n.loaded = "", nil
	case r.Block != nil && r.Block.Again != "" && n.isItem():
		replaced := func(item *node) bool { return item.row.Address == r.Block.Again }
		n.parent.items = slices.DeleteFunc(n.parent.items, replaced)
	case r.Ended != nil && n.isItem():
		each := n.parent
		if len(each.row.Items) > listedItems && (r.Ended.OK || each.row.Failed > listedFailures) {
			each.items = slices.DeleteFunc(each.items, func(item *node) bool { return item == n })
		}
	}
}

func (t *tree) progress(address string, p executor.Progress) {
	row := t.timeline.Row(address)
	if row == nil || row.State != history.Running {
		return
	}
	n := t.nodeOf(row)
	if n == nil {
		return
	}
	if p.Tool != "" {
		n.tool = view.Shorten(p.Tool, 1000)
	}
	if p.Loaded != "" && !slices.Contains(n.loaded, p.Loaded) {
		n.loaded = append(n.loaded, p.Loaded)
	}
	if u := p.Usage; u != nil {
		usage := journal.Usage{InputTokens: u.InputTokens, OutputTokens: u.OutputTokens, CostUSD: u.CostUSD}
		t.unrecorded[n] = history.SpentOn(usage)
	}
}
