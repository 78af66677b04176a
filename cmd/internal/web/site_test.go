package web

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/claude"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

// markup would show if a page ever took it for more than text.
const markup = `<img src=x onerror=alert(1)>`

// The agent is a script that speaks as Claude Code does. It waits for the file "go" beside its project.
const agentScript = `read -r request
echo '{"type":"assistant","message":{"id":"1","content":[{"type":"tool_use","id":"a","name":"Write","input":{"file_path":"` + markup + `"}}]}}'
until test -e ../go; do sleep 0.02; done
echo '</script>` + markup + `' > '` + markup + `'
echo '{"type":"result","subtype":"success","result":"Wrote ` + markup + `","usage":{"input_tokens":1200,"output_tokens":34},"total_cost_usd":0.25}'
`

const testLoop = `
steps:
  - id: draft
    prompt: Write it. ` + markup + `
    skills: [style]
    writes: ["*"]
    contract: [{label: "` + markup + `", run: "true"}]
  - {id: ship, ask: "Ship it?", output: {version: string}}
returns: {version: "${{ steps.ship.output.version }}"}
`

type site struct {
	*testing.T
	*Server
	project *loop.Project
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSite(t *testing.T) *site {
	dir := filepath.Join(t.TempDir(), "app")
	check(t, os.MkdirAll(filepath.Join(dir, ".agents/skills/style"), 0o755))
	check(
		t,
		os.WriteFile(filepath.Join(dir, ".agents/skills/style/SKILL.md"),
			[]byte("---\nname: style\ndescription: Use for "+markup+".\n---\nIndent. "+markup+"\n"), 0o644),
	)
	agent := claude.New(
		executor.Settings{
			Command: []string{"sh", "-c", agentScript},
			Prompt:  true,
			Env:     map[string]string{"HOME": t.TempDir()},
		},
	)
	s := &site{
		T: t,
		project: &loop.Project{
			Dir:       dir,
			Home:      filepath.Join(dir, ".vernier"),
			Executors: map[string]executor.Executor{"agent": agent},
		},
	}
	var err error
	s.Server, err = Listen(Options{Config: &config.Config{Project: s.project}})
	check(t, err)
	served := make(chan error)
	go func() { served <- s.Serve(t.Context()) }()
	t.Cleanup(func() {
		check(t, <-served)
		s.Close(context.Background())
	})
	return s
}

// start begins a run. What it returns lets the agent finish, and waits for the question.
func (s *site) start() (id string, finish func()) {
	l, err := spec.Parse("fix.loop.yaml", testLoop)
	check(s.T, err)
	plan, err := s.project.Plan(l, loop.Options{})
	check(s.T, err)
	run, err := plan.Start()
	check(s.T, err)
	driven := make(chan error, 1)
	go func() { _, err := run.Drive(s.Context(), loop.Drive{}); driven <- err }()
	return run.ID(), func() {
		check(s.T, os.WriteFile(filepath.Join(s.project.Dir, "../go"), nil, 0o644))
		check(s.T, <-driven)
	}
}
