package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/loop"
)

// The parts of a place. The name of each file in a layer begins with one.
const (
	// partPlan is what was pinned at submission. It never changes.
	partPlan = "plan"
	// partRun is the run's folder, and partGit the .git of its tree.
	partRun = "run"
	partGit = "git"
	// partExtra holds what the run has remembered, and the pack of its commit.
	partExtra = "extra"
)

// A place is a folder that holds one run as of one digest. It is the run's
// project root too, so that no run sees another's files or memory.
type place struct {
	store  *store
	dir    string
	digest string
	order  *order
	// last is the layer of digest.
	last *layer
	// stored is what the layers up to digest hold of each file.
	stored map[string]held
}

func (p *place) project(base *loop.Project) *loop.Project {
	project := *base
	project.Home = p.dir
	return &project
}

func (p *place) path(names ...string) string { return filepath.Join(p.dir, filepath.Join(names...)) }

func (p *place) runDir() string { return p.path("runs", p.order.RunID) }

func (p *place) tree() string { return p.path("tree") }

// begun reports whether the run has a journal.
func (p *place) begun() bool { return p.last.Result != nil }

// load brings the place up to digest, as far as the files that want picks.
// The tree's .git is left beside the tree.
func (p *place) load(ctx context.Context, digest string, want func(name string) bool) error {
	layers, err := p.store.chain(ctx, p.digest, digest)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(p.dir, 0o700); err != nil {
		return err
	}
	for _, l := range layers {
		if l.Order != nil && p.order == nil {
			if !isRunID(l.Order.RunID) {
				return fmt.Errorf("the stored run is damaged: %.80q is no run id", l.Order.RunID)
			}
			p.order = l.Order
		}
	}
	if p.order == nil {
		return fmt.Errorf("%s is no run", digest)
	}
	folders := map[string]string{
		partPlan:  p.path(partPlan),
		partRun:   p.runDir(),
		partGit:   p.path(partGit),
		partExtra: p.path(partExtra),
	}
	for _, l := range layers {
		if err := p.store.open(
			ctx, l, p.dir, func(r io.Reader) error { return extract(r, folders, want) },
		); err != nil {
			return err
		}
		p.last = l
	}
	p.digest = digest
	return nil
}

func everything(string) bool { return true }

func within(name, part string) bool { return strings.HasPrefix(name, part+"/") }

func isRunID(id string) bool {
	return filepath.IsLocal(id) && id[0] != '.' && !strings.ContainsAny(id, "/\x00")
}

// changing lists the files that a run may change. Objects come after the refs
// that name them, in case a branch of the run is committing right now.
func (p *place) changing() (files []file, err error) {
	gitDir := filepath.Join(p.tree(), ".git")
	for _, part := range []struct {
		name, dir string
		travels   func(name string) bool
	}{
		{partRun, p.runDir(), func(name string) bool { return strings.Contains(name, "/") || loop.Travels(name) }},
		{partExtra, p.path(partExtra), everything},
		{partGit, gitDir, func(name string) bool {
			return name != "objects" && name != "lfs" && name != "modules" && name != "vernier" && !strings.HasSuffix(name, ".lock")
		}},
	} {
		if files, err = list(files, part.name, part.dir, part.travels); err != nil {
			return nil, err
		}
	}
	// The tree of a branch is made again from its checkpoint, and then finds its commits among the run's own.
	trees := []string{p.tree()}
	branches, _ := os.ReadDir(filepath.Join(p.runDir(), "trees"))
	for _, branch := range branches {
		trees = append(trees, filepath.Join(p.runDir(), "trees", branch.Name()))
	}
	for _, tree := range trees {
		if files, err = list(
			files,
			partGit+"/objects",
			filepath.Join(tree, ".git", "objects"),
			func(name string) bool { return name != "info/alternates" },
		); err != nil {
			return nil, err
		}
	}
	seen := make(map[string]bool, len(files))
	return slices.DeleteFunc(files, func(f file) (twice bool) {
		twice, seen[f.name] = seen[f.name], true
		return twice
	}), nil
}

// settle takes the files as they are now for what the layers hold.
func (p *place) settle() error {
	files, err := p.changing()
	p.stored = make(map[string]held, len(files))
	for _, f := range files {
		p.stored[f.name] = held{stamp: f.stamp}
	}
	return err
}

// save stores what has changed as the next layer. After an error it can be called again.
func (p *place) save(ctx context.Context, l layer) error {
	files, err := p.changing()
	if err != nil {
		return err
	}
	var stored map[string]held
	err = p.store.attach(ctx, &l, p.dir, func(w io.Writer) (err error) {
		stored, err = archive(w, files, p.stored)
		return err
	})
	if err != nil {
		return err
	}
	l.Parent = p.digest
	digest, err := p.store.putLayer(ctx, l)
	if err != nil {
		return err
	}
	p.digest, p.last, p.stored = digest, &l, stored
	return nil
}

// putFolder stores a folder as a layer that many chains may share. Its files' names begin with prefix.
func (s *store) putFolder(ctx context.Context, parent, prefix, dir string) (string, error) {
	files, err := list(nil, prefix, dir, everything)
	if err != nil {
		return "", err
	}
	l := layer{Parent: parent}
	err = s.attach(ctx, &l, dir, func(w io.Writer) error {
		_, err := archive(w, files, nil)
		return err
	})
	if err != nil {
		return "", err
	}
	return s.putLayer(ctx, l)
}

// removeAll also deletes read-only folders, such as those of a module cache.
func removeAll(dir string) error {
	if err := os.RemoveAll(dir); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // The second try says what is left.
		}
		return nil
	})
	return os.RemoveAll(dir)
}
