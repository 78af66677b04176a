package spec

import (
	"path"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/scope"
	"github.com/vernier-loops/vernier/internal/source"
)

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
					if r.Full() {
						return
					}
					if all[j].branch == w.branch || folder == own && j > i || compared[pair] {
						continue
					}
					first, second := all[pair[0]], all[pair[1]]
					if a, b, overlap := scope.Overlap(first.globs, second.globs); overlap {
						compared[pair] = true
						r.overlapInParallel(block, first.step, second.step, a, b)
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
			r.Fail(globPos(w.step, glob).
				Faultf("the items of %q run %d at a time, and their writes overlap: step %q may write %q in each",
					block.ID, block.Concurrency, w.step.ID, glob).
				Hintf("put ${{ item }} in the glob, or give each item its own tree with `worktree: true` on the block"))
		}
	}
}

func (r *reader) overlapInParallel(block, first, second *Step, firstGlob, secondGlob string) {
	r.Fail(globPos(second, secondGlob).
		Faultf("steps %q and %q run at the same time in %q, and their writes overlap: %q and %q",
			first.ID, second.ID, block.ID, firstGlob, secondGlob).
		Hintf("narrow the globs, or give each branch its own tree with `worktree: true` on the block"))
}

// globPos returns where a step's `writes` has a glob.
func globPos(s *Step, glob string) source.Pos {
	for _, t := range s.Writes {
		if t.sample() == glob {
			return t.from.Start()
		}
	}
	return s.Pos
}
