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

// refuseStepAfterEnd reports a step that an `end` with no `if` keeps from ever running.
func (r *reader) refuseStepAfterEnd(n *document.Node, s, end *Step) {
	r.Faultf(n, "step %q can never run, as %q ends the run before it", s.ID, end.ID).Hintf("give %q an `if`", end.ID)
}
