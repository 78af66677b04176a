package prepare

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/scope"
)

// Matches are the files that globs name in a folder, by their paths from there.
type Matches struct {
	Ignored []string
	// Untracked are neither ignored nor tracked, so a step could commit a copy of one.
	Untracked []string
}

// Find returns the files and links in dir that globs match, as those of `writes` would.
func Find(dir string, globs []string) (m Matches, err error) {
	if len(globs) == 0 {
		return m, nil
	}
	wanted := scope.New(globs)
	var names []string
	// The slash follows a dir that is a link.
	err = filepath.WalkDir(dir+"/", func(file string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(dir, file) // It lies below dir.
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission) && !wanted.Allows(name):
			return nil
		case err != nil || name == ".":
			return err
		case entry.IsDir() && !worthEntering(wanted, name):
			return filepath.SkipDir
		case (entry.Type().IsRegular() || entry.Type() == fs.ModeSymlink) && wanted.Allows(name):
			names = append(names, name)
		}
		return nil
	})
	if err != nil {
		return m, err
	}
	return sortOut(dir, names)
}

// worthEntering leaves out the folders in which `**/.env` would find what is not the user's.
func worthEntering(wanted scope.Scope, folder string) bool {
	switch path.Base(folder) {
	case ".vernier":
		return false
	case ".git", "node_modules", ".venv":
		named := slices.ContainsFunc(wanted.Folders(), func(f string) bool { return strings.HasPrefix(f, folder+"/") })
		return folder != ".git" && (named || wanted.Allows(folder) || wanted.Allows(folder+"/any"))
	}
	return wanted.Reaches(folder)
}

// sortOut asks git about files. Outside a repository, all count as ignored.
func sortOut(dir string, names []string) (m Matches, err error) {
	if len(names) == 0 || git.Root(dir) == "" {
		return Matches{Ignored: names}, nil
	}
	tracked, err := git.Run(dir, nil, "ls-files", "-z", "--recurse-submodules")
	if err != nil {
		return m, err
	}
	untracked, err := git.Run(dir, nil, "ls-files", "-z", "--others", "--exclude-standard")
	if err != nil {
		return m, err
	}
	isTracked, isUntracked := setOf(git.Lines(tracked)), setOf(git.Lines(untracked))
	for _, name := range names {
		switch {
		case isUntracked[name]:
			m.Untracked = append(m.Untracked, name)
		case !isTracked[name] && !isGitLink(dir, name):
			m.Ignored = append(m.Ignored, name)
		}
	}
	return m, nil
}

// isGitLink reports whether a file is the .git of a submodule or a worktree, which leads to the user's repository.
func isGitLink(dir, name string) bool {
	if path.Base(name) != ".git" {
		return false
	}
	info, err := os.Stat(filepath.Join(dir, name))
	return err != nil || !info.IsDir()
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}
