package loop

import (
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/internal/suggest"
	"github.com/vernier-loops/vernier/loop/internal/serve"
	"github.com/vernier-loops/vernier/loop/spec"
	"github.com/vernier-loops/vernier/skills"
)

// checkAgent refuses what a step asks for and its executor cannot give.
func (pl *Plan) checkAgent(s *Step) {
	if s.executor == nil {
		return
	}
	usd, tokens := pl.Budget.USD > 0, pl.Budget.Tokens > 0
	for _, owner := range s.outward() {
		usd, tokens = usd || owner.Spec.Budget.USD > 0, tokens || owner.Spec.Budget.Tokens > 0
	}
	if usd && !s.can.Cost {
		way := fmt.Sprintf(`give it prices in vernier.config.json, as in `+
			`"executors": { %q: { "prices": { "input": 1.25, "output": 10 } } }, or budget tokens`, s.Resolved)
		if !s.can.Tokens {
			way = "it reports no tokens either, so budget time"
		}
		s.fail(fmt.Errorf("the budget in usd cannot be held: executor %q reports no cost\n%s", s.Resolved, way))
	}
	if tokens && !s.can.Tokens {
		pl.warnf("executor %q reports no tokens, so the token budget does not count its attempts", s.Resolved)
	}
	if s.OfferedVia != "" && s.OfferedVia != stored.ViaNative {
		_, warnings := skills.Index(usable(s.Offered), skills.IndexOptions{})
		for _, warning := range warnings {
			pl.warnf("step %q: %s", s.StepID, warning)
		}
	}

	g := grantsOf(s.Spec)
	if g.web && !s.can.Web {
		fault := s.Spec.Pos.Faultf("step %q is granted `web`, which executor %q cannot supply", s.StepID, s.Resolved)
		s.fail(fault.Hintf("bind the step to another executor, or take `web` out of its `tools`"))
	}
	overMCP := slices.Clone(g.tools)
	for _, server := range g.servers {
		overMCP = append(overMCP, server.Name)
	}
	for _, name := range overMCP {
		if !s.can.MCP {
			fault := name.Pos.Faultf("step %q is granted %q, which needs MCP, and executor %q has none",
				s.StepID, name.Text, s.Resolved)
			s.fail(fault.Hintf("bind the step to another executor"))
		}
	}
	for _, name := range g.servers {
		if _, ok := pl.project.Servers[name.Text]; !ok {
			fault := name.Pos.Faultf("step %q is granted MCP server %q, which is not among the config's `mcpServers`",
				s.StepID, name.Text)
			s.fail(fault.Hintf("%s", suggest.DidYouMean(name.Text, slices.Collect(maps.Keys(pl.project.Servers)))))
		}
	}
	pl.checkHeld(s, g)
	if len(g.tools) > 0 && s.OK {
		pl.checkTools(s, g.tools)
	}
}

func (pl *Plan) checkTools(s *Step, granted []spec.Name) {
	all := usable(slices.Concat(s.Skills, s.Offered))
	declared, err := toolNames(all)
	if err != nil {
		s.fail(err)
		return
	}
	server := serve.Server{Skills: all}
	for _, name := range granted {
		switch {
		case slices.Contains(declared, name.Text):
			server.Tools = append(server.Tools, name.Text)
		case s.BoundBy == stored.ByFlag || s.OfferedBy == stored.ByFlag:
			pl.warnf("step %q goes without tool %q: none of the skills that the flags give it declares that",
				s.StepID, name.Text)
		default:
			fault := name.Pos.Faultf("step %q is granted tool %q, which none of its skills declares",
				s.StepID, name.Text)
			s.fail(fault.Hintf("%s", sentences(suggest.DidYouMean(name.Text, append(declared, "web")),
				"`tools` takes `web`, `mcp:<server>[:<tool>]`, "+
					"or a name from the tools.yaml of a bound or offered skill")))
		}
	}
	if err := server.Check(); err != nil {
		s.fail(fmt.Errorf("step %q: %w", s.StepID, err))
	}
}

