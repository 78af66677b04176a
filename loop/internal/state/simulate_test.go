package state

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/vernier-loops/vernier/internal/scope"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/spec"
)

// fate is what a simulated attempt does.
type fate struct {
	result journal.Result
	// writes maps paths to their new contents.
	writes map[string]string
}

// simulation drives a state with no process, disk or clock. A tree is a map,
// and its checkpoint is that map as JSON.
type simulation struct {
	t    rapid.TB
	loop *spec.Loop
	fate func(*Work) fate
	// pick chooses among n things, and crash says whether to lose the driver now.
	pick  func(n int) int
	crash func() bool

	state   *State
	records []journal.Record
	trees   map[string]map[string]string
	flying  []*Work
	busy    map[string]bool
	now     time.Time
	starts  []*Work
}

type crashed struct{}

func simulate(t rapid.TB, text string, meta journal.Meta) *simulation {
	t.Helper()
	loop, err := spec.Parse("test.loop.yaml", text)
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	s := &simulation{
		t:     t,
		loop:  loop,
		state: New(loop, "/run"),
		trees: map[string]map[string]string{"": {}},
		busy:  map[string]bool{},
		now:   time.Unix(1e9, 0),
		pick:  func(int) int { return 0 },
		crash: func() bool { return false },
		fate:  func(*Work) fate { return passes("") },
	}
	s.state.Loops = map[Pin]*spec.Loop{}
	meta.Inputs, meta.Checkpoint = json.RawMessage("{}"), "{}"
	s.append(journal.Record{Type: journal.TypeMeta, Meta: &meta})
	return s
}

func passes(text string) fate {
	return fate{
		result: journal.Result{
			Status:      journal.AttemptCompleted,
			OutputValid: true,
			Text:        text,
			Usage:       journal.Usage{CostUSD: new(float64)},
		},
	}
}

func fails(class string) fate {
	return fate{
		result: journal.Result{
			Status: journal.AttemptFailed,
			Class:  class,
			Error:  "it broke",
			Usage:  journal.Usage{CostUSD: new(float64)},
		},
	}
}

func (s *simulation) append(r journal.Record) {
	s.t.Helper()
	s.now = s.now.Add(time.Millisecond)
	r.Seq, r.At = len(s.records)+1, s.now
	s.records = append(s.records, r)
	if err := s.state.Apply(&r); err != nil {
		s.t.Fatalf("%v\n%s", err, s.trail())
	}
	if len(s.records) > 20_000 {
		s.t.Fatalf("the run does not end\n%s", s.trail())
	}
	if r.Type != journal.TypeResumed && s.crash() {
		panic(crashed{})
	}
}

// trail has a line for each decision, wait, rollback and status.
func (s *simulation) trail() string {
	var lines []string
	for _, r := range s.records {
		switch {
		case r.Decision != nil:
			lines = append(lines, strings.TrimSpace(fmt.Sprint(r.Address, " ", r.Decision.Kind, " ", r.Decision.Cause)))
		case r.Wait != nil:
			lines = append(lines, fmt.Sprint(r.Address, " wait ", time.Duration(r.Wait.DurationMs)*time.Millisecond))
		case r.Rollback != nil:
			lines = append(lines, fmt.Sprint(r.Address, " rollback ", r.Rollback.Paths))
		case r.Outcome != nil:
			lines = append(lines, string(r.Outcome.Status))
		}
	}
	return strings.Join(lines, "\n")
}

// drive goes on, through any crashes, until the run ends or parks.
func (s *simulation) drive() {
	if s.state.Outcome != nil {
		s.append(journal.Record{Type: journal.TypeResumed, Resumed: &journal.Resumed{}})
	}
	for !s.driveOnce() {
		s.state, s.flying, s.busy = s.refolded(), nil, map[string]bool{}
		if s.state.Outcome != nil {
			return
		}
		s.append(journal.Record{Type: journal.TypeResumed, Resumed: &journal.Resumed{}})
	}
}

// refolded is the state as a new driver would find it.
func (s *simulation) refolded() *State {
	state := New(s.loop, "/run")
	state.Loops = s.state.Loops
	for i := range s.records {
		if err := state.Apply(&s.records[i]); err != nil {
			s.t.Fatalf("refolding: %v", err)
		}
	}
	return state
}

func (s *simulation) driveOnce() (left bool) {
	defer func() {
		if r := recover(); r != nil && r != (crashed{}) {
			panic(r)
		}
	}()
	for s.state.Outcome == nil {
		switch a := s.state.Next(Turn{Busy: s.busy}); {
		case a != nil:
			s.perform(a)
		case len(s.flying) > 0:
			s.land(s.pick(len(s.flying)))
		case len(s.state.Gates()) == 0:
			s.t.Fatalf("the run is stuck\n%s", s.trail())
		default:
			s.append(journal.Record{Type: journal.TypeStatus, Outcome: &journal.Outcome{Status: journal.NeedsHuman}})
		}
	}
	return true
}

func (s *simulation) tree(ref Tree) map[string]string {
	if s.trees[ref.Address] == nil {
		s.trees[ref.Address] = filesAt(ref.Checkpoint)
	}
	return s.trees[ref.Address]
}

func (s *simulation) checkpoint(ref Tree) string {
	raw, _ := json.Marshal(s.tree(ref))
	return string(raw)
}

func filesAt(checkpoint string) map[string]string {
	files := map[string]string{}
	_ = json.Unmarshal([]byte(checkpoint), &files)
	return files
}

