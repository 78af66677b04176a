package loop_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// One branch asks about a plan while the other works.
const planLoop = `
steps:
  - {id: plan, run: printf draft > "$VERNIER_ARTIFACTS/plan.md", artifacts: [plan.md]}
  - id: both
    parallel: true
    steps:
      - {id: accept, ask: "Go ahead?", edit: plan.md}
      - {id: work, prompt: Work., artifacts: [work.md]}
  - {id: read, run: cat "$VERNIER_ARTIFACTS/plan.md"}
returns: {plan: "${{ steps.read.text }}"}
`

func TestAnEditIsSavedForTheQuestionWhileAnotherBranchWorks(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var gate loop.Gate
	s.agent(executor.Capabilities{}, func(_ context.Context, req executor.Request) executor.Result {
		now, err := s.Inspect("last")
		if err == nil {
			gate = now.Gates[0]
			err = s.SaveArtifact("last", gate.Seq, []byte("draft"), []byte("edited"))
		}
		if err = errors.Join(err, os.WriteFile(req.Artifacts[0], nil, 0o644)); err != nil {
			t.Error(err)
		}
		return executor.Result{Text: "done"}
	})
	parked := s.run(planLoop, loop.Options{})
	s.expect(parked, journal.NeedsHuman, "Go ahead?")
	if len(parked.Gates) != 1 {
		t.Fatalf("the other branch got the blame: %+v", parked.Gates)
	}
	if text, err := s.ReadArtifact("last", gate.Edit); string(text) != "edited" {
		t.Errorf("ReadArtifact = %q, %v", text, err)
	}
	if err := s.SaveArtifact("last", gate.Seq, []byte("draft"), nil); !errors.Is(err, loop.ErrArtifactChanged) {
		t.Errorf("a stale edit gave %v", err)
	}
	if _, err := s.ReadArtifact("last", "none.md"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing artifact gave %v", err)
	}
	if text, err := s.ReadArtifact("last", "../journal.jsonl"); err == nil {
		t.Errorf("a file outside the folder was read: %.40s", text)
	}

	done := s.resume(loop.Resume{Answer: &journal.Answer{Verdict: journal.Approve}, Edit: []byte("final")})
	if string(done.Output) != `{"plan":"final"}` || len(s.records(done, journal.TypeArtifactsEdited)) != 1 {
		t.Errorf("the run ended as %+v", done)
	}
	if err := s.SaveArtifact("last", gate.Seq, []byte("final"), nil); !errors.Is(err, loop.ErrGateGone) {
		t.Errorf("a late edit gave %v", err)
	}
}

func TestAnEditOfWhatNoStepWritesIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for edit, want := range map[string]string{"plam.md": `did you mean "plan.md"`, "notes/a.md": "", "notes/a.txt": "no step's"} {
		_, err := s.Plan(s.parse(`
steps:
  - {id: plan, run: "true", artifacts: [plan.md, "notes/${{ iteration }}.md"]}
  - {id: accept, ask: "Go ahead?", edit: `+edit+`}`), loop.Options{})
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("edit: %s gave %v", edit, err)
		}
	}
}

// Loops have kept files of their own there since before it had a meaning.
func TestALoopWithoutArtifactsMayUseThatFolderAsItLikes(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r := s.run(`steps: [{id: a, run: 'cd "$VERNIER_RUN_DIR"; mkdir artifacts; echo x > artifacts/x'}]`, loop.Options{})
	s.expect(r, journal.Done, "")
	if _, err := os.Stat(filepath.Join(filepath.Dir(r.Journal), "artifacts", "x")); err != nil || r.Artifacts != nil {
		t.Errorf("%v, and the run lists %v", err, r.Artifacts)
	}
}
