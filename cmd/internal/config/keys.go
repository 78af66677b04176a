package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/vernier-loops/vernier/internal/source"
)

func configKeys() []string {
	return []string{
		"$schema",
		"loops",
		"bindings",
		"judge",
		"skills",
		"skillBindings",
		"offerBindings",
		"skillRules",
		"executors",
		"mcpServers",
		"sandbox",
	}
}

func (r *reader) read() error {
	root, err := parse(r.file, r.text)
	if err != nil {
		return err
	}
	p := r.Project
	r.fallbacks = map[string]*hujson.Value{}
	p.Bindings.Executors = map[string]string{}
	// bound holds where each executor is named, to be checked once all are known.
	bound := map[string]*hujson.Value{}
	bind := func(key string, at, value *hujson.Value, what string) {
		if bound[key] != nil {
			r.faultf(
				at, "%q is bound twice", key,
			).Hintf(
				"`judge.provider` is another way to write `bindings.judge`; keep one",
			)
			return
		}
		bound[key], p.Bindings.Executors[key] = value, r.name(value, what)
		r.Keys = append(r.Keys, Key{"bindings", key, r.place(at)})
	}
	for key, m := range r.members(root, "the config", configKeys()...) {
		v, what := &m.Value, "`"+key+"`"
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
				bind(name, &m.Name, &m.Value, "`bindings."+name+"`")
			}
		case "judge":
			for _, m := range r.members(v, what, "provider") {
				bind("judge", &m.Name, &m.Value, "`judge.provider`")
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
				p.SandboxAllow = pathsOf(r.paths(&m.Value, "`sandbox.allow`"))
			}
		}
	}
	ids := slices.Sorted(maps.Keys(r.Entries))
	r.checkFallbacks(ids)
	for _, key := range slices.Sorted(maps.Keys(bound)) {
		id := p.Bindings.Executors[key]
		if !r.hasExecutor(id) && id != "" && len(r.modules) == 0 && len(r.faults) <= maxFaults {
			r.faultf(
				bound[key], "%q is bound to executor %.80q, which does not exist", key, id,
			).Hintf(
				"%s",
				choices(id, "add it under `executors`, or use one of", ids),
			)
		}
	}
	if len(r.faults) > 0 {
		r.faults = append(r.faults, r.modules...)
	}
	return r.err()
}

// module reports whether v names a module of the Node.js tool, and notes that.
func (r *reader) module(v *hujson.Value) bool {
	text, ok := v.Value.(hujson.Literal)
	if !ok || text.Kind() != '"' || !isModule(text.String()) {
		return false
	}
	if len(r.modules) < maxFaults {
		r.modules = append(r.modules, moduleFault(source.At(r.file, r.text, v.StartOffset), text.String()))
	}
	return true
}

func (r *reader) paths(v *hujson.Value, what string) (paths []located) {
	for element := range r.elements(v, what) {
		if path := r.name(element, "a path in "+what); path != "" && (what != "`loops`" || !r.module(element)) {
			paths = append(paths, located{resolve(r.Project.Dir, path), r.place(element)})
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

func (r *reader) skillBindings(v *hujson.Value, section string) map[string][]string {
	bindings := map[string][]string{}
	for key, m := range r.members(v, "`"+section+"`") {
		what, names, seen := "`"+section+"."+key+"`", []string{}, map[string]bool{}
		for element := range r.elements(&m.Value, what) {
			name := r.name(element, "a skill in "+what)
			if strings.Contains(name, ",") && !strings.ContainsAny(name, "/{") {
				r.faultf(
					element, "%.80q is not one skill's name", name,
				).Hintf(
					`several go in a list, as in ["one", "another"]`,
				)
			}
			if !seen[name] {
				seen[name], names = true, append(names, name)
			}
		}
		bindings[key] = names
		r.Keys = append(r.Keys, Key{section, key, r.place(&m.Name)})
	}
	return bindings
}
