package view

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
)

type state int

const (
	pending state = iota
	running
	checking
	waiting // out a rate limit or an outage
	gated
	interrupted
	passed
	failed
	skipped
)

func (s state) moving() bool { return s == running || s == checking || s == waiting }

// An `each` of up to listedItems shows them all. A longer one keeps only its live items and first failures.
const listedItems, listedFailures = 8, 3

// node is a step, a block, or one item of an `each`, as the tree shows it.
type node struct {
	name   string
	step   *spec.Step
	parent *node
	// steps are those of the current pass, then the `finally` steps. They are made when it starts.
	steps   []*node
	cleanup bool

	state state
	// since and until are read off the run's clock, which stands still while the run is parked.
	since, until time.Duration
	spent        usage
	// note is the cause of its last failure, or its question.
	note string

	// free counts the attempts that used up none of `attempts`.
	attempt, free int
	reused        bool
	executor      string
	skills        []journal.SkillLoad
	tool          string
	wake          time.Time

	pass int
	// branches are the items that are shown, by rising index.
	items               []json.RawMessage
	branches            []*node
	index               int
	isItem              bool
	good, bad, unmerged int
}

// tree folds records into what there is to draw. Its size follows the loop's, not the run's.
type tree struct {
	root  node
	runID string
	ledger
	// flying holds what the running attempts have used so far.
	flying           map[*node]usage
	ended, hasAgents bool
}

func newTree(l *spec.Loop) *tree {
	t := &tree{flying: map[*node]usage{}, hasAgents: anyAgent(l.Steps) || anyAgent(l.Finally)}
	t.root = node{name: l.ID, step: &spec.Step{Kind: spec.Uses, Loop: l}}
	t.root.open()
	return t
}

func anyAgent(steps []*spec.Step) bool {
	return slices.ContainsFunc(steps, func(s *spec.Step) bool {
		return s.Kind == spec.Agent || anyAgent(s.Steps) || anyAgent(s.Finally) ||
			s.Loop != nil && (anyAgent(s.Loop.Steps) || anyAgent(s.Loop.Finally))
	})
}

