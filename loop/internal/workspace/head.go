package workspace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Head is where a repository stood. Branch is a full ref, or "" if it was on none.
type Head struct{ Branch, Commit string }

// Head returns that of a checkpoint. It is empty outside git, and for a checkpoint that cannot be read.
func (s *Store) Head(id string) Head {
	m, _ := s.manifest(id)
	return Head{m.Branch, m.Head}
}

// SameRepository reports whether two checkpoints have the same HEAD, branch and index.
func (s *Store) SameRepository(a, b string) bool {
	from, errFrom := s.manifest(a)
	to, errTo := s.manifest(b)
	return errFrom == nil && errTo == nil && from.Git == to.Git && from.Head == to.Head && from.Branch == to.Branch &&
		from.Index == to.Index
}

// Commits returns the commit whose blobs a checkpoint borrows and its HEAD, as far as it has them.
func (s *Store) Commits(id string) ([]string, error) {
	m, err := s.manifest(id)
	return strings.Fields(m.Base + " " + m.Head), err
}

// RestoreHead puts HEAD, the branch and the index of a worktree or copy back as
// they were at a checkpoint. Commits that this drops stay in the branch's reflog.
func (t *Tree) RestoreHead(id string) error {
	m, err := t.adopt(id)
	if err != nil || !m.Git {
		return err
	}
	own, common := gitDirs(t.top)
	if own == common && !isCopy(t.top) {
		return fmt.Errorf("%s is not a worktree of a run, so its HEAD and index are left alone", t.top)
	}
	// What a git command leaves when it is killed or stops halfway.
	var leftovers []string
	if m.Branch != "" {
		leftovers = append(leftovers, filepath.Join(common, m.Branch+".lock"))
	}
	for _, name := range strings.Fields("index.lock HEAD.lock MERGE_HEAD MERGE_MSG MERGE_MODE CHERRY_PICK_HEAD REVERT_HEAD REBASE_HEAD rebase-merge rebase-apply sequencer") {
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
	return t.store.setIndex(t.top, parseSum(m.Index))
}

func setHead(top, branch, commit string) error {
	const why = "vernier: back to a checkpoint"
	if branch == "" && commit == "" {
		return nil
	} else if branch == "" {
		_, err := run(top, nil, "update-ref", "-m", why, "--no-deref", "HEAD", commit)
		return err
	}
	args := []string{"update-ref", "--create-reflog", "-m", why, branch, commit}
	if commit == "" {
		args = []string{"update-ref", "-d", branch}
	}
	if _, err := run(top, nil, args...); err != nil {
		return err
	}
	_, err := run(top, nil, "symbolic-ref", "HEAD", branch)
	return err
}

// setIndex changes the entries of top's index that differ from a listing.
func (s *Store) setIndex(top string, want sum) error {
	out, err := run(top, nil, "ls-files", "--stage", "-z")
	if err != nil {
		return err
	}
	files, err := s.compare(nil, "", "", want)
	if err != nil {
		return err
	}
	slices.SortFunc(files, byPath)
	stale := map[string]bool{}
	for line := range strings.SplitSeq(out, "\x00") {
		stale[line] = line != ""
	}
	var removals, additions strings.Builder
	for _, d := range files {
		line := fmt.Sprintf("%o %s 0\t%s", d.to.mode, d.to.id, d.path)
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
	_, err = run(top, strings.NewReader(removals.String()+additions.String()), "update-index", "-z", "--index-info")
	return err
}
