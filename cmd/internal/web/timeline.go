package web

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/journal"
)

// The kinds of row, besides those of a journal.Block.
const (
	kindRun     = "run"
	kindAttempt = "attempt"
	kindAsk     = "ask"
	kindPass    = "pass"
	kindRepeat  = "repeat"
	// kindStep is a step that was skipped, or held up before its first attempt.
	kindStep = "step"
)

// The states of a row.
const (
	running  = "running"
	checking = "checking"
	waiting  = "waiting" // for a person
	passed   = "passed"
	approved = "approved"
	failed   = "failed"
	skipped  = "skipped"
	// again is work that ran once more through no failure of its own.
	again = "again"
)

// usage never lets an unknown cost pass for zero: Unpriced counts those attempts.
type usage struct {
	Tokens   int     `json:"tokens,omitempty"`
	USD      float64 `json:"usd,omitempty"`
	Unpriced int     `json:"unpriced,omitempty"`
}

// row is one line of a timeline: the run, a block, a pass, a branch or an attempt.
type row struct {
	// A row comes after its Parent, which is an Index. The run is row 0.
	Index   int    `json:"i"`
	Parent  int    `json:"parent"`
	Address string `json:"address"`
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	State   string `json:"state"`
	Note    string `json:"note,omitempty"`
	// Start and End are milliseconds on the run's clock, which stands still while it has no driver.
	Start int64 `json:"start"`
	End   int64 `json:"end"`
	// Rev is the number of the last record that changed it.
	Rev      int                 `json:"rev"`
	Attempt  int                 `json:"attempt,omitempty"`
	Executor string              `json:"executor,omitempty"`
	Skills   []journal.SkillLoad `json:"skills,omitempty"`
	Items    int                 `json:"items,omitempty"`
	// Wrote says that it, or a row in it, changed the tree.
	Wrote  bool `json:"wrote,omitempty"`
	Reused bool `json:"reused,omitempty"`
	usage

	records []*journal.Record
	items   []json.RawMessage
	files   string
	pass    *row
	// faulted is the note of an attempt that failed.
	faulted string
}

// timeline folds records into rows. It needs no pinned loop, so it also shows
// a damaged run and one of the Node.js tool.
type timeline struct {
	rows      []*row
	byAddress map[string]*row
	// latest has each step's newest row, by its address without "#n".
	latest map[string]*row
	// writer has the last attempt to name an evidence file. The Node.js tool reuses names.
	writer map[string]*row

	rev     int
	meta    *journal.Meta
	budget  journal.Budget
	outcome *journal.Outcome
	// cause is the row that stopped the run, and verdict its latest decision.
	cause           *row
	verdict         *journal.Decision
	clock           int64
	started, ticked time.Time
}

func newTimeline() *timeline {
	root := &row{Kind: kindRun, State: running}
	return &timeline{
		rows:      []*row{root},
		byAddress: map[string]*row{"": root},
		latest:    map[string]*row{},
		writer:    map[string]*row{},
	}
}

func (t *timeline) legacy() bool { return t.meta != nil && t.meta.Format == 0 }

// tick keeps the clock that a time budget is held to.
func (t *timeline) tick(r *journal.Record) {
	switch {
	case r.Reused:
	case t.ticked.IsZero() || r.EndsWait():
		t.ticked = r.At
	case r.At.After(t.ticked):
		t.clock, t.ticked = t.clock+r.At.Sub(t.ticked).Milliseconds(), r.At
	}
}

// at returns the row of an address, and makes it and those around it if they are new.
func (t *timeline) at(address string) *row {
	if n := t.byAddress[address]; n != nil {
		return n
	}
	n := &row{Address: address, Kind: kindStep, State: running, Start: t.clock}
	var parent *row
	if cut := strings.LastIndexByte(address, '['); cut > 0 && strings.HasSuffix(address, "]") {
		parent = t.rows[0]
		if !t.legacy() {
			parent = t.at(address[:cut])
		}
		n.within(parent, address[cut+1:len(address)-1])
	} else {
		step, _, _ := strings.Cut(address, "#")
		cut := strings.LastIndexByte(step, '/')
		parent, n.Name = t.at(step[:max(cut, 0)]), step[cut+1:]
		if before := t.latest[step]; before != nil && before.State == waiting {
			// Only a larger budget opens a gate with no decision.
			before.State, before.Rev = again, t.rev
			if before.faulted != "" {
				before.State, before.Note = failed, before.faulted
			}
		}
		t.latest[step] = n
	}
	n.Index, n.Parent = len(t.rows), parent.Index
	t.rows, t.byAddress[address] = append(t.rows, n), n
	return n
}

// within makes n a pass or a branch of a block.
func (n *row) within(block *row, number string) {
	if block.Kind == kindRepeat || block.Kind == kindRun {
		n.Kind, n.Name, block.pass = kindPass, "pass "+number, n
		return
	}
	n.Kind, n.Name = "branch", "branch "+number
	if i, err := strconv.Atoi(number); err == nil && i >= 0 && i < len(block.items) {
		text := string(block.items[i])
		// Any item but a string is shown as its JSON.
		_ = json.Unmarshal(block.items[i], &text)
		n.Name = "[" + number + "] " + brief(text)
	}
}

