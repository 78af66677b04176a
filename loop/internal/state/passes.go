package state

import (
	"maps"
	"strings"

	"github.com/vernier-loops/vernier/internal/amount"
	"github.com/vernier-loops/vernier/internal/language"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/artifact"
	"github.com/vernier-loops/vernier/loop/spec"
)

// repeat is the state of a node that runs its steps in passes.
type repeat struct {
	// pass counts from 1, and extra counts the passes that a person has granted beyond `max`.
	pass, extra int
	feedback    string
	// current is the pass that is under way, or that has just ended.
	current *pass
	// previous has the values that the pass before that one left.
	previous *frame
	// stalled counts the passes in a row that changed nothing.
	stalled int
	// emptyPasses counts the passes since a step in it last ran, with those of the repeats inside it.
	emptyPasses int
}

// maxEmptyPasses ends a repeat whose steps are all skipped, which would otherwise fill the journal at full speed.
const maxEmptyPasses = 5000

// noteActivity starts the count of empty passes again around n, if r shows that something ran or waited there.
func (n *node) noteActivity(r *journal.Record) {
	if r.Started == nil && r.Contract == nil && r.Wait == nil && r.Answer == nil {
		return
	}
	for at := n; at != nil; at = at.parent {
		at.emptyPasses = 0
	}
}

// pass is what one pass of a repeat has done.
type pass struct {
	changes   changes
	committed bool
	// artifactsBefore has the earlier versions of the artifacts that its steps changed.
	artifactsBefore artifact.Set
	// before is the tree as its first step found it.
	before string
	// ended is set once its steps are over, and paused once the wait of `every` after it is on record.
	ended, paused bool
	// left has the values of its steps once it has ended.
	left *frame
	// author is the agent step that gets the feedback, and sentBack the questions that a person has rejected.
	author   *node
	sentBack []*node
}

func (s *State) nextPass(n *node, feedback string) {
	if n.current != nil {
		n.previous = n.current.left
	}
	n.pass++
	n.current = &pass{}
	n.feedback, n.try, n.waits = feedback, nil, waits{}
	n.value.ownPass = &n.current.changes
	n.inner.clear(n.step.Steps)
	s.runSteps(n, n.step.Steps)
}

// endPass notes that the steps of n's pass are over, however they ended.
func (n *node) endPass() {
	p := n.current
	p.ended = true
	for at := n; at != nil; at = at.parent {
		at.emptyPasses++
	}
	// A change that the pass took back again has left the tree as it was.
	changedTree := (len(p.changes.files) > 0 || p.committed) && n.tree.Checkpoint != p.before
	if changedTree || len(p.artifactsBefore) > 0 {
		n.stalled = 0
	} else {
		n.stalled++
	}
	// A reload may bring the first expression that reads `previous`.
	p.left = &frame{values: map[string]*value{}, prefix: n.inner.prefix}
	p.left.copyFrom(n.inner, n.step.Steps)
	if n.step.KeepsPasses {
		n.value.passes = append(n.value.passes, p.left)
	}
}

// copyFrom copies the values of steps, and of those inside them, so that a later pass does not change them.
func (f *frame) copyFrom(from *frame, steps []*spec.Step) {
	for _, step := range steps {
		if v := from.values[step.ID]; v != nil {
			kept := *v
			kept.changes.files = maps.Clone(v.changes.files)
			f.values[step.ID] = &kept
		}
		f.copyFrom(from, step.Steps)
		f.copyFrom(from, step.Finally)
	}
}

// openPass returns the pass that n is in the middle of, or nil.
func (n *node) openPass() *pass {
	if n.current == nil || n.current.ended {
		return nil
	}
	return n.current
}

// previousOf gives `previous.<id>` for n.
func (s *State) previousOf(n *node) func(repeatID, id string) spec.StepValue {
	return func(repeatID, id string) spec.StepValue {
		for at := n; at != nil; at = at.parent {
			if at.step.Kind == spec.Repeat && at.step.ID == repeatID {
				if at.previous != nil {
					return s.reader(at.previous)(id)
				}
				break
			}
		}
		return s.read(&value{}, id)
	}
}

// noteTree tells n and the blocks around it, as far as they share its tree, how the tree was before some work,
// and whether that work moved HEAD.
func (n *node) noteTree(before string, committed bool) {
	for at := n; at != nil && at.tree == n.tree; at = at.parent {
		if p := at.openPass(); p != nil {
			p.committed = p.committed || committed
			if p.before == "" {
				p.before = before
			}
		}
		if at.made != nil && at.made.before == "" {
			at.made.before = before
		}
	}
}

// noteAuthor notes an agent step as the author of each pass in which it is the first to run.
// An item of an `each` speaks only for itself, and so for no pass around that block.
func (n *node) noteAuthor() {
	for at := n.parent; at != nil && at.step.Kind != spec.Each; at = at.parent {
		if p := at.openPass(); p != nil && n.isFirstAgentToRun(at) {
			p.author = n
		}
	}
}

// noteSentBack notes a rejected question in the pass around it.
func (n *node) noteSentBack() {
	for at := n.parent; at != nil; at = at.parent {
		if p := at.openPass(); p != nil {
			p.sentBack = append(p.sentBack, n)
			return
		}
	}
}

// sentBackHint tells the next pass of n what a person has rejected in this one, and what they said.
// It leaves out what the loop passes on by itself, in its feedback or through `previous`.
func (s *State) sentBackHint(n *node, feedback string) string {
	p := n.current
	if p == nil || len(p.sentBack) == 0 || !s.loop.Language.Has(language.SentBack) ||
		firstAgent(n.step.Steps, "") == "" {
		return ""
	}
	passedOn := func(step *node) bool {
		return strings.Contains(feedback, step.value.text) ||
			p.author != nil && p.author.step.Prompt.ReadsPrevious(step.step.ID)
	}
	var parts []string
	answer, news := "", false
	if p.author != nil {
		answer, news = p.author.value.text, !passedOn(p.author)
	}
	if news {
		parts = append(parts, "Your answer in that pass was:\n"+indent(answer))
	}
	for _, ask := range p.sentBack {
		question := ask.question.Text
		// A question often quotes the whole answer. A short answer may be in it by chance.
		if len(answer) > len(question)/2 {
			question = strings.Replace(question, answer, "(your answer)", 1)
		}
		parts = append(parts, "A person was asked this, and sent the work back:\n"+indent(question))
		if !passedOn(ask) {
			parts = append(parts, "Their note:\n"+indent(ask.answer.Note))
		}
		// With no note, the rejection itself is the news.
		news = news || !passedOn(ask) || ask.answer.Note == ""
	}
	if !news {
		return ""
	}
	return paragraphs(parts...)
}

// stalls reports whether n has had as many idle passes in a row as its `stall` allows.
func (n *node) stalls() bool { return n.step.Stall > 0 && n.stalled >= n.step.Stall }

// pauseDue reports whether the wait of `every` comes next, which it does only if another pass can follow.
func (n *node) pauseDue() bool {
	return n.step.Every > 0 && n.pass > 0 && !n.current.paused && n.pass < n.step.Max+n.extra && !n.stalls()
}

func (n *node) pauseRecord() *Action {
	wait := &journal.Wait{
		DurationMs: max(n.step.Every.Milliseconds(), 1), Pause: true,
		Reason: "the pause after " + amount.Count(n.pass, "pass"),
	}
	return record(n, journal.Record{Type: journal.TypeWait, Wait: wait})
}
