package workspace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/worktree"
)

// RestoreHead puts HEAD, the branch and the index of a worktree or copy back as
// they were at a checkpoint. Commits that this drops stay in the branch's reflog.
func (t *Tree) RestoreHead(id string) error {
	m, err := t.alignWith(id)
	if err != nil || !m.Git {
		return err
	}
	var files git.Files
	own, common := files.Dirs(t.top)
	if files.Err != nil {
		return files.Err
	}
	if own == common && !git.IsCopy(t.top) {
		return fmt.Errorf("%s is not a worktree of a run, so its HEAD and index are left alone", t.top)
	}
	// What a git command leaves when it is killed or stops halfway.
	var leftovers []string
	if m.Branch != "" {
		leftovers = append(leftovers, filepath.Join(common, m.Branch+".lock"))
	}
	for _, name := range []string{
		"index.lock", "HEAD.lock", "MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "CHERRY_PICK_HEAD", "REVERT_HEAD",
		"REBASE_HEAD", "rebase-merge", "rebase-apply", "sequencer",
	} {
		leftovers = append(leftovers, filepath.Join(own, name))
	}
	for _, path := range leftovers {
		if err := os.RemoveAll(path); err != nil && !errors.Is(err, unix.ENOTDIR) {
			return err
		}
	}
	if err := setHead(t.top, m.Branch, m.Head); err != nil {
		return err
	}
	return setIndex(t.store, t.top, checkpoint.ParseSum(m.Index))
}

// SaveCommits writes the commits that HEAD has gained since a checkpoint to a git bundle, and reports whether that
// file is there. One that was written before the commits were dropped is kept.
func (t *Tree) SaveCommits(since, path string) (saved bool, err error) {
	m, err := t.alignWith(since)
	if err != nil || !m.Git {
		return false, err
	}
	if _, err := worktree.Bundle(t.top, m.Head, path); err != nil {
		return false, fmt.Errorf("cannot save its commits: %w", err)
	}
	_, missing := os.Stat(path)
	return missing == nil, nil
}

func setHead(top, branch, commit string) error {
	const why = "vernier: back to a checkpoint"
	if branch == "" && commit == "" {
		return nil
	}
	if branch == "" {
		_, err := git.Run(top, nil, "update-ref", "--create-reflog", "-m", why, "--no-deref", "HEAD", commit)
		return err
	}
	args := []string{"update-ref", "--create-reflog", "-m", why, branch, commit}
	if commit == "" {
		args = []string{"update-ref", "-d", branch}
	}
	if _, err := git.Run(top, nil, args...); err != nil {
		return err
	}
	_, err := git.Run(top, nil, slices.Concat(git.WithReflog, []string{"symbolic-ref", "-m", why, "HEAD", branch})...)
	return err
}

// setIndex changes the entries of top's index that differ from a listing.
func setIndex(s *checkpoint.Store, top string, want checkpoint.Sum) error {
	out, err := git.Run(top, nil, "ls-files", "--stage", "-z")
	if err != nil {
		return err
	}
	files, err := s.Compare("", want)
	if err != nil {
		return err
	}
	slices.SortFunc(files, checkpoint.ByPath)
	stale := map[string]bool{}
	for line := range strings.SplitSeq(out, "\x00") {
		stale[line] = line != ""
	}
	var removals, additions strings.Builder
	for _, d := range files {
		line := fmt.Sprintf("%o %s 0\t%s", d.To.Mode, d.To.ID, d.Path)
		if !stale[line] {
			additions.WriteString(line + "\x00")
		}
		delete(stale, line)
	}
	for line, remove := range stale {
		if _, rest, _ := strings.Cut(line, " "); remove {
			removals.WriteString("0 " + rest + "\x00")
		}
	}
	_, err = git.Run(top, strings.NewReader(removals.String()+additions.String()), "update-index", "-z", "--index-info")
	return err
}
