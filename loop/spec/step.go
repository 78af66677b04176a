package spec

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/scope"
)

// steps reads the `steps` or `finally` of parent, which is nil at the top.
func (r *reader) steps(n *document.Node, key string, parent *placement) []*Step {
	switch {
	case n == nil:
		return nil
	case n.Kind != yaml.SequenceNode:
		r.Faultf(n, "`%s` must be a list of steps, but is %s", key, document.Describe(n)).
			Hintf("start each step with `- id: NAME`")
		return nil
	case len(n.Content) == 0 && key == "steps":
		r.Faultf(n, "`steps` is empty").Hintf("add a step, such as `- {id: hello, run: echo hello}`")
	}
	steps := make([]*Step, 0, len(n.Content))
	// ended is the step before, if it ends the run whatever happens. Only the first step after one is reported.
	var ended *Step
	reportsEnd := parent == nil || parent.step.Kind != Parallel
	// Steps are allocated many at a time, since each by itself would waste a tenth of its memory.
	var unused []Step
	for i, item := range document.Consume(n) {
		if r.Full() || !r.IsMap(item, "a step") {
			continue
		}
		if len(unused) == 0 {
			unused = make([]Step, min(len(n.Content)-i, 48))
		}
		s := &unused[0]
		unused = unused[1:]
		r.step(item, s, parent, key == "finally")
		steps = append(steps, s)
		if ended != nil && reportsEnd {
			r.refuseStepAfterEnd(item, s, ended)
			reportsEnd = false
		}
		if s.Kind == End && get(item, "if") == nil {
			ended = s
		}
	}
	return steps
}

func (r *reader) step(n *document.Node, s *Step, parent *placement, final bool) {
	s.ID, s.Pos, s.Attempts = r.Text(get(n, "id"), "id"), r.Doc.Pos(n), 1
	s.Timeout = time.Duration(r.defaults().TimeoutMs) * time.Millisecond
	p := r.enter(s, n, parent, final)
	s.Kind = r.kind(n, s)
	r.stepKeys(n, s)
	n = r.withDefaults(n, s.Kind)
	before := r.site(p, beforeStep)
	s.If = r.expr(get(n, "if"), "if", condition, before)
	r.failureKeys(n, s)
	switch s.Kind {
	case Agent:
		r.agent(n, s, before)
		r.work(n, p, before)
	case Command:
		s.Role, s.RolePos = "script", s.Pos
		s.Attempts = r.defaults().CommandAttempts
		s.Run = r.command(get(n, "run"), before)
		s.Stdin = r.template(get(n, "stdin"), "stdin", before)
		r.work(n, p, before)
	case Ask:
		s.Question = r.filled(get(n, "ask"), "ask", before)
		s.Edit = r.artifactName(get(n, "edit"), "edit", before)
		s.Output, p.output = r.schema(get(n, "output"), "output", true)
	case Recall:
		s.Topic = r.filled(get(n, "recall"), "recall", before)
		p.output = r.recalled
	case Remember:
		r.remember(get(n, "remember"), s, before)
		p.output = r.remembered
	case Uses:
		r.uses(n, p, before)
	case End:
		r.end(n, s, before)
	default:
		r.block(n, p, before)
	}
	p.end = r.tick()
}

// failureKeys reads what makes a step fail, and what follows from that.
func (r *reader) failureKeys(n *document.Node, s *Step) {
	s.AllowFailure = r.Flag(get(n, "allowFailure"), "allowFailure")
	s.Budget = r.budget(get(n, "budget"))
	s.Rollback = r.OneOf(get(n, "onFailure"), "onFailure", "keep", "rollback") == "rollback"
}

// kind is "" if the step does not say.
func (r *reader) kind(n *document.Node, s *Step) Kind {
	first := r.exactlyOne(n, stepKinds, fmt.Sprintf("step %q", s.ID), "split it into two steps")
	switch first {
	case "prompt", "promptFile":
		return Agent
	case "run":
		return Command
	case "steps":
		shape := r.exactlyOne(n, "repeat each parallel", fmt.Sprintf("block %q", s.ID), "nest one block in another")
		if shape == "" || shape == "parallel" && !r.Flag(get(n, "parallel"), "parallel") {
			return Block
		}
		return Kind(shape)
	}
	return Kind(first)
}

