package worktree

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/vernier-loops/vernier/internal/git"
)

// ResolveBase returns the commit that a branch, a tag or any other revision names in the repository of dir.
func ResolveBase(dir, revision string) (string, error) {
	commit, err := git.Run(dir, nil, "rev-parse", "-q", "--verify", "--end-of-options", revision+"^{commit}")
	if err == nil || !git.Declined(err) {
		return commit, err
	}
	const names = "--format=%(refname:lstrip=2)"
	if remote, _ := git.Run(dir, nil, "for-each-ref", "--count=1", names, "refs/remotes/*/"+revision); remote != "" {
		return "", fmt.Errorf("the repository has no commit %q; did you mean %s?", revision, remote)
	}
	return "", fmt.Errorf("the repository has no commit %q; `git fetch` brings one that is only on a remote", revision)
}

// CheckName says why git would not take a name for a branch, or would mistake it for something else.
func CheckName(name string) error {
	_, err := git.Run("/", nil, "check-ref-format", "refs/heads/"+name)
	if err != nil && !git.Declined(err) && !strings.Contains(name, "\x00") {
		return err
	}
	reserved := name == "HEAD" || name == "@" || strings.HasPrefix(name, "-") || strings.HasPrefix(name, "refs/")
	if err != nil || reserved || len(name) > maxName {
		return fmt.Errorf("%q cannot be the name of a branch\n"+
			"use at most %d letters, digits, - and _, with a single / or . between them", name, maxName)
	}
	return nil
}

// maxName leaves room for ".lock" in the name of a file.
const maxName = 250

// CheckFree says why a new branch from the commit base could not have this name, or could not be pushed under it.
func CheckFree(dir, name, base string) error {
	s := &script{dir: dir}
	for ref := range strings.FieldsSeq(s.git("for-each-ref", "--format=%(refname)", "refs/heads", "refs/tags/"+name)) {
		other := strings.TrimPrefix(ref, "refs/heads/")
		switch {
		case ref == "refs/tags/"+name:
			return fmt.Errorf("the name %s is taken by a tag", name)
		case other == name:
			return taken(dir, name)
		case strings.HasPrefix(name, other+"/"), strings.HasPrefix(other, name+"/"):
			return fmt.Errorf("git cannot have a branch %s beside your branch %s", name, other)
		}
	}
	ahead := s.git("for-each-ref", "--count=1", "--format=%(refname:lstrip=2)", "--no-merged="+base,
		"refs/remotes/*/"+name)
	if strings.HasSuffix(ahead, "/"+name) {
		return fmt.Errorf("branch %s is taken on a remote; --base %s goes on from its commits", name, ahead)
	}
	return s.err
}

func taken(dir, name string) error {
	made, err := NamedBranches(dir)
	if made[name] == "" {
		return errors.Join(fmt.Errorf("branch %s exists already", name), err)
	}
	return fmt.Errorf("branch %s exists already, as run %s made it; once that has ended, "+
		"`vernier prune %[2]s` deletes it unless it has work that you lack", name, made[name])
}

// madeBy is the first entry in the log of a run's branch. It tells that branch from one of the user's.
const madeBy = "vernier: run %s made %s"

var madeByEntry = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\S+)@\{\d+\} ` + fmt.Sprintf(madeBy, `(\S+)`, `(\S+)`) + `$`)
})

// NamedBranches maps each branch that a run made under a name of the user's choice to the id of that run.
// One that has been renamed since, or whose log has expired, is the user's own.
func NamedBranches(dir string) (map[string]string, error) {
	out, err := git.Run(dir, nil, "log", "--walk-reflogs", "--glob=refs/heads", "--no-show-signature",
		"--grep-reflog=^vernier: run ", "--basic-regexp", "--format=%gD %gs", "--")
	made := map[string]string{}
	for line := range strings.SplitSeq(out, "\n") {
		if entry := madeByEntry().FindStringSubmatch(line); entry != nil && entry[1] == "refs/heads/"+entry[3] {
			made[entry[3]] = entry[2]
		}
	}
	return made, err
}

func (w Worktree) runID() string { return filepath.Base(w.Path) }

// DefaultBranch is the branch of a run that was given no name for it.
func DefaultBranch(runID string) string { return "vernier/" + runID }

// Named reports whether the user chose the name of the branch.
func (w Worktree) Named() bool { return w.Branch != DefaultBranch(w.runID()) }

// claimBranch makes a named branch. It fails if another has taken the name since it was checked.
func (w Worktree) claimBranch() error {
	why := fmt.Sprintf(madeBy, w.runID(), w.Branch)
	_, err := git.Run(w.Repository, nil, "update-ref", "--create-reflog", "-m", why, w.ref(), w.Base, "")
	if git.Declined(err) {
		return errors.Join(CheckFree(w.Repository, w.Branch, w.Base), err)
	}
	return err
}

// OwnsBranch reports whether the branch is still the one that the run made, and no other tree has it checked out.
func (w Worktree) OwnsBranch() (bool, error) {
	if !w.Named() {
		return true, nil
	}
	made, err := NamedBranches(w.Repository)
	if err != nil || made[w.Branch] != w.runID() {
		return false, err
	}
	in, err := git.Run(w.Repository, nil, "for-each-ref", "--format=%(worktreepath)", w.ref())
	return in == "" || filepath.Base(in) == w.runID(), err
}

// SwitchCopy puts the private copy at top on a branch of this name, at the commit where it stands.
func SwitchCopy(top, name string) error {
	s := &script{dir: top}
	if head := s.git("rev-list", "--ignore-missing", "-1", "HEAD", "--"); head != "" {
		s.git("update-ref", "refs/heads/"+name, head)
	}
	s.git("symbolic-ref", "HEAD", "refs/heads/"+name)
	return s.err
}
