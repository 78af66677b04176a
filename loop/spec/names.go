package spec

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"

	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/internal/suggest"
)

// hyphenFault finds `steps.my-step`, which expr reads as a subtraction.
func (r *reader) hyphenFault(e *Expr) *source.Fault {
	for _, of := range []string{"steps", "previous"} {
		for _, rest, found := strings.Cut(e.code, of+"."); found; _, rest, found = strings.Cut(rest, of+".") {
			if id := leadingID(rest); r.placements[id] != nil && !isIdentifier(id) {
				return e.from.Pos(e.offset+len(e.code)-len(rest)).
					Faultf("the id %q cannot follow a dot, where - would subtract and a digit start a number", id).
					Hintf("write %s", access(of, id))
			}
		}
	}
	return nil
}

func leadingID(code string) string {
	return code[:len(code)-len(strings.TrimLeftFunc(code, func(c rune) bool { return isWord(c) || c == '-' }))]
}

// resolve checks the names that an expression uses, and returns their types. Only the
// steps that it names are typed, which keeps loading linear.
func (r *reader) resolve(e *Expr, o *shape, at site) (env fields, faults []*source.Fault) {
	steps, previous := fields{}, fields{}
	env = fields{
		"input":     r.input,
		"steps":     *object(steps),
		"attempt":   integer(),
		"iteration": integer(),
		"hint":      text(),
	}
	for _, node := range o.nodes {
		fail := func(at ast.Node, format string, args ...any) document.Reported {
			faults = append(faults, e.pos(at.Location().From).Faultf(format, args...))
			return document.Reported{Fault: faults[len(faults)-1]}
		}
		if call, ok := node.(*ast.BuiltinNode); ok && (call.Name == "now" || call.Name == "timezone") {
			fail(node, "%s() is not available: an expression must give the same result when a run is resumed",
				call.Name).
				Hintf("read the clock in a step, such as `run: date +%%F`")
		}
		variable, ok := node.(*ast.IdentifierNode)
		if !ok || o.declared[variable.Value] || len(faults) >= 10 {
			continue
		}
		name, each := variable.Value, at.nearest(Each)
		switch id, member := o.field(node); {
		case name == "run" && id == "status" && !at.inFinally():
			fail(member, "`run.status` has a value only in `finally` steps")
		case name == "run":
			status := enum([]any{"done", "failed", "stopped"})
			env[name] = *object(fields{
				"id": text(), "dir": text(), "diff": text(), "status": status, "branch": text(), "base": text(),
				"artifacts": text(),
			})
		case (name == "item" || name == "index") && each == nil:
			fail(node, "`%s` has a value only in the steps of an `each` block", name)
		case name == "item" || name == "index":
			env["item"], env["index"] = each.item(), integer()
		case (name == "steps" || name == "previous") && member == nil:
			fail(node, "`%s` must be followed by a step's id", name).Hintf(`write %s.ID or %[1]s["ID"]`, name)
		case name == "previous":
			repeat, why, hint := r.previousOf(id, at)
			if repeat == nil {
				fail(member, "%s", why).Hintf("%s", hint)
				continue
			}
			previous[id], env[name] = r.natureOf(r.placements[id]), *object(previous)
			e.addRead(read{r.placements[id], repeat})
		case name == "steps" && r.placements[id] == nil:
			fail(member, "there is no step %q", id).
				Hintf("%s", suggest.Choices(id, "the steps are", slices.Sorted(maps.Keys(r.placements))))
		case name == "steps":
			field, _ := o.field(member)
			if why, hint := at.hidden(r.placements[id], field); why != "" {
				fail(member, "%s", why).Hintf("%s", hint)
			} else {
				steps[id] = r.natureOf(r.placements[id])
				e.addRead(read{placement: r.placements[id]})
			}
		case !has(variables, name):
			fail(node, "unknown name %q", name).Hintf("%s", r.nameHint(name, o.called[node]))
		}
	}
	return env, faults
}

