package eval

import (
	"os"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
)

func TestAnUnfinishedSearchIsPrunedOnlyIfItIsNamedDiscardedAndNotHeld(t *testing.T) {
	p := newImprovable(t, "short", "short, with tabs")
	id := p.improve(t, Options{Trials: 15, Limits: Limits{Budget: loop.Budget{USD: new(10.0)}}}).ID
	named := history.PruneOptions{Runs: []string{id}, Discard: true}
	spares := func(o history.PruneOptions, why string) {
		t.Helper()
		pruned, err := Prune(p.Project, o)
		check(t, err)
		if len(pruned.Searches) > 0 || len(pruned.Spared) != 1 || !strings.Contains(pruned.Spared[0].Reason, why) {
			t.Errorf("%+v gives %+v", o, pruned)
		}
	}
	spares(history.PruneOptions{All: true, Trials: true, Discard: true}, "unfinished")
	spares(history.PruneOptions{Runs: []string{id}}, "unfinished")
	held, err := ResumeImprovement(p.Project, id, Limits{})
	check(t, err)
	spares(named, "held")
	check(t, held.Close())

	// This is what a kill in the middle of an earlier prune leaves.
	check(t, os.CopyFS(runfolder.Deleted(improvementFolder(p.Project, "other")), os.DirFS(improvementFolder(p.Project, id))))
	if listed, err := ListImprovements(p.Project); err != nil || len(listed) != 1 {
		t.Errorf("%d searches are listed: %v", len(listed), err)
	}
	_, err = Prune(p.Project, named)
	check(t, err)
	if left, err := os.ReadDir(improvementFolder(p.Project, "")); err != nil || len(left) > 0 {
		t.Errorf("%v is left: %v", left, err)
	}
}
