package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/vernier-loops/vernier/internal/address"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/meter"
)

// Spent is tokens, cost and time, counted as a budget counts them.
type Spent = meter.Spent

// SpentOn returns the tokens and the cost of one attempt.
func SpentOn(u journal.Usage) Spent { return meter.Of(u) }

// Timeline describes a run, from its records alone. It needs no pinned loop, so it also describes a
// damaged run and one of the Node.js tool. The zero value is ready, and only Add changes it.
type Timeline struct {
	// Keep, set before the first record, fills Rows and each row's Records. Without it, the rows
	// inside a pass, a branch or a block are let go once that has ended.
	Keep bool
	// Rows are in the order in which they began. The run's own is the first.
	Rows []*Row

	// Meta is the first record's, and StartedAt its time.
	Meta      *journal.Meta
	StartedAt time.Time
	// Legacy marks a run of the Node.js tool.
	Legacy bool
	// Workdir and Budget are those in force, after any resume.
	Workdir string
	Budget  journal.Budget
	// Outcome is how the last driver left the run. It is nil while one is at work, or if it was killed.
	Outcome *journal.Outcome
	// Latest is the last attempt or question to begin, and Cause the row that stopped the run.
	Latest, Cause *Row
	// Notes are what people have told its agents, oldest first.
	Notes []Note
	// Rev counts the records.
	Rev int

	artifacts artifactVersions
	failures  failureCounter
	meter     meter.Meter
	root      *Row
	// byAddress finds a row, and byStep the latest row of a step.
	byAddress, byStep map[string]*Row
	// made counts the rows, also those that were let go.
	made int
	// waits has the rows that are Waiting, and gates those that need a person.
	waits, gates []*Row
}

// Add takes the next record, and returns the row that it is about.
func (t *Timeline) Add(r *journal.Record) *Row {
	t.Rev++
	added := t.meter.Add(r)
	row := t.apply(r)
	t.artifacts.add(r)
	if t.Keep {
		row.Records = append(row.Records, new(*r))
	}
	if t.Legacy {
		t.Outcome = legacyOutcome(r.Decision)
	}
	wrote := r.Effects != nil && len(r.Effects.Observation.Changed) > 0 || r.Merge != nil && len(r.Merge.Changed) > 0
	uncounted := r.Result != nil && !r.Reused && row.IsAgent() && lacksTokens(r.Result.Usage)
	for around := row; around != nil; around = around.Parent {
		around.Rev = t.Rev
		if wrote || r.Rollback != nil {
			around.DiffRev = t.Rev
		}
		if uncounted {
			around.Uncounted++
		}
		around.Wrote = around.Wrote || wrote
		around.Spent = around.Spent.Plus(added)
		around.Spent.TimeMs = t.meter.TimeMs - around.StartMs
	}
	return row
}

// lacksTokens is false for an attempt that is known to have been free.
func lacksTokens(u journal.Usage) bool {
	return u.InputTokens+u.OutputTokens == 0 && (u.CostUSD == nil || *u.CostUSD > 0)
}

// apply changes the timeline and the record's own row, which it returns.
func (t *Timeline) apply(r *journal.Record) *Row {
	if !r.Known() {
		// A later version wrote it. It is listed with its row, if there is one, and changes nothing.
		return cmp.Or(t.Row(r.Address), t.Run())
	}
	row := t.rowAt(address.Address(r.Address))
	//exhaustive:enforce
	switch r.Type {
	case journal.TypeMeta:
		t.Meta, t.StartedAt, t.Workdir, t.Budget = r.Meta, r.At, r.Meta.Workdir, r.Meta.Budget
		t.Legacy = r.Meta.Format == 0 && r.Sum == ""
		row.Name = r.Meta.LoopID
	case journal.TypeResumed:
		t.Outcome = nil
		t.Workdir = cmp.Or(r.Resumed.Workdir, t.Workdir)
		t.Budget = *cmp.Or(r.Resumed.Budget, &t.Budget)
	case journal.TypeStatus:
		t.Outcome = r.Outcome
	case journal.TypeStepStarted:
		if row.Started != nil {
			// The Node.js tool gives an attempt that it runs again the same number.
			row = t.newRow(address.Address(r.Address))
		}
		row.start(r)
		t.Latest = row
	case journal.TypeNote:
		t.addNote(r)
	case journal.TypeNoteDelivered:
		t.addNoteDelivery(r)
	case journal.TypeSkill:
		row.noteSkill(r.SkillEvent)
	case journal.TypeStepResult:
		row.State, row.Result = Checking, r.Result
		if len(r.Result.Skills) > 0 {
			row.Skills = r.Result.Skills
		}
		noteAnswer(row)
	case journal.TypeContract:
		row.Contract = r.Contract
	case journal.TypeDecision:
		t.decide(row, r.Decision)
	case journal.TypeWait:
		wait := time.Duration(r.Wait.DurationMs) * time.Millisecond
		row.State, row.Wait, row.Until = Waiting, r.Wait, r.At.Add(wait)
		row.Note = "waits " + wait.String() + ": " + r.Wait.Reason
		t.waits = append(t.waits, row)
		if row.pass != nil {
			row.pass.State, row.pass.Rev = Waiting, t.Rev
		}
	case journal.TypeWaitEnded:
		row.State, row.Note = Again, "its wait was ended"
		if row.Kind == KindRepeat {
			row.State, row.Note = Running, ""
		}
	case journal.TypeCheckpoint:
		if row.State == Waiting {
			// The pause of a repeat is over, and its `while` is tested.
			row.State, row.Note = Running, ""
		}
	case journal.TypeQuestion:
		row.Kind, row.State, row.Note = KindAsk, NeedsHuman, r.Question.Text
		t.Latest = row
	case journal.TypeSkipped:
		row.State, row.Note = Skipped, r.Skipped.Condition+" is false"
	case journal.TypeBlockStarted:
		row.Kind, row.State, row.Note, row.Items = Kind(r.Block.Kind), Running, "", r.Block.Items
		if r.Block.Held {
			row.State, row.Note = Again, "it failed, and waits for its turn"
		}
		if first := t.Row(r.Block.Again); r.Block.Again != "" && first != nil {
			t.replaceBranch(first, row)
		}
	case journal.TypeBlockEnded:
		row.end(r.Ended)
		t.letGoInside(row)
	case journal.TypeSetupStarted, journal.TypeSetupEnded:
		row.Setup = r.SetupStarted
	case journal.TypeMerge:
		row.merge(r.Merge)
	case journal.TypeAnswer:
		// After any other verdict, the decision that follows changes the row.
		if r.Answer.Verdict == journal.Recheck {
			row.State, row.Note = Checking, ""
		}
		if r.Answer.Verdict == journal.Approve {
			t.failures.addApproval(row)
		}
	case journal.TypeArtifactsEdited:
		// Add notes the versions of artifacts, whichever record gives them.
	case journal.TypeEffects, journal.TypeRollback, journal.TypeRollbackRequested,
		journal.TypeRebind, journal.TypeReload, journal.TypeRedo:
	}
	t.waits = slices.DeleteFunc(t.waits, func(row *Row) bool { return row.State != Waiting })
	if row.State == NeedsHuman && (r.Question != nil || r.Decision != nil) && !slices.Contains(t.gates, row) {
		t.gates = append(t.gates, row)
	}
	t.gates = slices.DeleteFunc(t.gates, func(row *Row) bool { return row.State != NeedsHuman })
	return row
}

