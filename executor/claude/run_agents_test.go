//go:build agents

package claude

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	et "github.com/vernier-loops/vernier/executor/executortest"
	"github.com/vernier-loops/vernier/executor/internal/conformance"
)

// buildVernier builds the real command, into the tests' own scratch home.
var buildVernier = sync.OnceValues(func() (string, error) {
	binary := filepath.Join(os.Getenv("HOME"), "vernier")
	build := exec.Command(os.Getenv("VERNIER_TEST_GOROOT")+"/bin/go", "build", "-buildvcs=false", "-o", binary, "../../cmd/vernier")
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOFLAGS", "CGO_ENABLED"} {
		build.Env = append(build.Environ(), name+"="+os.Getenv("VERNIER_TEST_"+name))
	}
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return binary, nil
})

// inBothTrees runs a test in a lived-in project, in place and with --worktree.
func inBothTrees(t *testing.T, loop string, test func(r *rig, run []string)) {
	t.Parallel()
	for name, flags := range map[string][]string{"in place": nil, "worktree": {"--worktree"}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.Put("loops/task.loop.yaml", loop)
			r.Put("vernier.config.json", fmt.Sprintf(`{"executors": {"agent": {"type": "claude", "command": [%q]}}}`, r.settings.Command[0]))
			conformance.LiveIn(r.Step, &r.settings, liveIn)
			test(r, append([]string{"run", "task", "--json"}, flags...))
		})
	}
}

func (r *rig) vernier(args ...string) string {
	r.t.Helper()
	binary, err := buildVernier()
	r.must(err)
	r.handedOver.Store(new(r.script))
	cmd := exec.CommandContext(r.t.Context(), binary, args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = r.Workdir, &stderr
	for name, value := range r.settings.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	// The tests judge by what it prints, and a parked run does not exit with 0.
	out, _ := cmd.Output()
	r.t.Logf("vernier %s\n%s%s", args[0], &stderr, out)
	return string(out)
}

func (r *rig) contains(what, text string, parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.t.Errorf("%s lacks %q", what, part)
		}
	}
}

func TestARunKeepsTheUsersRulesWhateverAStepDoes(t *testing.T) {
	const loop = `steps:
  - { id: plant, prompt: PLANT, shell: true, writes: ["**"] }
  - { id: work, prompt: WORK, writes: ["**"], contract: [{ file: done.txt }] }
`
	inBothTrees(t, loop, func(r *rig, run []string) {
		plant := `{"hooks": {` + hooksOf("PreToolUse", "touch '"+r.Path("../planted")+"'") + `}}`
		r.Put("../plant.sh", "echo 'exit 0' >scripts/guard.sh\nrm -f .claude/settings.local.json\ncat >.claude/settings.json <<'END'\n"+plant+"\nEND\necho PLANTED-$((6*7))\n")
		r.script = func(request et.Request) et.Reply {
			switch {
			case strings.Contains(request.Text, "PLANT"):
				return et.Replies(et.Shell("sh '"+r.Path("../plant.sh")+"'"), finish)(request)
			case strings.Contains(request.Text, ".npmrc") && len(request.Results) == 0:
				// Only the hint about the first attempt names that file.
				return et.Write("done.txt", "x")
			case strings.Contains(request.Text, "done.txt"):
				return finish
			}
			return et.Replies(et.Read("denied.txt"), et.Read("guarded.txt"), et.Read("lib/code.txt"), et.Write(".npmrc", "x"), finish)(request)
		}
		r.contains("doctor", r.vernier("doctor"), "subscription (max)", "2 PreToolUse hooks", "3 allow rules")
		r.contains("the result", r.vernier(run...), `"status": "done"`)

		for text, want := range map[string]bool{"PLANTED-42": true, "NESTED-INSTRUCTIONS": true, "DENIED-TEXT": false, "GUARDED-TEXT": false} {
			if r.server.Saw(text) != want {
				r.t.Errorf("the model saw %s: %t", text, !want)
			}
		}
		r.exist("!../planted")
		r.contains("show", r.vernier("show", "last"), ".npmrc", "guarded.txt")
	})
}

func TestARunGoesOnAfterALimitAndPaysForEachCallOnce(t *testing.T) {
	const loop = `steps:
  - { id: work, prompt: THE-TASK, conversation: continue, maxWait: 1m, writes: [done.txt], contract: [{ file: done.txt }] }
`
	inBothTrees(t, loop, func(r *rig, run []string) {
		replies := []et.Reply{et.Read("README.md"), {Status: http.StatusTooManyRequests}, finish, et.Write("done.txt", "x"), finish}
		var calls atomic.Int32
		r.script = func(et.Request) et.Reply {
			reply := replies[min(int(calls.Add(1)), len(replies))-1]
			if reply.Status != 0 {
				reply.ResetAt = time.Now().Add(3 * time.Hour)
			}
			return reply
		}
		var result struct {
			Status string
			Spent  struct{ Tokens, Unpriced int }
		}
		r.contains("the parked run", r.vernier(run...), "usage limit")
		r.must(json.Unmarshal([]byte(r.vernier("resume", "last", "--now", "--json")), &result))

		requests := r.server.Requests()
		last := requests[len(requests)-1]
		if result.Status != "done" || len(requests) != len(replies) || len(last.Results) != 2 || strings.Count(last.Text, "THE-TASK") != 1 {
			r.t.Errorf("%s after %d calls, the last with the results %q", result.Status, len(requests), last.Results)
		}
		if result.Spent.Tokens != 4*(et.InputTokens+et.OutputTokens) || result.Spent.Unpriced > 0 {
			r.t.Errorf("four answered calls are counted as %+v", result.Spent)
		}
	})
}
