package fleet

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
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

var approval = &answer{Resume: loop.Resume{Answer: &journal.Answer{Verdict: journal.Approve}}}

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
			at = goOn(t, w, storedRun, task{Digest: at.Digest, Answer: approval})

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

func TestATrialStoredInFormat2ComesHomeWhole(t *testing.T) {
	const id = "grow-20261230055230-d303c3"
	p, project := openFixture(t, "format-2")
	r, err := p.describeStored(t.Context(), id)
	check(t, err)
	if l, err := p.store.layer(t.Context(), r.Digest); err != nil || l.Format != formatWithLinks {
		t.Fatalf("its last layer is %+v, %v", l, err)
	}
	_, err = p.Pull(t.Context(), r, project, "")
	check(t, err)
	if v, err := project.Verify(id); err != nil || !v.OK || r.Status != journal.Done {
		t.Errorf("it is %s, and verify gives %+v, %v", r.Status, v, err)
	}
	// The file's first line is only in the checkpoints that the trial shares with its starting point.
	var patch strings.Builder
	err = project.Diff(&patch, id, "")
	if err != nil || !strings.HasSuffix(patch.String(), "@@ -1 +1,2 @@\n+row\n row\n") {
		t.Errorf("its patch is %q, %v", patch.String(), err)
	}
}

// The batch has a run that is done and pushed. The other was paused by the batch's budget, and then sent a note.
func TestAStoredBatchGoesOn(t *testing.T) {
	const held = "sha256:f6671a617595735445c4704722d19d970d57d2bfca4d4e4be1ba7b11c01dea59"
	ctx, origin := t.Context(), t.TempDir()
	p, project := openFixture(t, "format-2")
	_, err := git.Output(ctx, project.Dir, "clone", "--quiet", "--bare", ".", origin)
	check(t, err)
	b, err := p.FindBatch(ctx, "logger")
	check(t, err)
	members, err := b.members(ctx)
	check(t, err)
	var lines []Job
	for _, input := range []string{`{"name": "one"}`, `{"name": "two"}`} {
		lines = append(lines, Job{Target: Target{URL: "/srv/origin.git"}, given: []byte(input)})
	}
	again := Submitted{Batch: b}
	if lacking, _, err := again.lacking(ctx, Submission{Jobs: lines, Push: true}); err != nil || len(lacking) > 0 {
		t.Fatalf("a second submit would queue %v, %v", lacking, err)
	}
	done, err := p.describeStored(ctx, members[1].RunID)
	if err != nil || done.cause() != "pushed" || done.Push.Branch != "logger-two" {
		t.Errorf("its finished run is %+v, %v", done, err)
	}
	r := &Run{RunID: members[0].RunID, Status: journal.Interrupted, Digest: held}
	check(t, p.Complete(ctx, r))
	if why, err := b.Over(ctx); err != nil || !r.Held() || why != "the batch's budget of $1.00 is spent" {
		t.Fatalf("its paused run is %+v, and the batch says %q, %v", r, why, err)
	}

	check(t, b.SetBudget(ctx, Limits{USD: new(5.0)}))
	agent := `{"type": "command", "command": ["sh", "-c", "grep -o 'lock file alone' | tee deps.txt"]}`
	w := testWorker(t, p, agent, "/srv/origin.git", origin)
	at := goOn(t, w, r.RunID, task{Digest: held})
	at = goOn(t, w, r.RunID, task{Digest: at.Digest, Answer: approval})
	text, err := git.Output(ctx, origin, "show", "logger-one:deps.txt")
	if at.Status != journal.Done || text != "lock file alone" {
		t.Errorf("it is then %s, and has pushed %q, %v", at.Status, text, err)
	}
	if cost, err := b.Cost(ctx); err != nil || cost.USD != 1 || cost.Tokens != 15 || cost.Unpriced != 1 {
		t.Errorf("the batch has then cost %+v, %v", cost, err)
	}
}