// open lays out the steps inside n.
func (n *node) open() {
	steps, finally := n.step.Steps, n.step.Finally
	switch {
	case n.isItem:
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

// find returns the node of an address, or nil. It starts the pass or the item that the address names.
func (t *tree) find(address string) *node {
	address, _, _ = strings.Cut(address, "#")
	n := &t.root
	for part := range strings.SplitSeq(address, "/") {
		id, number, indexed := strings.Cut(strings.TrimSuffix(part, "]"), "[")
		at := slices.IndexFunc(n.steps, func(step *node) bool { return step.name == id })
		if at < 0 {
			return nil
		}
		n = n.steps[at]
		index, _ := strconv.Atoi(number)
		switch {
		case indexed && n.step.Kind == spec.Each:
			n = n.item(index)
		case indexed && n.step.Kind == spec.Repeat && index != n.pass:
			n.pass = index
			n.open()
		}
	}
	return n
}

func (n *node) item(index int) *node {
	at, found := slices.BinarySearchFunc(n.branches, index, func(b *node, index int) int { return b.index - index })
	if !found {
		b := &node{name: "[" + strconv.Itoa(index) + "]", step: n.step, parent: n, index: index, isItem: true}
		if index >= 0 && index < len(n.items) {
			b.name += " " + Shorten(Line(valueText(n.items[index])), 60)
		}
		b.open()
		n.branches = slices.Insert(n.branches, at, b)
	}
	return n.branches[at]
}

func (t *tree) add(r *journal.Record) {
	t.ledger.add(r)
	t.ended = r.Outcome != nil
	switch {
	case r.Meta != nil:
		t.runID = r.Meta.RunID
	case r.Address == "":
	case r.Merge != nil:
		t.merged(r)
	default:
		if n := t.find(r.Address); n != nil {
			t.apply(n, r)
		}
	}
}

func (t *tree) apply(n *node, r *journal.Record) {
	if n.state == pending {
		n.since = t.elapsed
	}
	n.until = t.elapsed
	switch {
	case r.Started != nil:
		n.start(r)
	case r.Result != nil:
		delete(t.flying, n)
		n.state, n.tool = checking, ""
		for _, load := range r.Result.Skills {
			n.saw(load.Name, load.Evidence)
		}
		for up := n; up != nil && !r.Reused; up = up.parent {
			up.spent = up.spent.plus(usageIn(r.Result))
		}
	case r.Decision != nil:
		n.decide(r.Decision)
	case r.Skipped != nil:
		n.state = skipped
	case r.Wait != nil:
		n.state, n.wake = waiting, r.At.Add(millis(r.Wait.DurationMs))
	case r.Question != nil:
		n.state, n.note = gated, r.Question.Text
	case r.SkillEvent != nil && r.SkillEvent.Event == "activated":
		n.saw(r.SkillEvent.Skill, "served")
	case r.Block != nil && r.Block.Kind == "branch" && !n.isItem,
		r.Ended != nil && !n.isItem && strings.HasSuffix(r.Address, "]"):
		// The branches of a `parallel` are drawn as its steps.
	case r.Block != nil:
		n.state, n.items = running, r.Block.Items
		n.open()
	case r.Ended != nil:
		n.end(r.Ended)
	}
}

func (n *node) start(r *journal.Record) {
	n.state, n.attempt, n.reused, n.executor, n.skills = running, r.Attempt, r.Reused, r.Started.ExecutorID, nil
	d := r.Started.Skills
	if d == nil {
		return
	}
	for _, skill := range d.Resolved {
		load := journal.SkillLoad{Name: skill.Name}
		if d.Delivery == "prompt" {
			load.Evidence = "embedded"
		}
		n.skills = append(n.skills, load)
	}
	for _, skill := range d.Offered {
		n.skills = append(n.skills, journal.SkillLoad{Name: skill.Name, Offered: true})
	}
}

func (n *node) saw(skill, evidence string) {
	if i := slices.IndexFunc(n.skills, func(s journal.SkillLoad) bool { return s.Name == skill }); i >= 0 {
		n.skills[i].Evidence = evidence
	}
}

func (n *node) isBlock() bool { return len(n.step.Steps) > 0 || n.step.Kind == spec.Uses }

func (n *node) decide(d *journal.Decision) {
	if d.Free && n.state != gated {
		n.free++
	}
	n.note = ""
	if d.Cause != "" {
		n.note = d.Summary
	}
	switch {
	case d.Kind == journal.Escalate:
		n.state = gated
	case d.Kind == journal.Iterate:
		n.state = running
	case d.Kind == journal.Retry:
		n.state = interrupted
	case d.Kind == journal.Stop || d.Cause != "":
		n.state = failed
	case n.isBlock():
		n.state = running
	default:
		n.state = passed
	}
}

func (n *node) end(e *journal.Ended) {
	n.state = passed
	if !e.OK {
		n.state = failed
	}
	if !n.isItem {
		return
	}
	each := n.parent
	if e.OK {
		each.good++
	} else {
		each.bad, n.note = each.bad+1, e.Error
	}
	if len(each.items) > listedItems && (e.OK || each.bad > listedFailures) {
		each.branches = slices.DeleteFunc(each.branches, func(b *node) bool { return b == n })
	}
}

func (t *tree) merged(r *journal.Record) {
	// The record is about a branch, which may have been folded away.
	block := r.Address[:max(strings.LastIndex(r.Address, "["), 0)]
	if n := t.find(block); n != nil && len(r.Merge.Conflicts) > 0 {
		n.unmerged++
	}
}

func (t *tree) progress(address string, p executor.Progress) {
	n := t.find(address)
	if n == nil || n.state != running {
		return
	}
	if p.Tool != "" {
		n.tool = Shorten(p.Tool, 1000)
	}
	if p.Loaded != "" {
		n.saw(p.Loaded, "loaded")
	}
	if p.Usage != nil {
		t.flying[n] = usageOf(p.Usage.InputTokens, p.Usage.OutputTokens, p.Usage.CostUSD)
	}
}
