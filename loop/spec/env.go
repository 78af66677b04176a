package spec

import "github.com/expr-lang/expr/checker/nature"

// Env is what expressions can read. Step is called only for the ids that an expression names,
// and each other func only if the expression can read its field. Any func may be nil.
type Env struct {
	// Input is the loop's input, as contract.Decode gives it.
	Input              any
	Step               func(id string) StepValue
	RunID, RunDir      string
	RunDiff            func() string
	Attempt, Iteration int
	Hint               string
	Item               any
	Index              int
}

// StepValue is steps.<id>. The zero value is a step that has not run.
type StepValue struct {
	Text      string
	Truncated bool
	// Output is as contract.Decode gives it. If it is nil, expressions see the schema's empty values.
	Output      any
	OK, Skipped bool
	Error       string
	ExitCode    int
	Log         string
	Changed     func() []string
	Diff        func() string
	Items       func() []ItemValue
}

// ItemValue is one entry of steps.<id>.items.
type ItemValue struct {
	Item  any
	OK    bool
	Error string
	Step  func(id string) StepValue
}

// demand is the set of fields that an expression can read. nil means all.
type demand map[string]bool

func (d demand) wants(field string) bool { return d == nil || d[field] }

// read is a step that an expression names.
type read struct {
	placement *placement
	fields    demand
}

// variables builds what e reads of env, and no more.
func (e *Expr) variables(env Env) map[string]any {
	vars := map[string]any{
		"input":     env.Input,
		"attempt":   env.Attempt,
		"iteration": env.Iteration,
		"hint":      env.Hint,
		"item":      env.Item,
		"index":     env.Index,
	}
	if env.Input == nil {
		vars["input"] = map[string]any{}
	}
	if e.names["run"] {
		run := map[string]any{"id": env.RunID, "dir": env.RunDir}
		if e.run.wants("diff") {
			run["diff"] = call(env.RunDiff)
		}
		vars["run"] = run
	}
	steps := make(map[string]any, len(e.reads))
	for id, r := range e.reads {
		steps[id] = e.stepValue(r.placement, env.Step, r.fields)
	}
	vars["steps"] = steps
	return vars
}

func call[T any](f func() T) (value T) {
	if f != nil {
		value = f()
	}
	return value
}

func (e *Expr) stepValue(p *placement, find func(string) StepValue, d demand) map[string]any {
	var v StepValue
	if find != nil {
		v = find(p.step.ID)
	}
	out := map[string]any{}
	for field, typ := range p.typ.Fields {
		if d.wants(field) {
			out[field] = e.field(p, &v, field, typ)
		}
	}
	return out
}

func (e *Expr) field(p *placement, v *StepValue, field string, typ nature.Nature) any {
	switch field {
	case "text":
		return v.Text
	case "truncated":
		return v.Truncated
	case "ok":
		return v.OK
	case "skipped":
		return v.Skipped
	case "error":
		return v.Error
	case "exitCode":
		return v.ExitCode
	case "log":
		return v.Log
	case "diff":
		return call(v.Diff)
	case "output":
		if v.Output == nil {
			return empty(typ, map[*nature.TypeData]any{})
		}
		return v.Output
	case "changed":
		paths := []any{}
		for _, path := range call(v.Changed) {
			paths = append(paths, path)
		}
		return paths
	}
	items := call(v.Items)
	entries := make([]any, len(items))
	for i, item := range items {
		entry := map[string]any{"item": item.Item, "ok": item.OK, "error": item.Error}
		for _, member := range p.members {
			if e.inItems.wants(member.step.ID) {
				entry[member.step.ID] = e.stepValue(member, item.Step, e.inItems)
			}
		}
		entries[i] = entry
	}
	return entries
}
