package state

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/vernier-loops/vernier/internal/address"
	"github.com/vernier-loops/vernier/internal/scope"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/artifact"
	"github.com/vernier-loops/vernier/loop/internal/meter"
	"github.com/vernier-loops/vernier/loop/spec"
)

// node is one live step, block or branch.
type node struct {
	// step is the block's, for a branch.
	step        *spec.Step
	parent      *node
	id, address string
	iteration   int
	phase       phase
	// frame holds what its expressions see, and inner what its steps' do.
	frame, inner *frame
	value        *value
	tree         *Tree
	// cleanup marks what runs under a `finally`.
	cleanup bool
	// meter is set if it has a `budget`, and made if it has `onFailure: rollback`.
	meter *meter.Meter
	made  *made

	// gate is why it waits for a person, and before the phase that a retry returns to.
	gate   *journal.Decision
	before phase
	// gateCheckpoint is its tree as it was last seen when it began to wait.
	gateCheckpoint string
	question       *journal.Question
	answer         *journal.Answer
	// gateSeq is the number of the record that made it wait.
	gateSeq int

	tries
	block
	repeat
}

// tries is what a step carries from one attempt to the next.
type tries struct {
	// serial counts all attempts, used those that count against limit.
	serial, used, limit int
	// hint goes to the next attempt; failure is its part about the last failed one.
	hint, failure string
	waits
	// halfDone holds the files that its tries had changed when they were cut off.
	halfDone map[string]bool
	// lost says why its next attempt cannot take up a conversation.
	lost string
	// outOfScope maps each change out of scope that is not yet undone or approved
	// to the checkpoint that has the file as it should be.
	outOfScope map[string]string
	// artifactsOutOfScope has, for each such change to an artifact, the version that it should have.
	artifactsOutOfScope artifact.Set
	try                 *attempt
}

// attempt is the latest attempt of a step, or test of a `while`.
type attempt struct {
	started  *journal.Started
	result   *journal.Result
	contract *journal.Contract
	scope    scope.Scope
	// base is the checkpoint that the next effects are measured from. With
	// stale set, nothing has run since, and others may have edited the tree.
	base            string
	stale, observed bool
	// touched maps what it changed to the checkpoint from before the change.
	touched map[string]string
	// artifactsBefore has the earlier versions of the artifacts that it changed.
	artifactsBefore artifact.Set
	// besideOthers says that another attempt, in any tree, shared the folder of artifacts while it ran.
	besideOthers bool
	// concurrent holds the attempts and merges that shared its tree while it ran.
	concurrent []*concurrentWork
	self       *concurrentWork
	rollback   *journal.Rollback
	// rollbackRequested says that a person has asked for a rollback, and that it is not finished.
	rollbackRequested bool
	rollbacks         int
	counted           bool
	// rechecks counts the times that a person has had its checks run again.
	rechecks int
}

// block is the state of a node that holds steps.
type block struct {
	// steps are those still to run, one after another.
	steps     []*spec.Step
	finishing bool
	// err is why it failed.
	err string

	// cutShort says that it starts no more steps, passes or branches, but for its `finally`.
	cutShort bool
	// end is set, on the run or a used loop, by the `end` step that ends it.
	end *journal.End

	// items is the list of an `each`, and input that of a used loop.
	items []json.RawMessage
	input json.RawMessage
	// base is the checkpoint that branches with their own tree start from.
	base             string
	branches         []*branch
	children, merged int
	// mergeBefore is the tree as the merge of the next branch found it, once that merge has begun.
	mergeBefore string
	// toRerun is a branch that conflicted and is about to run again. reruns counts those that have.
	toRerun *branch
	reruns  int
	// branch is set on the node of a branch, and writes and artifacts cache its steps' scopes.
	branch    *branch
	writes    [][]string
	artifacts []string
	// held marks a branch that a parent run failed at, and that waits for its turn.
	held bool
}

// branch outlives its node, as `items` and the merge need it.
type branch struct {
	index      int
	address    string
	frame      *frame
	err        string
	checkpoint string
	changes    changes
	// commits is the bundle of those that it made in its own tree.
	commits string
	// base is the checkpoint that its own tree started from, and conflict the merge that failed.
	base     string
	conflict *journal.Merge
	// mergedBefore says that a parent run has merged it.
	mergedBefore bool
	// beforeSetup is its tree as set-up found it. If that is set, base is the tree as set-up left it.
	beforeSetup string
	// first is the branch whose work it does again, which hands on its meter.
	first *branch
	meter *meter.Meter
}

// Tree is the workdir, or the private tree of a branch.
type Tree struct {
	// Address is the branch's, or empty for the workdir.
	Address string
	// Checkpoint is the tree as it was last seen.
	Checkpoint string
}

func (n *node) isBlock() bool {
	switch n.step.Kind {
	case spec.Block, spec.Repeat, spec.Each, spec.Parallel, spec.Uses:
		return true
	}
	return false
}

func (n *node) fansOut() bool {
	return n.branch == nil && (n.step.Kind == spec.Each || n.step.Kind == spec.Parallel)
}

// place names the node, or its latest attempt.
func (n *node) place() journal.Place {
	p := journal.Place{StepID: n.id, Address: n.address, Iteration: n.iteration}
	if n.pass > 0 {
		p.Iteration = n.pass
	}
	if n.serial > 0 {
		p.Address, p.Attempt = n.attemptAddress(n.serial), n.serial
	}
	return p
}

func (n *node) attemptAddress(number int) string {
	return address.Address(n.address).WithAttempt(number).String()
}

// nodeAt returns the node of a step, or of an attempt's step. It is nil unless that is live.
func (s *State) nodeAt(at string) *node { return s.nodes[address.Address(at).Step().String()] }

