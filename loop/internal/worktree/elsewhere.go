package worktree

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Elsewhere is what was committed or stashed in a worktree, and is not on its branch.
type Elsewhere struct {
	// Branches are other branches with such commits.
	Branches []string
	// Detached are commits that were left on no branch.
	Detached []string
	// Stashes are the ids of stashes.
	Stashes []string
}

var (
	madeCommit = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(commit|cherry-pick|revert|am|rebase|merge.*: Merge|pull.*: Merge)`)
	})
	switched = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^checkout: moving from (\S+) to (\S+)$`)
	})
	stashedOn = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:WIP on|On) (\(no branch\)|[^ :]+):`)
	})
)

// Elsewhere reads the log that git keeps of the worktree's HEAD, which tells its commits from the user's.
func (w Worktree) Elsewhere() (found Elsewhere, err error) {
	if _, _, err := w.gitDirs(); err != nil {
		return found, err
	}
	s := &script{dir: w.Path}
	log := s.reflog("HEAD")
	made, left := commitsOf(log)
	var began int64
	// heads and branches are where the worktree has stood.
	heads, branches := map[string]bool{}, map[string]bool{w.Branch: true, "(no branch)": true}
	for _, entry := range log {
		heads[entry.commit], began = true, entry.time
		if move := switched().FindStringSubmatch(entry.subject); move != nil {
			branches[move[2]] = true
		}
	}

	offBranch := s.commitsNotIn(made, "^"+w.ref())
	made = slices.DeleteFunc(made, func(commit string) bool { return !offBranch[commit] })
	if len(made) > 0 {
		list := []string{"for-each-ref", "--format=%(refname:lstrip=2)"}
		for _, commit := range made {
			list = append(list, "--contains="+commit)
		}
		found.Branches = strings.Fields(s.git(append(list, "refs/heads")...))
	}
	found.Detached = s.onNoBranch(append(left, w.kept(s)...))

	// The stash is shared with the user.
	for _, entry := range s.reflog("refs/stash") {
		on := stashedOn().FindStringSubmatch(entry.subject)
		if on != nil && (on[1] == w.Branch || branches[on[1]] && heads[entry.parent] && entry.time >= began) {
			found.Stashes = append(found.Stashes, entry.commit)
		}
	}
	return found, s.err
}

// CommitsMade returns the commits that were made in the repository gitDir, whose tree is top,
// and those of them that were left on a detached HEAD.
func CommitsMade(top, gitDir string) (made, left []string, err error) {
	s := &script{dir: top, options: []string{"--git-dir", gitDir, "--work-tree", top}}
	made, left = commitsOf(s.reflog("HEAD"))
	return made, left, s.err
}

// commitsOf reads the log of HEAD. A commit that was amended or reset away
// was dropped on purpose, and is not among those left. One that HEAD just moved on from is.
func commitsOf(log []logEntry) (made, left []string) {
	for _, entry := range log {
		if madeCommit().MatchString(entry.subject) {
			made = append(made, entry.commit)
		}
		if move := switched().FindStringSubmatch(entry.subject); move != nil {
			left = append(left, move[1])
		}
	}
	left = slices.DeleteFunc(left, func(commit string) bool { return !slices.Contains(made, commit) })
	slices.Sort(left)
	return made, slices.Compact(left)
}

type logEntry struct {
	commit, parent, subject string
	time                    int64
}

// reflog returns the log of a ref, newest first. A ref that does not exist has none.
func (s *script) reflog(ref string) (entries []logEntry) {
	out := s.git("log", "--walk-reflogs", "--ignore-missing", "--no-show-signature", "--date=unix",
		"--format=%H%x09%P%x09%gd%x09%gs", ref, "--")
	for line := range strings.SplitSeq(out, "\n") {
		fields := strings.SplitN(line, "\t", 4)
		if len(fields) < 4 {
			continue
		}
		entry := logEntry{commit: fields[0], subject: fields[3]}
		entry.parent, _, _ = strings.Cut(fields[1], " ")
		_, when, _ := strings.Cut(fields[2], "@{")
		entry.time, _ = strconv.ParseInt(strings.TrimSuffix(when, "}"), 10, 64)
		entries = append(entries, entry)
	}
	return entries
}

// commitsNotIn returns commits and their ancestors, without those that the arguments of rev-list exclude.
func (s *script) commitsNotIn(commits []string, excluded ...string) map[string]bool {
	found := map[string]bool{}
	if len(commits) == 0 {
		return found
	}
	out := s.feed(strings.Join(commits, "\n")+"\n", append([]string{"rev-list", "--stdin"}, excluded...)...)
	for commit := range strings.FieldsSeq(out) {
		found[commit] = true
	}
	return found
}
