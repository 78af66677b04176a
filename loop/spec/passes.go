package spec

import (
	"fmt"
	"maps"
	"slices"

	"github.com/vernier-loops/vernier/internal/suggest"
)

// previousOf returns the innermost repeat that holds both the site and a step, for `previous.<id>`.
// If there is none, it says why.
func (r *reader) previousOf(id string, at site) (repeat *placement, why, hint string) {
	target := r.placements[id]
	switch {
	case at.nearest(Repeat) == nil:
		return nil, "`previous` has a value only inside a `repeat` block",
			"after the block, steps.ID holds its last pass, and steps.BLOCK.passes all of them"
	case target == nil:
		return nil, fmt.Sprintf("there is no step %q", id),
			suggest.Choices(id, "the steps are", slices.Sorted(maps.Keys(r.placements)))
	}
	for block := range (site{placement: target}).bodies {
		_, within := at.branchOf(block)
		switch kind := block.step.Kind; {
		case kind == Repeat && within:
			return block, "", ""
		case kind == Each && block.inRepeatAround(at):
			return nil, fmt.Sprintf("step %q runs once for each item of %q, so a pass leaves no single value",
				id, block.step.ID), "read it through " + access("previous", block.step.ID) + ".items"
		}
	}
	return nil, fmt.Sprintf("step %q is not inside a `repeat` around this expression, so it has no previous pass", id),
		"read it as " + access("steps", id)
}

// inRepeatAround reports whether one repeat holds both p and the site.
func (p *placement) inRepeatAround(at site) bool {
	for block := range (site{placement: p}).bodies {
		if _, within := at.branchOf(block); within && block.step.Kind == Repeat {
			return true
		}
	}
	return false
}

// notePassesRead marks each repeat whose `passes` the expression can read. The others keep none.
func (e *Expr) notePassesRead() {
	if !e.asks("passes") {
		return
	}
	for _, r := range e.reads {
		variable := "steps"
		if r.repeat != nil {
			variable = "previous"
		}
		if e.demandOf(variable, r.placement.step.ID).wants("passes") {
			r.placement.keepPasses()
		}
		if e.inItems.wants("passes") {
			r.placement.keepPassesInside()
		}
	}
}

func (p *placement) keepPasses() {
	if p.step.Kind == Repeat {
		p.step.KeepsPasses = true
	}
}

func (p *placement) keepPassesInside() {
	for _, member := range p.members {
		member.keepPasses()
		// The members of a repeat are those of the block around it too.
		if member.step.Kind == Each {
			member.keepPassesInside()
		}
	}
}

// ReadsPrevious reports whether the template reads `previous.<id>`.
func (t *Template) ReadsPrevious(id string) bool {
	isPrevious := func(r read) bool { return r.repeat != nil && r.placement.step.ID == id }
	return t.hasExpr(func(e *Expr) bool { return slices.ContainsFunc(e.reads, isPrevious) })
}
