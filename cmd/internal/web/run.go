package web

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/secret"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/internal/transcript"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
)

// followed is a run whose journal is read once, however often it is asked for.
type followed struct {
	project *loop.Project
	id, dir string
	// handingOn is held while the run is between two drivers, when it would look interrupted.
	handingOn sync.RWMutex

	mu       sync.Mutex
	follower *journal.Follower
	timeline history.Timeline
	// lastWriter has the last attempt to name an evidence file, in a run of the Node.js tool, which reuses names.
	lastWriter map[string]*history.Row
	// rollbacks says where changes were undone.
	rollbacks []journal.Place
	// gates are as of gatesAt. Finding them takes a fold of the whole run, so a
	// record of a branch that is at work must not make them stale.
	gates    []gate
	gatesAt  gateRows
	gatesErr error
	// secrets are found when the first file is shown.
	secrets *secret.Set
}

// gateRows changes whenever a run's gates can have: it sums up the rows that wait for a person, and the budget.
type gateRows struct {
	count, lastRev int
	budget         journal.Budget
}

func follow(p *loop.Project, dir string) *followed {
	folder := runfolder.Folder(dir)
	f := &followed{project: p, id: folder.ID(), dir: dir, follower: journal.Follow(folder.Journal())}
	f.timeline.Keep, f.lastWriter = true, map[string]*history.Row{}
	return f
}

