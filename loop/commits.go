package loop

import (
	"context"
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

// Commits lists what a run's branch has gained since the run began, oldest first. For a run in the user's own tree,
// that goes as far as its last checkpoint. It fails if the repository no longer has them.
func (p *Project) Commits(ctx context.Context, ref string) ([]Commit, error) {
	r, _, err := p.readWithoutAnswers(ref)
	if err != nil {
		return nil, err
	}
	store, dir := checkpoint.Open(runfolder.Folder(r.dir).Checkpoints()), r.readableTree()
	first, last := store.Head(r.state.Meta.Checkpoint).Commit, store.Head(r.state.Checkpoint()).Commit
	if w := r.worktreeNow(); w != nil {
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
