package history

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
)

// Kind says what a Row stands for. A block's row has the kind of its journal.Block.
type Kind string

// The kinds of row.
const (
	KindRun     Kind = "run"
	KindAttempt Kind = "attempt"
	KindAsk     Kind = "ask"
	KindStep    Kind = "step" // a step that was skipped, or held up before its first attempt
	KindRepeat  Kind = stored.BlockRepeat
	KindPass    Kind = "pass"             // of a `repeat`
	KindBranch  Kind = stored.BlockBranch // of an `each` or a `parallel`
)

// State is where a Row stands, as of the last record. Without a driver, one that is under way gets no further.
type State string

// The states of a row.
const (
	Running    State = "running"
	Checking   State = "checking"    // it has its result, and no decision yet
	Waiting    State = "waiting"     // for a time to pass, as after a rate limit
	NeedsHuman State = "needs_human" // a question or an escalation waits for a person
	Passed     State = "passed"
	Approved   State = "approved" // a person accepted it
	Failed     State = "failed"
	Again      State = "again" // it runs once more, through no failure of its own
	Skipped    State = "skipped"
)

// Row is one part of a Timeline: the run, a block, a pass, a branch, an attempt or a question.
type Row struct {
	// Index counts rows from 0, in the order in which they began.
	Index int
	// Parent is the row around it. Previous is the same step's row before it, such as a failed attempt.
	Parent, Previous *Row
	Kind             Kind
	// Address is as in its records, and Step is that without the attempt's number.
	Address, Step string
	// Name is a step's own id, or such as "pass 2" or "[0] first item".
	Name string
	// Number is that of an attempt, a pass or a branch.
	Number int

	State State
	// Note says why it is in that state, if there is anything to say.
	Note string
	// StartMs is on the clock of the time budget.
	StartMs int64
	// Spent includes the rows inside it. Its time runs from StartMs to the last record of any of them.
	Spent Spent
	// Uncounted is the number of attempts of agents whose tokens Spent lacks, as they reported none.
	Uncounted int
	// Rev is the Timeline's when the row last changed, and DiffRev when a file in its diff last did.
	Rev, DiffRev int
	// Wrote says that it, or a row inside it, changed a file. Reused marks an attempt that a fork took over.
	Wrote, Reused bool

	// Started, Result and Contract are those of an attempt, as far as it has come.
	Started  *journal.Started
	Result   *journal.Result
	Contract *journal.Contract
	// Skills are those that an attempt was bound to or offered, with the evidence so far.
	Skills []journal.SkillLoad
	// Judged is its first decision, and Decision its latest, which may follow a person's answer.
	Judged, Decision *journal.Decision
	// Wait is the wait that followed an attempt, and Until its end.
	Wait  *journal.Wait
	Until time.Time

	// Setup is set while the tree of the run, or of a branch, is being set up.
	Setup *journal.SetupStarted
	// Items is the list of an `each`.
	Items []json.RawMessage
	// Passed, Failed and Conflicts count a block's branches: by how they ended, and those that did not merge.
	Passed, Failed, Conflicts int

	// Records are its own, if the Timeline keeps them.
	Records []*journal.Record

	// pass is the latest pass of a `repeat`, and inside has the other rows whose Parent it is.
	pass   *Row
	inside []*Row
	// accepted marks a failure that a person has approved, and conflicted a branch that did not merge.
	accepted, conflicted bool
	// itemIndex is a branch's place in its block's Items. One that runs again has that of the first.
	itemIndex int
	// said is the start of the latest answer of an agent in it.
	said string
}

// IsAgent reports whether the row is an attempt of an agent.
func (row *Row) IsAgent() bool {
	return row.Started != nil &&
		row.Started.ExecutorID != journal.ScriptExecutor && row.Started.ExecutorID != journal.MemoryExecutor
}

