package loop

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/loop/spec"
)

// Executor returns the executor that an id names, or nil. An id may add a model, as in "claude:opus".
func (p *Project) Executor(id string) executor.Executor {
	name, _ := p.splitModel(id)
	return p.Executors[name]
}

// splitModel parts an id into the name of an executor and a model. A name may itself hold a colon, as may a model.
func (p *Project) splitModel(id string) (name, model string) {
	name, model, _ = strings.Cut(id, ":")
	if p.Executors[id] != nil || model == "" {
		return id, ""
	}
	return name, model
}

// capabilitiesFor returns what an executor can do for a step. With no tools, it can load no skill by itself.
func capabilitiesFor(ex executor.Executor, step *spec.Step) executor.Capabilities {
	can := ex.Capabilities()
	can.NativeSkills = can.NativeSkills && !step.NoTools
	return can
}

// useExecutor gives a step the executor that it has been bound to, and reports whether that exists.
func (pl *Plan) useExecutor(s *Step) bool {
	name, model := pl.project.splitModel(s.Resolved)
	if s.executor = pl.project.Executors[name]; s.executor == nil {
		return false
	}
	s.can = capabilitiesFor(s.executor, s.Spec)
	if model != "" && !s.can.Model {
		s.fail(fmt.Errorf("%q asks for a model, and executor %q cannot be given one", s.Resolved, name))
	}
	if err := pl.locate(name); err != nil {
		s.fail(fmt.Errorf("executor %q cannot run: %w", s.Resolved, err))
	}
	return true
}

// bindFallbacks follows the chain of fallbacks from a step's executor, and keeps those that can do the step.
func (pl *Plan) bindFallbacks(s *Step) {
	if !s.OK || pl.options.Trial != nil {
		return
	}
	seen := []string{s.Resolved}
	for {
		name, _ := pl.project.splitModel(seen[len(seen)-1])
		id := pl.project.Fallbacks[name]
		if id == "" || slices.Contains(seen, id) {
			return
		}
		seen = append(seen, id)
		warned := len(pl.Warnings)
		if err := pl.checkFallback(*s, id); err != nil {
			// What it cannot be held to no longer matters.
			pl.Warnings = pl.Warnings[:warned]
			why, _, _ := strings.Cut(err.Error(), "\n")
			pl.warnf("step %q cannot fall back to %s: %s", s.StepID, id, why)
			continue
		}
		s.Fallbacks = append(s.Fallbacks, id)
	}
}

// checkFallback makes the checks of a step as if it were bound to another executor.
func (pl *Plan) checkFallback(s Step, id string) error {
	s.Resolved, s.faults = id, nil
	if !pl.useExecutor(&s) {
		return errors.New("no executor has that name")
	}
	pl.checkAgent(&s)
	return errors.Join(s.faults...)
}

// fallbacks returns the fallbacks of each step that has some.
func (pl *Plan) fallbacks() map[string][]string {
	byStep := map[string][]string{}
	for _, s := range pl.Steps {
		if len(s.Fallbacks) > 0 {
			byStep[s.StepID] = s.Fallbacks
		}
	}
	return byStep
}

// checkHeld warns of each narrow grant that the step's executor takes as a wider one.
func (pl *Plan) checkHeld(s *Step, g grants) {
	unheld := func(what, gets string) {
		pl.warnf("executor %q cannot be held to %s of step %q: %s", s.Resolved, what, s.StepID, gets)
	}
	if len(s.Spec.Commands) > 0 && !s.can.Commands {
		unheld("the `shell` list", "it may run any command")
	}
	if s.Spec.NoTools && !s.can.NoTools {
		unheld("`reads: false`", "it keeps the tools of a read-only step")
	}
	for _, server := range g.servers {
		if len(server.tools) > 0 && s.can.MCP && !s.can.ServerTools {
			unheld("the single MCP tools", fmt.Sprintf("it may call every tool of %q", server.Text))
		}
	}
}

// checkConversation warns of a `conversation` that is going to start fresh every time.
func (pl *Plan) checkConversation(s *Step) {
	if s.Spec.Conversation == "" || s.executor == nil {
		return
	}
	fresh := func(why string) { pl.warnf("step %q starts a fresh conversation: %s", s.StepID, why) }
	if !s.can.Conversations {
		fresh(fmt.Sprintf("executor %q keeps none", s.Resolved))
		return
	}
	if pl.only != "" {
		pl.warnf("step %q takes up a conversation, but a variant that lacks one of its skills starts fresh; "+
			"a difference between them may come from that", s.StepID)
	}
	id := strings.TrimSuffix(s.StepID, s.Spec.ID) + s.Spec.Conversation
	i := slices.IndexFunc(pl.Steps, func(other *Step) bool { return other.StepID == id })
	if i < 0 || s.Spec.Conversation == spec.Continue {
		return
	}
	earlier, own := pl.Steps[i], slices.Concat(s.Skills, s.Offered)
	if earlier.Resolved != s.Resolved {
		fresh(fmt.Sprintf("it runs on %s, and step %q on %s", s.Resolved, id, earlier.Resolved))
	}
	for _, skill := range slices.Concat(earlier.Skills, earlier.Offered) {
		if !slices.ContainsFunc(own, func(b BoundSkill) bool { return b.Name == skill.Name }) {
			fresh(fmt.Sprintf("that of step %q holds skill %q, which this step lacks", id, skill.Name))
		}
	}
}
