package spec

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/scope"
)

func (r *reader) block(n *yaml.Node, p *place, before site) {
	s := p.step
	if !s.Kind.isBlock() {
		return
	}
	if r.depth = max(r.depth, p.depth); p.depth > maxBlocks {
		r.faultf(n, "block %q is nested %d deep, over the limit of %d", s.ID, p.depth, maxBlocks)
		return
	}
	repeat, each := get(n, "repeat"), get(n, "each")
	if s.Kind == Repeat && r.isMap(repeat, "`repeat`") {
		r.only(repeat, "`repeat`", words(repeatKeys))
		if s.Max = r.count(get(repeat, "max"), "max"); get(repeat, "max") == nil {
			r.faultf(repeat, "`repeat` needs `max`").Hintf("add the most passes that it may take, such as `max: 3`")
		}
	}
	if s.Kind == Each && r.isMap(each, "`each`") {
		r.only(each, "`each`", words(eachKeys))
		r.needs(each, "each", "in")
		s.In = r.items(get(each, "in"), before)
		s.Concurrency = cmp.Or(r.count(get(each, "concurrency"), "concurrency"), 1)
	}
	s.Steps = r.steps(get(n, "steps"), "steps", p)
	if s.Kind == Repeat {
		// `while` is tested between passes too, and sees empty values before the first.
		afterPass := r.site(p, inside)
		s.While = r.checks(get(repeat, "while"), "while", afterPass)
		s.Until = r.expr(get(repeat, "until"), "until", condition, afterPass)
		s.Feedback = r.expr(get(repeat, "feedback"), "feedback", anything, afterPass)
	}
	s.Finally = r.steps(get(n, "finally"), "finally", p)
	if s.Kind == Parallel {
		s.Concurrency = len(s.Steps)
	}
	if s.Kind == Parallel || s.Kind == Each {
		s.Worktree = r.flag(get(n, "worktree"), "worktree")
	}
	switch {
	case s.Worktree || s.Concurrency < 2:
	case s.Kind == Parallel:
		r.separateBranches(s)
	default:
		r.separateItems(s)
	}
}

// writer is a step with the part of its scope that is known before the run.
type writer struct {
	step   *Step
	globs  []string
	branch int
}

// writers collects the steps that write, through blocks and used loops.
func writers(steps []*Step, seen map[*Loop]bool) (found []writer) {
	for _, s := range steps {
		var globs []string
		for _, glob := range s.Writes {
			if glob.Static() {
				globs = append(globs, glob.sample())
			} else if strings.HasPrefix(glob.sample(), "!") {
				globs = nil // it may take back any of those before it
			}
		}
		if len(globs) > 0 {
			found = append(found, writer{step: s, globs: globs})
		}
		inner := slices.Concat(s.Steps, s.Finally)
		if s.Loop != nil && !seen[s.Loop] {
			seen[s.Loop], inner = true, slices.Concat(s.Loop.Steps, s.Loop.Finally)
		}
		found = append(found, writers(inner, seen)...)
	}
	return found
}

// separateBranches refuses branches that may write the same file. Two scopes can meet only
// where a folder of one holds a folder of the other, so only those are compared.
func (r *reader) separateBranches(block *Step) {
	var all []writer
	byFolder := map[string][]int{}
	for branch := range block.Steps {
		for _, w := range writers(block.Steps[branch:branch+1], map[*Loop]bool{}) {
			w.branch = branch
			for _, folder := range scope.New(w.globs).Folders() {
				byFolder[folder] = append(byFolder[folder], len(all))
			}
			all = append(all, w)
		}
	}
	compared := map[[2]int]bool{}
	for i, w := range all {
		for _, own := range scope.New(w.globs).Folders() {
			for folder, last := own, ""; folder != last; folder, last = path.Dir(folder), folder {
				for _, j := range byFolder[folder] {
					pair := [2]int{min(i, j), max(i, j)}
					if r.full() {
						return
					} else if all[j].branch == w.branch || folder == own && j > i || compared[pair] {
						continue
					}
					first, second := all[pair[0]], all[pair[1]]
					if a, b, overlap := scope.Overlap(first.globs, second.globs); overlap {
						compared[pair] = true
						r.overlap(
							second.step,
							b,
							fmt.Sprintf(
								"steps %q and %q run at the same time in %q, and their writes overlap: %q and %q",
								first.step.ID,
								second.step.ID,
								block.ID,
								a,
								b,
							),
							"narrow the globs, or give each branch its own tree with `worktree: true` on the block",
						)
					}
				}
			}
		}
	}
}

// separateItems refuses a glob that is the same for all the items that run at once.
func (r *reader) separateItems(block *Step) {
	for _, w := range writers(block.Steps, map[*Loop]bool{}) {
		if glob, _, overlap := scope.Overlap(w.globs, w.globs); overlap {
			r.overlap(
				w.step,
				glob,
				fmt.Sprintf("the items of %q run %d at a time, and their writes overlap: step %q may write %q in each",
					block.ID, block.Concurrency, w.step.ID, glob),
				"put ${{ item }} in the glob, or give each item its own tree with `worktree: true` on the block",
			)
		}
	}
}

func (r *reader) overlap(s *Step, glob, message, hint string) {
	at := s.Pos
	if i := slices.IndexFunc(s.Writes, func(t *Template) bool { return t.sample() == glob }); i >= 0 {
		at = s.Writes[i].from.doc.pos(s.Writes[i].from.node)
	}
	r.fail(at.Faultf("%s", message).Hintf("%s", hint))
}
