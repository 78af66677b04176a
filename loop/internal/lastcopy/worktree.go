package lastcopy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/loop/internal/worktree"
)

// Loose is work in a worktree that no commit of the worktree's own repository holds.
type Loose struct {
	// Path is relative to the top of the worktree.
	Path string
	// What is one of the phrases below.
	What string
}

// The kinds of loose work.
const (
	uncommitted  = "not committed"
	innerCommits = "commits that only this inner repository has"
	innerFiles   = "files in the folder of a submodule that is not checked out"
)

func (l Loose) String() string { return l.Path + " (" + l.What + ")" }

// OffBranch lists the loose work of the worktree at top. usersTop is the user's own tree, whose submodules and nested
// repositories may have taken some of it. Ignored files are left out.
func OffBranch(top, usersTop string) ([]Loose, error) {
	s := survey{top: top, usersTop: usersTop}
	err := s.worktree()
	return s.loose, err
}

// Without returns loose work without some files, whose paths are sorted.
func Without(loose []Loose, paths []string) []Loose {
	return slices.DeleteFunc(loose, func(l Loose) bool {
		_, found := slices.BinarySearch(paths, l.Path)
		return found && l.What == uncommitted
	})
}

// Ignored lists the ignored files of that worktree, those of its inner repositories included.
func Ignored(top, usersTop string) ([]File, error) {
	s := survey{top: top, usersTop: usersTop, wantIgnored: true}
	err := s.worktree()
	return s.ignored, err
}

type survey struct {
	top, usersTop string
	wantIgnored   bool
	loose         []Loose
	ignored       []File
	// gitDirs are the inner repositories whose commits have been looked at.
	gitDirs []string
	// withWork are those of them that have the only copy of a commit or a stash.
	withWork []string
}

func (s *survey) worktree() error {
	if err := s.tree("."); err != nil {
		return err
	}
	return s.modules()
}

// modules looks at the repositories that git keeps for submodules. One that was removed from the tree leaves its own.
func (s *survey) modules() error {
	var files git.Files
	own, _ := files.Dirs(s.top)
	if files.Err != nil {
		return files.Err
	}
	modules := disk.RealPath(filepath.Join(own, "modules"))
	return filepath.WalkDir(modules, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil || entry.Name() != "objects":
			return err
		}
		gitDir := filepath.Dir(path)
		name := strings.ReplaceAll(strings.TrimPrefix(gitDir, modules+"/"), "/modules/", "/")
		if err := s.commits(name, gitDir); err != nil {
			return err
		}
		return filepath.SkipDir
	})
}

// tree looks at the files of the repository that is checked out in folder.
func (s *survey) tree(folder string) error {
	dir := filepath.Join(s.top, folder)
	inner, unwatched, err := s.index(folder)
	if err != nil {
		return err
	}
	args := []string{"status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=all"}
	if s.wantIgnored {
		args = append(args, "--ignored=matching")
	}
	status, err := output(dir, args...)
	if err != nil {
		return err
	}
	for _, entry := range git.Lines(status) {
		state, name := entry[:2], filepath.Join(folder, entry[3:])
		switch {
		case state == "!!":
			files, err := s.under(name)
			if err != nil {
				return err
			}
			s.ignored = append(s.ignored, files...)
		case strings.HasSuffix(entry, "/"):
			// Of the untracked folders, git lists only a repository as one.
			inner = append(inner, name)
		default:
			s.loose = append(s.loose, Loose{name, uncommitted})
		}
	}
	edited, err := Among(dir, unwatched)
	if err != nil {
		return err
	}
	for _, path := range edited {
		s.loose = append(s.loose, Loose{strings.TrimPrefix(path, s.top+"/"), uncommitted})
	}
	for _, name := range inner {
		if err := s.inner(name); err != nil {
			return err
		}
	}
	return nil
}

// index returns the submodules of the repository in folder, and the files that `git status` was told not to look at.
func (s *survey) index(folder string) (submodules []string, unwatched []File, err error) {
	index, err := output(filepath.Join(s.top, folder), "ls-files", "-z", "--stage", "-v")
	for _, entry := range git.Lines(index) {
		about, name, _ := strings.Cut(entry, "\t")
		switch {
		case strings.HasPrefix(about[2:], "160000 "):
			submodules = append(submodules, filepath.Join(folder, name))
		case about[0] == 'S' || about[0] == 's' || about[0] == 'h':
			name = filepath.Join(folder, name)
			unwatched = append(unwatched, File{filepath.Join(s.top, name), filepath.Join(s.usersTop, name)})
		}
	}
	return slices.Compact(submodules), unwatched, err
}

func (s *survey) under(name string) ([]File, error) {
	return Under(filepath.Join(s.top, name), filepath.Join(s.usersTop, name))
}

// inner looks at a submodule or a nested repository.
func (s *survey) inner(folder string) error {
	dir := filepath.Join(s.top, folder)
	if git.Root(dir) != dir {
		files, err := s.under(folder)
		if err != nil {
			return err
		}
		last, err := Among(filepath.Join(s.usersTop, folder), files)
		if len(last) > 0 {
			s.loose = append(s.loose, Loose{folder, innerFiles})
		}
		return err
	}
	gitDir, err := output(dir, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return err
	}
	if err := s.commits(folder, gitDir); err != nil {
		return err
	}
	return s.tree(folder)
}

// commits notes an inner repository if it has a commit or a stash that neither its remotes nor the user's copy have.
func (s *survey) commits(folder, gitDir string) error {
	if slices.Contains(s.gitDirs, gitDir) {
		return nil
	}
	s.gitDirs = append(s.gitDirs, gitDir)
	_, left, err := worktree.CommitsMade(s.top, gitDir)
	if err != nil {
		return err
	}
	list := []string{"--git-dir", gitDir, "--work-tree", s.top, "rev-list", "--ignore-missing"}
	// A tag that came with the clone can be on no branch of the remote.
	own, err := output(s.top, slices.Concat(list, left, []string{"--branches", "HEAD", "--not", "--remotes", "--"})...)
	if err != nil {
		return err
	}
	if hasStash(gitDir) || own != "" && !holds(filepath.Join(s.usersTop, folder), own) {
		s.loose = append(s.loose, Loose{folder, innerCommits})
		s.withWork = append(s.withWork, gitDir)
	}
	return nil
}

func hasStash(gitDir string) bool {
	return strings.TrimSpace(git.ReadFile(filepath.Join(gitDir, "logs", "refs", "stash"))) != ""
}

// holds reports whether dir is the top of a repository in which a ref or HEAD leads to each of the commits.
func holds(dir, commits string) bool {
	if git.Root(dir) != dir {
		return false
	}
	beyond := false
	err := eachLine(dir, commits+"\n", []string{"rev-list", "--stdin", "--not", "--all"}, func(string) bool {
		beyond = true
		return false
	})
	return err == nil && !beyond
}

func output(dir string, args ...string) (string, error) {
	out, err := git.Output(context.Background(), dir, args...)
	if err != nil {
		return "", fmt.Errorf("in %s: %w", dir, err)
	}
	return out, nil
}
