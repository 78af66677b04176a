package spec

import (
	"slices"
	"time"

	"github.com/expr-lang/expr/checker/nature"

	"github.com/vernier-loops/vernier/internal/runfolder"
)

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
	// Previous gives a step as the last pass of a repeat left it.
	Previous func(repeatID, id string) StepValue
	// RunStatus is "done", "failed" or "stopped" in a `finally` step.
	RunStatus string
	// OnRead hears the values that an expression is about to read.
	OnRead func(value any)
	// RunBranch is the run's branch, and RunBase the commit where it began.
	RunBranch, RunBase string
	// An evaluation fails once it has taken longer than Timeout, or Stop is closed. Either may be left out.
	Timeout time.Duration
	Stop    <-chan struct{}
}

// StepValue is steps.<id>. The zero value is a step that has not run.
type StepValue struct {
	Text      string
	Truncated bool
	// Output is as contract.Decode gives it. If it is nil, expressions see the schema's empty values.
	Output        any
	OK, Skipped   bool
	Error         string
	ExitCode      int
	Log           string
	Changed       func() []string
	Diff          func() string
	Items         func() []ItemValue
	ChangedInPass func() []string
	// Passes gives, for each finished pass of a repeat, its steps by id.
	Passes func() []func(id string) StepValue
}

// ItemValue is one entry of steps.<id>.items.
type ItemValue struct {
	Item  any
	OK    bool
	Error string
	Step  func(id string) StepValue
}

// demand has the fields that an expression can read of a value. nil means all.
type demand []string

func (d demand) wants(field string) bool { return d == nil || slices.Contains(d, field) }

// demandOf returns what e reads of the value at a path, such as steps.a.
func (e *Expr) demandOf(value ...string) demand {
	d := demand{}
	for _, path := range e.paths {
		switch {
		case len(path) < len(value) || !slices.Equal(path[:len(value)], value):
		case len(path) == len(value):
			return nil
		default:
			d = append(d, path[len(value)])
		}
	}
	return d
}

func (e *Expr) readsVariable(name string) bool {
	return slices.ContainsFunc(e.paths, func(path []string) bool { return path[0] == name })
}

// readsOnly reports whether e reads no variable but these.
func (e *Expr) readsOnly(names ...string) bool {
	return !slices.ContainsFunc(e.paths, func(path []string) bool { return !slices.Contains(names, path[0]) })
}

// read is a step that an expression names.
type read struct {
	placement *placement
	// repeat is the block whose last pass `previous` means. It is nil for a step read through `steps`.
	repeat *placement
}

// These fields are there only for an expression that names them. They are left out where a step
// or the run is used whole, as in `${{ steps.a }}`: passes can be large, and the first release had none of them.
const (
	askedOfStep = "passes changedInPass"
	askedOfRun  = "artifacts status branch base"
)

func (e *Expr) asks(field string) bool { return slices.Contains(e.asked, field) }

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
	if e.readsVariable("run") {
		vars["run"] = e.runValue(env)
	}
	steps, previous := map[string]any{}, map[string]any{}
	for _, r := range e.reads {
		id := r.placement.step.ID
		if r.repeat == nil {
			steps[id] = e.stepValue(r.placement, env.Step, e.demandOf("steps", id))
			continue
		}
		var find func(string) StepValue
		if env.Previous != nil {
			find = func(id string) StepValue { return env.Previous(r.repeat.step.ID, id) }
		}
		previous[id] = e.stepValue(r.placement, find, e.demandOf("previous", id))
	}
	vars["steps"] = steps
	if len(previous) > 0 {
		vars["previous"] = previous
	}
	for name, value := range vars {
		if env.OnRead != nil && e.readsVariable(name) {
			env.OnRead(value)
		}
	}
	return vars
}

func (e *Expr) runValue(env Env) map[string]any {
	run := map[string]any{"id": env.RunID, "dir": env.RunDir}
	if e.demandOf("run").wants("diff") {
		run["diff"] = call(env.RunDiff)
	}
	if e.asks("artifacts") {
		run["artifacts"] = runfolder.Folder(env.RunDir).Artifacts()
	}
	if e.asks("status") {
		run["status"] = env.RunStatus
	}
	if e.asks("branch") || e.asks("base") {
		run["branch"], run["base"] = env.RunBranch, env.RunBase
	}
	return run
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
		if d.wants(field) && (e.asks(field) || !has(askedOfStep, field)) {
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
		return pathList(call(v.Changed))
	case "changedInPass":
		return pathList(call(v.ChangedInPass))
	case "passes":
		entries := []any{}
		for _, find := range call(v.Passes) {
			entries = append(entries, e.members(p, find))
		}
		return entries
	}
	entries := []any{}
	for _, item := range call(v.Items) {
		entry := e.members(p, item.Step)
		entry["item"], entry["ok"], entry["error"] = item.Item, item.OK, item.Error
		entries = append(entries, entry)
	}
	return entries
}

// members gives the steps of one item or pass of a block, by id.
func (e *Expr) members(block *placement, find func(string) StepValue) map[string]any {
	entry := map[string]any{}
	for _, member := range block.members {
		if e.inItems.wants(member.step.ID) {
			entry[member.step.ID] = e.stepValue(member, find, e.inItems)
		}
	}
	return entry
}

func pathList(paths []string) []any {
	list := make([]any, len(paths))
	for i, path := range paths {
		list[i] = path
	}
	return list
}
