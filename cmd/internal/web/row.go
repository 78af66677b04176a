package web

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/vernier-loops/vernier/internal/transcript"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
)

// row is a history.Row as the page gets it.
type row struct {
	// A row comes after its Parent, which is an Index. The run is row 0.
	Index   int           `json:"i"`
	Parent  int           `json:"parent"`
	Address string        `json:"address"`
	Kind    history.Kind  `json:"kind"`
	Name    string        `json:"name"`
	Status  history.State `json:"status"`
	// State is Status in the words of the first release.
	State history.State `json:"state"`
	Note  string        `json:"note,omitempty"`
	// Until is the end of the wait of a row that is waiting.
	Until time.Time `json:"until,omitzero"`
	// Start and End are milliseconds on the clock of the time budget.
	Start    int64               `json:"start"`
	End      int64               `json:"end"`
	Rev      int                 `json:"rev"`
	Attempt  int                 `json:"attempt,omitempty"`
	Executor string              `json:"executor,omitempty"`
	Skills   []journal.SkillLoad `json:"skills,omitempty"`
	Items    int                 `json:"items,omitempty"`
	Wrote    bool                `json:"wrote,omitempty"`
	Reused   bool                `json:"reused,omitempty"`
	Tokens   int                 `json:"tokens,omitempty"`
	USD      float64             `json:"usd,omitempty"`
	Unpriced int                 `json:"unpriced,omitempty"`
	// DiffRev and Uncounted are as in history.Row.
	DiffRev   int `json:"diffRev,omitempty"`
	Uncounted int `json:"uncounted,omitempty"`
	// Failed marks an attempt that failed, also if it now waits for a person or was approved.
	Failed bool `json:"failed,omitempty"`
	// DiffOf is the address of its step, if it has changes out of scope that earlier attempts have left.
	DiffOf string `json:"diffOf,omitempty"`
}

func hasFailed(r *history.Row) bool {
	if r.Kind != history.KindAttempt || r.Judged == nil || r.State == history.Passed {
		return false
	}
	return r.State == history.Failed || r.Judged.Cause == journal.CauseFailed || r.Judged.Cause == journal.CauseScope
}

// inheritsOutOfScope reports whether an attempt answers for changes out of scope that an earlier one has left.
func inheritsOutOfScope(r *history.Row) bool {
	outOfScope := func(r *journal.Record) bool { return r.Effects != nil && len(r.Effects.Observation.Unexpected) > 0 }
	if r.Previous == nil || !slices.ContainsFunc(r.Records, outOfScope) {
		return false
	}
	for earlier := r.Previous; earlier != nil; earlier = earlier.Previous {
		if slices.ContainsFunc(earlier.Records, func(r *journal.Record) bool { return r.Rollback != nil }) {
			return false
		}
		if slices.ContainsFunc(earlier.Records, outOfScope) {
			return true
		}
	}
	return false
}

// releasedStates has the states that the field "state" spells in another way. There "waiting" is for a person.
var releasedStates = map[history.State]history.State{history.NeedsHuman: "waiting", history.Waiting: history.Again}

func rowOf(r *history.Row) row {
	shown := row{
		Index: r.Index, Address: r.Address, Kind: r.Kind, Name: transcript.Brief(r.Name),
		Status: r.State, State: cmp.Or(releasedStates[r.State], r.State), Note: transcript.Brief(r.Note),
		Start: r.StartMs, End: r.StartMs + r.Spent.TimeMs, Rev: r.Rev,
		Skills: r.Skills, Items: len(r.Items), Wrote: r.Wrote, Reused: r.Reused,
		Tokens: r.Spent.Tokens, USD: r.Spent.USD, Unpriced: r.Spent.Unpriced,
		DiffRev: r.DiffRev, Uncounted: r.Uncounted, Failed: hasFailed(r),
	}
	if inheritsOutOfScope(r) {
		shown.DiffOf = r.Step
	}
	if r.Parent != nil {
		shown.Parent = r.Parent.Index
	}
	if r.Started != nil {
		shown.Attempt, shown.Executor = r.Number, r.Started.ExecutorID
	}
	if r.State == history.Waiting {
		shown.Until = r.Until
	}
	return shown
}

// faults is what went wrong in one row.
type faults struct {
	Address string          `json:"address"`
	Error   string          `json:"error,omitempty"`
	Checks  []journal.Check `json:"checks,omitempty"`
}

func faultsOf(r *history.Row) *faults {
	found := &faults{Address: r.Address}
	if r.Result != nil {
		found.Error = r.Result.Error
	}
	if r.Contract != nil && r.Kind == history.KindAttempt {
		passed := func(c journal.Check) bool { return c.Passed }
		found.Checks = slices.DeleteFunc(slices.Clone(r.Contract.Checks), passed)
	}
	return found
}

// maxRecords bounds the records shown for one row. Only a long `repeat` has more.
const maxRecords = 400

// rowView is all that the journal says of one row.
type rowView struct {
	Records []*journal.Record `json:"records"`
	// Omitted counts the records left out after the first.
	Omitted int        `json:"omitted,omitempty"`
	Files   []evidence `json:"files"`
	// Answer is the Markdown of an agent's answer.
	Answer []node `json:"answer,omitempty"`
}

func (f *followed) row(address string) (*rowView, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	// The run's own view reports damage. The records before it are good.
	_ = f.catchUp()
	r := f.timeline.Row(address)
	if r == nil {
		return nil, notFound(fmt.Errorf("run %s has not reached %q", f.id, address))
	}
	v := &rowView{
		Records: append([]*journal.Record{}, r.Records...),
		Omitted: max(len(r.Records)-maxRecords, 0),
		Files:   f.evidence(r),
	}
	if r.IsAgent() && r.Result != nil {
		v.Answer = parseMarkdown(r.Result.Text)
	}
	if v.Omitted > 0 {
		v.Records = slices.Delete(v.Records, 1, 1+v.Omitted)
	}
	return v, nil
}
