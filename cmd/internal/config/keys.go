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
		"executors", "mcpServers", "sandbox", "worktree", "notify", "secrets",
	}
}

// readFile reads one file over those before it.
func (r *reader) readFile(f File, text string) {
	f.Gives = []string{}
	r.Files = append(r.Files, f)
	r.Reader = document.Reader{Doc: document.NewJSON(r.Show(f.Path), text), Faults: r.Faults}
	root := r.Parse(document.Format{MaxBytes: maxFile, MaxDepth: maxDepth, MayBeEmpty: true})
	if root == nil {
		return
	}
	p := r.Project
	for key, m := range r.members(root, "the config", configKeys()...) {
		v, what := m.value, "`"+key+"`"
		switch key {
		case "$schema":
			r.string(v, what)
		case "loops":
			r.loops = append(ifUsers(f, r.loops), r.paths(v, what)...)
			r.give(key)
		case "skills":
			p.Skills.Config = append(ifUsers(f, p.Skills.Config), pathsOf(r.paths(v, what))...)
			r.give(key)
		case "skillRules":
			p.Skills.Lenient = r.oneOf(v, what, "strict", "lenient") == "lenient"
			r.give(key)
		case "bindings":
			for name, m := range r.members(v, what) {
				r.bind(name, m.name, m.value, "`bindings."+name+"`")
			}
		case "judge":
			for _, m := range r.members(v, what, "provider") {
				r.bind("judge", m.name, m.value, "`judge.provider`")
			}
		case "skillBindings":
			p.Bindings.Skills = merged(p.Bindings.Skills, r.skillBindings(v, key))
		case "offerBindings":
			p.Bindings.Offer = merged(p.Bindings.Offer, r.skillBindings(v, key))
		case "executors":
			r.executors(v)
		case "mcpServers":
			r.servers(v)
		case "worktree":
			r.worktree(v)
		case "notify":
			r.notify(v)
		case "secrets":
			r.secrets(v)
		case "sandbox":
			for _, m := range r.members(v, what, "allow") {
				p.SandboxAllow = pathsOf(r.paths(m.value, "`sandbox.allow`"))
				r.give("sandbox.allow")
			}
		}
	}
}

// ifUsers keeps the project's default folders under the user's file, which is for all projects.
// Any other file replaces them.
func ifUsers[T any](f File, defaults []T) []T {
	if f.Layer == UserLayer {
		return defaults
	}
	return nil
}

// merged returns the entries of both maps, with those of later winning.
func merged[T any](earlier, later map[string]T) map[string]T {
	if earlier == nil {
		return later
	}
	maps.Copy(earlier, later)
	return earlier
}

func (r *reader) bind(key string, at, value *document.Node, what string) {
	if r.bound[key].File == r.Doc.File {
		r.Faultf(at, "%q is bound twice", key).
			Hintf("`judge.provider` is another way to write `bindings.judge`; keep one")
		return
	}
	r.bound[key] = r.Doc.Pos(value)
	bindings := &r.Project.Bindings
	bindings.Executors = merged(bindings.Executors, map[string]string{key: r.name(value, what)})
	r.useKey(Key{"bindings", key, r.line(at)})
}

// useKey notes a binding key. One of the user's file need not match a step of this project, so it is not among Keys.
func (r *reader) useKey(key Key) {
	r.give(key.Section + "." + key.Name)
	if r.file().Layer != UserLayer {
		r.Keys = append(r.Keys, key)
	}
}

// finish checks the executors that the files name, and returns all faults.
func (r *reader) finish() error {
	ids := slices.Sorted(maps.Keys(r.Entries))
	r.checkFallbacks(ids)
	for _, key := range slices.Sorted(maps.Keys(r.bound)) {
		id := r.Project.Bindings.Executors[key]
		if !r.hasExecutor(id) && id != "" && len(r.modules) == 0 && !r.Full() {
			r.Fail(r.bound[key].Faultf("%q is bound to executor %.80q, which does not exist", key, id).
				Hintf("%s", suggest.Choices(id, "add it under `executors`, or use one of:", ids)))
		}
	}
	if r.Failures == 0 {
		return nil
	}
	r.Fail(r.modules...)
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
			paths = append(paths, located{r.resolve(path), r.line(element)})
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
		r.useKey(Key{section, key, r.line(m.name)})
	}
	return bindings
}
