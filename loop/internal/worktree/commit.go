package worktree

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
)

// A script runs git commands in one folder until the first of them fails.
type script struct {
	dir string
	err error
}

// with runs git with more variables and an input.
func (s *script) with(env []string, input string, args ...string) (out string) {
	if s.err == nil {
		out, s.err = git.RunWith(env, s.dir, strings.NewReader(input), args...)
	}
	return out
}

func (s *script) feed(input string, args ...string) string { return s.with(nil, input, args...) }

func (s *script) git(args ...string) string { return s.feed("", args...) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Commit records all that the worktree holds on its branch, but for nested repositories. If a step has switched to
// another branch, that one does not move. It returns the files that the branch has conflicts in. It refuses a
// worktree in the middle of a rebase, or of a merge whose markers are still there. It may be repeated after a crash.
func (w Worktree) Commit(message string, leaveOut ...string) (conflicts []string, err error) {
	c, err := w.stage(leaveOut)
	if err != nil {
		return nil, err
	}
	s := &script{dir: w.Path}
	tip := firstOf(c.parents)
	if c.due {
		args := []string{"commit-tree", "--no-gpg-sign", c.tree}
		for _, parent := range c.parents {
			args = append(args, "-p", parent)
		}
		tip = s.feed(strings.TrimSpace(message)+"\n", append(s.identity(), args...)...)
	}
	s.moveTo(w.ref(), tip)
	if c.merging {
		s.git("merge", "--quit")
	}
	if s.err != nil {
		return nil, s.err
	}
	conflicts, err = w.Conflicts()
	conflicts = append(conflicts, c.conflicts...)
	slices.Sort(conflicts)
	return slices.Compact(conflicts), err
}

// Conflicts returns the files in which the branch has gained conflict markers, which a step may have committed.
func (w Worktree) Conflicts() ([]string, error) {
	s := &script{dir: w.Path}
	suspects := s.git("diff-tree", "-r", "-z", "--name-only", "--no-textconv", "-G^<<<<<<<", w.Base, w.ref(), "--")
	return w.withMarkers(git.Lines(suspects)), s.err
}

// Stage prepares the worktree so that `git commit` makes the commit that Commit would.
// It reports whether there is one to make.
func (w Worktree) Stage(leaveOut ...string) (due bool, err error) {
	c, err := w.stage(leaveOut)
	if err != nil {
		return false, err
	}
	s := &script{dir: w.Path}
	if len(c.parents) > 1 {
		// This comes first, as the branch may be about to leave one of them.
		others := strings.Join(c.parents[1:], "\n") + "\n"
		s.err = disk.WriteFile(filepath.Join(c.gitDir, "MERGE_HEAD"), []byte(others), 0o666)
	}
	s.moveTo(w.ref(), firstOf(c.parents))
	if c.merging && len(c.parents) < 2 {
		s.git("merge", "--quit")
	}
	return c.due, s.err
}

// Tip returns the last commit of the branch.
func (w Worktree) Tip() (string, error) {
	return git.Run(w.Path, nil, "rev-parse", "--verify", w.ref())
}

// staged is a closing commit that is about to be made.
type staged struct {
	gitDir, tree       string
	parents, conflicts []string
	// due is false if its one parent has the tree already. merging says that a step left a merge open.
	due, merging bool
}

func (w Worktree) stage(leaveOut []string) (c staged, err error) {
	own, common, err := w.gitDirs()
	if err != nil {
		return c, err
	}
	if exists(filepath.Join(own, "rebase-merge")) || exists(filepath.Join(own, "rebase-apply")) {
		return c, errors.New("a rebase was begun there and not finished")
	}
	err = removeStaleLocks(filepath.Join(own, "index"), filepath.Join(own, "HEAD"), filepath.Join(common, w.ref()))
	if err != nil {
		return c, err
	}
	s := &script{dir: w.Path}
	for _, line := range git.Lines(s.git("ls-files", "--unmerged", "-z")) {
		_, name, _ := strings.Cut(line, "\t")
		c.conflicts = append(c.conflicts, name)
	}
	c.conflicts = slices.Compact(c.conflicts)
	if marked := w.withMarkers(c.conflicts); len(marked) > 0 {
		return c, fmt.Errorf("a merge has left conflict markers in %s", strings.Join(marked, ", "))
	}

	s.addAll(exists(filepath.Join(own, "info", "sparse-checkout")), leaveOut)
	c.gitDir, c.tree = own, s.git("write-tree")
	merged := strings.Fields(git.ReadFile(filepath.Join(own, "MERGE_HEAD")))
	c.parents, c.merging = s.independent(slices.Concat([]string{"HEAD", w.ref()}, merged)), len(merged) > 0
	c.due = len(c.parents) != 1 || s.git("rev-parse", c.parents[0]+"^{tree}") != c.tree
	return c, s.err
}

// moveTo puts a branch at a commit, and HEAD on that branch.
func (s *script) moveTo(ref, commit string) {
	if commit != "" {
		s.git("update-ref", "-m", "vernier: commit", ref, commit)
	}
	s.git("symbolic-ref", "HEAD", ref)
}

// addAll stages every change but those to the files leaveOut. Git would stage a nested repository as a
// link to a commit that nobody else has, and fails on one with no commit.
func (s *script) addAll(sparse bool, leaveOut []string) {
	var paths strings.Builder
	paths.WriteString(".\x00")
	for _, name := range leaveOut {
		paths.WriteString(":(exclude,literal)" + name + "\x00")
	}
	for _, name := range git.Lines(s.git("ls-files", "--others", "--exclude-standard", "-z")) {
		if folder, nested := strings.CutSuffix(name, "/"); nested {
			paths.WriteString(":(exclude,literal)" + folder + "\x00")
		}
	}
	args := []string{"add", "--all", "--pathspec-from-file=-", "--pathspec-file-nul"}
	if sparse {
		args = append(args, "--sparse")
	}
	s.feed(paths.String(), args...)
}

// independent returns the commits of those revisions that exist, without any that another of them includes.
func (s *script) independent(revisions []string) (commits []string) {
	known := s.feed(strings.Join(revisions, "\n")+"\n", "cat-file", "--batch-check=%(objectname)")
	for line := range strings.SplitSeq(known, "\n") {
		if !strings.HasSuffix(line, " missing") && !slices.Contains(commits, line) {
			commits = append(commits, line)
		}
	}
	if len(commits) < 2 {
		return commits
	}
	needed := s.git(append([]string{"merge-base", "--independent"}, commits...)...)
	return slices.DeleteFunc(commits, func(commit string) bool { return !strings.Contains(needed, commit) })
}

// identity returns the arguments that give git a committer, if the user has not.
func (s *script) identity() []string {
	_, err := git.Run(s.dir, nil, "-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT")
	if git.Declined(err) {
		return []string{"-c", "user.name=vernier", "-c", "user.email=vernier@localhost"}
	}
	s.err = cmp.Or(s.err, err)
	return nil
}

var conflictMarkers = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?ms)^<{7}( |\r?$).*^={7}\r?$.*^>{7}( |\r?$)`)
})

// withMarkers returns those of the worktree's files that hold conflict markers.
func (w Worktree) withMarkers(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !conflictMarkers().MatchString(git.ReadFile(filepath.Join(w.Path, name)))
	})
}
