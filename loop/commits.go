package loop

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// Commit is a git commit, by its id and the first line of its message.
type Commit struct {
	ID      string `json:"id"`
	Subject string `json:"subject"`
}

// commitRange says where to look for a run's commits: in the repository of dir, between two of its checkpoints.
type commitRange struct{ dir, from, to string }

// Commits lists what the run's branch has gained since the run began, oldest first. For a run in the user's own tree,
// that goes as far as its last checkpoint. It fails if the repository no longer has them, and for a Result that was
// decoded from JSON.
func (r *Result) Commits(ctx context.Context) ([]Commit, error) {
	dir := r.commits.dir
	if dir == "" {
		return nil, errors.New("this result does not say where the run's commits are; Inspect gives one that does")
	}
	store := checkpoint.Open(runfolder.Folder(filepath.Dir(r.Journal)).Checkpoints())
	first, last := store.Head(r.commits.from).Commit, store.Head(r.commits.to).Commit
	if w := r.Worktree; w != nil {
		first = w.Base
		// The closing commit follows the last checkpoint.
		if tip, err := git.Output(ctx, dir, "rev-parse", "--verify", "refs/heads/"+w.Branch); err == nil {
			last = tip
		}
	}
	commits := []Commit{}
	if first == last || last == "" {
		return commits, nil
	}
	args := []string{"rev-list", "--reverse", "--format=%H %s", last}
	if first != "" {
		args = append(args, "^"+first)
	}
	log, err := git.Output(ctx, dir, append(args, "--")...)
	for line := range strings.Lines(log) {
		// git puts a line of its own before each commit.
		if id, subject, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "); id != "commit" {
			commits = append(commits, Commit{id, subject})
		}
	}
	return commits, err
}
