package history

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
)

// Tally counts the attempts of a run's Timeline, for the run's summary in the index. The zero value is ready.
type Tally struct {
	timeline Timeline
	// last is the last record, without its payload.
	last       journal.Record
	lastStep   string
	iterations int
	total      counts
	// cells are in order of first appearance, and indexOf finds them.
	cells   []cell
	indexOf map[group]int
	// undecided has the attempts with no decision yet, and the cells that each counts in.
	undecided map[*Row][]int
}

// Add takes the next record. A resumed run's tally must be given its earlier records too.
func (t *Tally) Add(r *journal.Record) {
	row := t.timeline.Add(r)
	t.last.Seq, t.last.Sum, t.last.At = r.Seq, r.Sum, r.At
	t.iterations = max(t.iterations, r.Iteration)
	if r.Started != nil || r.Question != nil {
		t.lastStep = r.StepID
	}
	switch {
	case r.Reused:
	case r.Started != nil:
		t.start(row, r.StepID)
	case t.undecided[row] == nil:
	case r.Result != nil:
		t.countSkills(row)
		t.count(row, spent(r.Result.Usage, row.Started.ExecutorID))
	case r.Decision != nil:
		t.countMissingResult(row)
		t.count(row, verdict(row))
		delete(t.undecided, row)
	}
}

// Timeline describes the records that the tally has taken. Give the next ones to the tally, and not to it.
func (t *Tally) Timeline() *Timeline { return &t.timeline }

// cell returns the index of a group's cell, which it makes if need be.
func (t *Tally) cell(g group) int {
	i, known := t.indexOf[g]
	if !known {
		i = len(t.cells)
		t.cells = append(t.cells, cell{group: g})
		t.indexOf[g] = i
	}
	return i
}

func (t *Tally) count(attempt *Row, n counts) {
	t.total.add(&n)
	for _, i := range t.undecided[attempt] {
		t.cells[i].add(&n)
	}
}

func (t *Tally) start(attempt *Row, stepID string) {
	if t.undecided == nil {
		t.undecided, t.indexOf = map[*Row][]int{}, map[group]int{}
	}
	cells := []int{t.cell(group{name: stepID, detail: attempt.Started.ExecutorID})}
	if given := attempt.Started.Skills; given != nil {
		for _, skill := range given.Resolved {
			cells = append(cells, t.cell(groupOf(skill)))
		}
	}
	t.undecided[attempt] = cells
	t.count(attempt, counts{attempts: 1})
}

func groupOf(skill journal.Skill) group {
	return group{skill: true, name: skill.Name, detail: skill.Digest, dir: skill.Dir, origin: skill.Origin}
}

// countSkills counts the skills that an attempt loaded. An offered skill has a part only in such attempts.
func (t *Tally) countSkills(attempt *Row) {
	given := attempt.Started.Skills
	for _, load := range attempt.Result.Skills {
		if given == nil || load.Evidence == stored.LoadNone {
			continue
		}
		named := func(skill journal.Skill) bool { return skill.Name == load.Name }
		if bound := slices.IndexFunc(given.Resolved, named); bound >= 0 {
			i := t.cell(groupOf(given.Resolved[bound]))
			t.cells[i].loaded++
		} else if offered := slices.IndexFunc(given.Offered, named); offered >= 0 {
			i := t.cell(groupOf(given.Offered[offered]))
			t.cells[i].add(&counts{attempts: 1, loaded: 1})
			t.undecided[attempt] = append(t.undecided[attempt], i)
		}
	}
}

// countMissingResult counts the cost of an attempt that has given no result as unknown.
func (t *Tally) countMissingResult(attempt *Row) {
	if attempt.Result == nil {
		t.count(attempt, spent(journal.Usage{}, attempt.Started.ExecutorID))
	}
}

// verdict counts an attempt as passed, failed or neither.
func verdict(attempt *Row) (n counts) {
	switch {
	case !passedOrFailed(attempt):
		return n
	case attempt.Judged.Cause == "":
		n.passed = 1
	default:
		n.failed = 1
	}
	for earlier := attempt.Previous; earlier != nil; earlier = earlier.Previous {
		if passedOrFailed(earlier) {
			return n
		}
	}
	n.firstAttempts, n.firstPassed = 1, n.passed
	return n
}

// passedOrFailed reports whether a row is an attempt of this run that was judged on its own work.
func passedOrFailed(row *Row) bool {
	if row.Started == nil || row.Reused || row.Judged == nil {
		return false
	}
	switch row.Judged.Cause {
	case journal.CauseSetup, journal.CauseOutage, journal.CauseInterrupted, journal.CauseUnloaded,
		journal.CauseConversation, journal.CauseBudget, journal.CauseCancelled:
		return false
	}
	return true
}

// summary returns the run's summary as it stands, and leaves t able to go on.
func (t *Tally) summary(of stamp) summary {
	final := Tally{total: t.total, cells: slices.Clone(t.cells), undecided: t.undecided}
	for attempt := range t.undecided {
		final.countMissingResult(attempt)
	}
	s := summary{
		stamp: of, lastStep: t.lastStep, iterations: int64(t.iterations), legacy: t.timeline.Legacy,
		total: final.total, packed: pack(final.cells), about: t.timeline.About(), needs: t.timeline.Needs(),
	}
	failures := t.timeline.Failures()
	s.failed, s.failedOf = int64(failures.Failed), int64(failures.FailedOf)
	if outcome := t.timeline.Outcome; outcome != nil {
		s.recorded = outcome.Status
	}
	if t.timeline.onPool() {
		s.recorded = journal.Running
	}
	s.status = cmp.Or(s.recorded, journal.Interrupted)
	if w := t.timeline.Waiting(); w != nil {
		s.waitsUntil, s.waitsFor = w.Until.UnixMilli(), w.Reason
	}
	meta := t.timeline.Meta
	if meta == nil {
		return s
	}
	s.loopID, s.loopVersion = meta.LoopID, meta.LoopVersion
	s.startedAt, s.updatedAt = t.timeline.StartedAt.UnixMilli(), t.last.At.UnixMilli()
	if meta.Parent != nil {
		s.parent, s.redo = meta.Parent.RunID, meta.Parent.Failed
	}
	if meta.Trial != nil {
		s.trial, s.evalID = true, meta.Trial.EvalID
	}
	return s
}

// Store puts the summary in the index, for a driver that has synced its last record.
// It does nothing unless the tally has seen just what the journal holds, and
// reports no failure: a summary that is missing is computed when it is needed.
func (t *Tally) Store(root, runDir string) {
	now, err := stampOf(runDir)
	if err != nil || t.timeline.Rev != t.last.Seq || !t.ends(runDir, now.size) {
		return
	}
	s := t.summary(now)
	_ = journal.IndexOf(root).Put(map[string][]byte{filepath.Base(runDir): s.encode()})
}

// ends reports whether the journal, at that size, ends with the tally's last record.
func (t *Tally) ends(runDir string, size int64) bool {
	file, err := os.Open(runfolder.Folder(runDir).Journal())
	if err != nil {
		return false
	}
	defer file.Close()
	want := []byte(`"` + t.last.Sum + "\"}\n")
	got := make([]byte, len(want))
	_, err = file.ReadAt(got, size-int64(len(want)))
	return err == nil && t.last.Sum != "" && bytes.Equal(got, want)
}
