package suite

import (
	"slices"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/hidden"
	"github.com/vernier-loops/vernier/internal/scope"
	"github.com/vernier-loops/vernier/loop"
)

// Start is what the trials of a case start from. Its commits are full ids.
type Start struct {
	Folder string
	// Alone says that the folder comes without the repository around it.
	Alone  bool
	Commit string
	Hidden Hidden
	// HiddenIsPast says that the trial's own history has the hidden files.
	HiddenIsPast bool
}

// Start finds the case's folder and commits. A relative path starts at dir.
func (c Case) Start(dir, project string) (s Start, err error) {
	if s.Folder, err = c.Folder(dir, project); err != nil {
		return s, err
	}
	s.Alone = s.Folder != project && c.Commit == ""
	if c.Commit != "" {
		if s.Commit, err = git.Commit(s.Folder, c.Commit); err != nil {
			return s, c.Pos.Faultf("the `commit` of case %q cannot be used: %v", c.ID, err).Hintf(fetchHint)
		}
		if err := git.CheckHistory(s.Folder, s.Commit); err != nil {
			return s, c.Pos.Faultf("the `commit` of case %q cannot be used: %v", c.ID, err)
		}
	}
	if c.Hidden.Commit == "" {
		return s, nil
	}
	s.Hidden.Paths = c.Hidden.Paths
	if s.Hidden.Commit, err = git.Commit(s.Folder, c.Hidden.Commit); err != nil {
		return s, c.Pos.Faultf("the `hidden` files of case %q cannot be used: %v", c.ID, err).Hintf(fetchHint)
	}
	files, err := git.Run(s.Folder, nil, "ls-tree", "-r", "-z", "--name-only", s.Hidden.Commit)
	if err != nil {
		return s, err
	}
	if !slices.ContainsFunc(git.Lines(files), scope.New(s.Hidden.Paths).Allows) {
		return s, c.Pos.Faultf("the `hidden` paths of case %q match no file of commit %.12s", c.ID, s.Hidden.Commit).
			Hintf("a path starts at the case's tree, %s", s.Folder)
	}
	s.HiddenIsPast = !s.Alone
	if s.Commit != "" {
		_, err = git.Run(s.Folder, nil, "merge-base", "--is-ancestor", s.Hidden.Commit, s.Commit)
		s.HiddenIsPast = err == nil
	}
	if git.Declined(err) {
		return s, nil
	}
	return s, err
}

const fetchHint = "check the name; a shallow clone needs `git fetch --unshallow`"

// Same reports whether two cases can share one stored start.
func (s Start) Same(other Start) bool {
	return s.Folder == other.Folder && s.Commit == other.Commit &&
		s.Hidden.Commit == other.Hidden.Commit && slices.Equal(s.Hidden.Paths, other.Hidden.Paths)
}

// Store stores the starting tree in dir, and beside it the hidden files.
func (s Start) Store(p *loop.Project, dir string) (err error) {
	var origin *loop.Origin
	if s.Commit == "" {
		origin, err = p.OriginOf(s.Folder, dir, s.Alone)
	} else {
		origin, err = p.OriginOfCommit(s.Folder, s.Commit, dir)
	}
	if err != nil || s.Hidden.Commit == "" {
		return err
	}
	if err := hidden.Store(dir, s.Folder, s.Hidden.Commit, s.Hidden.Paths); err != nil {
		return err
	}
	// A commit from before the hidden one has only the files' earlier versions, which the agent may see.
	if s.Commit != "" && !s.HiddenIsPast {
		return nil
	}
	matches := scope.New(s.Hidden.Paths)
	return origin.LeaveOut(func(files []string) []string {
		return slices.DeleteFunc(files, func(name string) bool { return !matches.Allows(name) })
	})
}
