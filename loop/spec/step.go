package spec

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/scope"
)

const defaultTimeout = 30 * time.Minute

// steps reads the `steps` or `finally` of parent, which is nil at the top.
func (r *reader) steps(n *yaml.Node, key string, parent *place) []*Step {
	switch {
	case n == nil:
		return nil
	case n.Kind != yaml.SequenceNode:
		r.faultf(
			n, "`%s` must be a list of steps, but is %s", key, describe(n),
		).Hintf(
			"start each step with `- id: NAME`",
		)
		return nil
	case len(n.Content) == 0 && key == "steps":
		r.faultf(n, "`steps` is empty").Hintf("add a step, such as `- {id: hello, run: echo hello}`")
	}
	steps := make([]*Step, 0, len(n.Content))
	for _, item := range n.Content {
		if !r.full() && r.isMap(item, "a step") {
			steps = append(steps, r.step(item, parent, key == "finally"))
		}
	}
	return steps
}

func (r *reader) step(n *yaml.Node, parent *place, final bool) *Step {
	s := &Step{ID: r.text(get(n, "id"), "id"), Pos: r.doc.pos(n), Attempts: 1, Timeout: defaultTimeout}
	p := r.enter(s, n, parent, final)
	s.Kind = r.kind(n, s)
	r.stepKeys(n, s)
	before := r.site(p, outside)
	s.If = r.expr(get(n, "if"), "if", condition, before)
	s.AllowFailure = r.flag(get(n, "allowFailure"), "allowFailure")
	switch s.Kind {
	case Agent:
		r.agent(n, s, before)
		r.work(n, p, before)
	case Command:
		s.Role, s.RolePos = "script", s.Pos
		s.Run = r.command(get(n, "run"), before)
		s.Stdin = r.template(get(n, "stdin"), "stdin", before)
		r.work(n, p, before)
	case Ask:
		s.Question = r.filled(get(n, "ask"), "ask", before)
		s.Output, p.output = r.schema(get(n, "output"), "output", true)
	case Recall:
		s.Topic = r.filled(get(n, "recall"), "recall", before)
		p.output = object(fields{"rules": listOf(text())})
	case Remember:
		r.remember(get(n, "remember"), s, before)
		p.output = object(fields{"id": text()})
	case Uses:
		r.uses(n, p, before)
	default:
		r.block(n, p, before)
	}
	p.end = r.tick()
	return s
}

// kind is "" if the step does not say.
func (r *reader) kind(n *yaml.Node, s *Step) Kind {
	first := r.exactlyOne(n, stepKinds, fmt.Sprintf("step %q", s.ID), "split it into two steps")
	switch first {
	case "prompt", "promptFile":
		return Agent
	case "run":
		return Command
	case "steps":
		switch shape := r.exactlyOne(n, "repeat each parallel", fmt.Sprintf("block %q", s.ID), "nest one block in another"); {
		case shape == "", shape == "parallel" && !r.flag(get(n, "parallel"), "parallel"):
			return Block
		default:
			return Kind(shape)
		}
	}
	return Kind(first)
}

// exactlyOne returns the first of the keys that n has, and reports any second.
func (r *reader) exactlyOne(n *yaml.Node, keys, what, hint string) (first string) {
	for key := range pairs(n) {
		switch {
		case !has(keys, key.Value):
		case first == "":
			first = key.Value
		default:
			r.faultf(key, "%s has both `%s` and `%s`", what, first, key.Value).Hintf("keep one, or %s", hint)
		}
	}
	return first
}

// stepKeys reports the keys that are unknown or do not apply to the step's kind.
func (r *reader) stepKeys(n *yaml.Node, s *Step) {
	own, explained := s.Kind.keys(), false
	for key := range pairs(n) {
		name := key.Value
		if r.full() || has(own, name) || has(stepKinds, name) || s.Kind.isBlock() && has("repeat each parallel", name) {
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
			r.faultf(
				key, "step %q declares skills but no prompt template", s.ID,
			).Hintf(
				"only an agent can use skills: give the step a `prompt` or `promptFile`, or remove `%s`",
				name,
			)
		case has(repeatKeys, name):
			r.faultf(
				key, "`%s` belongs under `repeat`", name,
			).Hintf(
				"write `repeat: {%s: ...}` beside the block's `steps`",
				name,
			)
		case has(eachKeys, name):
			r.faultf(
				key, "`%s` belongs under `each`", name,
			).Hintf(
				"write `each: {%s: ...}` beside the block's `steps`",
				name,
			)
		case len(takers) == 0 && s.Kind == "":
			explained = true
			slices.Sort(all)
			r.unknownKey(key, fmt.Sprintf("step %q", s.ID), slices.Compact(all))
		case len(takers) == 0:
			r.unknownKey(key, fmt.Sprintf("step %q", s.ID), words(own))
		case s.Kind != "":
			f := r.faultf(key, "`%s` does not apply to step %q, which is %s", name, s.ID, s.Kind.phrase())
			if s.Kind.isBlock() && has(Agent.keys(), name) {
				f.Hintf("set it on the steps inside the block")
			} else {
				f.Hintf("it is for %s", strings.Join(takers, " or "))
			}
		}
	}
	if s.Kind == "" && !explained {
		r.faultf(
			n, "step %q does not say what to do", s.ID,
		).Hintf(
			"give it one of %s",
			strings.Join(words(stepKinds), ", "),
		)
	}
}

