package state

import (
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/shebang"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
)

// start describes the next attempt of n, if it may begin.
func (s *State) start(n *node) *Action {
	if d := s.overBudget(n); d != nil {
		return s.decision(n, *d)
	}
	w := &Work{
		Place: journal.Place{
			StepID:    n.id,
			Address:   n.attemptAddress(n.serial + 1),
			Iteration: n.iteration,
			Attempt:   n.serial + 1,
		},
		Step:       n.step,
		Tree:       *n.tree,
		Concurrent: n.concurrentBranch(),
		Cleanup:    n.cleanup,
		Try:        n.used + 1,
		NotBefore:  n.notBefore,
		Binding:    s.Bindings[n.id],
		Embed:      s.embed[n.id],
	}
	env := s.env(n, n.frame)
	err := w.render(env)
	if err == nil && n.step.Kind == spec.Agent {
		if id := s.executorFor(n); id != w.Binding.ExecutorID {
			w.FallbackFor, w.Binding.ExecutorID = w.Binding.ExecutorID, id
		}
		w.Talk, err = s.talk(n, w.Binding, env)
		w.Notes = s.dueNotes(n, w)
	}
	if err != nil {
		return s.unevaluated(n, err)
	}
	for _, other := range s.concurrentWith(n) {
		if other.try.started != nil && overlapping([][]string{w.Writes}, [][]string{other.try.started.Writes}) {
			return nil
		}
	}
	if s.artifactsAreTaken(n, w.Artifacts) {
		return nil
	}
	return &Action{Kind: Start, Work: w}
}

func (w *Work) render(env spec.Env) (err error) {
	step := w.Step
	if err := w.renderSetting(env); err != nil {
		return err
	}
	if w.Writes, err = globs(step, env); err != nil {
		return err
	}
	if w.Artifacts, err = step.ArtifactNames(env); err != nil {
		return err
	}
	if w.Argv, err = argv(step.Run, env); err != nil {
		return err
	}
	fields := []struct {
		from *spec.Template
		to   *string
	}{
		{step.Prompt, &w.Prompt}, {step.Stdin, &w.Stdin},
		{step.Topic, &w.Topic}, {step.Rule, &w.Rule}, {step.Evidence, &w.Evidence},
	}
	for _, field := range fields {
		if field.from == nil {
			continue
		}
		if *field.to, err = field.from.Render(env); err != nil {
			return err
		}
	}
	if step.Prompt != nil && !step.Prompt.UsesHint() {
		w.Prompt = paragraphs(w.Prompt, env.Hint)
	}
	return nil
}

// renderSetting fills in what a step shares with its checks.
func (w *Work) renderSetting(env spec.Env) (err error) {
	if w.Step.Cwd != nil {
		if w.Cwd, err = w.Step.Cwd.Render(env); err != nil {
			return err
		}
		if !filepath.IsLocal(w.Cwd) {
			return w.Step.Pos.Faultf("cwd %q is not a folder inside the workdir", w.Cwd)
		}
	}
	for _, v := range w.Step.Env {
		text, err := v.Value.Render(env)
		if err != nil {
			return err
		}
		w.Env = append(w.Env, v.Name+"="+text)
	}
	return nil
}

func globs(step *spec.Step, env spec.Env) (writes []string, err error) {
	for _, t := range step.Writes {
		more, err := t.Globs(env)
		if err != nil {
			return nil, err
		}
		writes = append(writes, more...)
	}
	return writes, nil
}

func argv(run *spec.Run, env spec.Env) (args []string, err error) {
	switch {
	case run == nil:
		return nil, nil
	case len(run.Argv) == 0:
		script := runfolder.Folder(env.RunDir).Script(run.Shell)
		return shebang.Command(run.Interpreter(), run.Shell, script), nil
	}
	for _, t := range run.Argv {
		arg, err := t.Render(env)
		if err != nil {
			return nil, err
		}
		args = append(args, arg)
	}
	return args, nil
}

// check describes the checks of n's attempt, or of its `while`.
func (s *State) check(n *node) *Action {
	checks, f := n.step.While, n.inner
	var own []journal.Check
	if !n.isBlock() {
		if a := s.undo(n); a != nil {
			return a
		}
		checks, f, own = n.step.Contract, n.frame, s.ownChecks(n)
		if n.try.result.Status != journal.AttemptCompleted || len(own)+len(checks) == 0 {
			return s.decision(n, s.decide(n))
		}
		// The step's own checks would only judge an attempt that is already lost.
		if len(checks) == 0 || slices.ContainsFunc(own, func(c journal.Check) bool { return !c.Passed }) {
			return record(n, journal.Record{Type: journal.TypeContract, Contract: Verdict(own)})
		}
	}
	if s.halts(n) && s.stop.Cause == journal.CauseCancelled {
		return s.decision(n, journal.Decision{
			Kind:    journal.Stop,
			Cause:   journal.CauseCancelled,
			Summary: n.place().Address + " was stopped before its checks",
		})
	}
	w := s.work(n)
	if n.try.stale {
		return &Action{Kind: Rebase, Work: w}
	}
	env := s.env(n, f)
	if err := w.renderSetting(env); err != nil {
		return s.unevaluated(n, err)
	}
	if w.Started != nil {
		w.Writes, w.Artifacts = w.Started.Writes, w.Started.Artifacts
	}
	w.Changed = n.value.changes.paths()
	for _, c := range own {
		w.Checks = append(w.Checks, PendingCheck{Check: c})
	}
	for _, c := range checks {
		p := pending(c, env)
		if slices.Contains(w.Artifacts, p.Path) {
			p.Path = s.artifactPath(p.Path)
		}
		w.Checks = append(w.Checks, p)
	}
	return &Action{Kind: Check, Work: w}
}

// mayHaveChecked reports whether a command among n's checks may have been started.
func (s *State) mayHaveChecked(n *node) bool {
	acts := func(c *spec.Check) bool { return c.Run != nil || c.Func != "" }
	if n.isBlock() {
		return slices.ContainsFunc(n.step.While, acts)
	}
	return n.try.result.Status == journal.AttemptCompleted && s.undo(n) == nil &&
		slices.ContainsFunc(n.step.Contract, acts)
}

func pending(c *spec.Check, env spec.Env) PendingCheck {
	p := PendingCheck{Check: journal.Check{Label: c.Label}, Spec: c}
	var err error
	switch {
	case c.Assert != nil:
		p.Spec = nil
		p.Passed, err = c.Assert.Bool(env)
		if !p.Passed {
			p.Detail = c.Assert.Explain(env)
		}
	case c.Path != nil:
		if p.Path, err = c.Path.Render(env); err == nil {
			p.File, err = c.Expect(env)
		}
	default:
		p.Argv, err = argv(c.Run, env)
	}
	if err != nil {
		p.Spec, p.Detail, p.Undecided = nil, err.Error(), true
	}
	return p
}

// Verdict sums up checks.
func Verdict(checks []journal.Check) *journal.Contract {
	return &journal.Contract{
		Checks: checks,
		Valid:  !slices.ContainsFunc(checks, func(c journal.Check) bool { return !c.Passed }),
	}
}

// InFlight returns the addresses of the attempts that have started and are not yet decided.
func (s *State) InFlight() (addresses []string) {
	for _, n := range s.live {
		if n.inFlight() && n.try != nil {
			addresses = append(addresses, n.place().Address)
		}
	}
	return addresses
}
