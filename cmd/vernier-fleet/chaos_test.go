//go:build temporal

package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/cmd/internal/fleet"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// Each command notes in $LEDGER that it began, and appends to a file, so a change that is made twice shows in the patch.
const chaosLoop = `
input: {n: integer}
steps:
  - id: draft
    prompt: Write it.
    skills: [style]
    writes: [style.txt]
    contract: [{file: style.txt, contains: tabs}]
  - id: grow
    repeat: {until: iteration > input.n % 2, max: 2}
    steps:
      - id: add
        run: echo "$VERNIER_RUN_ID add" >> "$LEDGER"; echo line >> lines.txt; git add -A; git commit -qm Add; sleep 0.2
        writes: [lines.txt]
  - id: count
    run: echo "$VERNIER_RUN_ID count" >> "$LEDGER"; test "$N" != 3; git rev-list --count HEAD | tee -a count.txt
    env: {N: "${{ input.n }}"}
    writes: [count.txt]
returns: {style: "${{ steps.draft.text }}", commits: "${{ steps.count.text }}"}
`

type ending struct{ status, output, patch string }

func TestABatchEndsAsItDoesLocallyWhateverFails(t *testing.T) {
	t.Parallel()
	const kinds, heartbeat = 4, 6 * time.Second
	runs := 100
	if testing.Short() {
		runs = 64
	}
	server, ledger := startTemporal(t), filepath.Join(t.TempDir(), "ledger")
	r := newRig(t, server.address, t.TempDir(), chaosLoop, "LEDGER="+ledger)

	var local []ending
	for n := range kinds {
		clone := filepath.Join(t.TempDir(), "clone")
		r.ok("git", "clone", "-q", r.dir, clone)
		out, _, _ := r.run("vernier", "run", "job", "-i", "n="+strconv.Itoa(n), "--workdir", clone, "--json")
		result := decode[loop.Result](t, out)
		local = append(local, ending{string(result.Status), string(result.Output), r.ok("vernier", "diff", "last")})
	}
	if local[1].status != "done" || local[3].status != "needs_human" ||
		!strings.Contains(local[1].patch, "+line\n+line\n") {
		t.Fatalf("the local runs are not what the test is about: %+v", local)
	}

	var batch strings.Builder
	for i := range runs {
		fmt.Fprintf(&batch, "{\"repo\": \".\", \"input\": {\"n\": %d}}\n", i%kinds)
	}
	put(t, r.dir, "batch.jsonl", batch.String())
	submitted := decode[[]*fleet.Run](t,
		r.ok("vernier-fleet", "submit", "job", "--batch", "batch.jsonl", "--heartbeat", heartbeat.String(), "--json"))
	workers := []*daemon{r.worker(), r.worker(), r.worker()}
	after := func(commands int) {
		eventually(t, "progress", func() bool { return len(lines(ledger)) >= commands })
	}

	after(runs / 4)
	workers[0].kill()
	workers[0] = r.worker()
	after(runs / 2)
	_ = workers[1].Process.Signal(syscall.SIGSTOP)
	time.Sleep(heartbeat + heartbeat/2)
	_ = workers[1].Process.Signal(syscall.SIGCONT)
	workers[2].kill()
	workers[2] = r.worker()
	after(len(lines(ledger)) + 15)
	server.kill()
	begun := len(lines(ledger))
	server.start(t)

	ids := []string{"status", "--wait", "--json"}
	for _, run := range submitted {
		ids = append(ids, run.RunID)
	}
	out, _, _ := r.run("vernier-fleet", ids...)
	if len(lines(ledger)) == begun {
		t.Error("the batch was over before the server was restarted")
	}
	redone := 0
	for i, run := range decode[[]*fleet.Run](t, out) {
		pulled := decode[fleet.Pulled](t, r.ok("vernier-fleet", "pull", run.RunID, "--json"))
		r.ok("vernier", "verify", run.RunID)
		if got := (ending{string(run.Status), string(pulled.Output), r.ok("vernier", "diff", run.RunID)}); got != local[i%kinds] {
			t.Errorf("%s (%s) ended as\n%+v\nand locally as\n%+v", run.RunID, run.Problem, got, local[i%kinds])
		}
		redone += checkNothingRanAgain(t, must(journal.Read(pulled.Journal))(t), lines(ledger))
	}
	if t.Logf("%d attempts were cut short and made again", redone); redone == 0 {
		t.Error("no fault hit an attempt")
	}
	// It keeps the runs that no other worker was free to take, and gives up the others.
	if said := workers[1].said(); !strings.Contains(said, "cut off") && !strings.Contains(said, "Temporal is silent") {
		t.Errorf("the frozen worker never noticed that it had been out of touch:\n%s", said)
	}
}

// checkNothingRanAgain holds the journal against what really ran, and counts the attempts that were cut short.
func checkNothingRanAgain(t *testing.T, records []journal.Record, ledger []string) (cut int) {
	id, started, finished := records[0].Meta.RunID, map[string]int{}, map[string]bool{}
	for _, r := range records {
		step, _, _ := strings.Cut(r.Address, "#")
		switch {
		case r.Started != nil && finished[step]:
			t.Errorf("%s: %s ran again", id, step)
		case r.Started != nil:
			started[r.StepID]++
		case r.Result != nil && r.Result.Status == journal.AttemptInterrupted:
			cut++
		case r.Result != nil:
			finished[step] = true
		}
	}
	for _, step := range []string{"add", "count"} {
		if ran := len(
			slices.DeleteFunc(slices.Clone(ledger), func(line string) bool { return line != id+" "+step }),
		); ran > started[step] ||
			ran == 0 {
			t.Errorf("%s: %s ran %d times, and the journal has %d", id, step, ran, started[step])
		}
	}
	return cut
}
