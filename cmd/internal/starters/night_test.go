//go:build agents

package starters_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	model "github.com/vernier-loops/vernier/executor/executortest"
	"github.com/vernier-loops/vernier/loop"
)

const (
	nightSecret = "planted-7c1e9b40d2f6"
	nightNote   = "Sign it NOTED, and not ${{ run.id }}"
	// The tasks in which something happens.
	notedTask, impossibleTask, limitedTask, killedTask, lastTask = "03", "05", "08", "12", "15"
)

// night plays the model. Twice it stands still, and lets the test act.
type night struct {
	limited, hung atomic.Bool
	// inTurn is sent to as the model is about to call a tool, and then waits to be sent to in turn.
	inTurn chan struct{}
	// hanging is closed once a task's work is in the tree, and its answer will never come.
	hanging chan struct{}
}

func (n *night) play(r model.Request) model.Reply {
	t := turn{r}
	task := t.find(`line \d+: Task (\d+)`)
	switch worked := t.got("WORKED"); {
	case t.needs("focused-change"):
		return model.Invoke("focused-change")
	case !worked:
		if task == notedTask {
			n.inTurn <- struct{}{}
			<-n.inTurn
		}
		command := fmt.Sprintf(`echo done >task-%s; echo "WORKED with $DEPLOY_TOKEN"`, task)
		if task == lastTask {
			command += `; until grep -qs resumed "$HOME/watched"; do sleep 0.05; done`
		}
		return model.Shell(command)
	case task == limitedTask && !n.limited.Swap(true):
		return model.Reply{Status: http.StatusTooManyRequests, ResetAt: time.Now().Add(time.Hour)}
	case task == killedTask && !n.hung.Swap(true):
		close(n.hanging)
		return model.Reply{Hang: true}
	case task == impossibleTask:
		return t.answer(`{"subject": "", "description": "", "blocked": "The key ` + nightSecret + ` is refused."}`)
	case t.has(nightNote):
		return t.answer(`{"subject": "Task ` + task + `", "description": "NOTED", "blocked": ""}`)
	}
	return t.answer(`{"subject": "Task ` + task + `", "description": "", "blocked": ""}`)
}

// prepareNight gives the project a plan of 15 tasks, a secret and a command that keeps the notices.
// A script reviews, which halves the turns of the real program.
func (r *rig) prepareNight() (subjects []string) {
	var plan strings.Builder
	for i := 1; i <= 15; i++ {
		task := fmt.Sprintf("%02d", i)
		fmt.Fprintf(&plan, "- [ ] Task %s\n", task)
		if task != impossibleTask {
			subjects = append(subjects, "Task "+task)
		}
	}
	const config = `{
  "executors": {"nod": {"type": "command", "command": ["echo", "{\"passed\": true, \"feedback\": \"\"}"]}},
  "bindings": {"agent": "claude", "judge": "nod"},
  "notify": [{"run": ["sh", "-c", "notice=$(cat); printf '%s\\n' \"$notice\" >>\"$HOME/notices\""]}]
}`
	r.must(os.WriteFile(filepath.Join(r.project, "PLAN.md"), []byte(plan.String()), 0o644))
	r.must(os.WriteFile(filepath.Join(r.project, "vernier.config.json"), []byte(config), 0o644))
	r.env = append(r.env, "DEPLOY_TOKEN="+nightSecret)
	r.ok("vernier init task-list; git add -A; git commit -qm 'Plan the night'")
	return subjects
}

// await waits until a condition holds.
func (r *rig) await(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(5 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.ok("vernier show last")
			r.Fatalf("waited in vain for %s", what)
		}
	}
}

func (r *rig) awaitSignal(what string, signal <-chan struct{}) {
	r.Helper()
	r.await(what, func() bool {
		select {
		case <-signal:
			return true
		default:
			return false
		}
	})
}

// events returns the events of the notices so far. One that was sent again counts once.
func (r *rig) events() (events []string) {
	text, _ := os.ReadFile(filepath.Join(r.home, "notices"))
	var seen []int
	for notices := json.NewDecoder(strings.NewReader(string(text))); ; {
		var notice struct {
			Event string
			Seq   int
		}
		if notices.Decode(&notice) != nil {
			return events
		}
		if !slices.Contains(seen, notice.Seq) {
			seen, events = append(seen, notice.Seq), append(events, notice.Event)
		}
	}
}

func TestANightOnClaudeCode(t *testing.T) {
	t.Parallel()
	n := &night{inTurn: make(chan struct{}), hanging: make(chan struct{})}
	r := newRig(t, "claude", n.play)
	subjects := r.prepareNight()
	var result loop.Result
	r.must(json.Unmarshal([]byte(r.ok("vernier run task-list -i test=true --detach --json 2>/dev/null")), &result))
	id := result.RunID
	// After a failure, the run must not outlive the test.
	defer func() { _, _ = r.sh("vernier cancel last") }() // It fails if the run has ended.

	r.awaitSignal("the turn that gets the note", n.inTurn)
	told, _ := r.sh("vernier tell last '" + nightNote + "'")
	n.inTurn <- struct{}{}
	if want := "Note 1 goes into the running turn of tasks[2]/repair[1]/implement#1."; told != want {
		t.Fatalf("want %q", want)
	}

	r.await("the notice of the usage limit", func() bool { return slices.Contains(r.events(), "waiting") })
	r.ok("vernier runs | grep 'waits until'; vernier resume last --now")

	r.awaitSignal("the turn that is killed", n.hanging)
	r.ok("kill -9 $(head -1 .vernier/runs/*/lock); vernier watch last --quiet | grep interrupted")
	r.ok("vernier resume last --detach")

	r.must(json.Unmarshal([]byte(r.ok("vernier watch last --json 2>~/watched")), &result))
	r.await("the notice of the end", func() bool { return slices.Contains(r.events(), "done") })
	if got := fmt.Sprint(r.events()); got != "[waiting done]" {
		t.Errorf("the notices were %s", got)
	}
	r.ok("grep -F 'tasks[14]/repair[1]/implement#1 > Bash echo done' ~/watched")

	r.prints("git log --reverse --format=%s main.."+id, strings.Join(subjects, "\n"))
	r.prints("git ls-tree --name-only "+id+" | grep -c ^task-", "14")
	r.prints("git log --format=%s --grep=NOTED main.."+id, "Task "+notedTask)
	if len(result.Notes) != 1 || fmt.Sprint(result.Notes[0].Deliveries) != "[{tasks[2]/repair[1]/implement#1 turn}]" {
		t.Errorf("the notes arrived as %+v", result.Notes)
	}

	summary := strings.Split(r.ok("vernier show last --summary | tee ~/summary"), "\n")
	if len(summary) >= 30 || !strings.Contains(summary[0], "1 of 15 failed") ||
		!strings.Contains(summary[0], "Task "+impossibleTask) {
		t.Errorf("the summary has %d lines, and begins with %q", len(summary), summary[0])
	}

	// The model did see the secret. Of all that was stored, only conversations keep it.
	if !r.server.Saw("WORKED with " + nightSecret) {
		t.Error("the secret was never printed")
	}
	r.ok("vernier verify last; vernier show last --html ~/page.html")
	const stored = "~/page.html ~/notices ~/summary ~/watched"
	r.prints("grep -rl --exclude-dir='*conversation*' "+nightSecret+" .vernier "+stored+" || test $? = 1", "")
	r.ok(`for file in ~/page.html .vernier/runs/*/journal.jsonl; do grep -q secret:DEPLOY_TOKEN "$file"; done`)
}
