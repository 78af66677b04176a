package spec

import (
	"fmt"

	"github.com/expr-lang/expr/checker/nature"

	"github.com/vernier-loops/vernier/internal/document"
)

// placement is where a step stands in its file. It decides who can read the step's values.
type placement struct {
	step   *Step
	parent *placement
	depth  int
	// end is the reader's clock when the step is over.
	end int
	// output is nil if the step has none.
	output *nature.Nature
	// members are the steps that belong to one item of an each, or to one pass of a repeat.
	members []*placement
	typ     *nature.Nature
	// settled says that typ will not change, as the `in` of each block that it describes has been checked.
	settled bool
	// final says that it is one of its parent's `finally` steps.
	final bool
}

// site is where and when an expression is evaluated.
type site struct {
	placement *placement // nil at the top of the loop
	moment
	clock int
}

type moment int

const (
	beforeStep    moment = iota // before the step starts
	inContract                  // in its contract
	betweenPasses               // between the passes of its repeat
)

func (r *reader) tick() int {
	r.clock++
	return r.clock
}

func (r *reader) site(p *placement, s moment) site { return site{p, s, r.tick()} }

// enter gives a step its placement, and checks its id.
func (r *reader) enter(s *Step, n *document.Node, parent *placement, final bool) *placement {
	p := &placement{step: s, parent: parent, final: final, depth: 1}
	if parent != nil {
		p.depth = parent.depth + 1
	}
	r.size++
	each, id := site{placement: p}.nearest(Each), get(n, "id")
	switch first := r.placements[s.ID]; {
	case id == nil:
		r.Faultf(n, "the step has no `id`").Hintf("name it, as in `id: build`")
	case s.ID == "":
	case idFault(s.ID) != "":
		r.Faultf(id, "step id %q %s", document.Clip(s.ID, 60), idFault(s.ID))
	case first != nil:
		r.Faultf(id, "step id %q is already used on line %d", s.ID, first.step.Pos.Line).
			Hintf("ids are unique in a file, also across blocks")
	default:
		r.placements[s.ID] = p
		if each != nil && has("item ok error", s.ID) {
			r.Faultf(id, "step id %q is reserved inside an `each`", s.ID).
				Hintf("every entry of steps.%s.items has item, ok and error of its own; choose another id",
					each.step.ID)
		} else {
			p.join()
		}
	}
	return p
}

// join makes p a member of the nearest each around it, and of every repeat on the way there.
func (p *placement) join() {
	for block := range (site{placement: p}).bodies {
		if block.step.Kind == Each || block.step.Kind == Repeat {
			block.members = append(block.members, p)
		}
		if block.step.Kind == Each {
			return
		}
	}
}

// inFinally reports whether the site is in a `finally` step, or in a step inside one.
func (s site) inFinally() bool {
	p := s.placement
	for p != nil && !p.final {
		p = p.parent
	}
	return p != nil
}

// bodies yields each block whose `steps` hold the site, innermost first, with the step of that block
// that holds it. A block's `finally` is not in its body: it runs once, after every pass, item or branch.
func (s site) bodies(yield func(block, branch *placement) bool) {
	if s.moment == betweenPasses && !yield(s.placement, nil) {
		return
	}
	for p := s.placement; p != nil && p.parent != nil; p = p.parent {
		if !p.final && !yield(p.parent, p) {
			return
		}
	}
}

func (s site) nearest(kind Kind) *placement {
	for block := range s.bodies {
		if block.step.Kind == kind {
			return block
		}
	}
	return nil
}

func (s site) branchOf(block *placement) (branch *placement, within bool) {
	for b, branch := range s.bodies {
		if b == block {
			return branch, true
		}
	}
	return nil, false
}

// hidden says why the field of target can never have a value at this site; why is "" if it can.
func (s site) hidden(target *placement, field string) (why, hint string) {
	id := target.step.ID
	_, inBody := s.branchOf(target)
	repeated := inBody && target.step.Kind == Repeat
	inFinally := !inBody && s.placement != target && s.heldBy(target)
	for block, theirs := range (site{placement: target}).bodies {
		ours, within := s.branchOf(block)
		switch kind := block.step.Kind; {
		case kind == Each && !within:
			why = fmt.Sprintf("step %q runs once for each item of %q, so it has no single value here",
				id, block.step.ID)
			hint = fmt.Sprintf("read it through the block, as in map(%s.items, %s)",
				access("steps", block.step.ID), access("#", id)+".ok")
		case kind == Parallel && within && ours != theirs:
			why = fmt.Sprintf("step %q runs at the same time as this one, in another branch of %q", id, block.step.ID)
			hint = "read it in a step after the block"
		case kind == Repeat && within:
			repeated = true
		}
	}
	switch {
	case why != "":
		return why, hint
	case target.end < s.clock,
		target == s.placement && s.moment == inContract,
		repeated && has("changed diff", field),
		repeated && s.heldBy(target) && field == "changedInPass",
		inBody && field == "passes",
		inFinally && has("changed changedInPass diff items passes", field):
		return "", ""
	case target == s.placement && !target.step.Kind.isBlock():
		return fmt.Sprintf("step %q cannot read its own result before it has run", id),
			"its `contract` can; `hint` holds what failed in its last attempt"
	case s.heldBy(target):
		return fmt.Sprintf("block %q has not ended here, so it has no result yet", id), "read the steps inside it"
	case repeated:
		return fmt.Sprintf("step %q runs later in the pass, so it has no value here", id),
			"read the last pass as " + access("previous", id) + ", or send it back with the repeat's `feedback`"
	}
	return fmt.Sprintf("step %q runs later, so it has no value here", id),
		"an expression can read only the steps before it"
}

func (s site) heldBy(block *placement) bool {
	p := s.placement
	for p != nil && p != block {
		p = p.parent
	}
	return p != nil
}

// access writes the expression that reads a field.
func access(of, field string) string {
	if isIdentifier(field) {
		return of + "." + field
	}
	return fmt.Sprintf("%s[%q]", of, field)
}
