package loop

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/treeroot"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/internal/workspace"
)

// trees are the folders that a run works in: its workdir, and one for each branch that has its own.
type trees struct {
	root, runDir, workdir string
	// place holds the trees that vernier makes. It is root, or a folder outside the project.
	place runfolder.Root
	store *checkpoint.Store
	// byAddress has the workdir under "".
	byAddress map[string]*watched
	written   map[string]bool
	// inUse has, by address, the branches' trees that this driver has made.
	inUse map[string]*branchTree
	spare spareTrees
}

type watched struct {
	*workspace.Tree
	// seen is the tree's last scan, if nothing but the run's steps can have changed it since.
	seen string
}

// newTrees returns those of the run, when it is at a location.
func (r *Run) newTrees(at journal.Location, workdir string) *trees {
	root := r.project.Root()
	return &trees{
		root: root, runDir: r.dir, workdir: workdir, place: runfolder.Root(cmp.Or(at.Trees, root)),
		store:     checkpoint.Open(runfolder.Folder(r.dir).Checkpoints()),
		byAddress: map[string]*watched{}, written: map[string]bool{}, inUse: map[string]*branchTree{},
	}
}

// private reports whether the workdir is one that vernier made.
func (t *trees) private() bool { return t.holds(t.workdir) }

// holds reports whether a path is among vernier's own folders.
func (t *trees) holds(path string) bool {
	return disk.Within(path, t.root) || disk.Within(path, string(t.place))
}

// environ is what children inherit. In a private tree, the variables that
// a git hook has set must not lead git to the user's repository.
func (t *trees) environ() []string {
	if t == nil || !t.private() {
		return os.Environ()
	}
	return git.Environ()
}

// ceiling keeps git, in a copy that has no repository, from finding one of the user's around it.
func (t *trees) ceiling() string { return "GIT_CEILING_DIRECTORIES=" + t.root + ":" + string(t.place) }

func (t *trees) open(ref state.Tree) (*watched, error) {
	if w := t.byAddress[ref.Address]; w != nil {
		return w, nil
	}
	tree, err := t.locate(ref)
	if err != nil {
		return nil, err
	}
	t.byAddress[ref.Address] = &watched{Tree: tree}
	return t.byAddress[ref.Address], nil
}

func (t *trees) locate(ref state.Tree) (*workspace.Tree, error) {
	if ref.Address != "" {
		return t.openBranch(ref)
	}
	return workspace.Open(t.store, t.workdir, t.options())
}

// options say how the workdir is watched.
func (t *trees) options() workspace.Options {
	if t.private() {
		return workspace.Options{}
	}
	return workspace.Options{Skip: []string{t.root, string(t.place)}, Cache: runfolder.Root(t.root).StatCache()}
}

// makeFolder makes one that is to hold trees.
func (t *trees) makeFolder(dir string) error {
	if string(t.place) != t.root {
		if err := treeroot.Claim(string(t.place), runfolder.Root(t.root)); err != nil {
			return err
		}
	}
	return os.MkdirAll(dir, 0o700)
}

// checkpoint scans a tree.
func (t *trees) checkpoint(ref state.Tree) (id string, err error) {
	w, err := t.open(ref)
	if err != nil {
		return "", err
	}
	if w.seen, err = w.Checkpoint(); err != nil {
		return "", fmt.Errorf("cannot store a checkpoint of %s: %w", w.Dir(), err)
	}
	return w.seen, nil
}

// before returns the checkpoint for what starts now. The scan after one step
// serves as the scan before the next.
func (t *trees) before(ref state.Tree) (id string, err error) {
	w, err := t.open(ref)
	if err != nil {
		return "", err
	}
	if w.seen == "" {
		return t.checkpoint(ref)
	}
	w.seen, err = w.Next(w.seen)
	return w.seen, err
}

// forget is for when time has passed in which a person may have edited files.
func (t *trees) forget() {
	for _, w := range t.byAddress {
		w.seen = ""
	}
}

func (t *trees) writePatches(patches []state.Patch) error {
	for _, p := range patches {
		if t.written[p.Path] {
			continue
		}
		if err := t.writePatch(p.Path, p.Spans); err != nil {
			return err
		}
		t.written[p.Path] = true
	}
	return nil
}

func (t *trees) writePatch(path string, spans []checkpoint.Span) error {
	main, err := t.open(state.Tree{})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return disk.Write(path, 0o600, func(out io.Writer) error { return main.Patch(out, spans) })
}

func (t *trees) close() {
	for _, w := range t.byAddress {
		// Closing only saves a cache.
		_ = w.Close()
	}
}