func changedPaths(from, to string) (paths []string) {
	before, after := filesAt(from), filesAt(to)
	all := maps.Clone(before)
	maps.Copy(all, after)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)),
		func(path string) bool { return before[path] == after[path] })
}

func differing(spans []checkpoint.Span) ([]checkpoint.Span, error) {
	return slices.DeleteFunc(spans,
		func(s checkpoint.Span) bool { return filesAt(s.From)[s.Path] == filesAt(s.To)[s.Path] }), nil
}

func (s *simulation) perform(a *Action) {
	w := a.Work
	switch a.Kind {
	case Start:
		for _, other := range s.flying {
			if _, _, overlap := scope.Overlap(w.Writes, other.Writes); overlap && other.Tree.Address == w.Tree.Address {
				s.t.Fatalf("%s and %s run at once with overlapping scopes", w.Address, other.Address)
			}
		}
		started := &journal.Started{
			ExecutorID: w.Binding.ExecutorID, FallbackFor: w.FallbackFor,
			Writes: w.Writes, Checkpoint: s.checkpoint(w.Tree),
		}
		if len(w.Binding.Skills) > 0 {
			started.Skills = &journal.Delivery{Delivery: map[bool]string{false: "native", true: "prompt"}[w.Embed]}
		}
		s.append(journal.Record{Type: journal.TypeStepStarted, Place: w.Place, Started: started})
		s.flying, s.starts, s.busy[stepOf(w.Address)] = append(s.flying, w), append(s.starts, w), true
		// Its files change at once, so that a crash finds them half done.
		for path := range s.fate(w).writes {
			s.tree(w.Tree)[path] = "half done"
		}
	case Recover:
		s.append(
			journal.Record{
				Type:   journal.TypeStepResult,
				Place:  w.Place,
				Result: &journal.Result{Status: journal.AttemptInterrupted},
			},
		)
	case Observe:
		var seen []checkpoint.Change
		for _, path := range changedPaths(w.Base, s.checkpoint(w.Tree)) {
			seen = append(seen, checkpoint.Change{Path: path, Kind: "modified"})
		}
		effects, _ := s.state.Judge(w, s.checkpoint(w.Tree), seen, differing)
		s.append(journal.Record{Type: journal.TypeEffects, Place: w.Place, Effects: effects})
	case Rebase:
		s.append(
			journal.Record{
				Type:       journal.TypeCheckpoint,
				Place:      w.Place,
				Checkpoint: &journal.Checkpoint{Checkpoint: s.checkpoint(w.Tree)},
			},
		)
	case Check:
		var checks []journal.Check
		for _, c := range w.Checks {
			c.Passed = c.Passed || c.Spec != nil
			checks = append(checks, c.Check)
		}
		s.append(journal.Record{Type: journal.TypeContract, Place: w.Place, Contract: Verdict(checks)})
	case Rollback:
		r := &journal.Rollback{Reason: w.Undo.Reason}
		for _, file := range w.Undo.Files {
			s.put(w.Tree, file.Path, filesAt(file.From)[file.Path])
			r.Paths = append(r.Paths, file.Path)
		}
		r.After = s.checkpoint(w.Tree)
		s.append(journal.Record{Type: journal.TypeRollback, Place: w.Place, Rollback: r})
	case Merge:
		s.merge(w)
	case Open:
		a.Record.Block.Checkpoint = s.checkpoint(w.Tree)
		fallthrough
	default:
		s.append(*a.Record)
	}
}

func (s *simulation) put(ref Tree, path, text string) {
	if s.tree(ref)[path] = text; text == "" {
		delete(s.tree(ref), path)
	}
}

func (s *simulation) merge(w *Work) {
	b := w.Branch
	m := &journal.Merge{Before: s.checkpoint(w.Tree)}
	paths := changedPaths(b.Base, b.Checkpoint)
	for _, path := range paths {
		if ours := s.tree(w.Tree)[path]; b.OK && ours != filesAt(b.Base)[path] && ours != filesAt(b.Checkpoint)[path] {
			m.Conflicts = append(m.Conflicts, path)
		}
	}
	if m.Merged = b.OK && m.Conflicts == nil; m.Merged {
		for _, path := range paths {
			s.put(w.Tree, path, filesAt(b.Checkpoint)[path])
		}
		m.Changed = paths
	}
	m.After, w.Address = s.checkpoint(w.Tree), b.Address
	s.append(journal.Record{Type: journal.TypeMerge, Place: w.Place, Merge: m})
}

func (s *simulation) land(i int) {
	w := s.flying[i]
	s.flying = slices.Delete(s.flying, i, i+1)
	delete(s.busy, stepOf(w.Address))
	f := s.fate(w)
	for path, text := range f.writes {
		s.put(w.Tree, path, text)
	}
	s.append(journal.Record{Type: journal.TypeStepResult, Place: w.Place, Result: &f.result})
}

// answer gives a verdict at the first gate, and drives on.
func (s *simulation) answer(verdict journal.Verdict, note string) {
	s.t.Helper()
	r, err := Answer(context.Background(), s.state.Gates()[0], journal.Answer{Verdict: verdict, Note: note})
	if err != nil {
		s.t.Fatalf("%v", err)
	}
	crash := s.crash
	s.crash = func() bool { return false }
	s.append(journal.Record{Type: journal.TypeResumed, Resumed: &journal.Resumed{}})
	s.append(*r)
	s.crash = crash
	s.drive()
}

func stepOf(address string) string {
	step, _, _ := strings.Cut(address, "#")
	return step
}

func hashOf(parts ...any) uint32 {
	h := fnv.New32a()
	fmt.Fprint(h, parts...)
	return h.Sum32() >> 8
}
