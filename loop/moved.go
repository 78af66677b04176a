package loop

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/treeroot"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/workspace"
	"github.com/vernier-loops/vernier/loop/internal/worktree"
)

// A move leads from where a run's project was to where it, or a copy of it, is now.
type move struct {
	from, to journal.Location
	// newTree says that the run's own tree was made anew, as it stayed with the original.
	newTree bool
}

func (p *Project) location() journal.Location {
	return journal.Location{Project: disk.RealPath(p.Dir), Home: p.Root()}
}

// path returns the counterpart of a path that the run has recorded.
func (m *move) path(old string) string {
	// The folders around the project that have kept their names have moved with it, as its repository does.
	from, to := m.from.Project, m.to.Project
	top := git.Root(to)
	for top != "" && to != top && filepath.Base(from) == filepath.Base(to) {
		from, to = filepath.Dir(from), filepath.Dir(to)
	}
	trees := [2]string{cmp.Or(m.from.Trees, m.from.Home), cmp.Or(m.to.Trees, m.to.Home)}
	for _, pair := range [][2]string{trees, {m.from.Home, m.to.Home}, {m.from.Project, m.to.Project}, {from, to}} {
		if disk.Within(old, pair[0]) {
			return filepath.Join(pair[1], strings.TrimPrefix(old, pair[0]))
		}
	}
	return old
}

// findMove returns nil unless the run is being picked up in a project that was moved or copied since.
// A moved project keeps its trees where they are. A copy gets trees of its own here.
func (r *Run) findMove(o Resume) (*move, error) {
	if o.away {
		return nil, nil
	}
	m, was := r.projectMove(o), r.lastLocation()
	if _, own, err := placeOf(was).Of(runfolder.Folder(r.dir)); own || err != nil {
		return m, err
	}
	if m == nil {
		m = &move{from: was, to: journal.Location{Project: was.Project, Home: r.project.Root()}}
	}
	return m, r.bringTrees(m)
}

func (r *Run) projectMove(o Resume) *move {
	m := &move{from: r.lastLocation(), to: r.project.location()}
	m.to.Trees = m.from.Trees
	if m.from == m.to || m.from.Project == "" {
		return nil
	}
	// A worktree needs more than a new path, so naming that path does not stand in for the move.
	if o.Workdir != "" && (r.state.Meta.Worktree == nil || disk.RealPath(o.Workdir) != m.path(r.state.Workdir)) {
		return nil
	}
	if m.from.Home != m.to.Home {
		return m.ifHomeMoved()
	}
	// Several projects share this home. The run is this one's only if its own is gone, and its commits are here.
	if _, err := os.Stat(m.from.Project); !errors.Is(err, os.ErrNotExist) {
		return nil
	}
	commit := checkpoint.Open(runfolder.Folder(r.dir).Checkpoints()).Head(r.state.Meta.Checkpoint).Commit
	if _, err := git.Run(m.to.Project, nil, "cat-file", "-e", commit); err != nil {
		return nil
	}
	return m
}

// ifHomeMoved returns m if the runs have moved with their project, or from under one that has stayed.
func (m *move) ifHomeMoved() *move {
	was, inside := strings.CutPrefix(m.from.Home, m.from.Project)
	if m.from.Project == m.to.Project || inside && m.to.Home == m.to.Project+was {
		return m
	}
	return nil
}

// lastLocation returns where the run's project was when the run was last driven, as far as that can be told.
func (r *Run) lastLocation() journal.Location {
	if known := r.state.Meta.Location; known.Project != "" {
		return known
	}
	// The first release recorded none. Its workdir lies in the old home, or in a project that has this run too.
	const home = "/.vernier"
	if project, _, private := strings.Cut(r.state.Workdir, home+"/"); private {
		return journal.Location{Project: project, Home: project + home}
	}
	for dir := r.state.Workdir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(string(runfolder.Root(dir + home).Run(r.ID()))); err == nil {
			return journal.Location{Project: dir, Home: dir + home}
		}
	}
	return journal.Location{}
}

// follow links the run's trees to the repository in its new place, and notes the move in the record.
func (r *Run) follow(m *move, resumed *journal.Resumed) error {
	resumed.Location, resumed.SetupDue = &m.to, m.newTree
	r.warnf("the run's project was in %s, and has been moved or copied; "+
		"the run goes on here, in %s", m.from.Project, m.path(r.state.Workdir))
	folder := runfolder.Root(cmp.Or(m.to.Trees, m.to.Home)).Run(r.ID())
	if _, err := os.Stat(m.to.Trees); err == nil {
		if err := treeroot.Claim(m.to.Trees, runfolder.Root(m.to.Home)); err != nil {
			return err
		}
	}
	if was := r.state.Meta.Worktree; was != nil {
		w := *was
		w.Path, w.Repository = m.path(w.Path), cmp.Or(git.Root(m.path(w.Repository)), m.path(w.Repository))
		resumed.Worktree = &w
		if err := worktree.Worktree(w).Relink(); err != nil {
			return fmt.Errorf("the run's project was in %s, and its repository has not come along: %w",
				m.from.Project, err)
		}
	}
	branches, _ := os.ReadDir(folder.Trees()) // Most runs have none.
	copies := []string{folder.ForkTree()}
	for _, branch := range branches {
		copies = append(copies, filepath.Join(folder.Trees(), branch.Name()))
	}
	for _, top := range copies {
		if err := workspace.MoveObjects(top, m.path); err != nil {
			return err
		}
	}
	return nil
}

// warnOfOtherProject says so if the run is about to work somewhere else than the command was given.
func (r *Run) warnOfOtherProject() {
	here, began := r.project.location(), r.state.Meta.Location
	workdir := r.state.Workdir
	if w := r.state.Meta.Worktree; w != nil && began.Project != "" {
		workdir = began.Project
	}
	if began.Project != here.Project && !disk.Within(workdir, here.Project) && !r.trees.holds(workdir) {
		r.warnf("the run belongs to %s, and goes on there, not in this project", workdir)
	}
}

// worktreeNow returns the run's worktree, if it has one, as it is for this project.
func (r *Run) worktreeNow() *journal.Worktree {
	if r.state.Meta.Worktree == nil {
		return nil
	}
	// Where that cannot be told, it is as recorded.
	w, _ := worktree.Worktree(*r.state.Meta.Worktree).Follow(runfolder.Folder(r.dir), placeOf(r.state.Meta.Location))
	return (*journal.Worktree)(&w)
}