// exactlyOne returns the first of the keys that n has, and reports any second.
func (r *reader) exactlyOne(n *document.Node, keys, what, hint string) (first string) {
	for key := range pairs(n) {
		switch {
		case !has(keys, key.Value):
		case first == "":
			first = key.Value
		default:
			r.Faultf(key, "%s has both `%s` and `%s`", what, first, key.Value).Hintf("keep one, or %s", hint)
		}
	}
	return first
}

// stepKeys reports the keys that are unknown or do not apply to the step's kind.
func (r *reader) stepKeys(n *document.Node, s *Step) {
	own, explained := s.Kind.keys(), false
	for key := range pairs(n) {
		name := key.Value
		if r.Full() || has(own, name) || has(stepKinds, name) || s.Kind.isBlock() && has("repeat each parallel", name) {
			continue
		}
		var takers, all []string
		for _, k := range allKinds() {
			all = append(all, words(k.keys())...)
			if has(k.keys(), name) && (k != Block || name != "parallel") {
				takers = append(takers, k.phrase())
			}
		}
		switch {
		case name == "skills" || name == "offer":
			explained = true
			r.Faultf(key, "step %q declares skills but no prompt template", s.ID).
				Hintf("only an agent can use skills: give the step a `prompt` or `promptFile`, or remove `%s`", name)
		case has(repeatKeys, name):
			r.Faultf(key, "`%s` belongs under `repeat`", name).
				Hintf("write `repeat: {%s: ...}` beside the block's `steps`", name)
		case has(eachKeys, name):
			r.Faultf(key, "`%s` belongs under `each`", name).
				Hintf("write `each: {%s: ...}` beside the block's `steps`", name)
		case len(takers) == 0 && s.Kind == "":
			explained = true
			slices.Sort(all)
			r.UnknownKey(key, fmt.Sprintf("step %q", s.ID), slices.Compact(all))
		case len(takers) == 0:
			r.UnknownKey(key, fmt.Sprintf("step %q", s.ID), words(own))
		case s.Kind != "":
			f := r.Faultf(key, "`%s` does not apply to step %q, which is %s", name, s.ID, s.Kind.phrase())
			if s.Kind.isBlock() && has(Agent.keys(), name) {
				f.Hintf("set it on the steps inside the block")
			} else if has(limitKeys, name) {
				f.Hintf("it is for an agent, a command, a used loop or a block")
			} else {
				f.Hintf("it is for %s", strings.Join(takers, " or "))
			}
		}
	}
	if s.Kind == "" && !explained {
		r.Faultf(n, "step %q does not say what to do", s.ID).
			Hintf("give it one of %s", strings.Join(words(stepKinds), ", "))
	}
}

func (r *reader) agent(n *document.Node, s *Step, at site) {
	s.Prompt = r.filled(get(n, "prompt"), "prompt", at)
	if file := get(n, "promptFile"); file != nil {
		if name, text, ok := r.file(file, "promptFile"); ok && strings.TrimSpace(text) == "" {
			r.Faultf(file, "%s is empty", r.show(name))
		} else if ok {
			s.Prompt = r.parseTemplate(document.WholeFile(r.show(name), text), at)
		}
	}
	s.Role, s.RolePos = cmp.Or(r.fixed(get(n, "executor"), "executor"), r.defaults().Executor), s.Pos
	if role := get(n, "executor"); role != nil {
		s.RolePos = r.Doc.Pos(role)
		if strings.ContainsAny(s.Role, "=, \t\n") {
			r.Faultf(role, "`executor` names a role, which cannot hold spaces, commas or =").
				Hintf("set an agent's command and model under `executors` in the config")
		}
	}
	s.Skills, s.Offer = r.names(n, "skills", at), r.names(n, "offer", at)
	r.grants(n, s, at)
	s.Conversation = r.conversation(get(n, "conversation"), at)
	s.MaxWait = r.maxWait(get(n, "maxWait"))
	s.Attempts = r.defaults().AgentAttempts
}

