package loop

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/serve"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/skills"
)

// agent is one attempt of an agent step.
type agent struct {
	driver   *driver
	work     *state.Work
	setting  *setting
	files    *evidence
	executor executor.Executor
	request  executor.Request
	// copies has the bound skills and then the offered ones, as the agent sees them.
	copies []skillCopy
	server *serve.Server
	// tokensLeft is what the budget allows, or zero for no limit.
	tokensLeft int
	// served holds the skills that it has asked the server for. Only the driver touches it.
	served map[string]bool
	// from is the conversation that it takes up, or nil.
	from *state.Conversation
	// calledTool is set once it has called a tool, which shows that the model has answered.
	calledTool atomic.Bool
	// answered is set once its progress has shown that the model has the notes of its prompt.
	answered atomic.Bool
	notes    attemptNotes
	// unfit says why it cannot start.
	unfit *executor.Failure
}

// newAgent prepares an attempt, and says in w.Started what it gets.
func (d *driver) newAgent(w *state.Work, s *setting, files *evidence) (*agent, error) {
	name, model := d.project.splitModel(w.Binding.ExecutorID)
	a := &agent{
		driver:   d,
		work:     w,
		setting:  s,
		files:    files,
		executor: d.project.Executors[name],
		served:   map[string]bool{},
	}
	w.Started.ExecutorID, w.Started.FallbackFor = w.Binding.ExecutorID, w.FallbackFor
	if a.executor == nil {
		why := fmt.Sprintf("executor %q does not exist here", name)
		a.unfit = &executor.Failure{Class: executor.Setup, Message: why}
		return a, nil
	}
	can, granted := capabilitiesFor(a.executor, w.Step), grantsOf(w.Step)
	a.request = executor.Request{
		Workdir:    s.workdir,
		Dir:        s.dir,
		Env:        s.own,
		Writes:     w.Writes,
		Artifacts:  d.artifactPaths(w),
		Shell:      w.Step.Shell,
		Commands:   w.Step.Commands,
		NoTools:    w.Step.NoTools,
		Writable:   d.project.SandboxAllow,
		Source:     sourceOf(d.state.Meta, d.state.Workdir),
		Model:      model,
		Web:        granted.web,
		Readable:   namedIn(w.Prompt+"\n"+strings.Join(w.Env, "\n"), d.dir),
		Supervisor: s.supervisor,
		Events:     files.stream(stored.RoleEvents),
		Stdout:     files.stream(stored.RoleStdout),
		Stderr:     files.stream(stored.RoleStderr),
		Final:      files.stream(stored.RoleFinal),
	}
	if d.loop.UsesArtifacts() && !w.Step.NoTools {
		a.request.Readable = append(a.request.Readable, d.artifactsDir())
	}
	if !can.Sandboxed {
		a.request.Sandbox = s.sandbox
	}
	left, _ := d.state.Left(w.Address)
	a.request.MaxUSD, a.tokensLeft = left.USD, left.Tokens
	if w.Step.Output != nil && can.Schema {
		a.request.Schema = w.Step.Output.JSON()
	}
	for _, grant := range granted.servers {
		server := d.project.Servers[grant.Text]
		server.Name, server.Tools = grant.Text, grant.tools
		a.request.Servers = append(a.request.Servers, server)
	}
	a.unfit = a.usePinnedSettings(name)
	if err := a.openConversation(can); err != nil {
		return nil, err
	}
	delivery, err := a.placeSkills(can)
	if err != nil {
		return nil, err
	}
	loaded, names := make([]*skills.Skill, len(a.copies)), make([]string, len(a.copies))
	for i, c := range a.copies {
		if loaded[i], err = skills.Load(c.dir); err != nil {
			return nil, err
		}
		names[i] = c.pin.Name
		a.request.Skills = append(a.request.Skills, executor.Skill{Name: c.pin.Name, Dir: c.dir, Native: c.native})
		a.request.Readable = append(a.request.Readable, c.dir)
	}
	// `vernier skills query` leaves these out, so that none is loaded twice.
	a.request.Env = append(a.request.Env, "VERNIER_SKILLS="+strings.Join(names[:len(w.Binding.Skills)], ","))
	bound, offered := loaded[:len(w.Binding.Skills)], loaded[len(w.Binding.Skills):]
	p := prompt{text: w.Prompt, delivery: delivery, bound: bound, offered: offered, output: w.Step.Output}
	if a.from != nil {
		p = a.onlyNew(p)
	}
	p.text = withArtifacts(p.text, a.request.Artifacts)
	p.notes = a.planNotes(can)
	if a.request.Prompt, err = p.compose(can); err != nil {
		return nil, err
	}
	return a, a.planServer(can, granted, loaded)
}

