package loop

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/proc"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/spec"
	"github.com/vernier-loops/vernier/skills"
)

// ErrDraft is among the faults of a loop whose `trust` is `draft`.
var ErrDraft = errors.New("has `trust: draft`, so it does not run; read it, then set `trust: active`")

// Plan is a loop with every step bound, and all that can be known before a run checked.
type Plan struct {
	Loop    *spec.Loop
	Workdir string
	// Input has its defaults filled in.
	Input  json.RawMessage
	Budget journal.Budget
	// Steps holds every step in order, those in blocks and used loops included.
	Steps []*Step
	// Warnings are what a user should know, but does not keep the loop from running.
	Warnings []string
	// Redo is set by PlanRedo, and says what runs again.
	Redo *journal.Redo

	project *Project
	options Options
	library *skills.Library
	// pinned, if set, takes the place of the config's and the steps' own
	// bindings. pinnedIn is the run that holds its skills.
	pinned   map[string]journal.Binding
	pinnedIn *pins
	// only, if set, is the id of the one step that is to run.
	only    string
	located map[string]error
	warned  map[string]bool
	// redone has what the run of such a plan reuses.
	redone *Origin
	// runID and repository are set by Assign.
	runID      string
	repository *journal.Repository
	// faults are the loop's own, and missing its unresolved skills.
	faults, missing []error
}

// Step is one step of a plan.
type Step struct {
	StepID string    `json:"stepId"`
	Kind   spec.Kind `json:"kind"`
	// Depth counts the blocks around it.
	Depth int `json:"depth"`
	// Declared is its role, Resolved the executor, and ExecutorBy the layer that bound that.
	Declared   string `json:"declared"`
	Resolved   string `json:"resolved"`
	ExecutorBy string `json:"executorBy,omitempty"`
	// Fallbacks take over, in this order, while that executor is at a usage limit or down.
	Fallbacks []string `json:"fallbacks,omitempty"`
	// can is what the executor is capable of. Beside OK it takes the least memory.
	can executor.Capabilities
	// Why says what keeps it from running, unless it is OK.
	OK  bool   `json:"ok"`
	Why string `json:"why"`

	Skills []BoundSkill `json:"skills"`
	// BoundBy is "flag", "config" or "step", and Delivery "native" or "prompt".
	BoundBy  string `json:"boundBy"`
	Delivery string `json:"delivery"`
	// OfferedVia is "native", "mcp" or "path".
	Offered    []BoundSkill `json:"offered,omitempty"`
	OfferedBy  string       `json:"offeredBy,omitempty"`
	OfferedVia string       `json:"offeredVia,omitempty"`

	Spec *spec.Step `json:"-"`

	// block is the step that holds it, or nil.
	block    *Step
	executor executor.Executor
	faults   []error
}

// Plan binds and checks a loop. It writes nothing and starts nothing. The error
// holds every fault that it found, and the plan is there to be shown even then.
func (p *Project) Plan(l *spec.Loop, o Options) (*Plan, error) {
	pl := p.newPlan(l, o)
	pl.bind()
	pl.checkInput()
	pl.checkAskedWorktree()
	return pl, pl.Err()
}

// Examine is Plan for a loop whose input is not known yet. It also warns of what
// a run would cost, and of what its executors cannot be held to.
func (p *Project) Examine(l *spec.Loop, o Options) *Plan {
	pl := p.newPlan(l, o)
	pl.bind()
	pl.checkAskedWorktree()
	pl.advise()
	return pl
}

func (p *Project) newPlan(l *spec.Loop, o Options) *Plan {
	return &Plan{
		Loop:    l,
		Workdir: cmp.Or(o.Workdir, p.Dir),
		project: p,
		options: o,
		library: p.Library(),
		located: map[string]error{},
		warned:  map[string]bool{},
		Budget: o.Budget.over(
			journal.Budget{USD: l.Budget.USD, Tokens: l.Budget.Tokens, TimeMs: l.Budget.Time.Milliseconds()},
		),
	}
}

