package worktree

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/git"
)

// A commit on a detached HEAD is reached only from the worktree's HEAD and its log. That log expires, and both go
// with the worktree. So each such commit gets a ref in the repository, which lasts until the run is pruned.

// keptRefs begins the names of those refs.
func (w Worktree) keptRefs() string { return "refs/vernier/" + w.runID() + "/" }

// KeepDetached gives a ref to each commit that was made in the worktree, and that no branch leads to.
// A commit that was amended or reset away gets none.
func (w Worktree) KeepDetached() error {
	_, common, err := w.gitDirs()
	if err != nil {
		return err
	}
	s := &script{dir: w.Path}
	log := s.reflog("HEAD")
	made, tips := commitsOf(log)
	if len(made) > 0 && s.git("branch", "--show-current") == "" && slices.Contains(made, log[0].commit) {
		tips = append(tips, log[0].commit)
	}
	for _, commit := range s.onNoBranch(tips) {
		ref := w.keptRefs() + commit[:12]
		if err := removeStaleLocks(filepath.Join(common, ref)); err != nil {
			return err
		}
		s.git("update-ref", ref, commit)
	}
	return s.err
}

// Kept returns the commits that only those refs lead to. The worktree may be gone.
func (w Worktree) Kept() ([]string, error) {
	s := &script{dir: w.Repository}
	commits := s.onNoBranch(w.kept(s))
	return commits, s.err
}

func (w Worktree) kept(s *script) []string {
	return strings.Fields(s.git("for-each-ref", "--format=%(objectname)", w.keptRefs()))
}

// dropKept deletes those refs.
func (w Worktree) dropKept() error {
	_, common := git.Dirs(w.Repository)
	s := &script{dir: w.Repository}
	for ref := range strings.FieldsSeq(s.git("for-each-ref", "--format=%(refname)", w.keptRefs())) {
		if err := removeStaleLocks(filepath.Join(common, ref)); err != nil {
			return err
		}
		s.git("update-ref", "-d", ref)
	}
	return s.err
}

// onNoBranch returns those of the commits that no branch or tag leads to, sorted and each once.
func (s *script) onNoBranch(commits []string) []string {
	unnamed := s.commitsNotIn(commits, "--not", "--branches", "--tags", "--remotes")
	commits = slices.Compact(slices.Sorted(slices.Values(commits)))
	return slices.DeleteFunc(commits, func(commit string) bool { return !unnamed[commit] })
}
