package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/amount"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
)

// Conversation is a conversation as the last attempt that reached the model left it.
type Conversation struct {
	journal.Place
	Executor string
	// Dir keeps it, relative to the run's folder. Task is the digest of the prompt that it last got.
	Dir, Task string
	// Kept is nil if the agent left nothing that can be taken up.
	Kept *journal.Kept
	// Evidence says, for each skill whose text is still in it, how that got there.
	Evidence map[string]string

	// step is the address of its step, and seq the number of the record that left it.
	step string
	seq  int
	// given maps each skill that it was ever given or offered to that skill's digest.
	given map[string]string
	// cut says that a limit or an outage cut the attempt, and voided that a compaction took a skill from it.
	// Either way its work is not done. hint is the hint that it had been sent.
	cut, voided bool
	hint        string
	// undone holds the files that rollbacks have put back since.
	undone map[string]bool
}

// Talk says how an agent's attempt follows on from earlier ones.
type Talk struct {
	// From is the conversation to take up. Where one was wanted and cannot be had, Fresh says why.
	From  *Conversation
	Fresh string
	// Task is the step's prompt without the hint, and News all else that From has not been told.
	Task, News string
}

// stepKey names a step across the passes of a repeat. Each item of an `each` has steps of its own.
type stepKey struct{ item, id string }

// stepKeys returns the keys that a step may have as n sees it, from n's own item outwards.
func (n *node) stepKeys(id string) (keys []stepKey) {
	for at := n; at != nil; at = at.parent {
		if at.branch != nil && at.step.Kind == spec.Each {
			keys = append(keys, stepKey{at.address, id})
		}
	}
	return append(keys, stepKey{"", id})
}

func (n *node) key() stepKey { return n.stepKeys(n.id)[0] }

// wanted returns the conversation that n's next attempt should take up, if there is one.
func (s *State) wanted(n *node) *Conversation {
	own := s.conversations[n.key()]
	switch setting := n.step.Conversation; {
	case own != nil && (own.cut || own.voided) && own.step == n.address, setting == spec.Continue:
		return own
	case setting == "":
		return nil
	}
	for _, key := range n.stepKeys(n.frame.prefix + n.step.Conversation) {
		// Once the step has taken it up, its own conversation holds that one and more.
		if other := s.conversations[key]; other != nil && (own == nil || other.seq > own.seq) {
			return other
		}
	}
	return own
}

// takeUp returns the conversation that an attempt of n with this binding takes up, or why it cannot have the
// one that it wants.
func (s *State) takeUp(n *node, b journal.Binding) (c *Conversation, fresh string) {
	c = s.wanted(n)
	switch {
	case n.lost != "":
		return nil, n.lost
	case c == nil && n.step.Conversation != "" && n.step.Conversation != spec.Continue:
		return nil, fmt.Sprintf("step %q has had no conversation", n.step.Conversation)
	case c == nil && len(n.halfDone) > 0:
		return nil, "the try that was cut off left none that can be taken up"
	case c == nil:
		return nil, ""
	case c.Executor != b.ExecutorID:
		return nil, fmt.Sprintf("the conversation of %s was with %s", c.Address, c.Executor)
	case c.Kept == nil:
		return nil, fmt.Sprintf("%s left no conversation that can be taken up", c.Address)
	}
	bound := digests(b.Skills, b.Offered)
	for _, name := range slices.Sorted(maps.Keys(c.given)) {
		if bound[name] != c.given[name] {
			return nil, fmt.Sprintf("the conversation of %s holds a version of skill %q that is not bound now",
				c.Address, name)
		}
	}
	return c, ""
}

func digests(lists ...[]journal.Skill) map[string]string {
	all := map[string]string{}
	for _, pin := range slices.Concat(lists...) {
		all[pin.Name] = pin.Digest
	}
	return all
}

// talk describes how the next attempt of n, an agent step, follows on.
func (s *State) talk(n *node, b journal.Binding, env spec.Env) (t Talk, err error) {
	t.From, t.Fresh = s.takeUp(n, b)
	hint := env.Hint
	env.Hint = ""
	if t.Task, err = n.step.Prompt.Render(env); err != nil || t.From == nil {
		return t, err
	}
	const goOn = "A usage limit or an outage cut off your last turn. Go on from where you were."
	c := t.From
	switch {
	case c.step != n.address:
		t.News = hint
	case c.cut && c.hint == n.hint:
		t.News = paragraphs(goOn, n.halfDoneHint())
	case c.cut:
		t.News = paragraphs(goOn, n.halfDoneHint(), n.hint)
	case s.missedSkill(n) && c.hint == n.hint:
		t.News = "Check your work against the skills below, mend what they ask for, and give your answer again."
	default:
		// It has had this pass's feedback.
		t.News = n.hint
	}
	if len(c.undone) > 0 {
		undone := "These files were rolled back after your last turn, so the changes that you made to them are gone: "
		t.News = paragraphs(t.News, undone+amount.Some(slices.Sorted(maps.Keys(c.undone)), 100))
	}
	return t, nil
}

// keepConversation notes the conversation that the attempt of n, an agent step, has left.
func (s *State) keepConversation(n *node, r *journal.Record) {
	started, result := n.try.started, r.Result
	begun := cmp.Or(started.Conversation, &journal.Conversation{})
	switch class := executor.Class(result.Class); {
	case class == executor.Gone:
		n.lost = fmt.Sprintf("the conversation of %s is gone", begun.From)
		return
	case class == executor.Overflow || class == executor.Declined:
		n.lost = fmt.Sprintf("the conversation of %s ended in an error that it would meet again", r.Address)
		s.conversations[n.key()] = &Conversation{
			Place: r.Place, Executor: started.ExecutorID, step: n.address, seq: r.Seq,
		}
		return
	case result.Conversation == nil && unfinished(result):
		// It reached no model, or vernier was killed, so the conversation before it still stands.
		return
	}
	c := &Conversation{
		Place: r.Place, Executor: started.ExecutorID, Dir: begun.Dir, Task: begun.Task, Kept: result.Conversation,
		Evidence: map[string]string{},
		step:     n.address, seq: r.Seq, cut: limited(result), voided: voided(result), hint: n.hint,
		undone: map[string]bool{},
	}
	// A conversation is taken up only with all its skills bound, so these include the earlier ones.
	if started.Skills != nil {
		c.given = digests(started.Skills.Resolved, started.Skills.Offered)
	}
	for _, load := range result.Skills {
		if load.Evidence != stored.LoadNone && c.Kept != nil && !c.Kept.Compacted {
			c.Evidence[load.Name] = load.Evidence
		}
	}
	s.conversations[n.key()], n.lost = c, ""
}

// noteRollback keeps the undone files for the next message in n's conversation.
func (s *State) noteRollback(n *node, paths []string) {
	c := s.conversations[n.key()]
	for _, path := range paths {
		delete(n.halfDone, path)
		if c != nil && c.Kept != nil {
			c.undone[path] = true
		}
	}
}

// tookUp reports whether the attempt went on with an earlier conversation.
func (a *attempt) tookUp() bool {
	return a.started.Conversation != nil && a.started.Conversation.From != ""
}

// cutOff reports whether the attempt may have left its work half done, with no hint of its own to say so.
func (a *attempt) cutOff() bool {
	return a.unavailable() || executor.Class(a.result.Class) == executor.Overflow
}

// voided reports whether a compaction took away a bound skill that the attempt relied on.
func voided(r *journal.Result) bool {
	return slices.ContainsFunc(r.Skills, func(load journal.SkillLoad) bool {
		return load.Earlier && load.Evidence == stored.LoadNone && !load.Offered
	})
}
