package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/suggest"
)

func configKeys() []string {
	return []string{
		"$schema", "loops", "bindings", "judge", "skills", "skillBindings", "offerBindings", "skillRules",
		"executors", "mcpServers", "sandbox",
	}
}

func (r *reader) read() error {
	root := r.Parse(document.Format{MaxBytes: maxFile, MaxDepth: maxDepth, MayBeEmpty: true})
	if root == nil {
		return r.Err(r.Doc.File)
	}
	p := r.Project
	p.Bindings.Executors = map[string]string{}
	// bound holds where each executor is named, to be checked once all are known.
	bound := map[string]*document.Node{}
	bind := func(key string, at, value *document.Node, what string) {
		if bound[key] != nil {
			r.Faultf(at, "%q is bound twice", key).
				Hintf("`judge.provider` is another way to write `bindings.judge`; keep one")
			return
		}
		bound[key], p.Bindings.Executors[key] = value, r.name(value, what)
		r.Keys = append(r.Keys, Key{"bindings", key, r.line(at)})
	}
	for key, m := range r.members(root, "the config", configKeys()...) {
		v, what := m.value, "`"+key+"`"
		switch key {
		case "$schema":
			r.string(v, what)
		case "loops":
			r.loops = r.paths(v, what)
		case "skills":
			p.Skills.Config = pathsOf(r.paths(v, what))
		case "skillRules":
			p.Skills.Lenient = r.oneOf(v, what, "strict", "lenient") == "lenient"
		case "bindings":
			for name, m := range r.members(v, what) {
				bind(name, m.name, m.value, "`bindings."+name+"`")
			}
		case "judge":
			for _, m := range r.members(v, what, "provider") {
				bind("judge", m.name, m.value, "`judge.provider`")
			}
		case "skillBindings":
			p.Bindings.Skills = r.skillBindings(v, key)
		case "offerBindings":
			p.Bindings.Offer = r.skillBindings(v, key)
		case "executors":
			r.executors(v)
		case "mcpServers":
			r.servers(v)
		case "sandbox":
			for _, m := range r.members(v, what, "allow") {
				p.SandboxAllow = pathsOf(r.paths(m.value, "`sandbox.allow`"))
			}
		}
	}
	ids := slices.Sorted(maps.Keys(r.Entries))
	r.checkFallbacks(ids)
	for _, key := range slices.Sorted(maps.Keys(bound)) {
		id := p.Bindings.Executors[key]
		if !r.hasExecutor(id) && id != "" && len(r.modules) == 0 && !r.Full() {
			r.Faultf(bound[key], "%q is bound to executor %.80q, which does not exist", key, id).
				Hintf("%s", suggest.Choices(id, "add it under `executors`, or use one of:", ids))
		}
	}
	if r.Failures > 0 {
		r.Fail(r.modules...)
	}
	return r.Err(r.Doc.File)
}

// module reports whether v names a module of the Node.js tool, and notes that.
func (r *reader) module(v *document.Node) bool {
	if typeOf(v) != jsonText || !isModule(v.Value) {
		return false
	}
	if len(r.modules) < maxFaults {
		r.modules = append(r.modules, moduleFault(r.Doc.Pos(v), v.Value))
	}
	return true
}

func (r *reader) paths(v *document.Node, what string) (paths []located) {
	for _, element := range r.elements(v, what) {
		if path := r.name(element, "a path in "+what); path != "" && (what != "`loops`" || !r.module(element)) {
			paths = append(paths, located{resolve(r.Project.Dir, path), r.line(element)})
		}
	}
	return paths
}

func pathsOf(all []located) (paths []string) {
	for _, l := range all {
		paths = append(paths, l.path)
	}
	return paths
}

func (r *reader) skillBindings(v *document.Node, section string) map[string][]string {
	bindings := map[string][]string{}
	for key, m := range r.members(v, "`"+section+"`") {
		what, names, seen := "`"+section+"."+key+"`", []string{}, map[string]bool{}
		for _, element := range r.elements(m.value, what) {
			name := r.name(element, "a skill in "+what)
			if strings.Contains(name, ",") && !strings.ContainsAny(name, "/{") {
				r.Faultf(element, "%.80q is not one skill's name", name).
					Hintf(`several go in a list, as in ["one", "another"]`)
			}
			if !seen[name] {
				seen[name], names = true, append(names, name)
			}
		}
		bindings[key] = names
		r.Keys = append(r.Keys, Key{section, key, r.line(m.name)})
	}
	return bindings
}