func (t *Timeline) decide(row *Row, d *journal.Decision) {
	stops := d.Kind == journal.Stop && d.Cause != ""
	// A run of the Node.js tool ends when it escalates.
	if stops && t.Cause == nil || t.Legacy && d.Kind == journal.Escalate {
		t.Cause = row
	}
	if pass := row.pass; row.Kind == KindRepeat && pass != nil && (pass.State == Running || pass.State == Waiting) {
		pass.State, pass.Note, pass.Rev = row.stateAfter(d), d.RetryHint, t.Rev
		if pass.State == NeedsHuman {
			pass.State = Again
		}
	}
	row.decide(d)
	if !t.Legacy {
		t.failures.keep = t.Keep
		t.failures.addDecision(row, d)
	}
}

// replaceBranch notes that a branch whose merge conflicted runs again. Only the new one counts from here on.
func (t *Timeline) replaceBranch(first, again *Row) {
	again.Name, again.itemIndex = first.Name, first.itemIndex
	first.State, first.Rev, first.conflicted = Again, t.Rev, false
	first.Parent.Passed--
	first.Parent.Conflicts--
	t.failures.parts[blockOf(first)]--
}

// legacyOutcome is how a run of the Node.js tool stands if its last record has this decision, or none.
func legacyOutcome(d *journal.Decision) *journal.Outcome {
	switch {
	case d == nil:
	case d.Kind == journal.Escalate:
		return &journal.Outcome{Status: journal.NeedsHuman, Summary: d.Summary}
	case d.Kind == journal.Stop && d.Cause == "":
		return &journal.Outcome{Status: journal.Done, Summary: d.Summary}
	case d.Kind == journal.Stop:
		return &journal.Outcome{Status: journal.Stopped, Summary: d.Summary}
	}
	return nil
}

// Run returns the row of the run as a whole.
func (t *Timeline) Run() *Row {
	if t.root == nil {
		t.root = &Row{Kind: KindRun, State: Running}
		t.byAddress, t.byStep = map[string]*Row{}, map[string]*Row{}
		t.register(t.root)
	}
	return t.root
}

// Row returns the row at an address, or nil.
func (t *Timeline) Row(address string) *Row { return t.byAddress[address] }

// Status says where the run stands, and why. Held says that a driver holds its lock, as journal.Holder tells.
func (t *Timeline) Status(held bool) (status journal.Status, summary string) {
	switch {
	case !held && t.onPool():
		return journal.Running, "it was running on its pool when this copy was pulled"
	case t.Outcome != nil:
		return t.Outcome.Status, t.Outcome.Summary
	case held && !t.Legacy:
		return journal.Running, ""
	}
	return journal.Interrupted, "the vernier process that ran it ended unexpectedly"
}

// onPool reports whether the records are those of a pool's run that has neither ended nor parked.
func (t *Timeline) onPool() bool {
	if t.Meta == nil || t.Meta.Repository == nil {
		return false
	}
	return t.Outcome == nil || t.Outcome.Status == journal.Interrupted && t.Waiting() != nil
}

// ClockMs returns what the clock of the time budget shows now, if the run's driver is still there.
func (t *Timeline) ClockMs(now time.Time) int64 {
	if t.Outcome != nil || t.onPool() {
		return t.meter.TimeMs
	}
	return t.meter.TimeMsAt(now)
}

// FirstWait returns the Waiting row whose wait ends first, or nil.
func (t *Timeline) FirstWait() *Row {
	if len(t.waits) == 0 {
		return nil
	}
	return slices.MinFunc(t.waits, func(a, b *Row) int { return a.Until.Compare(b.Until) })
}

// Waiting returns the wait that ends first, if no step has anything to do until then.
func (t *Timeline) Waiting() *journal.Waiting {
	row := t.FirstWait()
	ending := t.Cause != nil || t.Outcome != nil && t.Outcome.Status.Finished()
	if row == nil || t.meter.Working() > len(t.waits) || ending {
		return nil
	}
	return &journal.Waiting{Until: row.Until, Reason: row.Wait.Reason}
}
