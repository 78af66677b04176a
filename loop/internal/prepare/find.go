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

// Find returns the files and links in dir that globs match, and those in the folders that they match.
func Find(dir string, globs []string) (m Matches, err error) {
	if len(globs) == 0 {
		return m, nil
	}
	var withFolders []string
	for _, glob := range globs {
		withFolders = append(withFolders, glob, glob+"/")
	}
	wanted := scope.New(withFolders)
	var names []string
	// The slash follows a dir that is a link.
	err = filepath.WalkDir(dir+"/", func(file string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(dir, file) // It lies below dir.
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission) && !wanted.Allows(name):
			return nil
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (!wanted.Reaches(name) || isApart(name, globs)):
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

// isApart reports whether a folder is one in which `**/.env` would find what is not the user's.
// A glob reaches into it only by naming it, or by taking all of it.
func isApart(folder string, globs []string) bool {
	switch name := path.Base(folder); name {
	case ".vernier":
		return true
	case ".git", "node_modules", ".venv":
		reaches := func(glob string) bool {
			return strings.Contains(glob, name) || scope.New([]string{glob, glob + "/"}).Allows(folder+"/any")
		}
		return folder == ".git" || !slices.ContainsFunc(globs, reaches)
	}
	return false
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
