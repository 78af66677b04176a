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
	s.moveTo(c, w.ref(), tip)
	if c.merging {
		s.git("merge", "--quit")
	}
	if s.err != nil {
		return nil, s.err
	}
	if tip != w.Base {
		conflicts, err = w.Conflicts()
	}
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
	s.moveTo(c, w.ref(), firstOf(c.parents))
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
	gitDir, tree string
	// tip is where the branch stands, or "" if a step has deleted it.
	tip                string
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
	merged := strings.Fields(git.ReadFile(filepath.Join(own, "MERGE_HEAD")))
	history := &script{dir: w.Path}
	var commits []resolved
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { commits = history.resolve(slices.Concat([]string{"HEAD", w.ref()}, merged)) })

	s := &script{dir: w.Path}
	conflicts, nested := s.unmergedAndNested()
	if marked := w.withMarkers(conflicts); len(marked) > 0 {
		return c, fmt.Errorf("a merge has left conflict markers in %s", strings.Join(marked, ", "))
	}
	// Git would stage a nested repository as a link to a commit that nobody else has, and fails on one with no commit.
	s.addAll(exists(filepath.Join(own, "info", "sparse-checkout")), slices.Concat(leaveOut, nested))
	c = staged{gitDir: own, tree: s.git("write-tree"), conflicts: conflicts, merging: len(merged) > 0}

	wg.Wait()
	c.tip, c.parents = commits[1].id, s.independent(commits)
	c.due = len(c.parents) != 1 || !slices.Contains(commits, resolved{c.parents[0], c.tree})
	return c, cmp.Or(history.err, s.err)
}

// moveTo puts a branch at a commit, and HEAD on that branch, unless they are there already.
func (s *script) moveTo(from staged, ref, commit string) {
	if commit != "" && commit != from.tip {
		s.git("update-ref", "-m", "vernier: commit", ref, commit)
	}
	if git.ReadFile(filepath.Join(from.gitDir, "HEAD")) != "ref: "+ref+"\n" {
		s.git("symbolic-ref", "HEAD", ref)
	}
}

// unmergedAndNested returns the files that a merge has left open, and the untracked repositories.
func (s *script) unmergedAndNested() (unmerged, nested []string) {
	for _, line := range git.Lines(s.git("ls-files", "-z", "-t", "--unmerged", "--others", "--exclude-standard")) {
		untracked, isUntracked := strings.CutPrefix(line, "? ")
		if !isUntracked {
			_, name, _ := strings.Cut(line, "\t")
			unmerged = append(unmerged, name)
		} else if folder, isFolder := strings.CutSuffix(untracked, "/"); isFolder {
			nested = append(nested, folder)
		}
	}
	return slices.Compact(unmerged), nested
}

// addAll stages every change but those to the paths leaveOut.
func (s *script) addAll(sparse bool, leaveOut []string) {
	var paths strings.Builder
	paths.WriteString(".\x00")
	for _, name := range leaveOut {
		paths.WriteString(":(exclude,literal)" + name + "\x00")
	}
	args := []string{"add", "--all", "--pathspec-from-file=-", "--pathspec-file-nul"}
	if sparse {
		args = append(args, "--sparse")
	}
	s.feed(paths.String(), args...)
}

// resolved is a commit and its tree.
type resolved struct{ id, tree string }

// resolve returns the commit of each revision. It is empty for one that does not exist.
func (s *script) resolve(revisions []string) []resolved {
	var asked strings.Builder
	for _, revision := range revisions {
		fmt.Fprintf(&asked, "%s\n%[1]s^{tree}\n", revision)
	}
	commits := make([]resolved, len(revisions))
	answers := strings.Split(s.feed(asked.String(), "cat-file", "--batch-check=%(objectname)"), "\n")
	for i := range min(len(commits), len(answers)/2) {
		if !strings.HasSuffix(answers[2*i], " missing") {
			commits[i] = resolved{answers[2*i], answers[2*i+1]}
		}
	}
	return commits
}

// independent returns the ids of those commits that exist, without any that another of them includes.
func (s *script) independent(among []resolved) (commits []string) {
	for _, c := range among {
		if c.id != "" && !slices.Contains(commits, c.id) {
			commits = append(commits, c.id)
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
