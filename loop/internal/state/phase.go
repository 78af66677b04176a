package state

// phase is where a node stands. docs/state-machine.md has the table of phases, and of the records that
// lead from one to the next. Their order here means nothing, and they are never stored.
type phase int

const (
	// entering: the node has no record yet. Its `if` is tested, and then it begins.
	entering phase = iota
	// ready: a step's next attempt may start.
	ready
	// backingOff: an attempt met a rate limit or an outage, and the wait is yet to be recorded.
	backingOff
	// running: an attempt has started, and has no result.
	running
	// observing: an attempt has a result, and its effects on the tree are yet to be recorded.
	observing
	// checking: an attempt's contract, or a repeat's `while`, is due or under way.
	checking
	// deciding: all is known about an attempt, a `while` or a conflict, and the decision is due.
	deciding
	// gated: a question or an escalation waits for a person.
	gated
	// answered: a person has answered, and the decision on that is due.
	answered
	// open: the steps or branches inside a block are under way.
	open
	// betweenPasses: a repeat has ended a pass, or has yet to test its `while` for the first.
	betweenPasses
	// merging: a block's branches have ended, and their own trees are merged one by one.
	merging
	// closing: a block, a branch or the run is over but for its last record, or a failed step but for its rollback.
	closing
)

// inFlight reports whether n has begun an attempt, or a test of its `while`, that is not yet decided.
func (n *node) inFlight() bool {
	return n.phase == running || n.phase == observing || n.phase == checking || n.phase == deciding
}
