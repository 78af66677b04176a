package state

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
)

// frame holds the steps' values of one loop, or of one item in it.
type frame struct {
	parent *frame
	values map[string]*value
	// prefix leads the ids of its steps, in a used loop.
	prefix      string
	input, item any
	index       int
}

// value is what `steps.<id>` reads.
type value struct {
	text, err, log         string
	output                 json.RawMessage
	truncated, ok, skipped bool
	exitCode               int
	items                  []*branch
	// agentRan is set once it, or a step inside it, has started an agent in this pass.
	agentRan bool
	// changes outlast a pass, and inPass does not.
	changes, inPass changes
	// ownPass takes the place of inPass while a repeat runs. passes has those that it has finished, if they are read.
	ownPass *changes
	passes  []*frame
}

func newFrame(parent *frame, input any) *frame {
	f := &frame{parent: parent, values: map[string]*value{}, input: input}
	if parent != nil {
		f.prefix = parent.prefix
	}
	return f
}

func (f *frame) value(id string) *value {
	if f.values[id] == nil {
		f.values[id] = &value{}
	}
	return f.values[id]
}

// clear empties the values of steps before a new pass, so that none is stale.
func (f *frame) clear(steps []*spec.Step) {
	for _, step := range steps {
		if v := f.values[step.ID]; v != nil {
			*v = value{changes: v.changes}
		}
		f.clear(step.Steps)
		f.clear(step.Finally)
	}
}

// forget drops the values of steps whose work was not merged, their changes included.
func (f *frame) forget(steps []*spec.Step) {
	for _, step := range steps {
		delete(f.values, step.ID)
		f.forget(step.Steps)
		f.forget(step.Finally)
	}
}

// skip marks a step as skipped, with the steps inside it.
func (f *frame) skip(step *spec.Step) {
	f.value(step.ID).skipped = true
	if step.Kind != spec.Each {
		f.skipAll(step.Steps)
	}
	f.skipAll(step.Finally)
}

func (f *frame) skipAll(steps []*spec.Step) {
	for _, step := range steps {
		f.skip(step)
	}
}

// logRoles are the evidence that a step's `log` may name. The last one that an attempt has wins.
var logRoles = []string{stored.RoleFinal, stored.RoleStdout, stored.RoleStderr, stored.RoleEvents, stored.RoleLog}

func (v *value) take(r *journal.Result) {
	*v = value{
		text: r.Text, truncated: r.Truncated, exitCode: r.ExitCode, err: r.Error, log: "/dev/null",
		ok: r.Status == journal.AttemptCompleted && r.OutputValid, changes: v.changes, inPass: v.inPass,
		agentRan: v.agentRan,
	}
	if r.OutputValid {
		v.output = r.Output
	}
	// The merged log exists only when more than one stream has something in it.
	for _, role := range logRoles {
		if i := slices.IndexFunc(r.Evidence, func(e journal.Evidence) bool { return e.Role == role }); i >= 0 {
			v.log = r.Evidence[i].Path
		}
	}
}

// env is what the expressions of n see, with the values of f.
func (s *State) env(n *node, f *frame) spec.Env {
	return spec.Env{
		Input: f.input, Item: f.item, Index: f.index, Step: s.reader(f),
		Previous: s.previousOf(n), RunStatus: s.runStatus(n),
		RunBranch: s.Meta.Branch.Name, RunBase: s.Meta.Branch.Base,
		RunID: s.Meta.RunID, RunDir: s.dir, RunDiff: func() string { return s.runPatch(n) },
		Attempt: n.used + 1, Iteration: max(n.place().Iteration, 1), Hint: s.fullHint(n),
		OnRead: s.noteRead, Timeout: n.step.Timeout, Stop: s.interruption().Done(),
	}
}

func (s *State) reader(f *frame) func(string) spec.StepValue {
	return func(id string) spec.StepValue {
		for at := f; at != nil; at = at.parent {
			if v := at.values[id]; v != nil {
				return s.read(v, f.prefix+id)
			}
		}
		return s.read(&value{}, id)
	}
}

func (s *State) read(v *value, id string) spec.StepValue {
	out := spec.StepValue{
		Text:          v.text,
		Truncated:     v.truncated,
		OK:            v.ok,
		Skipped:       v.skipped,
		Error:         v.err,
		ExitCode:      v.exitCode,
		Log:           v.log,
		Changed:       v.changes.paths,
		ChangedInPass: cmp.Or(v.ownPass, &v.inPass).paths,
		Diff:          func() string { return s.patch(id, v.changes) },
		Items: func() []spec.ItemValue {
			items := make([]spec.ItemValue, len(v.items))
			for i, b := range v.items {
				items[i] = spec.ItemValue{Item: b.frame.item, OK: b.err == "", Error: b.err, Step: s.reader(b.frame)}
			}
			return items
		},
		Passes: func() (passes []func(string) spec.StepValue) {
			for _, left := range v.passes {
				passes = append(passes, s.reader(left))
			}
			return passes
		},
	}
	if filepath.IsLocal(v.log) {
		out.Log = filepath.Join(s.dir, v.log)
	}
	if v.output != nil {
		// It was validated before it was recorded.
		out.Output, _ = contract.Decode(v.output)
	}
	return out
}
