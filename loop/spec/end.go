package spec

import "github.com/vernier-loops/vernier/internal/document"

// end reads a step that ends the run.
func (r *reader) end(n *document.Node, s *Step, at site) {
	s.End = r.OneOf(get(n, "end"), "end", "done", "stopped")
	s.Reason = r.filled(get(n, "reason"), "reason", at)
	if at.inFinally() {
		r.Faultf(get(n, "end"), "step %q cannot end the run from `finally`, whose steps must all run", s.ID).
			Hintf("put it after the block, or among the loop's `steps`")
	}
}

// refuseStepsAfterEnd reports the first step that an `end` with no `if` keeps from ever running.
func (r *reader) refuseStepsAfterEnd(list *document.Node, steps []*Step) {
	if len(steps) != len(list.Content) {
		return
	}
	for i := 1; i < len(steps); i++ {
		if end := steps[i-1]; end.Kind == End && get(list.Content[i-1], "if") == nil {
			r.Faultf(list.Content[i], "step %q can never run, as %q ends the run before it", steps[i].ID, end.ID).
				Hintf("give %q an `if`", end.ID)
			return
		}
	}
}
