package loop

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor/proc"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/scope"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/spec"
)

// sandbox lets a step write the folders of its scope, what a commit needs, temp space, and what the config allows.
func (d *driver) sandbox(workdir string, writes []string, commits bool) (_ *proc.Sandbox, err error) {
	if d.temp == "" {
		d.gitFolders = map[string][]string{}
		if d.temp, err = os.MkdirTemp("", "vernier-"); err != nil {
			return nil, err
		}
	}
	box := &proc.Sandbox{Write: append([]string{d.temp}, d.project.SandboxAllow...)}
	// Granting a shared temp folder would grant all that lies in it.
	for _, shared := range []string{os.TempDir(), "/dev/shm"} {
		temp, err := filepath.EvalSymlinks(shared)
		if err == nil && !disk.Within(workdir, temp) && !disk.Within(d.trees.root, temp) {
			box.Write = append(box.Write, temp)
		}
	}
	if _, asked := d.gitFolders[workdir]; !asked {
		d.gitFolders[workdir] = commitFolders(workdir)
	}
	if commits {
		box.Write = append(box.Write, d.gitFolders[workdir]...)
	}
	top, err := filepath.EvalSymlinks(workdir)
	if err != nil {
		return nil, err
	}
	for _, folder := range scope.New(writes).Folders() {
		// A link must not lead the grant, or a folder that is made for it, out of the workdir.
		path := disk.RealPath(filepath.Join(top, folder))
		if !disk.Within(path, top) {
			continue
		}
		// The kernel can grant only a folder that exists. For a scope of one file, that is the file's.
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			if !slices.ContainsFunc(writes, func(glob string) bool {
				return strings.HasPrefix(strings.TrimPrefix(glob, "./"), scope.Literal(folder)+"/")
			}) {
				path = filepath.Dir(path)
			}
			if err := os.MkdirAll(path, 0o777); err != nil {
				return nil, err
			}
		}
		// The path may have been a link that led nowhere until now.
		if real := disk.RealPath(path); disk.Within(real, top) {
			box.Write = append(box.Write, real)
		}
	}
	return box, nil
}

// mayCommit reports whether a sandbox lets a step commit. A command that only commits changes no file, and so
// has no `writes`. In the user's own tree it needs some all the same, as a commit there opens all of .git.
func (d *driver) mayCommit(w *state.Work) bool {
	return len(w.Writes) > 0 || w.Step.Kind == spec.Command && (w.Tree.Address != "" || d.movesHead())
}

// commitFolders returns the folders that `git commit` writes. Git makes its lock files at the top of its own
// folder, and the kernel cannot grant a folder without what lies below it. So only in a linked worktree, whose
// folder holds neither, do the hooks and the config stay closed.
func commitFolders(workdir string) []string {
	out, err := git.Output(context.Background(), workdir,
		"rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir")
	own, common, found := strings.Cut(out, "\n")
	if err != nil || !found {
		return nil
	}
	folders := []string{own}
	for _, name := range []string{"objects", "refs", "logs", "reftable", "lfs", "rr-cache"} {
		folders = append(folders, filepath.Join(common, name))
	}
	return folders
}
