// Package history lists, finds, measures and prunes the runs under a root, the
// folder that holds runs/. Its Timeline describes one run, for every view of it.
//
// The journals are the truth. An index keeps a summary of each, which is used
// only while its journal has the same size and time, so an index that is lost,
// stale, locked or damaged costs time and changes no answer.
package history

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/suggest"
	"github.com/vernier-loops/vernier/journal"
)

// The statuses of a run whose journal cannot tell its own. Run.Problem says why.
const (
	Damaged    journal.Status = "damaged"
	Unreadable journal.Status = "unreadable"
)

// Statuses returns every status that a Run can have.
func Statuses() []journal.Status {
	return []journal.Status{
		journal.Running,
		journal.Interrupted,
		journal.NeedsHuman,
		journal.Done,
		journal.Stopped,
		Damaged,
		Unreadable,
	}
}

// Run is the summary of one run.
type Run struct {
	RunID       string         `json:"runId"`
	LoopID      string         `json:"loopId"`
	LoopVersion string         `json:"loopVersion"`
	Status      journal.Status `json:"status"`
	LastStep    string         `json:"lastStep"`
	StartedAt   time.Time      `json:"startedAt"`
	// UpdatedAt is the time of the last record.
	UpdatedAt time.Time `json:"updatedAt"`
	Totals    Totals    `json:"totals"`
	// UnknownTokenAttempts counts the attempts of agents that reported neither tokens nor a cost.
	UnknownTokenAttempts int `json:"unknownTokenAttempts,omitempty"`
	Failures
	// About is its input in a few words, and Needs its first question or escalation that waits for a person.
	About string `json:"about,omitempty"`
	Needs string `json:"needs,omitempty"`
	// Waiting is set while it does nothing but wait for a usage limit or an outage.
	Waiting *journal.Waiting `json:"waiting,omitempty"`
	// PID is the driver of a running run.
	PID int `json:"pid,omitempty"`
	// Parent is the run that it was forked from or, if Redo is set, whose failures it runs again.
	Parent string `json:"parent,omitempty"`
	Redo   bool   `json:"redo,omitempty"`
	// EvalID is the eval that it is a trial of.
	EvalID string `json:"evalId,omitempty"`
	// Legacy marks a run of the Node.js tool, which can only be read.
	Legacy  bool   `json:"legacy,omitempty"`
	Problem string `json:"problem,omitempty"`

	// cells are those of its summary, still packed.
	cells string
}

// Skills names the skills that the run's attempts were bound to, or were offered and loaded.
func (r Run) Skills() (names []string) {
	(&summary{packed: []byte(r.cells)}).eachCell(interned{}, func(c *cell) {
		if c.skill && !slices.Contains(names, c.name) {
			names = append(names, c.name)
		}
	})
	return names
}

// Filter chooses runs. Its zero value chooses all but trials.
type Filter struct {
	Loop   string
	Status journal.Status
	// Limit keeps only that many of the newest.
	Limit int
	// Trials includes the runs that evals made.
	Trials bool
	// Warn, if set, is told of trouble that changes no answer, such as a rebuilt index.
	Warn func(message string)
}

// List returns the runs that f chooses, newest first. A root with no runs gives an empty list.
func List(root string, f Filter) ([]Run, error) {
	entries, err := choose(root, f)
	if err != nil {
		return nil, err
	}
	runs := make([]Run, len(entries))
	for i, e := range entries {
		runs[i] = e.run()
	}
	return runs, nil
}

// Describe returns the summary of one run, from its journal alone.
func Describe(runDir string) Run {
	e := &entry{id: filepath.Base(runDir)}
	e.stamp, _ = stampOf(runDir)
	e.read(runDir)
	e.askLock(runDir)
	return e.run()
}

// Scan is Describe for a caller that needs the records too, as journal.Scan gives them. It reads the journal once,
// and the summary is of just those records. Its Problem says why they ended early.
func Scan(runDir string, each func(*journal.Record)) Run {
	// Asked first: a driver that leaves after this has written its status by then.
	pid, held := journal.Holder(runDir)
	e := &entry{id: filepath.Base(runDir)}
	e.stamp, _ = stampOf(runDir)
	e.scan(runDir, each)
	if held && e.mayBeRunning() {
		e.status, e.pid = journal.Running, pid
	}
	return e.run()
}

func choose(root string, f Filter) ([]*entry, error) {
	if f.Status != "" && !slices.Contains(Statuses(), f.Status) {
		var names []string
		for _, status := range Statuses() {
			names = append(names, string(status))
		}
		return nil, fmt.Errorf("%q is not a status; %s", f.Status,
			cmp.Or(suggest.DidYouMean(string(f.Status), names), "use one of "+strings.Join(names, ", ")))
	}
	if f.Limit < 0 {
		return nil, fmt.Errorf("the number of runs cannot be %d", f.Limit)
	}
	if f.Warn == nil {
		f.Warn = func(string) {}
	}
	entries, err := load(root, f.Warn)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e *entry) bool {
		return e.trial && !f.Trials || f.Loop != "" && e.loopID != f.Loop || f.Status != "" && e.status != f.Status
	})
	slices.SortFunc(entries, func(a, b *entry) int {
		if a.startedAt != b.startedAt {
			return cmp.Compare(b.startedAt, a.startedAt)
		}
		return cmp.Compare(b.id, a.id)
	})
	if f.Limit > 0 {
		entries = entries[:min(f.Limit, len(entries))]
	}
	return entries, nil
}

func (e *entry) run() Run {
	var waiting *journal.Waiting
	if e.waitsUntil != 0 {
		waiting = &journal.Waiting{Until: instant(e.waitsUntil), Reason: e.waitsFor}
	}
	return Run{
		RunID:                e.id,
		LoopID:               e.loopID,
		LoopVersion:          e.loopVersion,
		Status:               e.status,
		LastStep:             e.lastStep,
		StartedAt:            instant(e.startedAt),
		UpdatedAt:            instant(e.updatedAt),
		Totals:               e.total.totals(nil),
		UnknownTokenAttempts: int(e.total.unknown - e.total.priceable),
		Failures:             Failures{Failed: int(e.failed), FailedOf: int(e.failedOf)},
		About:                e.about,
		Needs:                e.needs,
		Waiting:              waiting,
		PID:                  e.pid,
		Parent:               e.parent,
		Redo:                 e.redo,
		EvalID:               e.evalID,
		Legacy:               e.legacy,
		Problem:              e.problem,
		cells:                string(e.packed),
	}
}

func instant(ms int64) time.Time { return time.UnixMilli(ms).UTC() }

func runsIn(root string) string { return runfolder.Root(root).Runs() }
