package loop

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// OriginOfCommit stores in dir a folder as it was at a commit of its repository.
// A copy of it has that commit's ancestors and no other object, and borrows none.
func (p *Project) OriginOfCommit(folder, commit, dir string) (*Origin, error) {
	commit, err := git.Commit(folder, commit)
	if err != nil {
		return nil, err
	}
	prefix, err := git.Prefix(folder)
	if err != nil {
		return nil, err
	}
	scratch, err := disk.NewScratch(dir, "checkout-")
	if err != nil {
		return nil, err
	}
	defer scratch.Close()
	everything := func(string) bool { return true }
	if err := git.CheckOut(git.Root(disk.RealPath(folder)), commit, scratch.Dir, everything); err != nil {
		return nil, err
	}
	workdir := filepath.Join(scratch.Dir, prefix)
	if err := os.MkdirAll(workdir, 0o777); err != nil {
		return nil, err
	}
	o, err := p.OriginOf(workdir, dir, false)
	if err != nil {
		return nil, err
	}
	o.Source, o.kept.Source, o.kept.OwnHistory = folder, folder, true
	o.kept.Setup = nil
	// The project's set-up is not meant for another repository.
	if git.Root(disk.RealPath(folder)) == git.Root(disk.RealPath(p.Dir)) {
		o.kept.Setup = new(p.setupFor(folder, ""))
	}
	return o, writeJSON(runfolder.Folder(dir).Origin(), o.kept)
}

// LeaveOut has the copies of a stored origin lack some files. choose picks them from the files of its tree,
// whose paths start at the workdir, and may add ignored folders. In a repository, they do not show as deleted.
func (o *Origin) LeaveOut(choose func(files []string) []string) error {
	store := checkpoint.Open(runfolder.Folder(o.dir).Checkpoints())
	m, err := store.Manifest(o.kept.Checkpoint)
	if err != nil {
		return err
	}
	all, err := store.Compare("", m.Listing())
	if err != nil {
		return err
	}
	var files []string
	for _, d := range all {
		if !strings.HasPrefix(d.Path, ".git/") {
			files = append(files, m.Outer(d.Path))
		}
	}
	slices.Sort(files)
	o.kept.LeftOut = append(o.kept.LeftOut, choose(files)...)
	return writeJSON(runfolder.Folder(o.dir).Origin(), o.kept)
}
