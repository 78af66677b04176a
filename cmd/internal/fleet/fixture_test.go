package fleet

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// acceptingServer stands in for Temporal where a worker calls it, and keeps the report that it was last given.
type acceptingServer struct {
	client.Client
	completed report
}

func (s *acceptingServer) RecordActivityHeartbeat(context.Context, []byte, ...any) error { return nil }

func (s *acceptingServer) CompleteActivity(_ context.Context, _ []byte, result any, _ error) error {
	s.completed = result.(report)
	return nil
}

// testWorker returns a worker with one executor, for which a repository's URL means another.
func testWorker(t *testing.T, p *Pool, executor, url, means string) *worker {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", home)
	for name, text := range map[string]string{
		".gitconfig":    fmt.Sprintf("[url %s]\n\tinsteadOf = %s\n", configValue(means), url),
		config.FileName: `{"executors": {"scripted": ` + executor + `}}`,
	} {
		check(t, os.WriteFile(filepath.Join(home, name), []byte(text), 0o600))
	}
	c, err := config.Load(home, "")
	check(t, err)
	p.client = &acceptingServer{}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	w := newWorker(p, WorkerOptions{Project: c.Project, Config: c, Dir: dir, Concurrency: 1, Logf: t.Logf})
	w.lifetime = t.Context()
	return w
}

// goOn gives a worker a run's activities as its workflow does, until the run ends or parks.
func goOn(t *testing.T, w *worker, runID string, next task) report {
	t.Helper()
	for queue := runsQueue(w.queue); ; {
		r := &request{task: next, outcome: make(chan outcome, 1)}
		r.info.WorkflowExecution.ID, r.info.TaskQueue, r.info.HeartbeatTimeout = runID, queue, time.Hour
		o := w.serve(t.Context(), r)
		if o.Queue != "" {
			next, queue = task{Digest: o.Digest}, o.Queue
			continue
		}
		server := w.client.(*acceptingServer)
		if server.completed.Digest != "" {
			o, server.completed = outcome{report: server.completed}, report{}
		}
		check(t, o.err)
		for a := w.anyAssignment(); a != nil; a = w.anyAssignment() {
			<-a.done
		}
		return o.report
	}
}

func TestARunStoredInFormat1GoesOn(t *testing.T) {
	// The run's steps are draft, slow, ship, learn and clean. Only ship asks.
	for name, digest := range map[string]string{
		"queued":            "6081cd887f02edbfa72889b0c125908cee71e52f1a88b8ce9c35bd721a097c42",
		"cut short in slow": "73de3f2780733e04930311bf22e34161fbbecb51afd1e42ea701a430b50b3fdc",
		"parked at ship":    "f13bb1ce61d467656af3a1386ec6f07c910ac4275bc33f862c91fd9786306a38",
	} {
		t.Run(name, func(t *testing.T) {
			p, _, project := storedPool(t)
			bin := t.TempDir()
			check(t, os.WriteFile(filepath.Join(bin, "sleep"), []byte("#!/bin/sh\n"), 0o700))
			t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
			// An agent that has worked already must not work again.
			want := "tabs"
			if name == "queued" {
				want = "anew"
			}
			agent := `{"type": "command", "command": ["sh", "-c", "cat >/dev/null; echo anew | tee style.txt"]}`
			w := testWorker(t, p, agent, "/tmp/app", project.Dir)

			at := report{Digest: "sha256:" + digest}
			if name != "parked at ship" {
				if at = goOn(t, w, storedRun, task{Digest: at.Digest}); at.Status != journal.NeedsHuman {
					t.Fatalf("before its question, it is %s", at.Status)
				}
			}
			yes := &answer{Resume: loop.Resume{Answer: &journal.Answer{Verdict: journal.Approve}}}
			at = goOn(t, w, storedRun, task{Digest: at.Digest, Answer: yes})

			r := &Run{RunID: storedRun, Status: at.Status, Digest: at.Digest}
			pulled, err := p.Pull(t.Context(), r, project, project.Dir)
			check(t, err)
			if at.Status != journal.Done || string(pulled.Output) != `{"style":"`+want+`"}` || pulled.Remembered != 1 {
				t.Errorf("got %s with %s and %d rules", at.Status, pulled.Output, pulled.Remembered)
			}
			if v, err := project.Verify(storedRun); err != nil || !v.OK {
				t.Errorf("verify: %+v, %v", v, err)
			}
			if text, err := git.Output(t.Context(), project.Dir, "show", pulled.Branch+":style.txt"); text != want {
				t.Errorf("the branch has %q, %v", text, err)
			}
		})
	}
}
