//go:build temporal

package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/cmd/internal/fleet"
)

// Each step notes in $SIGNS/began that it began, and appends to a file, so a change that is made twice shows.
const upgradeLoop = `
branch: upgrade
commit: Upgrade
steps:
  - {id: edit, prompt: Upgrade it., writes: [work.txt]}
  - {id: test, run: 'echo "$VERNIER_RUN_ID test" >> "$SIGNS/began"; echo tested >> work.txt', writes: [work.txt]}
  - {id: ship, ask: "Ship it?"}
`

// standIn is a script in Claude Code's place, and no model. A call costs as many cents as its repository says.
// On the killed worker it never answers. On the others it waits for as long as $SIGNS/hold is there.
const standIn = `if test "$2" = --version; then exit; fi
read -r prompt
if test "$1" = killed; then echo "$VERNIER_RUN_ID" >> "$SIGNS/killed"; exec sleep 3600; fi
echo "$VERNIER_RUN_ID edit" >> "$SIGNS/began"
if test -e "$SIGNS/hold"; then echo "$VERNIER_RUN_ID" >> "$SIGNS/held"; fi
while test -e "$SIGNS/hold"; do sleep 0.2; done
echo edited >> work.txt
cat cents >> "$SIGNS/paid"
echo '{"type":"result","subtype":"success","result":"ok","total_cost_usd":0.'$(cat cents)',"usage":{"input_tokens":1}}'
`

func TestTwentyRepositoriesArePushedWhateverFails(t *testing.T) {
	t.Parallel()
	const repositories, heartbeat = 20, 6 * time.Second
	server, signs, origins := startTemporal(t), t.TempDir(), t.TempDir()
	store, env := startS3(t)
	r := newRig(t, server.address, store, upgradeLoop, append(env, "SIGNS="+signs)...)
	signed := func(name string) []string { return lines(filepath.Join(signs, name)) }
	put(t, signs, "agent.sh", standIn)
	config := func(command string) string {
		return `{"executors": {"agent": {"type": "claude", "command": ` + command + `}}}`
	}
	worker := func(command string) *daemon {
		dir := t.TempDir()
		put(t, dir, "vernier.config.json", config(command))
		return r.worker("--config", filepath.Join(dir, "vernier.config.json"), "--concurrency", "2")
	}
	standInOn := func(name string) string { return fmt.Sprintf(`["sh", "%s/agent.sh", "%s"]`, signs, name) }
	put(t, r.dir, "vernier.config.json", config(`["claude"]`))
	r.ok("sh", "-ec", `for n in $(seq 11 $((10 + $2))); do
		git init -q -b main "$1/$n"; echo $n > "$1/$n/cents"; git -C "$1/$n" add .; git -C "$1/$n" commit -qm First
		echo "{\"repo\": \"$1/$n\"}"
	done > repos.jsonl`, "sh", origins, strconv.Itoa(repositories))

	// One worker lacks the agent's program. Another is killed in the middle of two attempts.
	bad := worker(`["/nowhere/claude"]`)
	r.ok("vernier-fleet", "submit", "job", "--batch", "repos.jsonl", "--name", "upgrade", "--batch-budget", "usd=50",
		"--push", "--heartbeat", heartbeat.String())
	eventually(t, "a run on the bad worker", func() bool { return strings.Contains(bad.said(), "handed on") })
	killed := worker(standInOn("killed"))
	eventually(t, "two attempts on the killed worker", func() bool { return len(signed("killed")) >= 2 })
	killed.kill()

	// Attempts end while Temporal is away for longer than the heartbeat. Each worker could take the other's runs.
	put(t, signs, "hold", "")
	first, second := worker(standInOn("first")), worker(standInOn("second"))
	eventually(t, "four attempts", func() bool { return len(signed("held")) >= 4 })
	server.kill()
	if err := os.Remove(filepath.Join(signs, "hold")); err != nil {
		t.Fatal(err)
	}
	eventually(t, "those to be paid for", func() bool { return len(signed("paid")) >= 4 })
	eventually(t, "the workers to miss Temporal", func() bool {
		return strings.Count(first.said()+second.said(), "Temporal is silent") >= 4
	})
	time.Sleep(heartbeat + heartbeat/2)
	server.start(t)

	out, _, _ := r.run("vernier-fleet", "status", "--batch", "upgrade", "--wait")
	if !strings.Contains(out, "20  needs_human  question at ship\n") {
		t.Fatalf("not every run has come to its question:\n%s", out)
	}
	summary := r.ok("vernier-fleet", "approve", "--batch", "upgrade", "--step", "ship", "--wait")
	t.Log(summary)

	began, paid, spent := map[string]int{}, 0, 0.0
	for _, step := range signed("began") {
		began[step]++
	}
	for _, cents := range signed("paid") {
		paid += must(strconv.Atoi(cents))(t)
	}
	runs := decode[[]*fleet.Run](t, r.ok("vernier-fleet", "status", "--batch", "upgrade", "--json"))
	for _, run := range runs {
		spent += run.Spent.USD
		if edits, tests := began[run.RunID+" edit"], began[run.RunID+" test"]; edits != 1 || tests != 1 {
			t.Errorf("on workers that lived, %s began edit %d times and test %d times", run.RunID, edits, tests)
		}
		const look = `cd "$1"; git rev-parse upgrade; git log --format=%s upgrade; git show upgrade:work.txt`
		got := r.ok("sh", "-ec", look, "sh", run.Repository.URL)
		if run.Push == nil || got != run.Push.Commit+"\nUpgrade\nFirst\nedited\ntested\n" {
			t.Errorf("%s pushed %+v, and its repository has:\n%s", run.RunID, run.Push, got)
		}
	}
	// The calls that were killed never said what they cost.
	total := fmt.Sprintf("$%d.%02d of $50.00, and %d attempts of unknown cost",
		paid/100, paid%100, len(signed("killed")))
	if len(runs) != repositories || int(math.Round(100*spent)) != paid || !strings.Contains(summary, total) {
		t.Errorf("%d runs have spent $%.2f, and the summary should say %s", len(runs), spent, total)
	}
}
