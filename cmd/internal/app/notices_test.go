package app

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/otiai10/copy"

	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

const (
	token     = "ghp_0123456789"
	nightLoop = `
steps:
  - {id: login, prompt: login, maxWait: 5ms}
  - id: poll
    repeat: {max: 3, until: iteration == 3, every: 1ms}
    steps: [{id: look, recall: anything}]
  - {id: ship, ask: "Use ${{ steps.login.text }}?"}
returns: {text: "${{ steps.login.text }}"}
`
)

// limitedOnce meets a usage limit at its first attempt, and then prints the token.
type limitedOnce struct{}

func (limitedOnce) Capabilities() executor.Capabilities { return executor.Capabilities{} }

func (limitedOnce) Run(_ context.Context, req executor.Request) executor.Result {
	if slices.Contains(req.Env, "VERNIER_ADDRESS=login#1") {
		return executor.Result{Failure: &executor.Failure{Class: executor.RateLimit, Message: "a usage limit"}}
	}
	return executor.Result{Text: token + " [secret:GH_TOKEN]"}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// toTheEnd drives a run as the commands do, and approves its question.
func toTheEnd(t *testing.T, c *config.Config, run *loop.Run) *loop.Result {
	for {
		observers := Observe(c, func(message string) { t.Error(message) })
		result, err := observers.Drive(t.Context(), run, loop.Drive{})
		observers.Close()
		check(t, err)
		if result.Status != journal.NeedsHuman {
			return result
		}
		run, err = c.Project.Resume("last", loop.Resume{Answer: &journal.Answer{Verdict: journal.Approve}})
		check(t, err)
	}
}

// heard returns the notices since it was last called, each as "SEQ EVENT".
func heard(t *testing.T, path string) (notices []string) {
	raw, _ := os.ReadFile(path) // There may have been none.
	if bytes.Contains(raw, []byte(token)) {
		t.Fatalf("a notice has the token: %s", raw)
	}
	for line := range bytes.Lines(raw) {
		var n struct {
			Seq   int
			Event string
		}
		check(t, json.Unmarshal(line, &n))
		notices = append(notices, fmt.Sprint(n.Seq, " ", n.Event))
	}
	check(t, os.RemoveAll(path))
	return notices
}

// due returns the notices that a journal of that loop calls for.
func due(records []journal.Record) (notices []string) {
	waited := map[string]bool{}
	for _, r := range records {
		switch {
		case r.Wait != nil && !waited[r.StepID]:
			waited[r.StepID], notices = true, append(notices, fmt.Sprint(r.Seq, " waiting"))
		case r.Outcome != nil && r.Outcome.Status == journal.NeedsHuman:
			notices = append(notices, fmt.Sprint(r.Seq, " parked"))
		case r.Outcome != nil:
			notices = append(notices, fmt.Sprint(r.Seq, " ", r.Outcome.Status))
		}
	}
	return notices
}

// A kill may leave any record as the last, with any number of the notices up to it delivered.
// The others must follow, in order, and a secret must come back whole.
func TestNoticesAndSecretsOutliveAKillAtEveryRecord(t *testing.T) {
	t.Parallel()
	dir, outside := t.TempDir(), t.TempDir()
	heardIn, whole := filepath.Join(outside, "heard"), filepath.Join(outside, "whole")
	c := &config.Config{
		Project: &loop.Project{
			Dir: dir, Home: filepath.Join(dir, ".vernier"), ExtraEnv: []string{"GH_TOKEN=" + token},
			Executors: map[string]executor.Executor{"agent": limitedOnce{}},
		},
		Notify: []config.Notify{{On: []string{"parked", "waiting", "done"}, Run: []string{"tee", "-a", heardIn}, Dir: dir}},
	}
	l, err := spec.Parse("night.loop.yaml", nightLoop)
	check(t, err)
	plan, err := c.Project.Plan(l, loop.Options{})
	check(t, err)
	run, err := Start(t.Context(), plan)
	check(t, err)
	undisturbed, folder := toTheEnd(t, c, run), runfolder.Folder(run.Dir())
	records, err := journal.Read(folder.Journal())
	check(t, err)
	if got := heard(t, heardIn); len(got) != 4 || !slices.Equal(got, due(records)) {
		t.Fatalf("the undisturbed run gave the notices %q, want %q", got, due(records))
	}
	if want := `{"text":"` + token + ` [secret:GH_TOKEN]"}`; string(undisturbed.Output) != want {
		t.Fatalf("the undisturbed run returned %s", undisturbed.Output)
	}
	check(t, copy.Copy(dir, whole))

	for last := 1; last <= len(records); last++ {
		owed := len(due(records[:last]))
		for delivered := range owed + 1 {
			// Every record is tried with the latest notice lost, and one that has a notice with any number lost.
			if delivered != max(owed-1, 0) && owed == len(due(records[:last-1])) {
				continue
			}
			check(t, os.RemoveAll(dir))
			check(t, copy.Copy(whole, dir))
			keepLines(t, folder.Journal(), last)
			keepLines(t, folder.Notified(), delivered)
			run, err := c.Project.Resume("last", loop.Resume{})
			check(t, err)
			result := toTheEnd(t, c, run)
			now, err := journal.Read(folder.Journal())
			check(t, err)
			if got, want := heard(t, heardIn), due(now)[delivered:]; !slices.Equal(got, want) {
				t.Fatalf("killed after record %d and %d notices: heard %q, want %q", last, delivered, got, want)
			}
			if raw, _ := os.ReadFile(folder.Journal()); bytes.Contains(raw, []byte(token)) || !bytes.Equal(result.Output, undisturbed.Output) {
				t.Fatalf("killed after record %d: it returned %s, and its journal is\n%s", last, result.Output, raw)
			}
		}
	}
}

// keepLines cuts a file after a number of lines.
func keepLines(t *testing.T, path string, count int) {
	raw, err := os.ReadFile(path)
	check(t, err)
	check(t, os.WriteFile(path, bytes.Join(slices.Collect(bytes.Lines(raw))[:count], nil), 0o600))
}