func (t *timeline) add(r *journal.Record) {
	t.rev++
	t.tick(r)
	n := t.at(r.Address)
	n.records = append(n.records, r)
	var used usage
	switch {
	case r.Meta != nil:
		t.meta, t.budget, t.started, n.Name = r.Meta, r.Meta.Budget, r.At, r.Meta.LoopID
	case r.Resumed != nil:
		t.outcome, t.budget = nil, *cmp.Or(r.Resumed.Budget, &t.budget)
	case r.Outcome != nil:
		t.outcome = r.Outcome
	case r.Result != nil:
		used = t.result(n, r)
	case r.Decision != nil:
		t.decide(n, r.Decision)
	default:
		n.apply(r)
	}
	wrote := r.Effects != nil && len(r.Effects.Observation.Changed) > 0 || r.Merge != nil && len(r.Merge.Changed) > 0
	for ; ; n = t.rows[n.Parent] {
		n.Rev, n.End, n.Wrote = t.rev, t.clock, n.Wrote || wrote
		n.usage = usage{n.Tokens + used.Tokens, n.USD + used.USD, n.Unpriced + used.Unpriced}
		if n.Index == 0 {
			return
		}
	}
}

func (n *row) apply(r *journal.Record) {
	switch {
	case r.Started != nil:
		n.Kind, n.Attempt, n.Executor, n.Reused, n.files = kindAttempt, r.Attempt, r.Started.ExecutorID, r.Reused, r.Started.Files
		if d := r.Started.Skills; d != nil {
			for i, skill := range slices.Concat(d.Resolved, d.Offered) {
				n.Skills = append(n.Skills, journal.SkillLoad{Name: skill.Name, Offered: i >= len(d.Resolved)})
			}
		}
	case r.Question != nil:
		n.Kind, n.State, n.Note = kindAsk, waiting, brief(r.Question.Text)
	case r.Skipped != nil:
		n.State, n.Note = skipped, brief(r.Skipped.Condition+" is false")
	case r.Wait != nil:
		n.Note = brief("waits " + (time.Duration(r.Wait.DurationMs) * time.Millisecond).String() + ": " + r.Wait.Reason)
	case r.Block != nil:
		n.Kind, n.State, n.Note, n.items, n.Items = r.Block.Kind, running, "", r.Block.Items, len(r.Block.Items)
	case r.Ended != nil && r.Ended.OK:
		n.State = passed
	case r.Ended != nil:
		n.State, n.Note = failed, brief(r.Ended.Error)
	case r.Merge != nil && len(r.Merge.Conflicts) > 0:
		n.Note = brief("not merged: conflicts in " + strings.Join(r.Merge.Conflicts, ", "))
	}
}

func (t *timeline) result(n *row, r *journal.Record) (used usage) {
	n.State = checking
	if len(r.Result.Skills) > 0 {
		n.Skills = r.Result.Skills
	}
	if t.legacy() {
		for _, e := range r.Result.Evidence {
			t.writer[e.Path] = n
		}
	}
	u := r.Result.Usage
	switch {
	case r.Reused:
		return usage{}
	case u.CostUSD == nil:
		return usage{Tokens: u.InputTokens + u.OutputTokens, Unpriced: 1}
	}
	return usage{Tokens: u.InputTokens + u.OutputTokens, USD: *u.CostUSD}
}

func (t *timeline) decide(n *row, d *journal.Decision) {
	t.verdict = d
	if t.cause == nil && d.Kind == journal.Stop && d.Cause != "" {
		t.cause = n
	}
	if t.legacy() && d.Kind == journal.Escalate {
		t.cause = n
	}
	why := ""
	if d.Cause != "" {
		why = brief(strings.TrimLeft(strings.TrimPrefix(d.Summary, n.Address), ": "))
	}
	state := stateAfter(d, n.State == waiting)
	if pass := n.pass; pass != nil && pass.State == running && n.Kind == kindRepeat {
		pass.State, pass.Note, pass.Rev = state, brief(d.RetryHint), t.rev
		if state == waiting {
			pass.State = again
		}
	}
	if n.Kind == kindAttempt || n.Kind == kindAsk || n.Kind == kindStep {
		n.State, n.Note = state, cmp.Or(why, n.Note)
		if d.Cause == journal.CauseFailed {
			n.faulted = why
		}
		return
	}
	// A block goes on until its own last record.
	n.State, n.Note = running, why
	if state == waiting {
		n.State = waiting
	}
}

func stateAfter(d *journal.Decision, answered bool) string {
	switch {
	case d.Kind == journal.Escalate:
		return waiting
	case d.Kind == journal.Iterate, d.Kind == journal.Retry && !answered && d.Cause != journal.CauseFailed:
		return again
	case d.Kind == journal.Retry, d.Cause != "":
		return failed
	case answered:
		return approved
	}
	return passed
}

// brief is the start of a text, on one line.
func brief(text string) string {
	const limit = 200
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strings.Join(strings.Fields(text), " ")
}