func (s *State) add(n *node) {
	s.live = append(s.live, n)
	s.nodes[n.address] = n
}

// enter makes the node of a step inside parent.
func (s *State) enter(parent *node, step *spec.Step) {
	n := &node{
		step: step, parent: parent, iteration: parent.iteration,
		frame: parent.inner, inner: parent.inner, tree: parent.tree, cleanup: parent.cleanup || parent.finishing,
	}
	around := address.Address(parent.address)
	if parent.step.Kind == spec.Repeat && !parent.finishing {
		around, n.iteration = around.WithIndex(parent.pass), parent.pass
	}
	n.address = around.Child(step.ID).String()
	n.id = n.frame.prefix + step.ID
	n.value, n.limit = n.frame.value(step.ID), step.Attempts
	// A reload may have taken it out of a block that was skipped.
	n.value.skipped = false
	// Those of an `each` belong to its items.
	if step.Kind != spec.Each {
		n.meter = ownMeter(step)
		if step.Rollback {
			n.made = &made{}
		}
	}
	if step.Kind == spec.Agent {
		n.hint = refusalHint(s.refusals[n.key()])
	}
	s.add(n)
}

// runSteps makes n run steps, one after another.
func (s *State) runSteps(n *node, steps []*spec.Step) {
	n.phase, n.steps = open, steps
	s.nextStep(n)
}

func (s *State) nextStep(n *node) {
	halted := !n.finishing && (n.err != "" || n.cutShort || s.halts(n))
	if n.openPass() != nil && (len(n.steps) == 0 || halted) {
		n.endPass()
	}
	switch {
	case len(n.steps) > 0 && !halted:
		step := n.steps[0]
		n.steps = n.steps[1:]
		s.enter(n, step)
	case n.finishing:
		s.noteFailure(n)
		n.phase = closing
	case n.step.Kind == spec.Repeat && !halted:
		n.phase = betweenPasses
	default:
		s.runFinally(n, "")
	}
}

// halts reports whether a stop keeps n from starting more work.
func (s *State) halts(n *node) bool { return s.stop != nil && !n.cleanup }

// runFinally runs the `finally` steps of a block whose own steps are over.
func (s *State) runFinally(n *node, err string) {
	if s.halts(n) && err == "" {
		err = "the run was stopped"
	}
	n.fail(err)
	s.noteFailure(n)
	n.value.ownPass = nil
	if n.branch != nil {
		n.phase = closing
		return
	}
	n.finishing = true
	s.runSteps(n, n.finally())
}

func (n *node) fail(err string) {
	if n.err == "" {
		n.err = err
	}
}

func (s *State) remove(n *node) {
	delete(s.nodes, n.address)
	s.live = slices.DeleteFunc(s.live, func(other *node) bool { return other == n })
}

// finish removes n, and lets its parent go on.
func (s *State) finish(n *node, err string) {
	s.remove(n)
	parent := n.parent
	if n.branch != nil {
		n.branch.err, n.branch.checkpoint = err, n.tree.Checkpoint
		if n.step.Worktree {
			n.branch.changes = n.value.changes
		}
		parent.children--
		s.afterBranch(parent)
		return
	}
	n.value.ok, n.value.err = err == "" && !n.value.skipped, err
	if err != "" && !n.step.AllowFailure {
		if n.cleanup && s.cleanupFailure == "" {
			s.cleanupFailure = err
		}
		parent.fail(err)
	}
	s.nextStep(parent)
}

// abandon ends a node that is not going to do its work.
func (s *State) abandon(n *node, err string) {
	switch {
	case !n.hasOpened():
		n.fail(err)
		s.noteFailure(n)
		if n.undoDue() {
			n.phase = closing
			return
		}
		s.finish(n, err)
	case n.finishing:
		n.fail(err)
		s.noteFailure(n)
		n.phase = closing
	default:
		s.runFinally(n, err)
	}
}

// width is the number of branches of an `each` or a `parallel`.
func (n *node) width() int {
	if n.step.Kind == spec.Each {
		return len(n.items)
	}
	return len(n.step.Steps)
}

// afterBranch moves on from a fan-out once none of its branches is left.
func (s *State) afterBranch(n *node) {
	goesOn := !s.halts(n) && !n.cutShort
	if !goesOn {
		n.toRerun = nil
	}
	for n.merged < len(n.branches) && n.branches[n.merged].mergedBefore {
		n.merged++
	}
	switch {
	case n.children > 0:
	case len(n.branches) < n.width() && goesOn:
	case n.toRerun != nil:
		n.phase = open
	case n.step.Worktree && n.merged < len(n.branches):
		n.phase = merging
	case !s.halts(n) && slices.ContainsFunc(n.branches, func(b *branch) bool { return b.conflict != nil }):
		n.phase = deciding
	default:
		s.runFinally(n, n.branchFailure())
	}
}

func (n *node) branchFailure() string {
	failed, first := 0, ""
	for _, b := range n.branches {
		if b.err != "" {
			failed++
			if failed == 1 {
				first = b.err
			}
		}
	}
	if failed == 0 {
		return ""
	}
	return fmt.Sprintf("%d of %d branches failed; the first: %s", failed, n.width(), first)
}

// failureAllowed reports whether n, or a block around it, has `allowFailure`.
func (n *node) failureAllowed() bool {
	for ; n != nil; n = n.parent {
		if n.step.AllowFailure {
			return true
		}
	}
	return false
}

// concurrentBranch returns the address of the innermost branch around n that may run while another does, or "".
func (n *node) concurrentBranch() string {
	for at := n; at != nil; at = at.parent {
		if at.branch != nil && at.step.Concurrency > 1 {
			return at.address
		}
	}
	return ""
}
