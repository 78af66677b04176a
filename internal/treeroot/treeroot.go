// Package treeroot finds the folder outside a project in which its runs have their trees.
//
// That folder is laid out like the one that holds the runs: worktrees/RUN, runs/RUN/tree, runs/RUN/trees and
// evals/EVAL/trees. It stays where it is when the project is moved or copied, so a file in it says whose it is.
package treeroot

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
)

// owner is the content of the file that says whose trees a folder holds.
type owner struct {
	// Home is the folder of the runs. Its inode goes along when it is moved, and not when it is copied.
	Home  string `json:"home"`
	Inode uint64 `json:"inode"`
}

const ownerName = "owner.json"

func ownerFor(home runfolder.Root) owner {
	var stat syscall.Stat_t
	_ = syscall.Stat(string(home), &stat) // A home that does not exist has no trees.
	return owner{Home: string(home), Inode: stat.Ino}
}

func readOwner(trees string) (o owner, err error) {
	text, err := os.ReadFile(filepath.Join(trees, ownerName))
	if err != nil {
		return o, err
	}
	return o, json.Unmarshal(text, &o)
}

// DefaultDir returns the folder that has the trees of all projects, or "" if the user has no home.
func DefaultDir() string {
	// The XDG specification says to ignore a relative path.
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "vernier")
	}
	home, err := os.UserHomeDir()
	if err != nil || !filepath.IsAbs(home) {
		return ""
	}
	return filepath.Join(home, ".local", "state", "vernier")
}

// In returns the folder in dir for the trees of the runs in home, which must exist.
// Another project that later takes the place of this one gets another.
func In(dir string, home runfolder.Root) string {
	name := filepath.Base(strings.TrimSuffix(string(home), "/.vernier"))
	id := sha256.Sum256(fmt.Append(nil, ownerFor(home)))
	return filepath.Join(disk.RealPath(dir), fmt.Sprintf("%s-%x", strings.TrimLeft(name, "./"), id[:4]))
}

// Claim makes the folder trees, and notes that it serves the runs in home. It ignores itself in git.
func Claim(trees string, home runfolder.Root) error {
	want := ownerFor(home)
	if has, err := readOwner(trees); err == nil && has == want {
		return nil
	}
	if err := os.MkdirAll(trees, 0o700); err != nil {
		return err
	}
	if err := disk.WriteFile(filepath.Join(trees, ".gitignore"), []byte("*\n"), 0o600); err != nil {
		return err
	}
	text, err := json.Marshal(want)
	if err != nil {
		return err
	}
	return disk.WriteFile(filepath.Join(trees, ownerName), append(text, '\n'), 0o600)
}

// HomeOf returns the folder of the runs that the folder trees serves. With no word on that, it is trees itself.
func HomeOf(trees string) runfolder.Root {
	claimed, _ := readOwner(trees)
	return runfolder.Root(cmp.Or(claimed.Home, trees))
}

// Place is where a run was, and where its trees were, when it was last driven. With no Trees, those lay in Home.
type Place struct {
	Home  string `json:"home,omitempty"`
	Trees string `json:"trees,omitempty"`
}

// Of returns the root of a run's trees. If the run is a copy, the recorded ones are the original's:
// own is then false, and the root is the run's home, which has none of them.
func (p Place) Of(run runfolder.Folder) (root runfolder.Root, own bool, err error) {
	if p.Trees == "" {
		return run.Root(), true, nil
	}
	here := ownerFor(run.Root())
	claimed, err := readOwner(p.Trees)
	switch {
	case disk.MachineFault(err):
		return "", false, err
	case err != nil:
		own = p.Home == here.Home
	case claimed.Home == here.Home:
		own = true
	case claimed.Inode == here.Inode:
		_, err := os.Lstat(string(runfolder.Root(claimed.Home).Run(run.ID())))
		own = errors.Is(err, fs.ErrNotExist)
	}
	if !own {
		return run.Root(), false, nil
	}
	return runfolder.Root(p.Trees), true, nil
}

// RunAround returns the run in one of whose trees an absolute folder lies, or "".
func RunAround(dir string) runfolder.Folder {
	for below := ""; dir != filepath.Dir(dir); below, dir = dir, filepath.Dir(dir) {
		id, root := filepath.Base(dir), runfolder.Root(filepath.Dir(filepath.Dir(dir)))
		inCopy := below == root.Run(id).ForkTree() || below == root.Run(id).Trees()
		if !inCopy && filepath.Dir(dir) != root.Worktrees() {
			continue
		}
		root = HomeOf(string(root))
		// A run names a project, whose config names programs. Anyone may have left one in a folder such as /tmp.
		var stat syscall.Stat_t
		if syscall.Stat(root.Run(id).Journal(), &stat) == nil && int(stat.Uid) == os.Getuid() {
			return root.Run(id)
		}
	}
	return ""
}
