//go:build temporal

package main

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/cmd/internal/fleet"
	"github.com/vernier-loops/vernier/journal"
)

// The step slow ends when the file that its input names appears. No step may be interrupted, or the run parks.
const heldLoop = `
input: {sign: string}
steps:
  - id: slow
    run: echo "$SIGN" >> "$SIGNS/ledger"; until test -e "$SIGNS/$SIGN"; do sleep 0.05; done; echo slow >> work.txt
    env: {SIGN: "${{ input.sign }}"}
    writes: [work.txt]
    rerun: ask
  - {id: next, run: cat work.txt, rerun: ask}
`

const shortHeartbeat = 4 * time.Second

func (r *rig) submitHeld(sign string) string {
	return r.fleet("submit", "job", "--repo", ".", "-i", "sign="+sign, "--heartbeat", shortHeartbeat.String()).RunID
}

func TestAnAttemptOutlastsAnOutageOfTemporal(t *testing.T) {
	t.Parallel()
	server, signs := startTemporal(t), t.TempDir()
	r := newRig(t, server.address, t.TempDir(), heldLoop, "SIGNS="+signs)
	busy := r.worker("--concurrency", "2")
	ids := []string{r.submitHeld("during"), r.submitHeld("after")}
	eventually(t, "both steps", func() bool { return len(lines(filepath.Join(signs, "ledger"))) == 2 })
	// This one is free to take both runs as soon as the server has given up on the first.
	r.worker()

	server.kill()
	put(t, signs, "during", "")
	eventually(t, "the claims", func() bool { return strings.Count(busy.said(), "Temporal is silent") >= 2 })
	time.Sleep(shortHeartbeat)
	server.start(t)
	r.ok("vernier-fleet", "status", ids[0], "--wait")
	put(t, signs, "after", "")

	for _, run := range decode[[]*fleet.Run](t, r.ok("vernier-fleet", "status", ids[0], ids[1], "--wait", "--json")) {
		if run.Status != journal.Done || len(run.GivenUp) > 0 {
			t.Errorf("%s is %s, with %v given up", run.RunID, run.Status, run.GivenUp)
		}
	}
	if ran := slices.Sorted(slices.Values(lines(filepath.Join(signs, "ledger")))); len(ran) != 2 {
		t.Errorf("these steps ran: %q", ran)
	}
}

// Its one slot is taken, so no worker asks the pool's queue for the run that Temporal has put back there.
func TestAFrozenWorkerKeepsARunThatNobodyTook(t *testing.T) {
	t.Parallel()
	server, signs := startTemporal(t), t.TempDir()
	r := newRig(t, server.address, t.TempDir(), heldLoop, "SIGNS="+signs)
	worker := r.worker("--concurrency", "1")
	id := r.submitHeld("go")
	eventually(t, "the step", func() bool { return len(lines(filepath.Join(signs, "ledger"))) == 1 })
	_ = worker.Process.Signal(syscall.SIGSTOP)
	eventually(t, "the loss", func() bool { return r.fleet("status", id).Worker == "" })
	_ = worker.Process.Signal(syscall.SIGCONT)
	// The run comes back at once if the worker's claim is stored before Temporal looks for one.
	eventually(t, "the worker to learn where the run is", func() bool {
		return r.fleet("status", id).Worker != "" || strings.Contains(worker.said(), "no worker is free")
	})
	put(t, signs, "go", "")
	r.ok("vernier-fleet", "status", id, "--wait")
	if ran := lines(filepath.Join(signs, "ledger")); len(ran) != 1 {
		t.Errorf("these steps ran: %q", ran)
	}
}

// pricedAgent stands in for Claude Code. It waits for the file go, and reports a cost.
const pricedAgent = `read -r prompt
echo began >> "$SIGNS/ledger"
until test -e "$SIGNS/go"; do sleep 0.05; done
echo work > work.txt
echo '{"type":"result","subtype":"success","result":"done","total_cost_usd":0.25,"usage":{"input_tokens":1}}'
echo ended >> "$SIGNS/ledger"
`

func TestWorkThatAnotherWorkerDidAgainIsKeptAndCounted(t *testing.T) {
	t.Parallel()
	server, signs := startTemporal(t), t.TempDir()
	r := newRig(t, server.address, t.TempDir(), "steps: [{id: work, prompt: Work., writes: [work.txt]}]", "SIGNS="+signs)
	put(t, signs, "agent.sh", pricedAgent)
	put(t, signs, "config.json",
		`{"executors": {"scripted": {"type": "claude", "command": ["sh", "`+filepath.Join(signs, "agent.sh")+`"]}}}`)
	config, ledger := filepath.Join(signs, "config.json"), filepath.Join(signs, "ledger")
	frozen := r.worker("--config", config)
	put(t, r.dir, "batch.jsonl", `{"repo": "."}`)
	r.ok("vernier-fleet", "submit", "job", "--batch", "batch.jsonl", "--name", "b", "--heartbeat", shortHeartbeat.String())
	eventually(t, "the attempt", func() bool { return len(lines(ledger)) == 1 })
	_ = frozen.Process.Signal(syscall.SIGSTOP)
	put(t, signs, "go", "")
	r.worker("--config", config)
	r.ok("vernier-fleet", "status", "last", "--wait")
	_ = frozen.Process.Signal(syscall.SIGCONT)

	eventually(t, "the claim", func() bool { return len(r.fleet("status", "last").GivenUp) == 1 })
	if run := r.fleet("status", "last"); run.GivenUp[0].Spent.USD != 0.25 || run.Spent.USD != 0.5 {
		t.Errorf("the run cost $%v, with %+v", run.Spent.USD, run.GivenUp)
	}
	if said := r.ok("vernier-fleet", "status", "--batch", "b"); !strings.Contains(said, "$0.50") {
		t.Errorf("the batch:\n%s", said)
	}
	pulled := decode[fleet.Pulled](t, r.ok("vernier-fleet", "pull", "last", "--json"))
	patch := lines(filepath.Join(filepath.Dir(pulled.Journal), pulled.GivenUp[0].Saved, "work-1.patch"))
	if !slices.Contains(patch, "+work") {
		t.Errorf("its patch is %q", patch)
	}
}
