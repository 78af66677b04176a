package loop

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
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

type skillCopy struct {
	pin                       journal.Skill
	dir                       string
	offered, native, embedded bool
	// earlier is the evidence from an earlier attempt, if the conversation still holds the skill.
	earlier string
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
	m := message{text: w.Prompt, delivery: delivery, bound: bound, offered: offered, output: w.Step.Output}
	if a.from != nil {
		m = a.onlyNew(m)
	}
	m.text = withArtifacts(m.text, a.request.Artifacts)
	m.notes = a.planNotes(can)
	if a.request.Prompt, err = m.compose(can); err != nil {
		return nil, err
	}
	return a, a.planServer(can, granted, loaded)
}

// placeSkills chooses the delivery, and makes sure that every copy holds the pinned bytes.
func (a *agent) placeSkills(can executor.Capabilities) (delivery string, err error) {
	w, pins := a.work, a.driver.pins
	b := w.Binding
	if len(b.Skills)+len(b.Offered) == 0 {
		return "", nil
	}
	masters := make([]*skills.Skill, len(b.Skills))
	for i, pin := range b.Skills {
		if masters[i], err = pins.load(pin); err != nil {
			return "", err
		}
	}
	w.Started.Skills = &journal.Delivery{
		Resolved:  append([]journal.Skill{}, b.Skills...),
		BoundBy:   b.BoundBy,
		Offered:   b.Offered,
		OfferedBy: b.OfferedBy,
	}
	if len(b.Skills) > 0 {
		delivery = deliveryOf(can, masters, w.Embed)
		w.Started.Skills.Delivery = delivery
	}
	if len(b.Offered) > 0 {
		w.Started.Skills.OfferedVia = offerOf(can)
	}
	for i, pin := range slices.Concat(b.Skills, b.Offered) {
		c := skillCopy{pin: pin, dir: a.skillFolder().Path(pin.Snapshot), offered: i >= len(b.Skills)}
		c.embedded = !c.offered && delivery == stored.ViaPrompt
		c.native = can.NativeSkills && !c.embedded
		if a.from != nil {
			c.earlier = a.from.Evidence[pin.Name]
		}
		a.copies = append(a.copies, c)
	}
	if inside := a.inPlugin(); len(inside) > 0 {
		a.request.Plugin = pins.pluginDir(a.skillFolder(), w.StepID, inside)
	}
	for i, c := range a.copies {
		if c.native {
			a.copies[i].dir = filepath.Join(a.request.Plugin, "skills", c.pin.Name)
		}
	}
	_, err = a.restoreSkills()
	return delivery, err
}

// skillFolder returns the folder under which the attempt's copies of skills lie. A concurrent
// branch has its own, so that what one agent does to a skill neither reaches another nor is blamed on it.
func (a *agent) skillFolder() runfolder.Folder {
	run := runfolder.Folder(a.driver.dir)
	if a.work.Concurrent == "" {
		return run
	}
	return run.BranchSkills(a.work.Concurrent)
}

func (a *agent) inPlugin() (inside []journal.Skill) {
	for _, c := range a.copies {
		if c.native {
			inside = append(inside, c.pin)
		}
	}
	return inside
}

// restoreSkills returns the files of each copy that it had to put back.
func (a *agent) restoreSkills() (damage [][]string, err error) {
	if a.request.Plugin != "" {
		if err := tidyPlugin(a.request.Plugin, a.inPlugin()); err != nil {
			return nil, err
		}
	}
	for _, c := range a.copies {
		files, err := a.driver.pins.restore(c.pin, c.dir)
		if err != nil {
			return nil, err
		}
		damage = append(damage, files)
	}
	return damage, nil
}

