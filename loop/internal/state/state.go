// Package state folds a run's records into its state, and says what comes next.
//
// It does no I/O and reads no clock. Every change of state is a record: Next
// proposes one, or work that will yield one, and only Apply moves on. Apply
// evaluates no expression, so a journal always folds to what it recorded.
package state

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/internal/address"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/artifact"
	"github.com/vernier-loops/vernier/loop/internal/meter"
	"github.com/vernier-loops/vernier/loop/spec"
)

// State is a run, as far as its records go.
type State struct {
	Meta *journal.Meta
	// Workdir, Budget and Bindings are those in force, after any resume.
	Workdir  string
	Budget   journal.Budget
	Bindings map[string]journal.Binding
	// Settings has the digest of each executor's pinned settings.
	Settings map[string]string
	// Fallbacks has, by step, the executors that may take over from its own, in order. The driver sets it from
	// today's config. Only Next reads it.
	Fallbacks map[string][]string
	// HandOn says that another machine may have the login or the set-up that this one lacks. The driver sets it too.
	HandOn bool
	// Interrupt, once it has ended, makes long expressions and checks fail. It may be nil.
	// The driver sets it, and drops what Next then proposes.
	Interrupt context.Context
	// Loops must have the loop of each `reload` record by the time that it is applied.
	Loops map[Pin]*spec.Loop
	// Artifacts are the versions that the records give.
	Artifacts artifact.Set
	// Attempts counts the attempts that have started.
	Attempts int
	// FirstAttempt is when the first of them did.
	FirstAttempt time.Time
	// Redone says that the run has its own `redo` record.
	Redone bool
	// Outcome is how the last driver left the run, or nil while one is at work or if it died.
	Outcome *journal.Outcome
	// MayLackSecrets is set by the driver once a record has had a secret that could not be restored.
	MayLackSecrets bool
	setups

	loop *spec.Loop
	dir  string
	root *node
	// live holds the unfinished nodes in order of creation, and nodes the same by address.
	live  []*node
	nodes map[string]*node
	// started has the id of each step with a record. It is false for one that was only ever skipped.
	started map[string]bool
	// embed holds the steps that fell back to prompt delivery.
	embed map[string]bool
	// now is the time of the latest record, and absent holds the executors that cannot work for now.
	now    time.Time
	absent map[string]absence
	// conversations and refusals are what each agent step's last attempt left.
	conversations map[stepKey]*Conversation
	refusals      map[stepKey][]journal.Refusal
	// notes are what people have told the agents, and lastNote is the number of the latest.
	notes    []*note
	lastNote int
	// stop is the decision that stops the run, and last the one that ends a run of one step.
	stop, last *journal.Decision
	meter      meter.Meter
	patches    []Patch
	// cleanupFailure is that of the first `finally` step to fail, which the cause of a stop would hide.
	cleanupFailure string
	// lacking are the secrets that the latest action would have read, and that could not be restored.
	lacking []journal.Secret
	commit  closingCommit
}

// New returns the state before the first record. Paths in values lead into dir, the run's folder.
func New(loop *spec.Loop, dir string) *State {
	return &State{
		Settings: map[string]string{}, loop: loop, dir: dir, nodes: map[string]*node{}, embed: map[string]bool{},
		absent: map[string]absence{}, conversations: map[stepKey]*Conversation{},
		refusals: map[stepKey][]journal.Refusal{}, Artifacts: artifact.Set{}, started: map[string]bool{},
	}
}

