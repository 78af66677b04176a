package fleet

import (
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"go.temporal.io/sdk/log"
	sdkworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

func replay(run func(workflow.Context, workflowState) (workflowState, error), path string) error {
	replayer := sdkworker.NewWorkflowReplayer()
	replayer.RegisterWorkflowWithOptions(run, workflow.RegisterOptions{Name: workflowName})
	return replayer.ReplayWorkflowHistoryFromJSONFile(log.NewStructuredLogger(slog.New(slog.DiscardHandler)), path)
}

// The histories are from `temporal workflow show -o json`. Runs that are in flight during an upgrade have ones like them.
func TestRecordedHistoriesReplay(t *testing.T) {
	for _, name := range []string{"lost-worker-and-answer", "cancelled"} {
		path := filepath.Join("../../../testdata/format-1/pool", name+".history.json")
		if err := replay(runWorkflow, path); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		changed := func(ctx workflow.Context, s workflowState) (workflowState, error) {
			_ = workflow.Sleep(ctx, time.Second)
			return runWorkflow(ctx, s)
		}
		if replay(changed, path) == nil {
			t.Errorf("%s also replays on a workflow that has changed", name)
		}
	}
}