// planServer sets up the skills server, if the step has a use for one.
func (a *agent) planServer(can executor.Capabilities, granted grants, loaded []*skills.Skill) error {
	server := &serve.Server{
		Skills:  loaded,
		Version: a.driver.project.Version,
		RunTool: a.runTool,
		OnEvent: a.onSkillEvent,
	}
	if len(granted.tools) > 0 {
		declared, err := toolNames(loaded)
		if err != nil {
			return err
		}
		for _, name := range granted.tools {
			if slices.Contains(declared, name.Text) {
				server.Tools = append(server.Tools, name.Text)
			}
		}
	}
	for _, c := range a.copies {
		if c.embedded || c.earlier != "" {
			server.Active = append(server.Active, c.pin.Name)
		}
	}
	if len(server.Tools) > 0 || len(a.work.Binding.Offered) > 0 && offerOf(can) == stored.ViaMCP {
		a.server = server
	}
	return nil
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
			a.tell(ctx, func() error { watch(a.work.Address, p); return nil })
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

// tell has the driver do something, unless the attempt is over.
func (a *agent) tell(ctx context.Context, news func() error) {
	a.files.silence.heldUp.Add(1)
	defer a.files.silence.heldUp.Add(-1)
	select {
	case a.driver.events <- news:
	case <-ctx.Done():
	}
}

// onSkillEvent always reaches the driver, as the job cannot end before the server has stopped.
func (a *agent) onSkillEvent(e serve.Event) {
	a.driver.events <- func() error {
		if e.Event == stored.SkillActivated {
			a.served[e.Skill] = true
		}
		return a.driver.append(&journal.Record{Type: journal.TypeSkill, At: e.At.UTC(), Place: a.work.Place,
			SkillEvent: &journal.SkillEvent{Event: e.Event, Skill: e.Skill, Tool: e.Tool, Reason: e.Reason}})
	}
}

// runTool runs a skill's tool as the step itself would run: in its folder, its sandbox and its time.
func (a *agent) runTool(
	ctx context.Context, skill *skills.Skill, argv []string, stdin []byte,
) (stdout, stderr string, exitCode int, err error) {
	out, problems := &executor.Text{}, &executor.Text{Limit: maxDetail}
	c := a.setting.command(argv)
	c.Env = append(c.Env, "VERNIER_SKILL_DIR="+skill.Dir)
	c.Stdin, c.Stdout, c.Stderr = bytes.NewReader(stdin), out, problems
	exit, err := a.setting.supervisor.Run(ctx, c)
	return out.String(), problems.String(), exit.Code, err
}

// conclude verifies the copies, and adds to the result how each skill is known to have reached the model.
func (a *agent) conclude(r *journal.Result, out executor.Result) error {
	if err := a.concludeNotes(r); err != nil {
		return err
	}
	damage, err := a.restoreSkills()
	if err != nil {
		return err
	}
	if a.work.Concurrent != "" {
		// What cannot be removed now goes when the run is pruned.
		_ = disk.RemoveAll(string(a.skillFolder()))
	}
	// A prompt that the provider refused, or that was never sent, reached no model.
	unsent := []executor.Class{executor.Login, executor.Setup, executor.RateLimit, executor.Outage, executor.Gone}
	reached := out.Failure == nil || r.Usage.InputTokens > 0 || a.calledTool.Load() ||
		!slices.Contains(unsent, out.Failure.Class)
	if !reached {
		out.Kept = nil
	}
	for i, c := range a.copies {
		load := journal.SkillLoad{Name: c.pin.Name, Offered: c.offered, Damage: damage[i]}
		switch {
		case c.embedded && reached && c.earlier == "":
			load.Evidence = stored.LoadEmbedded
		case out.Loads[c.pin.Name] != "":
			load.Evidence = out.Loads[c.pin.Name]
		case a.served[c.pin.Name]:
			load.Evidence = stored.LoadServed
		case out.Kept != nil && out.Kept.Compacted:
			load.Earlier = c.earlier != ""
		default:
			load.Evidence, load.Earlier = c.earlier, c.earlier != ""
		}
		load.Evidence = cmp.Or(load.Evidence, stored.LoadNone)
		r.Skills = append(r.Skills, load)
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
