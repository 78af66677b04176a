package fleet

import (
	"context"
	"os"
	"strings"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

// Mirror is a copy of a run's journal and its pinned plan, which can be kept up to date.
type Mirror struct {
	// Evidence adds what the attempts printed to the copy, and Checkpoints what they changed.
	Evidence, Checkpoints bool

	local    *runCopy
	follower *journal.Follower
	// unfinished holds the prefixes of the evidence of the attempts that have no result, by address.
	unfinished map[string]string
	// storedSizes has, for each file that Tail has added to, how much of it the store has.
	storedSizes map[string]int64
}

// Mirror returns an empty one. The caller closes it.
func (p *Pool) Mirror() (*Mirror, error) {
	dir, err := os.MkdirTemp("", "vernier-run-")
	return &Mirror{
		local:       &runCopy{store: p.store, dir: dir},
		unfinished:  map[string]string{},
		storedSizes: map[string]int64{},
	}, err
}

// Update returns the records that the run has gained.
func (m *Mirror) Update(ctx context.Context, r *Run) ([]journal.Record, error) {
	c := m.local
	if r.Digest != c.digest {
		if err := m.dropTails(); err != nil {
			return nil, err
		}
	}
	if err := c.load(ctx, r.Digest, m.wants); err != nil || !c.begun() {
		return nil, c.store.whyUnreadable(ctx, r, err)
	}
	if m.follower == nil {
		m.follower = journal.Follow(c.folder().Journal())
	}
	records, err := m.follower.Next()
	for _, record := range records {
		if record.Started != nil {
			m.unfinished[record.Address] = record.Started.Files
		} else if record.Result != nil {
			delete(m.unfinished, record.Address)
		}
	}
	return records, err
}

func (m *Mirror) wants(name string) bool {
	inRun, isInRun := strings.CutPrefix(name, partRun+"/")
	switch {
	case !isInRun:
		return within(name, partPlan)
	case within(inRun, runfolder.CheckpointsName):
		return m.Checkpoints
	}
	return inRun == runfolder.JournalName || m.Evidence && !strings.Contains(inRun, "/")
}

// Begun reports, after an Update, whether the run has a journal.
func (m *Mirror) Begun() bool { return m.local.begun() }

// Open returns, after an Update, a project that has the run, and the run's folder.
func (m *Mirror) Open() (project *loop.Project, dir string, err error) {
	project = m.project().Away()
	return project, m.local.folder().Path(), project.Unpack(m.local.request.RunID, m.local.path(partPlan))
}

// Loop returns the pinned loop, after an Update.
func (m *Mirror) Loop() (*spec.Loop, error) {
	plan, err := m.plan()
	if err != nil {
		return nil, err
	}
	return plan.Loop, nil
}

func (m *Mirror) plan() (*loop.Plan, error) {
	// The plan's faults are about this machine, which is not to run it.
	plan, err := m.project().PlanPinned(m.local.path(partPlan), loop.Options{})
	if plan == nil {
		return nil, err
	}
	return plan, nil
}

func (m *Mirror) project() *loop.Project { return m.local.project(&loop.Project{Dir: m.local.dir}) }

// Close deletes the copy.
func (m *Mirror) Close() { _ = disk.RemoveAll(m.local.dir) }
