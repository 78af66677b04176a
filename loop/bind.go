package loop

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/amount"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/internal/suggest"
	"github.com/vernier-loops/vernier/loop/spec"
)

// walk visits every step in order, with its id led by those of the `uses` steps around it.
func walk(steps []*spec.Step, prefix string, depth int, visit func(id string, depth int, step *spec.Step)) {
	for _, step := range steps {
		visit(prefix+step.ID, depth, step)
		walk(step.Steps, prefix, depth+1, visit)
		if step.Loop != nil {
			walk(slices.Concat(step.Loop.Steps, step.Loop.Finally), prefix+step.ID+".", depth+1, visit)
		}
		walk(step.Finally, prefix, depth+1, visit)
	}
}

func walkLoop(l *spec.Loop, visit func(id string, depth int, step *spec.Step)) {
	walk(slices.Concat(l.Steps, l.Finally), "", 0, visit)
}

// Keys returns the binding keys that reach the step, strongest first: its id,
// then its role, each from the most qualified form ("outer.inner") to the bare one.
func (s *Step) Keys() []string {
	var ids, roles []string
	for id, more := s.StepID, true; more; _, id, more = strings.Cut(id, ".") {
		ids = append(ids, id)
		if s.Declared != "" {
			roles = append(roles, strings.TrimSuffix(id, s.Spec.ID)+s.Declared)
		}
	}
	return append(ids, roles...)
}

// bound returns the value of the first layer that has one of the keys, and that layer.
func bound[T any](keys []string, flags, config map[string]T, own T) (T, string) {
	for i, layer := range []map[string]T{flags, config} {
		for _, key := range keys {
			if value, ok := layer[key]; ok {
				return value, []string{stored.ByFlag, stored.ByConfig}[i]
			}
		}
	}
	return own, stored.ByStep
}

// checkKeys refuses a flag's key that reaches no step.
func (pl *Plan) checkKeys() {
	flags := pl.options.Bindings
	if len(flags.Executors)+len(flags.Skills)+len(flags.Offer) == 0 {
		return
	}
	known, agents := map[string]bool{}, map[string]bool{}
	for _, s := range pl.Steps {
		for _, key := range s.Keys() {
			known[key] = true
			if s.Spec.Kind == spec.Agent {
				agents[key] = true
			}
		}
	}
	names := slices.Sorted(maps.Keys(agents))
	check := func(flag string, keys []string) {
		for _, key := range keys {
			if known[key] {
				continue
			}
			way := "it has no agent steps"
			if len(names) > 0 {
				way = "its agent steps and roles are: " + some(names)
			}
			pl.fault(fmt.Errorf("--%s %s: loop %q has no step or role of that name\n%s",
				flag, key, pl.Loop.ID, sentences(suggest.DidYouMean(key, names), way)))
		}
	}
	check("executor", slices.Sorted(maps.Keys(flags.Executors)))
	check("skill", slices.Sorted(maps.Keys(flags.Skills)))
	check("offer", slices.Sorted(maps.Keys(flags.Offer)))
}

// bindExecutor resolves the executor of an agent step.
func (pl *Plan) bindExecutor(s *Step) {
	p := pl.project
	s.Resolved, s.ExecutorBy = bound(s.Keys(), pl.options.Bindings.Executors, p.Bindings.Executors, s.Declared)
	if pinned, ok := pl.pinned[s.StepID]; ok && s.ExecutorBy != stored.ByFlag {
		s.Resolved, s.ExecutorBy = pinned.ExecutorID, pinned.ExecutorBy
	}
	if pl.useExecutor(s) {
		return
	}
	ids := slices.Sorted(maps.Keys(p.Executors))
	if s.ExecutorBy != stored.ByStep {
		hint := sentences(suggest.DidYouMean(s.Resolved, ids), "the executors are: "+some(ids))
		s.fail(fmt.Errorf("step %q is bound by %s to executor %q, which does not exist\n%s",
			s.StepID, s.ExecutorBy, s.Resolved, hint))
		return
	}
	installed := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return pl.locate(id) != nil })
	have, example := "No agent is installed here; vernier can drive: "+some(ids)+".", "claude"
	if len(installed) > 0 {
		have, example = "Installed here: "+some(installed)+".", installed[0]
	}
	at := s.Spec.RolePos
	if at.Line == 0 {
		at = s.Spec.Pos
	}
	s.Resolved = ""
	similar := suggest.DidYouMean(s.Declared, slices.AppendSeq(ids, maps.Keys(p.Bindings.Executors)))
	s.fail(at.Faultf("step %q has role %q, which is bound to no executor", s.StepID, s.Declared).Hintf(
		"%s\nAdd this line to vernier.config.json, or pass --executor %s=%s\n  \"bindings\": { %[2]q: %[3]q }",
		sentences(similar, have), s.Declared, example))
}

// locate says, once for each executor, why its program cannot be started.
func (pl *Plan) locate(id string) error {
	err, known := pl.located[id]
	if program, ok := pl.project.Executors[id].(executor.Program); ok && !known && !pl.project.away {
		_, err = program.Locate()
		pl.located[id] = err
	}
	return err
}

// some lists names, and counts those past the twentieth.
func some(names []string) string { return amount.Some(names, 20) }

func sentences(parts ...string) string { return strings.TrimSpace(strings.Join(parts, " ")) }