// IsBlock reports whether the row is one that holds others.
func (row *Row) IsBlock() bool {
	return row.Kind != KindAttempt && row.Kind != KindAsk && row.Kind != KindStep
}

// StepSpent returns when the row's step began, and what it has spent in this row and the earlier ones.
func (row *Row) StepSpent() (startMs int64, spent Spent) {
	for earlier := row; earlier != nil; earlier = earlier.Previous {
		startMs, spent = earlier.StartMs, spent.Plus(earlier.Spent)
	}
	spent.TimeMs = row.StartMs + row.Spent.TimeMs - startMs
	return startMs, spent
}

func (row *Row) start(r *journal.Record) {
	row.Kind, row.Number, row.Reused, row.Started = KindAttempt, r.Attempt, r.Reused, r.Started
	given := r.Started.Skills
	if given == nil {
		return
	}
	for _, skill := range given.Resolved {
		row.Skills = append(row.Skills, journal.SkillLoad{Name: skill.Name})
	}
	for _, skill := range given.Offered {
		row.Skills = append(row.Skills, journal.SkillLoad{Name: skill.Name, Offered: true})
	}
}

func (row *Row) noteSkill(e *journal.SkillEvent) {
	i := slices.IndexFunc(row.Skills, func(load journal.SkillLoad) bool { return load.Name == e.Skill })
	if i >= 0 && e.Event == stored.SkillActivated && row.Result == nil {
		// A reader may still hold the old list.
		row.Skills = slices.Clone(row.Skills)
		row.Skills[i].Evidence = stored.LoadServed
	}
}

func (row *Row) decide(d *journal.Decision) {
	state, why := row.stateAfter(d), row.reason(d)
	row.Judged, row.Decision = cmp.Or(row.Judged, d), d
	switch {
	case !row.IsBlock():
		row.State, row.Note = state, cmp.Or(why, row.Note)
	case state == NeedsHuman:
		row.State, row.Note = state, why
	default:
		// A block goes on until its own last record.
		row.State, row.Note = Running, why
	}
}

func (row *Row) stateAfter(d *journal.Decision) State {
	answered := row.State == NeedsHuman
	switch {
	case d.Kind == journal.Escalate:
		return NeedsHuman
	case d.Kind == journal.Iterate, d.Kind == journal.Retry && !answered && d.Cause != journal.CauseFailed:
		return Again
	case d.Kind == journal.Retry, d.Cause != "":
		return Failed
	case answered:
		return Approved
	}
	return Passed
}

// reason is the summary of a decision that has a cause, without the row's address at its start.
func (row *Row) reason(d *journal.Decision) string {
	if d.Cause == "" {
		return ""
	}
	for _, lead := range []string{row.Address, row.Step} {
		if rest, ok := strings.CutPrefix(d.Summary, lead); ok && strings.IndexAny(rest, ": ") == 0 {
			return strings.TrimLeft(rest, ": ")
		}
	}
	return d.Summary
}

// supersede settles a row that still waited when its step went on, as it does after a wait or with a larger budget.
func (row *Row) supersede(rev int) {
	if row.State != Waiting && row.State != NeedsHuman {
		return
	}
	row.State, row.Rev = Again, rev
	if row.Judged != nil && row.Judged.Cause == journal.CauseFailed {
		row.State, row.Note = Failed, row.reason(row.Judged)
	}
}

func (row *Row) end(e *journal.Ended) {
	if e.OK {
		row.State = Passed
	} else {
		row.State, row.Note = Failed, e.Error
	}
	switch {
	case row.Kind != KindBranch || row.Parent == nil:
	case e.OK:
		row.Parent.Passed++
	default:
		row.Parent.Failed++
	}
}

func (row *Row) merge(m *journal.Merge) {
	if len(m.Conflicts) > 0 && row.Parent != nil {
		row.Note = "not merged: conflicts in " + strings.Join(m.Conflicts, ", ")
		row.conflicted = true
		row.Parent.Conflicts++
	}
}
