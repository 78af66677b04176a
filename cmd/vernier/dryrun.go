package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/internal/secret"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

// dryPlan is what a run would do.
type dryPlan struct {
	DryRun      bool            `json:"dryRun"`
	LoopID      string          `json:"loopId"`
	LoopVersion string          `json:"loopVersion"`
	Source      string          `json:"source"`
	Workdir     string          `json:"workdir"`
	Input       json.RawMessage `json:"input"`
	Budget      journal.Budget  `json:"budget,omitzero"`
	Warnings    []string        `json:"warnings"`
	Branch      string          `json:"branch,omitempty"`
	Base        string          `json:"base,omitempty"`
	Commit      string          `json:"commit,omitempty"`
	Redo        *journal.Redo   `json:"redo,omitempty"`
	Copy        []string        `json:"copy,omitempty"`
	Setup       string          `json:"setup,omitempty"`
	// Steps stays empty and must come last, as each step is printed when it is made.
	Steps []dryStep `json:"steps"`
}

// dryStep is a step with its texts rendered as far as the input allows.
type dryStep struct {
	*loop.Step
	If       string   `json:"if,omitempty"`
	Until    string   `json:"until,omitempty"`
	In       string   `json:"in,omitempty"`
	Run      string   `json:"run,omitempty"`
	Ask      string   `json:"ask,omitempty"`
	Writes   []string `json:"writes,omitempty"`
	Shell    bool     `json:"shell,omitempty"`
	Tools    []string `json:"tools,omitempty"`
	Attempts int      `json:"attempts,omitempty"`
	Checks   []string `json:"checks,omitempty"`
	Prompt   string   `json:"prompt,omitempty"`

	Artifacts []string `json:"artifacts,omitempty"`
	Edit      string   `json:"edit,omitempty"`

	Commands     []string `json:"commands,omitempty"`
	Reads        *bool    `json:"reads,omitempty"`
	Conversation string   `json:"conversation,omitempty"`
	MaxWait      string   `json:"maxWait,omitempty"`

	Timeout    string         `json:"timeout,omitempty"`
	Idle       string         `json:"idle,omitempty"`
	Budget     journal.Budget `json:"budget,omitzero"`
	OnFailure  string         `json:"onFailure,omitempty"`
	OnConflict string         `json:"onConflict,omitempty"`
	Stall      int            `json:"stall,omitempty"`
	Every      string         `json:"every,omitempty"`
	End        string         `json:"end,omitempty"`
	Reason     string         `json:"reason,omitempty"`
}

// dryRun prints a plan. One with faults fails as the run would, after showing what is bound.
func dryRun(app *cli.App, plan *loop.Plan, o loop.Options, trees loop.Trees, faults error) error {
	if faults != nil {
		if !app.JSON {
			writeBoundSteps(app.Out, app.Color(), plan.Steps)
			fmt.Fprintln(app.Out)
		}
		return faults
	}
	dry := dryPlan{
		Redo:        plan.Redo,
		DryRun:      true,
		LoopID:      plan.Loop.ID,
		LoopVersion: plan.Loop.Version,
		Source:      plan.Loop.Source,
		Workdir:     plan.Workdir,
		Input:       secret.EditJSON(plan.Input, app.Mask),
		Budget:      plan.Budget,
		Warnings:    append([]string{}, plan.Warnings...),
		Steps:       []dryStep{},
		Branch:      o.Branch,
		Base:        o.Base,
	}
	if makesTrees(plan, o) {
		dry.Copy, dry.Setup = trees.Copy, cmp.Or(o.Setup, trees.Setup)
	}
	input, err := contract.Decode(dry.Input)
	if err != nil {
		return err
	}
	if plan.Loop.Branch != nil && o.Branch == "" {
		dry.Branch = plan.Loop.Branch.Preview(spec.Env{Input: input})
	}
	if plan.Loop.Commit != nil {
		dry.Commit = plan.Loop.Commit.Preview(spec.Env{Input: input})
	}
	prompts := map[*loop.Step]string{}
	for _, s := range plan.Steps {
		if s.Kind != spec.Agent {
			continue
		}
		if prompts[s], err = plan.Prompt(s); err != nil {
			return cli.Typed("skill", err)
		}
	}
	describe := func(s *loop.Step) dryStep {
		var env spec.Env
		if s.StepID == s.Spec.ID { // A used loop has an input of its own.
			env.Input = input
		}
		step := preview(s, env)
		step.Prompt = app.Mask(prompts[s])
		return step
	}
	if !app.JSON {
		return app.Emit(nil, func(w io.Writer) { dry.write(w, app.Color(), plan.Steps, describe) })
	}
	return app.EmitWithList(dry, func(add func(any)) error {
		for _, s := range plan.Steps {
			add(describe(s))
		}
		return nil
	})
}