// catchUp reads what is new. The caller holds mu.
func (f *followed) catchUp() error {
	records, err := f.follower.Next()
	for i := range records {
		r := &records[i]
		row := f.timeline.Add(r)
		if r.Rollback != nil {
			f.rollbacks = append(f.rollbacks, r.Place)
		}
		if f.timeline.Legacy && r.Result != nil {
			for _, e := range r.Result.Evidence {
				f.lastWriter[e.Path] = row
			}
		}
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
	About       string         `json:"about,omitempty"`
	history.Failures
	// FailedParts are the first of those failures, by name.
	FailedParts []history.Failure `json:"failedParts,omitempty"`
	// Warnings are those with which the run ended, and OffBranch is its work that its branch lacks.
	Warnings  []string            `json:"warnings,omitempty"`
	OffBranch []journal.OffBranch `json:"offBranch,omitempty"`
	Branch    string              `json:"branch,omitempty"`
	Waiting   *journal.Waiting    `json:"waiting,omitempty"`
	// Agents are the ids of the steps that can be sent a note.
	Agents []string       `json:"agents,omitempty"`
	Notes  []history.Note `json:"notes,omitempty"`
	// Pool marks the copy of a run on a pool, which only the pool can steer.
	Pool bool `json:"pool,omitempty"`
	// Problem says why the journal, or the pinned loop, cannot be read to its end.
	Problem   string             `json:"problem,omitempty"`
	Legacy    bool               `json:"legacy,omitempty"`
	Parent    *journal.Parent    `json:"parent,omitempty"`
	Trial     *journal.Trial     `json:"trial,omitempty"`
	StartedAt time.Time          `json:"startedAt,omitzero"`
	Budget    journal.Budget     `json:"budget"`
	Clock     int64              `json:"clock"`
	Cause     *faults            `json:"cause,omitempty"`
	Gates     []gate             `json:"gates"`
	Artifacts []history.Artifact `json:"artifacts,omitempty"`
	// Doing has the latest tool call of running agents, by address.
	Doing map[string]string `json:"doing,omitempty"`
	Rev   int               `json:"rev"`
	Rows  []row             `json:"rows"`
	Drive *driveNews        `json:"drive,omitempty"`

	spent history.Spent
}

type gate struct {
	loop.Gate
	Faults *faults `json:"faults"`
	// Rev must come back with an answer, so that none is given to a gate that its giver has not seen.
	Rev int `json:"rev"`
	// Title names it for a person, with the value of the item that it is in.
	Title string `json:"title,omitempty"`
	// DiffOf is the address of its step, if an earlier attempt has changed files. An approval accepts those too.
	DiffOf string `json:"diffOf,omitempty"`
	// Markdown is that of a question of several lines.
	Markdown []node `json:"markdown,omitempty"`
}

// noRows is a record after which no row has changed.
const noRows = math.MaxInt

// view returns the run as it is now, with the rows that changed after record since.
func (f *followed) view(since int) *runView {
	f.mu.Lock()
	defer f.mu.Unlock()
	// Asked first: a driver that leaves after this has written its status by then.
	_, held := journal.Holder(f.dir)
	err := f.catchUp()
	v, t := f.overview(held, err), &f.timeline
	if since == 0 {
		v.Rows = make([]row, 0, len(t.Rows))
	}
	gated := gateRows{budget: t.Budget}
	for _, r := range t.Rows {
		if r.Rev > since || r.Kind == history.KindRun {
			v.Rows = append(v.Rows, rowOf(r))
		}
		if r.State == history.NeedsHuman {
			gated.count++
			gated.lastRev = max(gated.lastRev, r.Rev)
		}
		if v.Status == journal.Running && r.State == history.Running && r.Started != nil && len(v.Doing) < maxDoing {
			f.doing(v, r)
		}
	}
	if t.Outcome != nil && len(t.Outcome.Secrets) > 0 {
		// No step has that gate.
		gated.count, gated.lastRev = gated.count+1, t.Rev
	}
	if gated.count > 0 && err == nil && !v.Legacy && !v.Status.Finished() {
		f.addGates(v, gated)
	}
	return v
}

// overview returns a view with no rows. Err is what ended the reading of the journal.
func (f *followed) overview(held bool, err error) *runView {
	t := &f.timeline
	v := &runView{
		RunID: f.id, Legacy: t.Legacy, StartedAt: t.StartedAt, Budget: t.Budget, Clock: t.Run().Spent.TimeMs,
		Rev: t.Rev, Gates: []gate{}, Failures: t.Failures(), Artifacts: t.Artifacts(f.dir),
		About: t.About(), Waiting: t.Waiting(), Agents: agentSteps(t), spent: t.Run().Spent,
		// The timeline goes on changing its own list once the lock is released.
		Notes: slices.Clone(t.Notes),
	}
	if m := t.Meta; m != nil {
		v.LoopID, v.LoopVersion, v.Parent, v.Trial = m.LoopID, m.LoopVersion, m.Parent, m.Trial
		v.Pool = m.Repository != nil
		if m.Worktree != nil {
			v.Branch = m.Worktree.Branch
		}
	}
	if t.Outcome != nil {
		v.Warnings, v.OffBranch = t.Outcome.Warnings, t.Outcome.OffBranch
	}
	_, damaged := errors.AsType[*journal.DamageError](err)
	switch {
	case damaged:
		v.Status, v.Problem = history.Damaged, err.Error()
	case err != nil:
		v.Status, v.Problem = history.Unreadable, err.Error()
	default:
		v.Status, v.Summary = t.Status(held)
	}
	if v.Status == journal.Running {
		v.Clock = t.ClockMs(time.Now())
	} else if v.Failed > 0 {
		parts := t.FailedParts()
		v.FailedParts = parts[:min(len(parts), maxFailedParts)]
	}
	if t.Cause != nil && t.Cause.Kind != history.KindRun && v.Status != journal.Done {
		v.Cause = faultsOf(t.Cause)
	}
	return v
}

// maxFailedParts bounds the failures that are listed above the timeline, which has them all.
const maxFailedParts = 200

// agentSteps returns the ids of the agent steps of the loop that is in force.
func agentSteps(t *history.Timeline) []string {
	for _, r := range slices.Backward(t.Run().Records) {
		switch {
		case r.Reload != nil:
			return slices.Sorted(maps.Keys(r.Reload.Pinned.Bindings))
		case r.Meta != nil:
			return slices.Sorted(maps.Keys(r.Meta.Pinned.Bindings))
		}
	}
	return nil
}

// maxDoing bounds the files that one look at a run opens.
const maxDoing = 16

func (f *followed) doing(v *runView, attempt *history.Row) {
	t, err := readEvents(f.dir, runfolder.EvidenceName(attempt.Started.Files, stored.RoleEvents), -(64 << 10))
	if err != nil {
		// A command has no events, and an agent none at first.
		return
	}
	for _, e := range slices.Backward(t.Entries) {
		if e.Kind == transcript.Call {
			if v.Doing == nil {
				v.Doing = map[string]string{}
			}
			v.Doing[attempt.Address] = transcript.Brief(e.Tool + " " + e.Subject)
			return
		}
	}
}

func (f *followed) addGates(v *runView, now gateRows) {
	if f.gatesAt != now || f.gatesErr != nil {
		var result *loop.Result
		f.gates, f.gatesAt = nil, now
		result, f.gatesErr = f.project.Inspect(f.id)
		if f.gatesErr != nil {
			v.Problem = f.gatesErr.Error()
			return
		}
		for _, g := range result.Gates {
			shown := gate{Gate: g}
			if g.Cause == "" && strings.Contains(strings.TrimSpace(g.Summary), "\n") {
				shown.Markdown = parseMarkdown(g.Summary)
			}
			f.gates = append(f.gates, shown)
		}
	}
	for _, g := range f.gates {
		if r := f.timeline.Row(g.Address); r != nil && len(r.Records) > 0 {
			g.Faults, g.Rev = faultsOf(r), r.Records[len(r.Records)-1].Seq
			g.Title = r.Title()
			for earlier := r.Previous; earlier != nil && g.DiffOf == ""; earlier = earlier.Previous {
				if earlier.Wrote {
					g.DiffOf = r.Step
				}
			}
			v.Gates = append(v.Gates, g)
		}
	}
}