// checkStep checks what any kind of step needs from this machine.
func (pl *Plan) checkStep(s *Step) {
	step := s.Spec
	if step.Loop != nil && step.Loop.Trust == "draft" {
		s.fail(fmt.Errorf("step %q uses loop %q, which %w", s.StepID, step.Loop.ID, ErrDraft))
	}
	if step.Kind == spec.Agent {
		text := step.Prompt.String()
		if slices.ContainsFunc([]string{"{{ steps.", "{{ input.", "{{steps.", "{{input."}, func(start string) bool {
			return strings.Count(text, start) > strings.Count(text, "$"+start)
		}) {
			pl.warnf("the prompt of step %q has a {{ with no $ before it, which the agent gets as it is; "+
				"an expression is ${{ ... }}", s.StepID)
		}
	}
	pl.warnOfShellVariables(s)
	pl.warnOfNumericItems(s)
	pl.checkRollback(s)
	pl.checkEdit(s)
	pl.checkProgram(s, step.Run)
	for _, c := range slices.Concat(step.Contract, step.While) {
		pl.checkProgram(s, c.Run)
		if c.Func != "" && pl.project.Checks[c.Func] == nil {
			fault := c.Pos.Faultf("step %q names check %q, which is not registered", s.StepID, c.Func)
			s.fail(fault.Hintf("%s", sentences(suggest.DidYouMean(c.Func, slices.Collect(maps.Keys(pl.project.Checks))),
				"`check` names a Go function in loop.Project.Checks; for a command, write `run`")))
		}
	}
}

// checkProgram looks for a program that an argv names outright. One given by
// its path may be built by an earlier step, and a step with an `if` may never need it.
func (pl *Plan) checkProgram(s *Step, run *spec.Run) {
	if run == nil || len(run.Argv) == 0 || !run.Argv[0].Static() || s.Spec.If != nil || pl.pinned != nil ||
		pl.project.away {
		return
	}
	name := run.Argv[0].String()
	if strings.Contains(name, "/") ||
		slices.ContainsFunc(s.Spec.Env, func(v spec.Var) bool { return v.Name == "PATH" }) {
		return
	}
	key := "\x00" + name
	if _, known := pl.located[key]; !known {
		_, pl.located[key] = exec.LookPath(name)
	}
	if pl.located[key] != nil {
		fault := run.Pos.Faultf("step %q runs %q, which is not on the PATH", s.StepID, name)
		s.fail(fault.Hintf("install it; or, if an earlier step does that, write the command as shell text"))
	}
}

// advise warns of what is allowed, but may not be what the user expects.
func (pl *Plan) advise() {
	if err := pl.CheckWorkdir(); err != nil {
		pl.warnf("%v", err)
	}
	for i, s := range pl.Steps {
		end := i + 1
		for end < len(pl.Steps) && pl.Steps[end].Depth > s.Depth {
			end++
		}
		pl.adviseStall(s, pl.Steps[i+1:end])
		if s.Spec.Concurrency > 1 && !s.Spec.Worktree {
			pl.adviseBranches(s, pl.Steps[i+1:end])
		}
		if s.executor == nil {
			continue
		}
		all := usable(slices.Concat(s.Skills, s.Offered))
		names := make([]string, len(all))
		for i, skill := range all {
			names[i] = skill.Name
		}
		for _, skill := range usable(s.Skills) {
			for _, warning := range slices.Concat(skill.Warnings, skill.Advice(names)) {
				pl.warnf("step %q, skill %q: %s", s.StepID, skill.Name, warning)
			}
		}
		if !s.confined() && !s.Spec.Shell && !pl.options.Sandbox {
			pl.warnf("executor %q cannot be held to the `writes` of step %q: "+
				"a change out of scope is detected, not prevented (see --sandbox)", s.Resolved, s.StepID)
		}
	}
}

// confined reports whether something keeps the step inside its `writes`.
func (s *Step) confined() bool {
	switch {
	case s.Spec.Kind != spec.Agent:
		return s.Spec.Kind != spec.Command
	case len(s.Spec.Writes) == 0:
		return s.can.ReadOnly && (!s.Spec.Shell || s.can.Sandboxed)
	}
	return s.can.ScopedWrites && !s.Spec.Shell
}

func (pl *Plan) adviseBranches(block *Step, inside []*Step) {
	if pl.options.Sandbox {
		return
	}
	// The items of an `each` all run the same steps, so there every step is beside every other.
	branch, number := make([]int, len(inside)), 0
	for i, s := range inside {
		if s.Depth == block.Depth+1 {
			number++
		}
		branch[i] = number
	}
	for i, s := range inside {
		for j, writer := range inside {
			if !s.confined() && len(writer.Spec.Writes) > 0 && (branch[i] != branch[j] || block.Kind == spec.Each) {
				pl.warnf("in block %q, nothing confines step %q while %q writes beside it: "+
					"a change that it makes in the other's scope may be credited to the other; "+
					"`worktree: true` on the block keeps them apart", block.StepID, s.StepID, writer.StepID)
				break
			}
		}
	}
}
