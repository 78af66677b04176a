package eval

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/scope"
	"github.com/vernier-loops/vernier/loop"
)

// evalsFolder is where a skill keeps its own evals.
const evalsFolder = "evals"

// A withheld is something that no trial's tree may hold: a skill under test, a skill's evals or a suite's file.
type withheld struct {
	// what names it, for people.
	what string
	// skill, if set, finds it in any skill's folder of that name, as inside, or as the whole folder if that is empty.
	skill, inside string
	// paths are absolute.
	paths []string
}

// toWithhold lists what the trees of the planned cells must lack.
// A skill that all variants share, or that only other steps have, loses only its evals.
func (p *Plan) toWithhold() (all []withheld) {
	dirs := map[string][]string{}
	variantsWith, variants := map[string][]string{}, []string{}
	for i, planned := range p.loops {
		c := p.design.Cells[i]
		variants = appendNew(variants, c.Variant)
		tested := p.design.caseOf(Trial{Case: c.Case}).Tested
		for _, s := range planned.Steps {
			for _, bound := range slices.Concat(s.Skills, s.Offered) {
				dirs[bound.Name] = appendNew(dirs[bound.Name], bound.Skill.Dir)
				if slices.Contains(tested, s.StepID) {
					variantsWith[bound.Name] = appendNew(variantsWith[bound.Name], c.Variant)
				}
			}
		}
	}
	library := p.project.Library()
	for _, name := range slices.Sorted(maps.Keys(dirs)) {
		w := withheld{what: fmt.Sprintf("skill %q", name), skill: name, paths: dirs[name]}
		shared := len(variants) > 1 && len(variantsWith[name]) == len(variants) && len(dirs[name]) == 1
		if today, err := library.Find(name); err == nil {
			w.paths = appendNew(w.paths, today.Dir)
		}
		if shared || len(variantsWith[name]) == 0 {
			w.what, w.inside = "the evals of "+w.what, evalsFolder
		}
		all = append(all, w)
	}
	if p.suiteFile != "" {
		all = append(all, withheld{what: "the suite's file", paths: []string{disk.RealPath(p.suiteFile)}})
	}
	return all
}

// within returns its files and folders, among the files of a tree that came from the folder source.
func (w withheld) within(source string, files []string) (found []string) {
	var folders []string
	for _, abs := range w.paths {
		if name, err := filepath.Rel(source, abs); err == nil {
			folders = append(folders, name)
		}
	}
	for _, name := range files {
		switch dir := path.Dir(name); {
		case w.skill == "":
		case strings.EqualFold(path.Base(name), "SKILL.md") && path.Base(dir) == w.skill:
			folders = append(folders, dir)
		case path.Base(name) == w.skill && path.Base(dir) == "skills":
			// A link to the skill, from the folder in which an agent looks.
			folders = append(folders, name)
		}
	}
	for _, folder := range folders {
		holdsWorkdir := folder == "." || path.Base(folder) == ".."
		switch {
		case w.inside != "":
			found = append(found, path.Join(folder, w.inside))
		case holdsWorkdir:
			found = append(found, path.Join(folder, "SKILL.md"), path.Join(folder, evalsFolder))
		default:
			found = append(found, folder)
		}
	}
	return found
}

// withhold has the copies of the origin that is stored in dir lack some things.
func withhold(dir string, things []withheld) error {
	origin, err := loop.OpenOrigin(dir)
	if err != nil {
		return err
	}
	return origin.LeaveOut(func(files []string) []string {
		var found []string
		for _, w := range things {
			found = append(found, w.within(disk.RealPath(origin.Source), files)...)
		}
		files = slices.DeleteFunc(files, func(name string) bool {
			return !slices.ContainsFunc(found, func(folder string) bool { return disk.Within(name, folder) })
		})
		// `worktree.copy` may bring ignored files, which the stored tree lacks.
		return append(files, found...)
	})
}

// withoutAnswers has the snapshots of a loop's skills lack their evals, and the suite's file.
func (p *Plan) withoutAnswers(planned *loop.Plan) {
	for _, s := range planned.Steps {
		for _, list := range [][]loop.BoundSkill{s.Skills, s.Offered} {
			for i, bound := range list {
				// The result is outside the skill, or empty, unless the skill holds the file.
				file, _ := filepath.Rel(bound.Skill.Dir, disk.RealPath(p.suiteFile))
				list[i].Skill = bound.Skill.Without(evalsFolder, file)
			}
		}
	}
}

// allRefs are the revisions that a copy of a folder as it is now can reach.
var allRefs = []string{"HEAD", "--branches", "--tags", "--remotes"}

// warnOfHistory warns of each withheld thing that a trial could get back from the commits that revisions reach.
func (p *Plan) warnOfHistory(folder string, revisions []string) error {
	top := git.Root(disk.RealPath(folder))
	if top == "" {
		return nil
	}
	for _, w := range p.toWithhold() {
		pathspecs := w.pathspecs(top)
		if len(pathspecs) == 0 {
			continue
		}
		args := slices.Concat([]string{"rev-list", "-1", "--ignore-missing"}, revisions, []string{"--"}, pathspecs)
		commit, err := git.Run(top, nil, args...)
		if err != nil && !git.Declined(err) {
			return err
		}
		if commit != "" {
			p.warn(fmt.Sprintf("the trials' git history holds %s, so an agent can get that back with git", w.what))
		}
	}
	return nil
}

// pathspecs name it to git, in the repository at top.
func (w withheld) pathspecs(top string) (specs []string) {
	if w.skill != "" && w.inside == "" {
		specs = append(specs, ":(glob)**/"+scope.Literal(w.skill)+"/SKILL.md")
	}
	for _, abs := range w.paths {
		name, err := filepath.Rel(top, filepath.Join(abs, w.inside))
		if err == nil && filepath.IsLocal(name) {
			specs = append(specs, ":(literal)"+name)
		}
	}
	return specs
}
