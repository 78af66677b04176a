package lastcopy

import (
	"crypto/sha256"
	"hash"
	"slices"
	"strings"
)

// Merged reports whether the user's commits have all the work between base and the commit tip. They have if they
// include it, or if they make the same change to each file, as after a squash merge, a rebase or a cherry-pick.
// With no base, all that leads up to tip counts.
func Merged(repository, base, tip string) (bool, error) {
	users, err := usersRefs(repository)
	if err != nil {
		return false, err
	}
	// fork is the newest commit that both sides have.
	fork, ahead := "", false
	own := slices.Concat([]string{"rev-list", "--boundary", tip, "--not"}, strings.Fields(base), users)
	err = eachLine(repository, "", own, func(line string) bool {
		ahead = true
		if commit, shared := strings.CutPrefix(line, "-"); shared {
			fork = commit
		}
		return fork == ""
	})
	if err != nil || fork == "" {
		return err == nil && !ahead, err
	}

	var wanted []fileChange
	err = eachChange(repository, []string{"diff", fork, tip}, func(c fileChange) bool {
		wanted = append(wanted, c)
		return true
	})
	// Commits that change no file were made for their messages, which no other commit has.
	if err != nil || len(wanted) == 0 {
		return false, err
	}
	theirs := slices.Concat([]string{"log", "--format=", "--no-show-signature"}, users, []string{"--not", fork})
	err = eachChange(repository, theirs, func(c fileChange) bool {
		wanted = slices.DeleteFunc(wanted, c.same)
		return len(wanted) > 0
	})
	return err == nil && len(wanted) == 0, err
}

// fileChange is what a diff does to one file.
type fileChange struct {
	// header names the file, and blob is its new content.
	header, blob string
	// edits sums the changed lines and modes, without their line numbers.
	edits  hash.Hash
	binary bool
}

func (c fileChange) same(other fileChange) bool {
	if c.header != other.header {
		return false
	}
	return c.blob != "" && c.blob == other.blob || !c.binary && string(c.edits.Sum(nil)) == string(other.edits.Sum(nil))
}

// diffForm keeps the user's git config from changing what a diff says.
var diffForm = []string{
	"--patch", "--unified=0", "--inter-hunk-context=0", "--full-index", "--no-renames", "--no-color", "--no-ext-diff",
	"--no-textconv", "--no-relative", "--submodule=short", "--ignore-submodules=none",
}

// eachChange runs a git command that prints diffs, and passes on each file's part for as long as more returns true.
func eachChange(repository string, args []string, more func(fileChange) bool) error {
	var c fileChange
	wanted := true
	err := eachLine(repository, "", slices.Insert(args, 1, diffForm...), func(line string) bool {
		switch {
		case strings.HasPrefix(line, "diff --git "):
			wanted = c.header == "" || more(c)
			c = fileChange{header: line, edits: sha256.New()}
		case strings.HasPrefix(line, "index "):
			_, c.blob, _ = strings.Cut(line, "..")
			c.blob, _, _ = strings.Cut(c.blob, " ")
		case strings.HasPrefix(line, "Binary files "):
			c.binary = true
		case line != "" && c.header != "" && !strings.HasPrefix(line, "@@ "):
			c.edits.Write([]byte(line + "\n"))
		}
		return wanted
	})
	if err == nil && wanted && c.header != "" {
		more(c)
	}
	return err
}
