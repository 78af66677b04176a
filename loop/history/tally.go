package history

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/journal"
)

// Tally folds a run's records into its row of the index. Its memory grows with
// the loop's steps and skills, not with its attempts. The zero value is ready.
type Tally struct {
	summary row
	// cells are in order of first appearance, and places finds them.
	cells  []cell
	places map[group]int
	// open holds the steps that have begun and may yet be tried again, by address.
	open map[string]*tries
	// seen counts the records, of which last has this number and this sum.
	seen, lastSeq int
	lastSum       string
}

// tries is a step at one address.
type tries struct {
	// groups are the cells that its latest attempt counts in, the step's own first.
	groups  []int
	offered []journal.Skill
	// running is true from an attempt's start to its result, and undecided until its decision.
	running, undecided bool
	// judged says that an earlier attempt has passed or failed.
	judged bool
}

// Add takes the next record. A resumed run's tally must be given its earlier records too.
func (t *Tally) Add(r *journal.Record) {
	s := &t.summary
	t.seen, t.lastSeq, t.lastSum = t.seen+1, r.Seq, r.Sum
	s.updatedAt, s.iterations = r.At.UnixMilli(), max(s.iterations, int64(r.Iteration))
	switch {
	case r.Meta != nil:
		t.begin(r)
	case r.Outcome != nil:
		s.recorded = r.Outcome.Status
	case r.Resumed != nil:
		s.recorded = ""
	case r.Started != nil, r.Question != nil:
		s.lastStep = r.StepID
	}
	if s.legacy {
		s.recorded = legacyStatus(r)
	}
	if r.Reused {
		return
	}
	address := r.Address
	if i := strings.LastIndexByte(address, '#'); i >= 0 {
		address = address[:i]
	}
	switch step := t.open[address]; {
	case r.Started != nil:
		t.start(address, r)
	case step == nil:
	case r.Result != nil:
		t.result(step, r.Result)
	case r.Decision != nil:
		t.judge(step, r.Decision)
		if r.Decision.Kind != journal.Retry && r.Decision.Kind != journal.Escalate {
			delete(t.open, address)
		}
	}
}

func (t *Tally) begin(r *journal.Record) {
	s, m := &t.summary, r.Meta
	s.loopID, s.loopVersion, s.startedAt = m.LoopID, m.LoopVersion, r.At.UnixMilli()
	s.legacy = m.Format == 0 && r.Sum == ""
	if m.Parent != nil {
		s.parent = m.Parent.RunID
	}
	if m.Trial != nil {
		s.trial, s.evalID = true, m.Trial.EvalID
	}
}

// legacyStatus is where a run of the Node.js tool stands if r is its last record.
func legacyStatus(r *journal.Record) journal.Status {
	switch d := r.Decision; {
	case d == nil:
	case d.Kind == journal.Escalate:
		return journal.NeedsHuman
	case d.Kind == journal.Stop && d.Cause == "":
		return journal.Done
	case d.Kind == journal.Stop:
		return journal.Stopped
	}
	return ""
}

func (t *Tally) place(g group) int {
	i, known := t.places[g]
	if !known {
		i = len(t.cells)
		t.cells, t.places[g] = append(t.cells, cell{group: g}), i
	}
	return i
}

func (t *Tally) count(step *tries, n counts) {
	t.summary.total.add(&n)
	for _, i := range step.groups {
		t.cells[i].add(&n)
	}
}

func (t *Tally) start(address string, r *journal.Record) {
	if t.open == nil {
		t.open, t.places = map[string]*tries{}, map[group]int{}
	}
	step := t.open[address]
	if step == nil {
		step = &tries{}
		t.open[address] = step
	}
	t.abandon(step)
	step.running, step.undecided, step.offered = true, true, nil
	step.groups = append(step.groups[:0], t.place(group{name: r.StepID, detail: r.Started.ExecutorID}))
	if skills := r.Started.Skills; skills != nil {
		step.offered = skills.Offered
		for _, skill := range skills.Resolved {
			step.groups = append(step.groups, t.place(group{true, skill.Name, skill.Digest}))
		}
	}
	t.count(step, counts{attempts: 1})
}

// abandon counts an attempt that never gave its result. What it cost is unknown.
func (t *Tally) abandon(step *tries) {
	if step.running {
		t.count(step, spent(journal.Usage{}, t.cells[step.groups[0]].detail))
	}
}

func (t *Tally) result(step *tries, r *journal.Result) {
	for _, load := range r.Skills {
		if load.Evidence == "none" {
			continue
		}
		at := slices.IndexFunc(step.groups,
			func(i int) bool { return t.cells[i].skill && t.cells[i].name == load.Name })
		// An offered skill has a part only in the attempts that loaded it.
		if offer := slices.IndexFunc(step.offered,
			func(s journal.Skill) bool { return s.Name == load.Name }); at < 0 &&
			offer >= 0 {
			at, step.groups = len(
				step.groups,
			), append(step.groups,
				t.place(group{true, load.Name, step.offered[offer].Digest}))
			t.cells[step.groups[at]].attempts++
		}
		if at >= 0 {
			t.cells[step.groups[at]].loaded++
		}
	}
	step.running = false
	t.count(step, spent(r.Usage, t.cells[step.groups[0]].detail))
}

// judge counts the first decision after an attempt. Later ones follow a person's word, not its checks.
func (t *Tally) judge(step *tries, d *journal.Decision) {
	t.abandon(step)
	first := step.undecided
	step.running, step.undecided = false, false
	var n counts
	switch d.Cause {
	case "":
		n.passed = 1
	case journal.CauseSetup,
		journal.CauseOutage,
		journal.CauseInterrupted,
		journal.CauseUnloaded,
		journal.CauseBudget,
		journal.CauseCancelled:
		return
	default:
		n.failed = 1
	}
	if !first {
		return
	}
	if !step.judged {
		step.judged, n.firstAttempts, n.firstPassed = true, 1, n.passed
	}
	t.count(step, n)
}

// row returns the row as it stands, and leaves t able to go on.
func (t *Tally) row(of stamp) row {
	final := Tally{summary: t.summary, cells: slices.Clone(t.cells)}
	for _, step := range t.open {
		final.abandon(step)
	}
	r := final.summary
	r.stamp, r.packed, r.status = of, pack(final.cells), cmp.Or(r.recorded, journal.Interrupted)
	return r
}

// Store puts the row in the index, for a driver that has synced its last record.
// It does nothing unless the tally has seen just what the journal holds, and
// reports no failure: a row that is missing is computed when it is needed.
func (t *Tally) Store(root, runDir string) {
	now, err := stampOf(runDir)
	if err != nil || t.seen != t.lastSeq || !t.ends(runDir, now.size) {
		return
	}
	r := t.row(now)
	_ = journal.IndexOf(root).Put(map[string][]byte{filepath.Base(runDir): r.encode()})
}

// ends reports whether the journal, at that size, ends with the tally's last record.
func (t *Tally) ends(runDir string, size int64) bool {
	file, err := os.Open(filepath.Join(runDir, journal.FileName))
	if err != nil {
		return false
	}
	defer file.Close()
	want := []byte(`"` + t.lastSum + "\"}\n")
	got := make([]byte, len(want))
	_, err = file.ReadAt(got, size-int64(len(want)))
	return err == nil && t.lastSum != "" && bytes.Equal(got, want)
}
