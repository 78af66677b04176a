package replay

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
	"github.com/vernier-loops/vernier/loop/spec"
)

// Record makes the recording of a stored run, and returns its loop's id. It runs nothing.
func Record(c *config.Config, ref string) (_ *Recording, loopID string, err error) {
	p := c.Project
	dir, err := history.Find(p.Root(), ref)
	if err != nil {
		return nil, "", err
	}
	id := filepath.Base(dir)
	result, err := p.Inspect(id)
	if err != nil {
		return nil, "", err
	}
	var base marks
	base.add(baseMark, result.Branch.Base)
	r, meta, err := transcribe(p, id, base)
	if err == nil {
		err = r.describe(c, meta)
	}
	if err != nil {
		return nil, "", fmt.Errorf("run %s cannot be recorded: %w", id, err)
	}
	return r, meta.LoopID, nil
}

// describe says how the run was started.
func (r *Recording) describe(c *config.Config, meta *journal.Meta) error {
	p := c.Project
	project, err := filepath.EvalSymlinks(p.Dir)
	if err != nil {
		return err
	}
	inProject := func(what, path string) (string, error) {
		for _, top := range []string{p.Dir, project} {
			if rel, err := filepath.Rel(top, path); err == nil && filepath.IsLocal(rel) {
				return "./" + rel, nil
			}
		}
		return "", fmt.Errorf("its %s, %s, is outside the project, so no other machine could replay it", what, path)
	}
	var faults []error
	files, _ := c.Loops() // A loop that cannot be listed goes by its path.
	i := slices.IndexFunc(files, func(f config.LoopFile) bool { return f.Path == meta.Pinned.Source && f.Err == nil })
	if i >= 0 {
		r.Loop = files[i].ID
	} else {
		r.Loop, err = inProject("loop", meta.Pinned.Source)
		faults = append(faults, err)
	}
	workdir := meta.Workdir
	if w := meta.Worktree; w != nil {
		workdir = filepath.Join(w.Repository, strings.TrimPrefix(workdir, w.Path))
	} else if meta.Source != "" {
		workdir = meta.Source
	} else if meta.Repository != nil {
		workdir = p.Dir
	}
	r.Workdir, err = inProject("workdir", workdir)
	if r.Workdir == "./." {
		r.Workdir = ""
	}
	faults = append(faults, err)

	library := p.Library()
	refs := func(pins []journal.Skill) []string {
		list := []string{}
		for _, pin := range pins {
			ref := pin.Name
			if skill, err := library.Find(ref); err != nil || skill.Dir != pin.Dir {
				ref, err = inProject("skill", pin.Dir)
				faults = append(faults, err)
			}
			list = append(list, ref)
		}
		return list
	}
	r.Executors, r.Skills, r.Offer = map[string]string{}, map[string][]string{}, map[string][]string{}
	r.NoPark = meta.NoPark
	if meta.Worktree != nil || meta.Branch.Named {
		r.Branch = marks{{runIDMark, meta.RunID}}.hide(meta.Branch.Name)
	}
	if meta.Setup.Given {
		r.Setup = text(meta.Setup.Command)
	}
	for id, b := range meta.Pinned.Bindings {
		if b.ExecutorBy == stored.ByFlag {
			r.Executors[id] = b.ExecutorID
		}
		if b.BoundBy == stored.ByFlag {
			r.Skills[id] = refs(b.Skills)
		}
		if b.OfferedBy == stored.ByFlag {
			r.Offer[id] = refs(b.Offered)
		}
	}
	return errors.Join(faults...)
}

// options are the flags of the recorded run, for the agent steps that today's loop has.
// A replay spends nothing, so it has no budget.
func (r *Recording) options(today *loop.Plan, project string) loop.Options {
	b := loop.Bindings{Executors: map[string]string{}, Skills: map[string][]string{}, Offer: map[string][]string{}}
	for _, s := range today.Steps {
		if s.Kind != spec.Agent {
			continue
		}
		if id, ok := r.Executors[s.StepID]; ok {
			b.Executors[s.StepID] = id
		}
		for _, layers := range [][2]map[string][]string{{r.Skills, b.Skills}, {r.Offer, b.Offer}} {
			if refs, ok := layers[0][s.StepID]; ok {
				layers[1][s.StepID] = []string{}
				for _, ref := range refs {
					layers[1][s.StepID] = append(layers[1][s.StepID], projectPath(project, ref))
				}
			}
		}
	}
	return loop.Options{
		Bindings: b,
		NoPark:   r.NoPark,
		Budget:   loop.Budget{USD: new(float64), Tokens: new(int), Time: new(time.Duration)},
	}
}

func projectPath(project, ref string) string {
	if strings.HasPrefix(ref, "./") {
		return filepath.Join(project, ref)
	}
	return ref
}
