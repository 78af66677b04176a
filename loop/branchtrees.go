package loop

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/vernier-loops/vernier/internal/address"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/internal/workspace"
)

// Two files beside a branch's folder say how far its tree is. A folder that no file names holds nobody's work.
const (
	// readySuffix is written once the tree is whole. It gives the workdir, from the branch's folder.
	// That leads into the folder of an earlier item, if the branch has taken over its tree.
	readySuffix = ".ready"
	// bareSuffix is there until such a tree has been set up.
	bareSuffix = ".bare"
)

// A branchTree is the tree of a branch that this driver has made.
type branchTree struct {
	// Tree names the branch, and the checkpoint that the tree was made from.
	state.Tree
	top, workdir string
	// extras are what set-up has added. With those, the tree can serve another item of the same block.
	extras *workspace.Extras
}

// spareTrees are those whose branches have ended. Any goroutine may take one.
type spareTrees struct {
	mu    sync.Mutex
	trees []*branchTree
}

func (s *spareTrees) put(tree *branchTree) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trees = append(s.trees, tree)
}

// take returns one that served the same block as a branch, or nil.
func (s *spareTrees) take(branch string) *branchTree {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.trees, func(tree *branchTree) bool {
		return address.Address(tree.Address).Block() == address.Address(branch).Block()
	})
	if i < 0 {
		return nil
	}
	tree := s.trees[i]
	s.trees = slices.Delete(s.trees, i, i+1)
	return tree
}

// branchesDir holds the trees of the run's branches.
func (t *trees) branchesDir() string { return t.place.Run(filepath.Base(t.runDir)).Trees() }

func (t *trees) branchDir(address string) string {
	name := sha256.Sum256([]byte(address))
	return filepath.Join(t.branchesDir(), fmt.Sprintf("%x", name[:6]))
}

// branchWorkdir returns that of a branch, if its tree has been made.
func (t *trees) branchWorkdir(address string) (workdir string, made bool, err error) {
	dir := t.branchDir(address)
	sub, err := os.ReadFile(dir + readySuffix)
	return filepath.Join(dir, string(sub)), len(sub) > 0, ignoreMissing(err)
}

// branchTop returns the top of the branch's tree that holds a workdir.
func (t *trees) branchTop(workdir string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(workdir, t.branchesDir()+"/"), "/")
	return filepath.Join(t.branchesDir(), name)
}

// branchState reports whether a branch's tree has been made, and whether it is ready to work in.
func (t *trees) branchState(address string) (made, ready bool, err error) {
	if _, made, err = t.branchWorkdir(address); err != nil || !made {
		return false, false, err
	}
	_, err = os.Lstat(t.branchDir(address) + bareSuffix)
	return true, err != nil, ignoreMissing(err)
}

// makeBranch makes the files of a branch's tree, unless they are made. With mayReuse, it resets
// a spare tree if there is one. It is for a job, and so touches nothing that the driver does.
func (t *trees) makeBranch(ref state.Tree, made, mayReuse bool) (_ *branchTree, err error) {
	b := &branchTree{Tree: ref, top: t.branchDir(ref.Address)}
	if made {
		b.workdir, _, err = t.branchWorkdir(ref.Address)
		return b, err
	}
	var spare *branchTree
	if mayReuse {
		spare = t.spare.take(ref.Address)
	}
	if spare != nil {
		b.top = spare.top
		if spare.Checkpoint == ref.Checkpoint && spare.extras.SetAside(b.top+".aside") {
			b.extras = spare.extras
		}
	} else if err := disk.RemoveAll(b.top); err != nil {
		return nil, err
	}
	if err := t.makeFolder(t.branchesDir()); err != nil {
		return nil, err
	}
	// Without the cache, which is one file for all trees.
	main, err := workspace.Open(t.store, t.workdir, workspace.Options{Skip: t.options().Skip})
	if err != nil {
		return nil, err
	}
	tree, err := main.Materialize(ref.Checkpoint, b.top)
	if err != nil {
		return nil, err
	}
	b.workdir = tree.Dir()
	return b, nil
}

// markMade records that a branch's tree is whole, so that it is kept across a resume with any edits.
func (t *trees) markMade(b *branchTree) error {
	dir := t.branchDir(b.Address)
	sub, err := filepath.Rel(dir, b.workdir)
	if err != nil {
		return err
	}
	return disk.WriteFile(dir+readySuffix, []byte(sub), 0o600)
}

// markReady records that it is set up too.
func (t *trees) markReady(b *branchTree) error {
	t.inUse[b.Address] = b
	if w := t.byAddress[b.Address]; w != nil {
		w.seen = ""
	}
	return cmp.Or(t.markMade(b), ignoreMissing(os.Remove(t.branchDir(b.Address)+bareSuffix)))
}

// openBranch returns the tree of a branch. One that is needed at once, as for a rollback
// on another machine, is made here. It is set up before a step or a check runs in it.
func (t *trees) openBranch(ref state.Tree) (*workspace.Tree, error) {
	_, made, err := t.branchWorkdir(ref.Address)
	if err != nil {
		return nil, err
	}
	b, err := t.makeBranch(ref, made, false)
	if err == nil && !made {
		if err = os.WriteFile(t.branchDir(ref.Address)+bareSuffix, nil, 0o600); err == nil {
			err = t.markMade(b)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot make the tree of %s: %w", ref.Address, err)
	}
	return workspace.Open(t.store, b.workdir, workspace.Options{})
}

// drop lets go of the tree of a branch that has ended, if it has one. The store has its last state.
// What cannot be saved or removed now stays until the run is pruned.
func (t *trees) drop(b *state.Branch) {
	workdir, made, err := t.branchWorkdir(b.Address)
	if err != nil || !made {
		return
	}
	tree, err := t.open(state.Tree{Address: b.Address})
	used, dir := t.inUse[b.Address], t.branchDir(b.Address)
	delete(t.byAddress, b.Address)
	delete(t.inUse, b.Address)
	saveDir := filepath.Join(t.runDir, runfolder.SavedName, address.Address(b.Address).FileName())
	if err == nil {
		err = tree.SaveRepositories(b.Changes, cmp.Or(git.Root(t.workdir), t.workdir), saveDir)
	}
	if err != nil || os.Remove(dir+readySuffix) != nil {
		return
	}
	_ = os.Remove(dir + bareSuffix)
	if used != nil && used.extras != nil {
		t.spare.put(used)
		return
	}
	_ = disk.RemoveAll(t.branchTop(workdir))
}

// dropSpare removes the spare trees of a branch's block, once no item is left that could take one.
func (t *trees) dropSpare(branch string) {
	for tree := t.spare.take(branch); tree != nil; tree = t.spare.take(branch) {
		_ = disk.RemoveAll(tree.top) // What stays is swept.
	}
}

// sweep removes the trees that no branch has: spare ones, and those whose making was cut short.
// No job may be at work. What cannot be removed stays until the run is pruned.
func (t *trees) sweep() {
	dir := t.branchesDir()
	entries, _ := os.ReadDir(dir) // Most runs have none.
	inUse := map[string]bool{}
	for _, entry := range entries {
		if name, ready := strings.CutSuffix(entry.Name(), readySuffix); ready {
			sub, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return
			}
			inUse[t.branchTop(filepath.Join(dir, name, string(sub)))] = true
		}
	}
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); entry.IsDir() && !inUse[path] {
			_ = disk.RemoveAll(path)
		}
	}
	if folder := filepath.Dir(dir); folder != t.runDir && os.Remove(dir) == nil {
		_ = os.Remove(folder)
	}
}
