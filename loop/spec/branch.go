package spec

import (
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
			if p.expr != nil && p.expr.sound && !p.expr.knownBeforeRun() {
				r.Fail(p.expr.pos(0).
					Faultf("`branch` is named before the run, so it can read only `input` and `run.id`"))
			}
		}
	})
	return t
}

func (e *Expr) knownBeforeRun() bool {
	run := e.demandOf("run")
	return e.readsOnly("input", "run") && run != nil &&
		!slices.ContainsFunc(run, func(field string) bool { return field != "id" })
}