func (a *agent) run(ctx context.Context) executor.Result {
	if a.unfit != nil {
		return executor.Result{Failure: a.unfit, ExitCode: 1, Usage: executor.Usage{CostUSD: new(float64)}}
	}
	// A failure to write is reported when the files are closed.
	_, _ = io.WriteString(a.files.stream(stored.RolePrompt), a.request.Prompt)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if a.server != nil {
		argv, stop, err := a.server.Listen(ctx)
		if err != nil {
			return notStarted(executor.Setup, "the skills server cannot start: "+err.Error())
		}
		defer stop()
		a.request.Servers = append(a.request.Servers,
			executor.Server{Name: skills.ServerName, Command: argv[0], Args: argv[1:]})
	}
	var tokens atomic.Int64
	a.request.Progress = func(p executor.Progress) {
		a.files.silence.heard.Store(true)
		a.hearOfNotes(ctx, p)
		if p.Waits > 0 {
			a.files.silence.excused.Store(int64(p.Waits))
		}
		if p.Usage != nil {
			tokens.Store(int64(p.Usage.InputTokens + p.Usage.OutputTokens))
		}
		if p.Tool != "" {
			a.calledTool.Store(true)
		}
		// Only a tool call is cut off, as it leads to more tokens. A last answer has been paid for.
		if p.Tool != "" && a.tokensLeft > 0 && tokens.Load() >= int64(a.tokensLeft) {
			cancel(errTokensSpent)
		}
		if p.Loaded != "" && a.server != nil {
			a.server.Activate(p.Loaded)
		}
		if watch := a.driver.OnProgress; watch != nil {
			// The executor goes on counting while the watcher looks.
			if p.Usage != nil {
				p.Usage = new(*p.Usage)
			}
			a.onDriver(ctx, func() error { watch(a.work.Address, p); return nil })
		}
	}
	out := a.executor.Run(ctx, a.request)
	if errors.Is(context.Cause(ctx), errTokensSpent) && (out.Failure != nil || out.Text == "") {
		out.Failure = &executor.Failure{Class: executor.Budget, Message: errTokensSpent.Error()}
	}
	if a.files.lacks(stored.RoleFinal) {
		_, _ = io.WriteString(a.files.stream(stored.RoleFinal), out.Text)
	}
	return out
}

var errTokensSpent = errors.New("the token budget was spent during the attempt")

// onDriver has the driver's goroutine make a call, unless the attempt is over.
func (a *agent) onDriver(ctx context.Context, call func() error) {
	a.files.silence.heldUp.Add(1)
	defer a.files.silence.heldUp.Add(-1)
	select {
	case a.driver.events <- call:
	case <-ctx.Done():
	}
}

// conclude adds to the result what only an agent's has: its notes, skills, refusals and conversation.
func (a *agent) conclude(r *journal.Result, out executor.Result) error {
	if err := a.concludeNotes(r); err != nil {
		return err
	}
	// A prompt that the provider refused, or that was never sent, reached no model.
	unsent := []executor.Class{executor.Login, executor.Setup, executor.RateLimit, executor.Outage, executor.Gone}
	reached := out.Failure == nil || r.Usage.InputTokens > 0 || a.calledTool.Load() ||
		!slices.Contains(unsent, out.Failure.Class)
	if !reached {
		out.Kept = nil
	}
	if err := a.concludeSkills(r, out, reached); err != nil {
		return err
	}
	r.Login, r.Provider, r.Model, r.Refusals = out.Login, out.Provider, out.Model, a.recordedRefusals(out.Refusals)
	return a.keepConversation(r, out.Kept)
}

// maxRefusals bounds a record and a hint, as an agent may try without end.
const maxRefusals = 20

func (a *agent) recordedRefusals(all []executor.Refusal) (recorded []journal.Refusal) {
	short := func(text string) string {
		// Masking comes first, or the cut might leave a part of a secret.
		return fmt.Sprintf("%.300s", strings.Join(strings.Fields(a.driver.recorder.secrets.Mask(text)), " "))
	}
	for _, r := range all {
		refusal := journal.Refusal{Tool: short(r.Tool), Subject: short(r.Subject), Reason: short(r.Reason)}
		if len(recorded) < maxRefusals && !slices.Contains(recorded, refusal) {
			recorded = append(recorded, refusal)
		}
	}
	return recorded
}
