package spec

import (
	"cmp"

	"github.com/vernier-loops/vernier/internal/document"
)

func (r *reader) block(n *document.Node, p *placement, before site) {
	s := p.step
	if !s.Kind.isBlock() {
		return
	}
	r.depth = max(r.depth, p.depth)
	if p.depth > maxBlocks {
		r.Faultf(n, "block %q is nested %d deep, over the limit of %d", s.ID, p.depth, maxBlocks)
		return
	}
	repeat, each := get(n, "repeat"), get(n, "each")
	if s.Kind == Repeat && r.IsMap(repeat, "`repeat`") {
		r.Only(repeat, "`repeat`", words(repeatKeys))
		s.Max = r.Count(get(repeat, "max"), "max")
		if get(repeat, "max") == nil {
			r.Faultf(repeat, "`repeat` needs `max`").Hintf("add the most passes that it may take, such as `max: 3`")
		}
		s.Stall = r.Count(get(repeat, "stall"), "stall")
		if s.Stall > s.Max && s.Max > 0 {
			r.Faultf(get(repeat, "stall"), "`stall` is %d, so it is never reached in %d passes", s.Stall, s.Max).
				Hintf("lower it, or raise `max`")
		}
		s.Every = r.Duration(get(repeat, "every"), "every")
	}
	if s.Kind == Each && r.IsMap(each, "`each`") {
		r.Only(each, "`each`", words(eachKeys))
		r.Needs(each, "each", "in")
		s.In = r.items(get(each, "in"), before)
		s.Concurrency = cmp.Or(r.Count(get(each, "concurrency"), "concurrency"), r.defaults().Concurrency)
	}
	s.Steps = r.steps(get(n, "steps"), "steps", p)
	if s.Kind == Repeat {
		// `while` is tested between passes too, and sees empty values before the first.
		afterPass := r.site(p, betweenPasses)
		s.While = r.checks(get(repeat, "while"), "while", afterPass)
		s.Until = r.expr(get(repeat, "until"), "until", condition, afterPass)
		s.Feedback = r.expr(get(repeat, "feedback"), "feedback", anything, afterPass)
	}
	s.Finally = r.steps(get(n, "finally"), "finally", p)
	if s.Kind == Parallel {
		s.Concurrency = len(s.Steps)
	}
	if s.Kind == Parallel || s.Kind == Each {
		s.Worktree = r.Flag(get(n, "worktree"), "worktree")
		onConflict := get(n, "onConflict")
		s.RetryConflicts = r.OneOf(onConflict, "onConflict", "escalate", "retry") == "retry"
		if onConflict != nil && !s.Worktree {
			r.Faultf(onConflict, "the branches of %q share one tree, so no merge can conflict", s.ID).
				Hintf("add `worktree: true` to the block, or remove `onConflict`")
		}
	}
	r.separateArtifacts(s)
	switch {
	case s.Worktree || s.Concurrency < 2 || !r.vetting():
	case s.Kind == Parallel:
		r.separateBranches(s)
	default:
		r.separateItems(s)
	}
}
