package spec

import (
	"maps"
	"slices"

	"github.com/vernier-loops/vernier/internal/document"
)

// branch reads the name of the run's branch. That is needed before the run has a tree or a step.
func (r *reader) branch(n *document.Node) *Template {
	t := r.filled(n, "branch", r.site(nil, beforeStep))
	if t == nil {
		return nil
	}
	r.later = append(r.later, func() {
		for _, p := range t.parts {
			if p.expr != nil && p.expr.named != nil && !p.expr.knownBeforeRun() {
				r.Fail(p.expr.pos(0).
					Faultf("`branch` is named before the run, so it can read only `input` and `run.id`"))
			}
		}
	})
	return t
}

func (e *Expr) knownBeforeRun() bool {
	for name := range e.names {
		switch {
		case name == "input":
		case name == "run" && slices.Equal(slices.Collect(maps.Keys(e.run)), []string{"id"}):
		default:
			return false
		}
	}
	return true
}
