package eval

import (
	"slices"

	"github.com/vernier-loops/vernier/loop/spec"
)

// Calls counts agent calls. Attempts that meet an outage are not among them.
type Calls struct {
	// Once has every agent step run once, and Most use all its attempts and passes.
	Once int `json:"once"`
	Most int `json:"most"`
	// PerItem says that an `each` was counted as one item.
	PerItem bool `json:"perItem,omitempty"`
}

// manyCalls keeps the product of nested repeats from overflowing.
const manyCalls = 1_000_000_000

func (c Calls) plus(d Calls) Calls {
	return Calls{c.Once + d.Once, min(c.Most+d.Most, manyCalls), c.PerItem || d.PerItem}
}

func callsOf(steps []*spec.Step) (all Calls) {
	for _, step := range steps {
		own := callsOf(step.Steps)
		switch step.Kind {
		case spec.Agent:
			own = Calls{Once: 1, Most: step.Attempts}
		case spec.Uses:
			own = callsOf(slices.Concat(step.Loop.Steps, step.Loop.Finally))
		case spec.Repeat:
			own.Most *= min(step.Max, manyCalls)
		case spec.Each:
			own.PerItem = own.Once > 0
		}
		all = all.plus(own).plus(callsOf(step.Finally))
	}
	return all
}
