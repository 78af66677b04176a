package workspace

import (
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// ownHistory gives a copy a pack of all that its HEAD reaches, and has it borrow no more.
func ownHistory(top, head string) error {
	objects := filepath.Join(top, ".git", "objects")
	if err := os.MkdirAll(filepath.Join(objects, "pack"), 0o777); err != nil {
		return err
	}
	_, err := git.Run(top, strings.NewReader(head+"\n"),
		"pack-objects", "--quiet", "--revs", "--delta-base-offset", filepath.Join(".git", git.HistoryPack))
	if err != nil {
		return err
	}
	return os.Remove(filepath.Join(objects, "info", "alternates"))
}

// LeaveOut deletes some files from a fresh copy, with the folders that this empties.
// Git is told to overlook them, so the copy is as clean as it was.
func (t *Tree) LeaveOut(names []string) error {
	gone := map[string]bool{}
	for _, name := range names {
		name = path.Join(t.prefix, checkpoint.NameAsBytes(name))
		// What a link leads to is not the copy's.
		folder := filepath.Join(t.top, path.Dir(name))
		if !filepath.IsLocal(name) || name == "." || disk.RealPath(folder) != folder {
			continue
		}
		gone[name] = true
		if err := os.RemoveAll(filepath.Join(t.top, name)); err != nil {
			return err
		}
		for dir := path.Dir(name); dir != "." && dir != t.prefix; dir = path.Dir(dir) {
			if os.Remove(filepath.Join(t.top, dir)) != nil {
				break
			}
		}
	}
	if len(gone) == 0 || !git.IsCopy(t.top) {
		return nil
	}
	tracked, err := git.Run(t.top, nil, "ls-files", "-z")
	if err != nil {
		return err
	}
	var overlooked strings.Builder
	for _, name := range git.Lines(tracked) {
		if gone[name] {
			overlooked.WriteString(name + "\x00")
		}
	}
	_, err = git.Run(t.top, strings.NewReader(overlooked.String()), "update-index", "--skip-worktree", "-z", "--stdin")
	return err
}
