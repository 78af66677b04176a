package worktree

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/git"
)

// A script runs git commands in one folder until the first of them fails.
type script struct {
	dir string
	err error
}

func (s *script) feed(input string, args ...string) (out string) {
	if s.err == nil {
		out, s.err = git.Run(s.dir, strings.NewReader(input), args...)
	}
	return out
}

func (s *script) git(args ...string) string { return s.feed("", args...) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Commit records all that the worktree holds on its branch, but for nested repositories. If a step has switched to
// another branch, that one does not move. It returns the files that the branch has conflicts in. It refuses a
// worktree in the middle of a rebase, or of a merge whose markers are still there. It may be repeated after a crash.
func (w Worktree) Commit(message string) (conflicts []string, err error) {
	own, common, err := w.gitDirs()
	if err != nil {
		return nil, err
	}
	if exists(filepath.Join(own, "rebase-merge")) || exists(filepath.Join(own, "rebase-apply")) {
		return nil, errors.New("a rebase was begun there and not finished")
	}
	err = removeStaleLocks(filepath.Join(own, "index"), filepath.Join(own, "HEAD"), filepath.Join(common, w.ref()))
	if err != nil {
		return nil, err
	}
	s := &script{dir: w.Path}
	for _, line := range git.Lines(s.git("ls-files", "--unmerged", "-z")) {
		_, name, _ := strings.Cut(line, "\t")
		conflicts = append(conflicts, name)
	}
	conflicts = slices.Compact(conflicts)
	if marked := w.withMarkers(conflicts); len(marked) > 0 {
		return nil, fmt.Errorf("a merge has left conflict markers in %s", strings.Join(marked, ", "))
	}

	s.addAll(exists(filepath.Join(own, "info", "sparse-checkout")))
	tree := s.git("write-tree")
	merging := strings.Fields(git.ReadFile(filepath.Join(own, "MERGE_HEAD")))
	tip := s.commit(tree, message, slices.Concat([]string{"HEAD", w.ref()}, merging))
	s.git("update-ref", "-m", "vernier: commit", w.ref(), tip)
	s.git("symbolic-ref", "HEAD", w.ref())
	if len(merging) > 0 {
		s.git("merge", "--quit")
	}

	// A step may have staged or committed markers itself.
	suspects := s.git("diff-tree", "-r", "-z", "--name-only", "--no-textconv", "-G^<<<<<<<", w.Base, tree)
	conflicts = append(conflicts, w.withMarkers(git.Lines(suspects))...)
	slices.Sort(conflicts)
	return slices.Compact(conflicts), s.err
}

// addAll stages every change. Git would stage a nested repository as a
// link to a commit that nobody else has, and fails on one with no commit.
func (s *script) addAll(sparse bool) {
	paths := ".\x00"
	for _, name := range git.Lines(s.git("ls-files", "--others", "--exclude-standard", "-z")) {
		if folder, nested := strings.CutSuffix(name, "/"); nested {
			paths += ":(exclude,literal)" + folder + "\x00"
		}
	}
	args := []string{"add", "--all", "--pathspec-from-file=-", "--pathspec-file-nul"}
	if sparse {
		args = append(args, "--sparse")
	}
	s.feed(paths, args...)
}

// commit returns a commit of tree that includes those of the revisions that exist. It makes one only if none will do.
func (s *script) commit(tree, message string, revisions []string) string {
	var parents []string
	known := s.feed(strings.Join(revisions, "\n")+"\n", "cat-file", "--batch-check=%(objectname)")
	for line := range strings.SplitSeq(known, "\n") {
		if !strings.HasSuffix(line, " missing") && !slices.Contains(parents, line) {
			parents = append(parents, line)
		}
	}
	if len(parents) > 1 {
		needed := s.git(append([]string{"merge-base", "--independent"}, parents...)...)
		parents = slices.DeleteFunc(parents, func(parent string) bool { return !strings.Contains(needed, parent) })
	}
	if len(parents) == 1 && s.git("rev-parse", parents[0]+"^{tree}") == tree {
		return parents[0]
	}
	args := []string{"commit-tree", "--no-gpg-sign", tree}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	_, err := git.Run(s.dir, nil, "-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT")
	if git.Declined(err) {
		args = append([]string{"-c", "user.name=vernier", "-c", "user.email=vernier@localhost"}, args...)
	} else if s.err == nil {
		s.err = err
	}
	return s.feed(strings.TrimSpace(message)+"\n", args...)
}

var conflictMarkers = regexp.MustCompile(`(?ms)^<{7}( |\r?$).*^={7}\r?$.*^>{7}( |\r?$)`)

// withMarkers returns those of the worktree's files that hold conflict markers.
func (w Worktree) withMarkers(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !conflictMarkers.MatchString(git.ReadFile(filepath.Join(w.Path, name)))
	})
}
