package fleet

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	sdkworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

// The histories are from `temporal workflow show -o json`. Runs that are in flight during an upgrade have ones like them.
var runHistories = []string{
	"format-1/pool/lost-worker-and-answer", "format-1/pool/cancelled",
	"format-2/pool/no-worker-then-pushed", "format-2/pool/held-and-lost-worker",
}

func historyPath(name string) string { return filepath.Join("../../../testdata", name+".history.json") }

// checkReplay replays a history, and sees that it would not on a workflow that has changed.
func checkReplay[In, Out any](t *testing.T, history, name string, run func(workflow.Context, In) (Out, error)) {
	replay := func(run func(workflow.Context, In) (Out, error)) error {
		replayer := sdkworker.NewWorkflowReplayer()
		replayer.RegisterWorkflowWithOptions(run, workflow.RegisterOptions{Name: name})
		silent := log.NewStructuredLogger(slog.New(slog.DiscardHandler))
		return replayer.ReplayWorkflowHistoryFromJSONFile(silent, historyPath(history))
	}
	if err := replay(run); err != nil {
		t.Errorf("%s: %v", history, err)
	}
	changed := func(ctx workflow.Context, in In) (Out, error) {
		_ = workflow.Sleep(ctx, time.Second)
		return run(ctx, in)
	}
	if replay(changed) == nil {
		t.Errorf("%s also replays on a workflow that has changed", history)
	}
}

func TestRecordedHistoriesReplay(t *testing.T) {
	for _, history := range runHistories {
		checkReplay(t, history, workflowName, runWorkflow)
	}
	checkReplay(t, "format-2/pool/call", callWorkflowName, callWorkflow)
}

// An answer holds a loop.Resume under its Go names. A replay would not notice if one of them were renamed.
func TestRecordedAnswersKeepEveryField(t *testing.T) {
	answers := 0
	for _, name := range runHistories {
		raw, err := os.ReadFile(historyPath(name))
		check(t, err)
		history, err := client.HistoryFromJSON(bytes.NewReader(raw), client.HistoryJSONOptions{})
		check(t, err)
		for _, event := range history.GetEvents() {
			for _, payload := range event.GetWorkflowExecutionSignaledEventAttributes().GetInput().GetPayloads() {
				answers++
				decoder := json.NewDecoder(bytes.NewReader(payload.GetData()))
				decoder.DisallowUnknownFields()
				if err := decoder.Decode(&answer{}); err != nil {
					t.Errorf("%s: %v", name, err)
				}
			}
		}
	}
	if answers != 5 {
		t.Errorf("the histories have %d answers", answers)
	}
}
