package web

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/cmd/internal/app"
	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

func TestThePageAnswersForASecretAndNotifies(t *testing.T) {
	s := newSite(t)
	heard := filepath.Join(t.TempDir(), "heard")
	c := &config.Config{
		Project: s.project,
		Notify:  []config.Notify{{On: []string{config.Done}, Run: []string{"tee", heard}, Dir: s.project.Dir}},
	}
	s.drives.config = func() *config.Config { return c }
	drive := func(run *loop.Run, err error) {
		check(t, err)
		observers := app.Observe(c, func(message string) { t.Error(message) })
		defer observers.Close()
		_, err = observers.Drive(t.Context(), run, loop.Drive{})
		check(t, err)
	}
	l, err := spec.Parse("a.loop.yaml", `{steps: [{id: a, run: echo first-value}, {id: b, ask: "Go?"}], returns: "${{ steps.a.text }}"}`)
	check(t, err)
	s.project.ExtraEnv = []string{"A_TOKEN=first-value"}
	plan, err := s.project.Plan(l, loop.Options{})
	check(t, err)
	drive(plan.Start())
	s.project.ExtraEnv = []string{"A_TOKEN=second-value"}
	drive(s.project.Resume("last", loop.Resume{Answer: &journal.Answer{Verdict: journal.Approve}}))

	approval, _, _ := strings.Cut(s.approval("last"), `, "input"`)
	if status, text := s.ask("/api/runs/last/resume", approval+"}", nil); status != http.StatusOK {
		t.Fatalf("%d %s", status, text)
	}
	s.drives.close(context.Background())
	if notice, _ := os.ReadFile(heard); !strings.Contains(string(notice), `"event":"done"`) {
		t.Errorf("the notice is %q", notice)
	}
}