func (pl *Plan) bind() {
	pl.checkSetting()
	var blocks []*Step
	walkLoop(pl.Loop, func(id string, depth int, step *spec.Step) {
		if pl.only != "" && id != pl.only {
			return
		}
		s := &Step{StepID: id, Kind: step.Kind, Depth: depth, OK: true, Skills: []BoundSkill{}, Spec: step}
		pl.Steps = append(pl.Steps, s)
		if blocks = blocks[:min(depth, len(blocks))]; len(blocks) > 0 {
			s.block = blocks[len(blocks)-1]
		}
		blocks = append(blocks, s)
		switch step.Kind {
		case spec.Agent:
			s.Declared = step.Role
			pl.bindExecutor(s)
			pl.bindSkills(s)
			pl.checkAgent(s)
			pl.checkConversation(s)
			pl.bindFallbacks(s)
		case spec.Command:
			s.Declared, s.Resolved = journal.ScriptExecutor, journal.ScriptExecutor
			fallthrough
		default:
			pl.refuseBindings(s)
		}
		pl.checkStep(s)
		pl.warnOfUsedBranch(s)
	})
	pl.checkKeys()
}

// checkSetting checks where and how the loop is to run.
func (pl *Plan) checkSetting() {
	if pl.Loop.Trust == "draft" {
		pl.fault(fmt.Errorf("loop %q %w", pl.Loop.ID, ErrDraft))
	}
	if pl.options.Sandbox && !pl.project.away {
		if err := proc.SandboxAvailable(); err != nil {
			pl.fault(fmt.Errorf("--sandbox cannot be enforced here: %w", err))
		}
	}
	dir, err := filepath.Abs(pl.Workdir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if info, statErr := os.Stat(dir); err != nil || statErr != nil || !info.IsDir() {
		pl.fault(fmt.Errorf("the workdir %s is not a folder", pl.Workdir))
		return
	}
	pl.Workdir = dir
}

func (pl *Plan) checkInput() {
	if !pl.checkInputSecrets() {
		return
	}
	var err error
	given := []byte(cmp.Or(string(pl.options.Input), "{}"))
	if pl.Input, err = state.Conform(pl.project.Interrupt, pl.Loop.Input, given); err != nil {
		pl.fault(fmt.Errorf("bad input for loop %q: %w\n"+
			"pass each field as -i name=value, or all of them with --input JSON",
			pl.Loop.ID, err))
	}
}

// Err returns every fault of the plan, or nil if it can start.
func (pl *Plan) Err() error {
	all := slices.Clone(pl.faults)
	seen := map[string]bool{}
	for _, s := range pl.Steps {
		for _, err := range s.faults {
			if !seen[err.Error()] {
				seen[err.Error()] = true
				all = append(all, err)
			}
		}
	}
	return errors.Join(append(all, pl.missingSkills())...)
}

// Prompt returns what an agent step will be sent, as far as that is known:
// an expression that needs a result stays as written, and each skill's folder
// is its source, where the run will give the snapshot.
func (pl *Plan) Prompt(s *Step) (string, error) {
	env := pl.knownEnv(s)
	p := prompt{
		text: s.Spec.Prompt.Preview(env), delivery: s.Delivery, bound: usable(s.Skills), offered: usable(s.Offered),
		output: s.Spec.Output,
	}
	return p.compose(s.can)
}

// knownEnv is what a step's expressions can read before the run: the input, unless the step is in a used loop.
func (pl *Plan) knownEnv(s *Step) (env spec.Env) {
	if pl.Input != nil && s.StepID == s.Spec.ID {
		env.Input, _ = contract.Decode(pl.Input)
	}
	return env
}

func (pl *Plan) fault(err error) { pl.faults = append(pl.faults, err) }

func (pl *Plan) warnf(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !pl.warned[warning] {
		pl.warned[warning] = true
		pl.Warnings = append(pl.Warnings, warning)
	}
}

// outward returns the step and then the blocks around it.
func (s *Step) outward() (path []*Step) {
	for ; s != nil; s = s.block {
		path = append(path, s)
	}
	return path
}

func (s *Step) fail(err error) {
	if s.Why != "" {
		s.Why += "\n"
	}
	s.OK, s.Why, s.faults = false, s.Why+err.Error(), append(s.faults, err)
}

// writes reports whether any step of the loop may change a file.
func writes(l *spec.Loop) (found bool) {
	walkLoop(l, func(_ string, _ int, step *spec.Step) { found = found || len(step.Writes) > 0 })
	return found
}

// cleansUp reports whether the loop, or a block in it, has `finally` steps.
func cleansUp(l *spec.Loop) bool {
	found := len(l.Finally) > 0
	walkLoop(l, func(_ string, _ int, step *spec.Step) {
		found = found || len(step.Finally) > 0 || step.Loop != nil && len(step.Loop.Finally) > 0
	})
	return found
}