func (e *Expr) addRead(r read) {
	if !slices.Contains(e.reads, r) {
		e.reads = append(e.reads, r)
	}
}

func (r *reader) nameHint(name string, called bool) string {
	_, isInput := fieldsOf(r.input)[name]
	switch {
	case called:
		return suggest.DidYouMean(name, builtin.Names)
	case r.placements[name] != nil:
		return "did you mean steps." + name + "?"
	case isInput:
		return "did you mean input." + name + "?"
	case name == "null":
		return "write nil"
	}
	return suggest.Choices(name, "text needs quotes of its own; the names are", words(variables+" previous"))
}

// unknownFields reports every misspelt field, where expr's checker stops at the first and suggests nothing.
func unknownFields(e *Expr, o *shape) (faults []*source.Fault) {
	for _, node := range o.nodes {
		name, member := o.field(node)
		base := *node.Nature()
		if _, ok := fieldsOf(base)[name]; member == nil || ok || len(faults) >= 10 {
			continue
		}
		of := document.Clip(node.String(), 80)
		if of == "#" {
			of = "the list's element"
		}
		at := member.Location().From
		switch base.Kind {
		case reflect.String, reflect.Slice, reflect.Bool, reflect.Int, reflect.Float64:
			f := document.Reported{Fault: e.pos(at).Faultf("%s is %s, which has no field %q", of, typeName(base), name)}
			faults = append(faults, f.Fault)
			if has("length size count len", name) {
				f.Hintf("write len(%s)", node)
			}
		}
		if !base.Strict {
			continue
		}
		f := document.Reported{Fault: e.pos(at).Faultf("%s has no field %q", of, name)}
		f.Hintf("%s", suggest.Choices(name, "it has", fieldNames(base)))
		faults = append(faults, f.Fault)
		_, hyphenated := fieldsOf(base)[leadingID(e.rest(at))]
		switch {
		case hyphenated:
			f.Hintf("after a dot, - subtracts; write %s", access(node.String(), leadingID(e.rest(at))))
		case isStep(base) && name == "output":
			f.Hintf("a step has `output` only if it declares that schema, or uses a loop with `returns`")
		case isStep(base) && has("stdout answer note", name):
			f.Hintf(`did you mean "text"?`)
		case of == "input" && len(fieldsOf(base)) == 0:
			f.Hintf("declare it at the top of the loop, as in `input: {%s: string}`", name)
		case isStep(base):
			if _, ok := fieldsOf(base.Fields["output"])[name]; ok {
				f.Hintf("did you mean %s?", access(of+".output", name))
			}
		}
	}
	return faults
}

// impossibleValues reports a field that is compared with a text outside its enum. Such an
// `until` would spend every pass and never be met.
func impossibleValues(e *Expr, o *shape) (faults []*source.Fault) {
	for _, node := range o.nodes {
		b, ok := node.(*ast.BinaryNode)
		if !ok || !has("== != in", b.Operator) {
			continue
		}
		for _, side := range [][2]ast.Node{{b.Left, b.Right}, {b.Right, b.Left}} {
			member, ok := side[0].(*ast.MemberNode)
			if !ok || member.Node.Nature().Kind != reflect.Map {
				continue
			}
			options, values := optionsOf(*member.Nature()), side[1:]
			if list, ok := side[1].(*ast.ArrayNode); ok {
				values = list.Nodes
			}
			for _, value := range values {
				s, ok := value.(*ast.StringNode)
				// A step that has not run gives "".
				if !ok || s.Value == "" || options == nil || slices.Contains(options, s.Value) || len(faults) >= 10 {
					continue
				}
				faults = append(faults, e.pos(s.Location().From).
					Faultf("%s is never %q", member, s.Value).
					Hintf("%s", suggest.Choices(s.Value, "its schema allows", options)))
			}
		}
	}
	return faults
}
