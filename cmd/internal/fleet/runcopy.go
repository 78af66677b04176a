package fleet

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/hidden"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/loop"
)

// The parts of a run's copy. The name of each file in a layer begins with one.
const (
	// partPlan is what was pinned at submission. It never changes.
	partPlan = "plan"
	// partRun is the run's folder, and partGit the .git of its tree.
	partRun = "run"
	partGit = "git"
	// partExtra holds what the run has remembered, the pack of its commit, and its LFS objects.
	partExtra = "extra"
)

// A runCopy is a folder on this machine that holds one run as of one digest.
// It is the run's project root too, so that no run sees another's files or memory.
type runCopy struct {
	store   *store
	dir     string
	digest  string
	request *runRequest
	// last is the layer of digest.
	last *layer
	// files is what the layers up to digest hold of each file.
	files map[string]storedFile
	// conversations is set while a worker drives the run.
	conversations *conversationFilter
	// firstLFSObjects has the ids of those in the commit that the run began from, once they are needed.
	firstLFSObjects map[string]bool
}

func (c *runCopy) project(base *loop.Project) *loop.Project {
	project := *base
	// How a tree is set up comes with the run, as a worker serves any project.
	project.Home, project.Trees = c.dir, loop.Trees{Timeout: base.Trees.Timeout}
	return hidden.Project(&project, c.path(partPlan, originFolder))
}

func (c *runCopy) path(names ...string) string { return filepath.Join(c.dir, filepath.Join(names...)) }

func (c *runCopy) folder() runfolder.Folder { return runfolder.Root(c.dir).Run(c.request.RunID) }

func (c *runCopy) tree() string { return runfolder.Root(c.dir).WorkerTree() }

// trees returns the run's tree, and then those of its branches.
func (c *runCopy) trees() []string {
	trees := []string{c.tree()}
	branches, _ := os.ReadDir(c.folder().Trees()) // A run with no branches has no such folder.
	for _, branch := range branches {
		trees = append(trees, filepath.Join(c.folder().Trees(), branch.Name()))
	}
	return trees
}

// begun reports whether the run has a journal.
func (c *runCopy) begun() bool { return c.last.Result != nil }

// load brings the copy up to digest, as far as the files that want picks.
// The tree's .git is left beside the tree.
func (c *runCopy) load(ctx context.Context, digest string, want func(name string) bool) error {
	layers, err := c.store.chain(ctx, c.digest, digest)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	for _, l := range layers {
		if l.Request != nil && c.request == nil {
			if !isRunID(l.Request.RunID) {
				return fmt.Errorf("the stored run is damaged: %.80q is no run id", l.Request.RunID)
			}
			c.request = l.Request
		}
	}
	if c.request == nil {
		return fmt.Errorf("%s is no run", digest)
	}
	folders := map[string]string{
		partPlan:  c.path(partPlan),
		partRun:   c.folder().Path(),
		partGit:   c.path(partGit),
		partExtra: c.path(partExtra),
	}
	for _, l := range layers {
		err := c.store.open(ctx, l, c.dir, func(r io.Reader) error { return extract(r, folders, want) })
		if err != nil {
			return err
		}
		c.last = l
	}
	c.digest = digest
	return nil
}

func everything(string) bool { return true }

func within(name, part string) bool { return strings.HasPrefix(name, part+"/") }

func isRunID(id string) bool {
	return filepath.IsLocal(id) && id[0] != '.' && !strings.ContainsAny(id, "/\x00")
}

// changeableFiles lists the files that a run may change. Objects come after the refs
// that name them, in case a branch of the run is committing right now.
func (c *runCopy) changeableFiles() (files []file, err error) {
	type source struct {
		prefix, dir string
		include     func(name string) bool
	}
	sources := []source{
		{partRun, c.folder().Path(), isRunState},
		{partExtra, c.path(partExtra), everything},
		{partGit, filepath.Join(c.tree(), ".git"), isGitState},
	}
	// The tree of a branch is made again from its checkpoint, and then finds its commits among the run's own.
	for _, tree := range c.trees() {
		sources = append(sources, source{partGit + "/objects", filepath.Join(tree, ".git", "objects"), isOwnObject})
	}
	for _, s := range sources {
		files, err = list(files, s.prefix, s.dir, s.include)
		if err != nil {
			return nil, err
		}
	}
	seen := make(map[string]bool, len(files))
	return slices.DeleteFunc(files, func(f file) bool {
		twice := seen[f.name]
		seen[f.name] = true
		return twice
	}), nil
}

// isRunState picks what another machine cannot make again from a run's folder.
func isRunState(name string) bool { return strings.Contains(name, "/") || loop.Travels(name) }

// isGitState picks the refs, index, config and the like from a .git folder.
func isGitState(name string) bool {
	switch name {
	case "objects", lfsFolder, "modules", "vernier":
		return false
	}
	return !strings.HasSuffix(name, ".lock")
}

// isOwnObject picks the run's own files from .git/objects. The store has a trial's history once, for all trials.
func isOwnObject(name string) bool {
	return name != "info/alternates" && !strings.HasPrefix("objects/"+name, git.HistoryPack)
}

// markStored takes the files as they are now for what the layers hold.
func (c *runCopy) markStored() error {
	files, err := c.changeableFiles()
	c.files = make(map[string]storedFile, len(files))
	for _, f := range files {
		c.files[f.name] = storedFile{stamp: f.stamp}
	}
	return err
}

// save stores what has changed as the next layer. After an error it can be called again.
func (c *runCopy) save(ctx context.Context, l layer) error {
	if err := c.keepLFSObjects(ctx); err != nil {
		return err
	}
	files, err := c.changeableFiles()
	if err != nil {
		return err
	}
	files = c.conversations.apply(files)
	linked, err := c.findLinks(files)
	if err != nil {
		return err
	}
	if linked {
		l.Format = formatWithLinks
	}
	var stored map[string]storedFile
	err = c.store.attach(ctx, &l, c.dir, func(w io.Writer) (err error) {
		stored, err = archive(w, files, c.files)
		return err
	})
	if err != nil {
		return err
	}
	l.Parent = c.digest
	digest, err := c.store.putLayer(ctx, l)
	if err != nil {
		return err
	}
	c.digest, c.last, c.files = digest, &l, stored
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
