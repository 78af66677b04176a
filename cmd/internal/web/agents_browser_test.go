//go:build browser && agents

package web

import (
	"sync"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/claude"
	"github.com/vernier-loops/vernier/executor/codex"
	"github.com/vernier-loops/vernier/executor/executortest"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

func init() { isolate = executortest.Isolate }

// The scripted model holds back each reply until the page has shown the one before.
func TestTheTranscriptOfARealAgentIsFollowedLive(t *testing.T) {
	for program, newAgent := range map[string]func(executor.Settings) executor.Executor{
		"claude": func(s executor.Settings) executor.Executor { return claude.New(s) },
		"codex":  func(s executor.Settings) executor.Executor { return codex.New(s) },
	} {
		t.Run(program, func(t *testing.T) {
			s, b := newSite(t), newBrowser(t)
			replies := []executortest.Reply{
				executortest.Shell("echo first-$((6*7))"),
				executortest.Shell("echo second-$((6*7))"),
				{Text: "All **done** now."},
			}
			seen := []chan struct{}{make(chan struct{}), make(chan struct{})}
			model := executortest.NewServer(t, func(r executortest.Request) executortest.Reply {
				n := min(len(r.Results), 2)
				if n > 0 {
					select {
					case <-seen[n-1]:
					case <-t.Context().Done():
					}
				}
				return replies[n]
			})
			s.project.Executors["agent"] = newAgent(executortest.Settings(t, program, model, t.TempDir()))
			l, err := spec.Parse("live.loop.yaml", `steps: [{id: work, prompt: Look around., shell: true, writes: ["**"]}]`)
			check(t, err)
			plan, err := s.project.Plan(l, loop.Options{})
			check(t, err)
			run, err := plan.Start()
			check(t, err)
			var driving sync.WaitGroup
			t.Cleanup(driving.Wait)
			driving.Go(func() { _, _ = run.Drive(t.Context(), loop.Drive{}) }) // The page says how it ends.

			b.open(s.URL() + "#/runs/" + run.ID())
			b.sees(".transcript .call", "echo first")
			b.click(".transcript .call summary")
			b.sees(".transcript .call", "first-42")
			close(seen[0])
			b.sees(".transcript .call:has(.good)", "echo second")
			b.sees(".pill", "running")
			close(seen[1])
			b.sees(".transcript .rendered strong", "done")
			b.sees(".pill", "done")
			b.screenshots(program)
		})
	}
}
