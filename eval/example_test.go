package eval_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/eval"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

// obedient is a script in place of an agent. It uses tabs if its prompt says so, and takes 100 tokens.
type obedient struct{}

func (obedient) Capabilities() executor.Capabilities { return executor.Capabilities{Tokens: true} }

func (obedient) Run(_ context.Context, req executor.Request) executor.Result {
	result := executor.Result{Text: "spaces", Usage: executor.Usage{InputTokens: 100}}
	if strings.Contains(req.Prompt, "Indent with tabs") {
		result.Text = "tabs"
	}
	return result
}

var files = map[string]string{
	".agents/skills/style/SKILL.md": "---\nname: style\ndescription: Use when writing.\n---\nIndent with tabs.\n",
	"write.loop.yaml": `id: write
steps:
  - id: draft
    prompt: Write a function.
    attempts: 1
    contract:
      - assert: steps.draft.text == "tabs"
`,
	"style.eval.yaml": `loop: write.loop.yaml
trials: 5
variants: {none: [], styled: [style]}
cases: [{id: function}]
`,
}

func newProject() *loop.Project {
	dir := must(os.MkdirTemp("", "example-"))
	for name, text := range files {
		path := filepath.Join(dir, name)
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		check(os.WriteFile(path, []byte(text), 0o644))
	}
	return &loop.Project{
		Dir:       dir,
		Home:      filepath.Join(dir, ".vernier"),
		Executors: map[string]executor.Executor{"agent": obedient{}},
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// Run one step of a past run again, with and without a skill.
func ExamplePlanStep() {
	ctx, project := context.Background(), newProject()
	defer os.RemoveAll(project.Dir)
	write := must(spec.Load(filepath.Join(project.Dir, "write.loop.yaml")))
	past := must(project.Run(ctx, write, loop.Options{}, loop.Drive{}))

	plan := must(eval.PlanStep(project, past.RunID, "draft", eval.Options{
		Variants: []eval.Variant{{Name: "none"}, {Name: "styled", Skills: []string{"style"}}},
		Trials:   5,
	}))
	fmt.Println(len(plan.Trials()), "trials,", plan.Calls().Most, "agent calls")

	e := must(plan.Start())
	defer e.Close()
	report := must(e.Run(ctx, eval.Watch{}))
	for _, v := range report.Variants {
		fmt.Printf("%s: %d of %d, %s\n", v.Label(), v.Passed, v.Trials, v.Verdict)
	}
	// Output:
	// 10 trials, 10 agent calls
	// none: 0 of 5, baseline
	// styled: 5 of 5, better
}

// Run a suite until its budget is spent, go on with a larger one, and read the stored report.
func ExampleResume() {
	ctx, project := context.Background(), newProject()
	defer os.RemoveAll(project.Dir)

	small := eval.Limits{Budget: loop.Budget{Tokens: new(400)}}
	plan := must(eval.PlanSuite(project, "style.eval.yaml", eval.Options{Limits: small}))
	e := must(plan.Start())
	report := must(e.Run(ctx, eval.Watch{}))
	check(e.Close())
	fmt.Println(report.Status, "-", report.Summary)

	e = must(eval.Resume(ctx, project, report.EvalID, eval.Limits{Budget: loop.Budget{Tokens: new(5000)}}))
	fmt.Println(len(e.Pending()), "trials are left")
	must(e.Run(ctx, eval.Watch{}))
	check(e.Close())

	report = must(eval.ReadReport(project, "last"))
	fmt.Println(report.Status, "-", report.Variants[1].Verdict)
	// Output:
	// stopped - 4 of 10 trials scored; the budget of 400 tokens is spent
	// 6 trials are left
	// done - better
}