func (r *reader) agent(n *yaml.Node, s *Step, at site) {
	s.Prompt = r.filled(get(n, "prompt"), "prompt", at)
	if file := get(n, "promptFile"); file != nil {
		if name, text, ok := r.file(file, "promptFile"); ok && strings.TrimSpace(text) == "" {
			r.faultf(file, "%s is empty", r.show(name))
		} else if ok {
			s.Prompt = r.parseTemplate(passage{doc: &document{file: r.show(name), text: text}}, at)
		}
	}
	s.Role, s.RolePos = cmp.Or(r.fixed(get(n, "executor"), "executor"), "agent"), s.Pos
	if role := get(n, "executor"); role != nil {
		s.RolePos = r.doc.pos(role)
		if strings.ContainsAny(s.Role, "=, \t\n") {
			r.faultf(
				role, "`executor` names a role, which cannot hold spaces, commas or =",
			).Hintf(
				"set an agent's command and model under `executors` in the config",
			)
		}
	}
	s.Skills, s.Offer = r.names(n, "skills"), r.names(n, "offer")
	r.grants(n, s)
	s.Conversation = r.conversation(get(n, "conversation"), at)
	s.MaxWait = r.maxWait(get(n, "maxWait"))
	s.Attempts = 2
}

// file reads the file that n names.
func (r *reader) file(n *yaml.Node, key string) (name, text string, ok bool) {
	ref := r.fixed(n, key)
	if ref == "" {
		return "", "", false
	}
	name = r.beside(ref)
	text, err := r.read(name)
	if err != nil {
		r.faultf(n, "`%s`: %v", key, err).Hintf("%s", r.nearFile(name))
	}
	return name, text, err == nil
}

func (r *reader) names(n *yaml.Node, key string) (names []Name) {
	seen := map[string]bool{}
	for _, item := range r.list(get(n, key), key) {
		if name := r.fixed(item, key); name != "" && !seen[name] {
			seen[name], names = true, append(names, Name{name, r.doc.pos(item)})
		}
	}
	return names
}

// work reads what agents and commands have in common.
func (r *reader) work(n *yaml.Node, p *place, at site) {
	s := p.step
	s.Output, p.output = r.schema(get(n, "output"), "output", false)
	s.Attempts = cmp.Or(r.count(get(n, "attempts"), "attempts"), s.Attempts)
	s.Timeout = cmp.Or(r.duration(get(n, "timeout"), "timeout"), s.Timeout)
	s.Revert = r.oneOf(get(n, "outOfScope"), "outOfScope", "escalate", "revert") == "revert"
	s.RerunAsk = r.oneOf(get(n, "rerun"), "rerun", "auto", "ask") == "ask"
	for _, item := range r.list(get(n, "writes"), "writes") {
		if glob := r.filled(item, "writes", at); glob != nil {
			if err := scope.Check(glob.sample()); err != nil {
				r.faultf(item, "`writes`: %v", err)
			} else if text := glob.sample(); strings.Contains(text, ", ") && !strings.Contains(text, "{") {
				r.faultf(
					item,
					"`writes` takes a list, and %q is one glob; write [%s], or `,?` for a comma and a space in a name",
					text,
					text,
				)
			} else {
				s.Writes = append(s.Writes, glob)
			}
		}
	}
	if s.Cwd = r.filled(get(n, "cwd"), "cwd", at); s.Cwd != nil {
		s.Cwd.local = true
		if !filepath.IsLocal(s.Cwd.sample()) {
			r.fail(s.Cwd.outside(s.Cwd.String()))
		}
	}
	if env := get(n, "env"); r.isMap(env, "`env`") {
		for key, value := range pairs(env) {
			if !isIdentifier(key.Value) {
				r.faultf(
					key, "%q cannot be the name of a variable", clip(key.Value, 60),
				).Hintf(
					"use letters, digits and _, and do not start with a digit",
				)
			} else if has("VERNIER_RUN_ID VERNIER_RUN_DIR VERNIER_STEP VERNIER_ATTEMPT", key.Value) {
				r.faultf(key, "vernier sets %s itself", key.Value).Hintf("choose another name")
			}
			s.Env = append(s.Env, Var{key.Value, r.template(value, key.Value, at)})
		}
	}
	s.Contract = r.checks(get(n, "contract"), "contract", r.site(p, judging))
}

func (r *reader) remember(n *yaml.Node, s *Step, at site) {
	if !r.isMap(n, "`remember`") {
		return
	}
	r.only(n, "`remember`", words(rememberKeys))
	r.needs(n, "remember", "topic", "rule")
	s.Topic, s.Rule = r.filled(get(n, "topic"), "topic", at), r.filled(get(n, "rule"), "rule", at)
	s.Evidence = r.template(get(n, "evidence"), "evidence", at)
}

func (r *reader) needs(n *yaml.Node, what string, keys ...string) {
	for _, key := range keys {
		if get(n, key) == nil {
			r.faultf(n, "`%s` needs `%s`", what, key)
		}
	}
}