func preview(s *loop.Step, env spec.Env) dryStep {
	text := func(e *spec.Expr) string {
		if e == nil {
			return ""
		}
		return e.String()
	}
	step := s.Spec
	d := dryStep{Step: s, If: text(step.If), Until: text(step.Until), In: text(step.In), Shell: step.Shell}
	if step.Run != nil {
		words := make([]string, len(step.Run.Argv))
		for i, word := range step.Run.Argv {
			words[i] = view.Quote(word.Preview(env))
		}
		d.Run = step.Run.Shell + strings.Join(words, " ")
	}
	d.Commands, d.Conversation = step.Commands, step.Conversation
	if step.NoTools {
		d.Reads = new(false)
	}
	if step.MaxWait != nil {
		d.MaxWait = step.MaxWait.String()
	}
	if step.Question != nil {
		d.Ask = step.Question.Preview(env)
	}
	if step.Kind == spec.Agent || step.Kind == spec.Command {
		d.Attempts, d.Timeout = step.Attempts, view.Limit(step.Timeout)
	}
	d.End = step.End
	if step.Reason != nil {
		d.Reason = step.Reason.Preview(env)
	}
	d.addLimits(step)
	for _, glob := range step.Writes {
		d.Writes = append(d.Writes, glob.Preview(env))
	}
	for _, name := range step.Artifacts {
		d.Artifacts = append(d.Artifacts, name.Preview(env))
	}
	if step.Edit != nil {
		d.Edit = step.Edit.Preview(env)
	}
	for _, tool := range step.Tools {
		d.Tools = append(d.Tools, tool.Text)
	}
	for _, check := range step.Contract {
		d.Checks = append(d.Checks, check.Label)
	}
	for _, check := range step.While {
		d.Checks = append(d.Checks, "while "+check.Label)
	}
	return d
}

// addLimits adds what makes a step fail or wait, and what follows a failure.
func (d *dryStep) addLimits(step *spec.Step) {
	b := step.Budget
	d.Budget, d.Stall = journal.Budget{USD: b.USD, Tokens: b.Tokens, TimeMs: b.Time.Milliseconds()}, step.Stall
	if step.Idle > 0 {
		d.Idle = view.Limit(step.Idle)
	}
	if step.Every > 0 {
		d.Every = view.Limit(step.Every)
	}
	if step.Rollback {
		d.OnFailure = "rollback"
	}
	if step.RetryConflicts {
		d.OnConflict = "retry"
	}
}

func budgetText(b journal.Budget) string {
	var limits []string
	if b.USD > 0 {
		limits = append(limits, fmt.Sprintf("usd=%v", b.USD))
	}
	if b.Tokens > 0 {
		limits = append(limits, fmt.Sprintf("tokens=%d", b.Tokens))
	}
	if b.TimeMs > 0 {
		limits = append(limits, fmt.Sprintf("time=%v", view.Millis(b.TimeMs)))
	}
	return strings.Join(limits, ",")
}

func (p dryPlan) write(w io.Writer, color bool, steps []*loop.Step, describe func(*loop.Step) dryStep) {
	line := func(label, text string) {
		text = strings.TrimRight(text, "\n")
		if text == "" {
			return
		}
		label = view.Dim.Paint(color, fmt.Sprintf("  %-9s", label))
		if strings.Contains(text, "\n") {
			fmt.Fprint(w, strings.TrimRight(label, " "), "\n", view.Indent("    | ", text))
		} else {
			fmt.Fprintln(w, label, view.Safe(text))
		}
	}
	fmt.Fprintln(w, view.Bold.Paint(color, p.LoopID), view.Line(p.Source))
	line("workdir", p.Workdir)
	line("branch", p.Branch)
	line("base", p.Base)
	line("commit", p.Commit)
	line("copy", strings.Join(p.Copy, ", "))
	line("setup", p.Setup)
	line("input", view.Shorten(string(p.Input), 400))
	line("budget", budgetText(p.Budget))
	fmt.Fprintln(w)
	writeBoundSteps(w, color, steps)
	for _, step := range steps {
		s := describe(step)
		texts := s.If + s.Until + s.In + s.Ask + s.End + s.Every + s.OnFailure + s.OnConflict + budgetText(s.Budget)
		if texts == "" && s.Attempts+s.Stall+len(s.Checks) == 0 {
			continue
		}
		fmt.Fprintf(w, "\n%s\n", view.Bold.Paint(color, s.StepID))
		line("if", s.If)
		line("until", s.Until)
		line("each in", s.In)
		line("run", s.Run)
		line("ask", s.Ask)
		line("edit", s.Edit)
		line("end", s.End)
		line("reason", s.Reason)
		line("every", s.Every)
		if s.Stall > 0 {
			line("stall", fmt.Sprint(s.Stall))
		}
		if s.Attempts > 0 {
			if len(s.Writes) == 0 {
				s.Writes = []string{"nothing"}
			}
			line("writes", strings.Join(s.Writes, " "))
			line("artifacts", strings.Join(s.Artifacts, ", "))
			line("attempts", fmt.Sprint(s.Attempts))
		}
		line("timeout", s.Timeout)
		line("idle", s.Idle)
		line("budget", budgetText(s.Budget))
		line("onFailure", s.OnFailure)
		line("conflicts", s.OnConflict)
		line("granted", s.granted())
		line("continues", s.conversation())
		line("fallback", strings.Join(s.Fallbacks, ", then "))
		line("maxWait", s.MaxWait)
		for _, check := range s.Checks {
			line("check", check)
		}
		for _, skill := range s.Skills {
			line("skill", skill.Name+" "+skill.Detail)
		}
		line("prompt", s.Prompt)
	}
	fmt.Fprintln(w, "\nThis was a dry run: nothing was started.")
}

func (s dryStep) granted() string {
	switch {
	case s.Reads != nil:
		return "no tools, not even to read"
	case len(s.Commands) > 0:
		return strings.Join(append([]string{"shell (" + strings.Join(s.Commands, "; ") + ")"}, s.Tools...), ", ")
	case s.Shell:
		return strings.Join(append([]string{"shell"}, s.Tools...), ", ")
	}
	return strings.Join(s.Tools, ", ")
}

func (s dryStep) conversation() string {
	switch s.Conversation {
	case "":
		return ""
	case spec.Continue:
		return "its own conversation"
	}
	return "the conversation of " + s.Conversation
}
