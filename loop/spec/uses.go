package spec

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/expr-lang/expr/checker/nature"
	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/suggest"
)

func (r *reader) uses(n *document.Node, p *placement, at site) {
	s, ref, with := p.step, get(n, "uses"), get(n, "with")
	s.Loop = r.used(ref)
	if s.Loop == nil {
		r.Failures++ // the faults may be in a file that was read before
		p.output = known(unknown())
		s.With = r.value(with, "with", unknown(), at)
		return
	}
	used := s.Loop
	if used.Returns != nil {
		p.output = &used.returns
	}
	if used.Trust == "draft" && !r.draft {
		r.Faultf(ref, "loop %q is a draft, which refuses to run", used.ID).
			Hintf("set `trust: active` in %s when it is ready", r.show(used.name))
	}
	r.depth = max(r.depth, p.depth+used.depth)
	if p.depth+used.depth > maxBlocks {
		r.Faultf(ref, "with loop %q, blocks nest %d deep, over the limit of %d", used.ID, p.depth+used.depth, maxBlocks)
	}
	r.size += used.size
	if r.size > maxSteps && r.size-used.size <= maxSteps {
		r.Faultf(ref, "with the loops that it uses, this loop has at least %d steps, over the limit of %d",
			r.size, maxSteps)
	}
	before := r.Failures
	s.With = r.value(with, "with", used.input, at)
	if r.Failures == before && r.vetting() {
		r.later = append(r.later, func() { r.checkWith(cmp.Or(with, ref), s.With, used) })
	}
}

// used loads the loop that ref names, or returns nil.
func (r *reader) used(ref *document.Node) *Loop {
	target := r.fixed(ref, "uses")
	name := r.pathOf(target)
	if target == "" {
		return nil
	}
	if !strings.ContainsAny(target, "./") {
		name = r.locate(ref)
		if name == "" {
			return nil
		}
	}
	if i := slices.Index(r.stack, name); i >= 0 {
		cycle := ""
		for _, user := range r.stack[i:] {
			cycle += filepath.Base(user) + " -> "
		}
		r.Faultf(ref, "loops use each other in a cycle: %s%s", cycle, filepath.Base(name)).
			Hintf("to do something again, put it in a `repeat` block")
		return nil
	}
	if loop, ok := r.loops[name]; ok {
		return loop
	}
	if len(r.stack) > maxBlocks {
		r.Faultf(ref, "loops use each other %d deep, over the limit of %d", len(r.stack), maxBlocks)
		return nil
	}
	text, err := r.read(name)
	if err != nil {
		r.Faultf(ref, "`uses`: %v", err).Hintf("%s", r.nearFile(name))
		return nil
	}
	return r.loading.loop(name, text)
}

// locate returns the file of the loop with the id that ref gives, or "".
func (r *reader) locate(ref *document.Node) string {
	id := ref.Value
	if name, ok := r.bundle.Uses[id]; ok {
		return name
	}
	var file string
	var ids []string
	if r.find != nil {
		file, ids = r.find(id)
	}
	if file == "" {
		byPath := "name its file instead, as in `uses: ./" + id + ".loop.yaml`"
		r.Faultf(ref, "no loop has the id %q", id).
			Hintf("%s", cmp.Or(suggest.Choices(id, "the loops are", ids), byPath))
		return ""
	}
	name, err := filepath.Abs(file)
	if err == nil {
		name, err = filepath.Rel(r.bundle.Dir, name)
	}
	if err != nil {
		r.Faultf(ref, "`uses`: %v", err)
		return ""
	}
	if r.bundle.Uses == nil {
		r.bundle.Uses = map[string]string{}
	}
	r.bundle.Uses[id] = name
	return name
}

// checkWith holds `with`, which may be nil, to the used loop's input: by value if it is
// all written out, and otherwise by its fields and their types.
func (r *reader) checkWith(at *document.Node, with *Value, used *Loop) {
	before := r.Failures
	if with != nil {
		r.fits(with, used.input, used)
	}
	switch {
	case r.Failures > before:
	case with == nil || with.static():
		raw := json.RawMessage("{}")
		if with != nil {
			raw, _ = with.JSON(Env{})
		}
		if _, err := used.Input.Conform(raw); err != nil {
			r.Faultf(at, "the input for loop %q does not fit: %v", used.ID, err).Hintf("give its input under `with`")
		}
	case at.Kind == yaml.MappingNode:
		var schema struct {
			Required   []string
			Properties map[string]json.RawMessage
		}
		_ = json.Unmarshal(used.Input.JSON(), &schema) // a schema that is `true` asks for nothing
		for _, name := range schema.Required {
			var field struct{ Default any }
			_ = json.Unmarshal(schema.Properties[name], &field)
			if get(at, name) == nil && field.Default == nil {
				r.Faultf(at, "the input for loop %q does not fit: missing required field %q", used.ID, name).
					Hintf("give its input under `with`")
			}
		}
	}
}

func (r *reader) fits(v *Value, want nature.Nature, used *Loop) {
	if got := v.nature(); !compatible(got, want) {
		r.Faultf(v.node, "loop %q takes %s here, but this is %s", used.ID, typeName(want), typeName(got))
		return
	}
	for i, inner := range v.inner {
		if v.node.Kind == yaml.SequenceNode {
			r.fits(&inner, elementOf(want), used)
			continue
		}
		key := v.node.Content[2*i]
		if field, ok := fieldsOf(want)[key.Value]; ok {
			r.fits(&inner, field, used)
		} else if want.Strict {
			r.Faultf(key, "loop %q has no input %q", used.ID, key.Value).
				Hintf("%s", cmp.Or(suggest.Choices(key.Value, "it takes", fieldNames(want)), "it takes no input"))
		}
	}
}

// compatible reports whether a value of one type may fit the other. A number may turn out whole.
func compatible(got, want nature.Nature) bool {
	switch {
	case isUnknown(got) || isUnknown(want) || got.Nil:
		return true
	case got.IsNumber() || want.IsNumber():
		return got.IsNumber() == want.IsNumber()
	case got.Kind == reflect.Slice && want.Kind == reflect.Slice:
		return compatible(elementOf(got), elementOf(want))
	}
	return got.Kind == want.Kind
}
