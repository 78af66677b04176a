//go:build agents

package agenttest

import (
	"regexp"
	"testing"

	model "github.com/vernier-loops/vernier/executor/executortest"
	"github.com/vernier-loops/vernier/journal"
)

// Programs make files of their own beside what they write. None of those may count against another branch.
func TestReadOnlyAgentsLeaveArtifactsSideBySide(t *testing.T) {
	listed := regexp.MustCompile(`(?m)^- (/.*/artifacts/.*)$`)
	each(t, "claude codex", func(r *rig) {
		const steps = `{id: all, each: {in: "1..3", concurrency: 3},
			steps: [{id: review, prompt: Review., attempts: 1, artifacts: ["reviews/${{ item }}.md"]}]}`
		result := r.run(steps, func(req model.Request) model.Reply {
			path := listed.FindStringSubmatch(req.Text)[1]
			return model.Replies(model.Write(path, "fine"), model.Reply{Text: "Done."})(req)
		})
		if result.Status != journal.Done || len(result.Artifacts) != 3 || result.Changed != 0 {
			r.Errorf("the run is %s with %v: %s", result.Status, result.Artifacts, result.Decision.Summary)
		}
	})
}