// Apply folds in one record. It fails on a record that the loop cannot have produced,
// and passes over one of a type that a later version has added.
func (s *State) Apply(r *journal.Record) error {
	if (r.Type == journal.TypeMeta) != (s.Meta == nil) {
		return fmt.Errorf("record %d: a journal has one meta record, and it comes first", r.Seq)
	}
	s.meter.Add(r)
	if !r.Known() {
		return nil
	}
	if !r.Reused {
		s.now = r.At
	}
	switch r.Type {
	case journal.TypeMeta:
		return s.begin(r.Meta)
	case journal.TypeResumed:
		s.chargeAll(r)
		s.resume(r.Resumed)
	case journal.TypeRebind:
		maps.Copy(s.Bindings, r.Rebind.Bindings)
	case journal.TypeReload:
		return s.reload(r.Reload)
	case journal.TypeRedo:
		s.redo(r)
	case journal.TypeStatus:
		s.chargeAll(r)
		s.Outcome = r.Outcome
	case journal.TypeNote:
		s.addNote(r)
	case journal.TypeArtifactsEdited:
		s.Artifacts.Apply(r.ArtifactsEdited.Artifacts)
	case journal.TypeSkill:
	default:
		at := address.Address(r.Address)
		if opensBranch(r) || r.Type == journal.TypeMerge {
			at = at.Block()
		}
		n := s.nodeAt(at.String())
		n.charge(r)
		n.noteActivity(r)
		s.noteReached(r)
		if n == nil || !s.advance(n, r) {
			return fmt.Errorf("record %d (%s of %q) does not follow from the loop and the records before it",
				r.Seq, r.Type, r.Address)
		}
	}
	return nil
}

func (s *State) begin(meta *journal.Meta) error {
	input, err := contract.Decode(meta.Inputs)
	if err != nil {
		return fmt.Errorf("the run's input: %w", err)
	}
	s.Meta, s.Workdir, s.Budget = meta, meta.Workdir, meta.Budget
	s.Bindings = map[string]journal.Binding{}
	maps.Copy(s.Bindings, meta.Pinned.Bindings)
	maps.Copy(s.Settings, meta.Pinned.Settings)
	s.Setup, s.SetupDue = meta.Setup, meta.SetupDue
	s.root = &node{
		step:      &spec.Step{Kind: spec.Block, Steps: s.loop.Steps, Finally: s.loop.Finally},
		iteration: 1,
		frame:     newFrame(nil, input),
		value:     &value{},
		tree:      &Tree{Checkpoint: meta.Checkpoint},
	}
	s.root.inner = s.root.frame
	s.add(s.root)
	s.runSteps(s.root, s.loop.Steps)
	return nil
}

func (s *State) resume(r *journal.Resumed) {
	for _, n := range s.live {
		if n.phase != checking || n.try.base == "" {
			continue
		}
		if s.checksUnrecorded(n) {
			n.phase = observing
		} else {
			n.try.stale = true
		}
	}
	s.Outcome = nil
	maps.Copy(s.Settings, r.Settings)
	s.Setup, s.SetupDue = *cmp.Or(r.Setup, &s.Setup), s.SetupDue || r.SetupDue
	maps.DeleteFunc(s.absent, func(_ string, a absence) bool { return a.broken })
	if r.Location != nil {
		meta := *s.Meta
		meta.Location, meta.Worktree = *r.Location, r.Worktree
		s.Meta = &meta
	}
	if r.Workdir != "" {
		s.Workdir = r.Workdir
	}
	if r.Budget == nil {
		return
	}
	s.Budget = *r.Budget
	for _, n := range s.live {
		if n.phase == gated && n.gate.Cause == journal.CauseBudget {
			n.phase = ready
		}
	}
}

// Stopping reports whether only `finally` steps may still start.
func (s *State) Stopping() bool { return s.stop != nil }

// Checkpoint returns the workdir as it was last seen.
func (s *State) Checkpoint() string { return s.root.tree.Checkpoint }

// Stop returns the record that stops the run for good.
func Stop(summary string) *journal.Record {
	return &journal.Record{
		Type:     journal.TypeDecision,
		Decision: &journal.Decision{Kind: journal.Stop, Cause: journal.CauseCancelled, Summary: summary},
	}
}

// StopSummary says why a run is stopping.
func (s *State) StopSummary() string { return s.stop.Summary }
