package web

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
)

// followed is a run whose journal is read once, however often it is asked for.
type followed struct {
	project *loop.Project
	id, dir string

	mu       sync.Mutex
	follower *journal.Follower
	line     *timeline
	// gates are as of record gatesRev. Finding them takes a fold of the whole run.
	gates    []loop.Gate
	gatesRev int
	gatesErr error
}

func follow(p *loop.Project, dir string) *followed {
	return &followed{
		project:  p,
		id:       filepath.Base(dir),
		dir:      dir,
		follower: journal.Follow(filepath.Join(dir, journal.FileName)),
		line:     newTimeline(),
	}
}

// catchUp reads what is new. The caller holds mu.
func (f *followed) catchUp() error {
	records, err := f.follower.Next()
	for i := range records {
		f.line.add(&records[i])
	}
	return err
}

// runView is where a run stands, with the rows that have changed.
type runView struct {
	RunID       string         `json:"runId"`
	LoopID      string         `json:"loopId"`
	LoopVersion string         `json:"loopVersion"`
	Status      journal.Status `json:"status"`
	Summary     string         `json:"summary"`
	// Problem says why the journal, or the pinned loop, cannot be read to its end.
	Problem   string          `json:"problem,omitempty"`
	Legacy    bool            `json:"legacy,omitempty"`
	Parent    *journal.Parent `json:"parent,omitempty"`
	Trial     *journal.Trial  `json:"trial,omitempty"`
	StartedAt time.Time       `json:"startedAt,omitzero"`
	Budget    journal.Budget  `json:"budget"`
	Clock     int64           `json:"clock"`
	Cause     *faults         `json:"cause,omitempty"`
	Gates     []gate          `json:"gates"`
	// Doing has the latest tool call of running agents, by address.
	Doing map[string]string `json:"doing,omitempty"`
	Rev   int               `json:"rev"`
	Rows  []row             `json:"rows"`
	Drive *driveNews        `json:"drive,omitempty"`
}

// faults is what went wrong in one row.
type faults struct {
	Address string          `json:"address"`
	Error   string          `json:"error,omitempty"`
	Checks  []journal.Check `json:"checks,omitempty"`
}

type gate struct {
	loop.Gate
	Faults *faults `json:"faults"`
	// Rev must come back with an answer, so that none is given to a gate that its giver has not seen.
	Rev int `json:"rev"`
}

func (n *row) faults() *faults {
	found := &faults{Address: n.Address}
	for _, r := range n.records {
		if r.Result != nil {
			found.Error = r.Result.Error
		}
		if r.Contract != nil && n.Kind == kindAttempt {
			found.Checks = slices.DeleteFunc(slices.Clone(r.Contract.Checks),
				func(c journal.Check) bool { return c.Passed })
		}
	}
	return found
}

// ownRev is the number of the last record about the row itself.
func (n *row) ownRev() int {
	if len(n.records) == 0 {
		return 0
	}
	return n.records[len(n.records)-1].Seq
}

// view returns the run as it is now, with the rows that changed after record since.
func (f *followed) view(since int) *runView {
	f.mu.Lock()
	defer f.mu.Unlock()
	// Asked first: a driver that leaves after this has written its status by then.
	_, held := journal.Holder(f.dir)
	err := f.catchUp()
	t := f.line
	v := &runView{
		RunID:     f.id,
		Legacy:    t.legacy(),
		StartedAt: t.started,
		Budget:    t.budget,
		Clock:     t.clock,
		Rev:       t.rev,
		Gates:     []gate{},
		Rows:      []row{},
	}
	if m := t.meta; m != nil {
		v.LoopID, v.LoopVersion, v.Parent, v.Trial = m.LoopID, m.LoopVersion, m.Parent, m.Trial
	}
	f.status(v, held, err)
	if t.cause != nil && t.cause.Index > 0 && v.Status != journal.Done {
		v.Cause = t.cause.faults()
	}
	gated := false
	for _, n := range t.rows {
		if n.Rev > since || n.Index == 0 {
			v.Rows = append(v.Rows, *n)
		}
		gated = gated || n.State == waiting
		if v.Status == journal.Running && n.State == running && n.files != "" && len(v.Doing) < maxDoing {
			f.doing(v, n)
		}
	}
	if gated && err == nil && !v.Legacy && !v.Status.Finished() {
		f.addGates(v)
	}
	return v
}

func (f *followed) status(v *runView, held bool, err error) {
	t := f.line
	_, damaged := errors.AsType[*journal.DamageError](err)
	switch {
	case damaged:
		v.Status, v.Problem = history.Damaged, err.Error()
	case err != nil:
		v.Status, v.Problem = history.Unreadable, err.Error()
	case v.Legacy:
		v.Status = history.Describe(f.dir).Status
		if t.verdict != nil {
			v.Summary = t.verdict.Summary
		}
	case t.outcome != nil:
		v.Status, v.Summary = t.outcome.Status, t.outcome.Summary
	case held:
		v.Status = journal.Running
		if !t.ticked.IsZero() {
			v.Clock += max(time.Since(t.ticked).Milliseconds(), 0)
		}
	default:
		v.Status, v.Summary = journal.Interrupted, "its driver died"
	}
}

// maxDoing bounds the files that one look at a run opens.
const maxDoing = 16

func (f *followed) doing(v *runView, n *row) {
	t, err := readTranscript(f.dir, n.files+eventsSuffix, -(64 << 10))
	if err != nil {
		// A command has no events, and an agent none at first.
		return
	}
	for _, e := range slices.Backward(t.Entries) {
		if e.Kind == entryCall {
			if v.Doing == nil {
				v.Doing = map[string]string{}
			}
			v.Doing[n.Address] = brief(e.Tool + " " + e.Subject)
			return
		}
	}
}

func (f *followed) addGates(v *runView) {
	// A live run's gates cannot be answered yet, so they are not worth a fold for each record.
	if v.Status == journal.Running {
		return
	}
	if f.gatesRev != f.line.rev || f.gatesErr != nil {
		var result *loop.Result
		f.gates, f.gatesRev = nil, f.line.rev
		if result, f.gatesErr = f.project.Inspect(f.id); f.gatesErr != nil {
			v.Problem = f.gatesErr.Error()
			return
		}
		f.gates = result.Gates
	}
	for _, g := range f.gates {
		if n := f.line.byAddress[g.Address]; n != nil {
			v.Gates = append(v.Gates, gate{g, n.faults(), n.ownRev()})
		}
	}
}

// maxRecords bounds the records shown for one row. Only a long `repeat` has more.
const maxRecords = 400

// rowView is all that the journal says of one row.
type rowView struct {
	Records []*journal.Record `json:"records"`
	// Omitted counts the records left out after the first.
	Omitted int        `json:"omitted,omitempty"`
	Files   []evidence `json:"files"`
}

func (f *followed) row(address string) (*rowView, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	// The run's own view reports damage. The records before it are good.
	_ = f.catchUp()
	n := f.line.byAddress[address]
	if n == nil {
		return nil, notFound(fmt.Errorf("run %s has not reached %q", f.id, address))
	}
	v := &rowView{
		Records: append([]*journal.Record{}, n.records...),
		Omitted: max(len(n.records)-maxRecords, 0),
		Files:   f.evidence(n),
	}
	if v.Omitted > 0 {
		v.Records = slices.Delete(v.Records, 1, 1+v.Omitted)
	}
	return v, nil
}
