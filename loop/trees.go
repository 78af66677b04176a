package loop

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/internal/address"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/internal/workspace"
)

// trees are the folders that a run works in: its workdir, and one for each branch that has its own.
type trees struct {
	root, runDir, workdir string
	store                 *checkpoint.Store
	// byAddress has the workdir under "".
	byAddress map[string]*watched
	written   map[string]bool
}

type watched struct {
	*workspace.Tree
	// seen is the tree's last scan, if nothing but the run's steps can have changed it since.
	seen string
}

func newTrees(root, runDir, workdir string) *trees {
	return &trees{
		root: root, runDir: runDir, workdir: workdir,
		store:     checkpoint.Open(runfolder.Folder(runDir).Checkpoints()),
		byAddress: map[string]*watched{}, written: map[string]bool{},
	}
}

// private reports whether the workdir is one that vernier made.
func (t *trees) private() bool { return within(t.root, t.workdir) }

// environ is what children inherit. In a private tree, the variables that
// a git hook has set must not lead git to the user's repository.
func (t *trees) environ() []string {
	if t == nil || !t.private() {
		return os.Environ()
	}
	return git.Environ()
}

// ceiling keeps git, in a copy that has no repository, from finding the user's around it.
func (t *trees) ceiling() string { return "GIT_CEILING_DIRECTORIES=" + t.root }

func within(folder, path string) bool {
	rel, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(rel)
}

func (t *trees) branchDir(address string) string {
	name := sha256.Sum256([]byte(address))
	return filepath.Join(t.runDir, runfolder.TreesName, fmt.Sprintf("%x", name[:6]))
}

// readySuffix names the file beside a branch's tree that is written once the tree is whole. It gives the workdir in it.
const readySuffix = ".ready"

// branchWorkdir returns that of a branch, if its tree has been made.
func (t *trees) branchWorkdir(address string) (workdir string, made bool, err error) {
	dir := t.branchDir(address)
	sub, err := os.ReadFile(dir + readySuffix)
	return filepath.Join(dir, string(sub)), len(sub) > 0, ignoreMissing(err)
}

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
	if ref.Address == "" {
		var o workspace.Options
		if !t.private() {
			o = workspace.Options{Skip: []string{t.root}, Cache: runfolder.Root(t.root).StatCache()}
		}
		return workspace.Open(t.store, t.workdir, o)
	}
	// A branch keeps its tree across a resume, with any edits.
	workdir, made, err := t.branchWorkdir(ref.Address)
	if err != nil {
		return nil, err
	}
	if made {
		return workspace.Open(t.store, workdir, workspace.Options{})
	}
	dir := t.branchDir(ref.Address)
	main, err := t.open(state.Tree{})
	if err != nil {
		return nil, err
	}
	if err := disk.RemoveAll(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return nil, err
	}
	tree, err := main.Materialize(ref.Checkpoint, dir)
	if err != nil {
		return nil, fmt.Errorf("cannot make the tree of %s: %w", ref.Address, err)
	}
	_, sub, _ := strings.Cut(tree.Dir(), filepath.Join(runfolder.TreesName, filepath.Base(dir)))
	return tree, disk.WriteFile(dir+readySuffix, []byte("."+sub), 0o600)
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

// drop removes the tree of a branch that has ended, if it has one. The store has its last state.
// What cannot be saved or removed now stays until the run is pruned.
func (t *trees) drop(b *state.Branch) {
	dir := t.branchDir(b.Address)
	if _, made, err := t.branchWorkdir(b.Address); err != nil {
		return
	} else if made {
		tree, err := t.open(state.Tree{Address: b.Address})
		delete(t.byAddress, b.Address)
		saveDir := filepath.Join(t.runDir, runfolder.SavedName, address.Address(b.Address).FileName())
		if err != nil || tree.SaveRepositories(b.Changes, saveDir) != nil || os.Remove(dir+readySuffix) != nil {
			return
		}
	}
	_ = disk.RemoveAll(dir)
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