// file reads the file that n names.
func (r *reader) file(n *document.Node, key string) (name, text string, ok bool) {
	ref := r.fixed(n, key)
	if ref == "" {
		return "", "", false
	}
	name = r.pathOf(ref)
	text, err := r.read(name)
	if err != nil {
		r.Faultf(n, "`%s`: %v", key, err).Hintf("%s", r.nearFile(name))
	}
	return name, text, err == nil
}

func (r *reader) names(step *document.Node, key string, at site) []Name {
	return readKey(r, step, key, at, func(n *document.Node, _ site) (names []Name) {
		seen := map[string]bool{}
		for _, item := range r.List(n, key) {
			if name := r.fixed(item, key); name != "" && !seen[name] {
				seen[name], names = true, append(names, Name{name, r.Doc.Pos(item)})
			}
		}
		return names
	})
}

// work reads what agents and commands have in common.
func (r *reader) work(n *document.Node, p *placement, at site) {
	s, defaults := p.step, r.defaults()
	s.Output, p.output = r.schema(get(n, "output"), "output", false)
	s.Attempts = cmp.Or(r.Count(get(n, "attempts"), "attempts"), s.Attempts)
	s.Timeout = cmp.Or(r.Duration(get(n, "timeout"), "timeout"), s.Timeout)
	s.Idle = r.Duration(get(n, "idle"), "idle")
	outOfScope := cmp.Or(get(n, "outOfScope"), scalar(defaults.OutOfScope))
	s.Revert = r.OneOf(outOfScope, "outOfScope", "escalate", "revert") == "revert"
	rerun := cmp.Or(get(n, "rerun"), scalar(defaults.Rerun))
	s.RerunAsk = r.OneOf(rerun, "rerun", "auto", "ask") == "ask"
	s.Writes = readKey(r, n, "writes", at, r.writes)
	s.Artifacts = r.artifacts(get(n, "artifacts"), at)
	s.Cwd = readKey(r, n, "cwd", at, r.cwd)
	s.Env = readKey(r, n, "env", at, r.env)
	s.Contract = readKey(r, n, "contract", r.site(p, inContract), r.contract)
}

func (r *reader) cwd(n *document.Node, at site) *Template {
	folder := r.filled(n, "cwd", at)
	if folder != nil {
		folder.local = true
		if !filepath.IsLocal(folder.sample()) {
			r.Fail(folder.outside(folder.String()))
		}
	}
	return folder
}

func (r *reader) contract(n *document.Node, at site) []*Check { return r.checks(n, "contract", at) }

func (r *reader) writes(n *document.Node, at site) (globs []*Template) {
	for _, item := range r.List(n, "writes") {
		glob := r.filled(item, "writes", at)
		if glob == nil {
			continue
		}
		text := glob.sample()
		switch err := scope.Check(text); {
		case err != nil:
			r.Faultf(item, "`writes`: %v", err)
		case r.vetting() && strings.Contains(text, ", ") && !strings.Contains(text, "{"):
			r.Faultf(item, "`writes` takes a list, and %q is one glob; write [%[1]s], "+
				"or `,?` for a comma and a space in a name", text)
		default:
			globs = append(globs, glob)
		}
	}
	return globs
}

func (r *reader) env(n *document.Node, at site) (variables []Var) {
	if !r.IsMap(n, "`env`") {
		return nil
	}
	for key, value := range pairs(n) {
		switch {
		case !isIdentifier(key.Value):
			r.Faultf(key, "%q cannot be the name of a variable", document.Clip(key.Value, 60)).
				Hintf("use letters, digits and _, and do not start with a digit")
		case r.vetting() && has("VERNIER_RUN_ID VERNIER_RUN_DIR VERNIER_STEP VERNIER_ATTEMPT", key.Value):
			r.Faultf(key, "vernier sets %s itself", key.Value).Hintf("choose another name")
		}
		variables = append(variables, Var{key.Value, r.template(value, key.Value, at)})
	}
	return variables
}

func (r *reader) remember(n *document.Node, s *Step, at site) {
	if !r.IsMap(n, "`remember`") {
		return
	}
	r.Only(n, "`remember`", words(rememberKeys))
	r.Needs(n, "remember", "topic", "rule")
	s.Topic, s.Rule = r.filled(get(n, "topic"), "topic", at), r.filled(get(n, "rule"), "rule", at)
	s.Evidence = r.template(get(n, "evidence"), "evidence", at)
}
