package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/proc"
	"github.com/vernier-loops/vernier/internal/abandon"
	"github.com/vernier-loops/vernier/internal/language"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/spec"
)

// limit is the cause of an attempt's end when a limit of the loop ended it.
type limit struct{ class, message string }

func (l *limit) Error() string { return l.message }

// setting is where a step and its checks run. A job may use it, as it shares nothing with the driver.
type setting struct {
	workdir, dir string
	// own are the variables that vernier and the step set, over those inherited.
	own, inherited []string
	supervisor     *proc.Supervisor
	sandbox        *proc.Sandbox
}

func (d *driver) setting(w *state.Work) (*setting, error) {
	tree, err := d.trees.open(w.Tree)
	if err != nil {
		return nil, err
	}
	if err := writeScripts(runfolder.Folder(d.dir), w.Step); err != nil {
		return nil, err
	}
	s := &setting{
		workdir:    tree.Dir(),
		dir:        filepath.Join(tree.Dir(), w.Cwd),
		supervisor: d.supervisor,
		inherited:  d.environ,
	}
	s.own = []string{
		"PWD=" + s.dir, "VERNIER_RUN_ID=" + d.ID(), "VERNIER_RUN_DIR=" + d.dir,
		"VERNIER_STEP=" + w.StepID, "VERNIER_ADDRESS=" + w.Address, "VERNIER_ATTEMPT=" + strconv.Itoa(w.Try),
	}
	s.own = append(s.own, "VERNIER_ARTIFACTS="+d.artifactsDir())
	artifactFolders, err := d.artifactFolder().Prepare(w.Artifacts)
	if err != nil {
		return nil, err
	}
	if d.trees.holds(s.workdir) {
		s.own = append(s.own, d.trees.ceiling())
	}
	if d.state.Meta.Sandbox {
		if s.sandbox, err = d.sandbox(s.workdir, w.Writes, d.mayCommit(w)); err != nil {
			return nil, err
		}
		s.sandbox.Write = append(s.sandbox.Write, artifactFolders...)
		s.own = append(s.own, "TMPDIR="+d.temp)
	}
	s.own = append(s.own, w.Env...)
	return s, nil
}

func (s *setting) command(argv []string) proc.Command {
	return proc.Command{Argv: argv, Dir: s.dir, Env: slices.Concat(s.inherited, s.own), Sandbox: s.sandbox}
}

// lacksDir reports whether the step has a `cwd` that cannot be entered.
func (s *setting) lacksDir() bool {
	if s.dir == s.workdir {
		return false
	}
	info, err := os.Stat(s.dir)
	return err != nil || !info.IsDir()
}

// performer does the work of one attempt, in a job.
type performer func(context.Context) executor.Result

// start records an attempt, and queues it.
func (d *driver) start(w *state.Work) error {
	files := d.recorder.evidence(runfolder.EvidencePrefix(d.state.Attempts+1, w.StepID))
	files.silence.limit = w.Step.Idle
	w.Started = &journal.Started{
		ExecutorID: journal.MemoryExecutor, Writes: w.Writes, Artifacts: w.Artifacts, Files: files.prefix,
	}
	var perform performer
	conclude := func(*journal.Result, executor.Result) error { return nil }
	ownFault := func() error { return nil }
	startCommand := func() {}
	if kind := w.Step.Kind; kind != spec.Agent && kind != spec.Command {
		perform = d.memory(w)
	} else {
		if err := d.recordArtifactEdits(""); err != nil {
			return err
		}
		s, err := d.setting(w)
		if err != nil {
			return err
		}
		if w.Started.Checkpoint, err = d.trees.before(w.Tree); err != nil {
			return err
		}
		w.Started.ExecutorID, ownFault = journal.ScriptExecutor, s.ownFault
		if kind == spec.Agent {
			a, err := d.newAgent(w, s, files)
			if err != nil {
				return err
			}
			perform, conclude = a.run, a.conclude
		}
		if s.lacksDir() {
			perform = func(context.Context) executor.Result {
				return notStarted(executor.Failed, fmt.Sprintf("its cwd, %s, is not a folder", s.dir))
			}
		} else if kind == spec.Command {
			startCommand, perform = script(w, s, files)
		}
	}
	if err := d.append(&journal.Record{Type: journal.TypeStepStarted, Place: w.Place, Started: w.Started}); err != nil {
		return err
	}
	d.started++
	d.queued = append(d.queued, startCommand)
	timeout, expiry := d.deadline(w)
	d.launch(w, func(ctx context.Context) func() error {
		ctx, cancel := withTimeout(ctx, timeout, expiry)
		defer cancel()
		ctx, stopWatching := files.silence.watch(ctx)
		defer stopWatching()
		began := time.Now()
		out := perform(ctx)
		result := resultOf(ctx, d.loop.Language, w.Step, out)
		result.Usage.DurationMs = time.Since(began).Milliseconds()
		var fault error
		result.Evidence, fault = files.close()
		if fault == nil && !result.OutputValid {
			fault = ownFault()
		}
		if fault != nil {
			// What it cost stays on record, but it counts as never finished.
			result = &journal.Result{
				Status: journal.AttemptInterrupted, Error: fault.Error(), Usage: result.Usage,
				Evidence: leftEvidence(d.dir, files.prefix),
			}
		}
		return func() error {
			if err := conclude(result, out); err != nil {
				return cmp.Or(fault, err)
			}
			err := d.append(&journal.Record{Type: journal.TypeStepResult, Place: w.Place, Result: result})
			return cmp.Or(fault, err)
		}
	})
	return nil
}

// notStarted is the result of an attempt that failed before it could cost anything.
func notStarted(class executor.Class, why string) executor.Result {
	return executor.Result{
		Failure:  &executor.Failure{Class: class, Message: why},
		ExitCode: 1,
		Usage:    executor.Usage{CostUSD: new(float64)},
	}
}

// timeoutOf gives the `while` of a block, which has no timeout of its own, that of a step.
func timeoutOf(step *spec.Step) time.Duration { return cmp.Or(step.Timeout, 30*time.Minute) }

// deadline returns how long an attempt may take, and what ends it then.
func (d *driver) deadline(w *state.Work) (time.Duration, *limit) {
	timeout := timeoutOf(w.Step)
	budget, timeLimit := d.state.Left(w.Address)
	if left := time.Duration(budget.TimeMs) * time.Millisecond; left > 0 && left < timeout {
		return left, &limit{string(executor.Budget), fmt.Sprintf("the time budget of %s is spent", timeLimit)}
	}
	return timeout, &limit{stored.ClassTimeout, fmt.Sprintf("it timed out after %s", timeout)}
}

// resultOf judges what an executor returned. ctx is the attempt's.
func resultOf(ctx context.Context, rules language.Rules, step *spec.Step, out executor.Result) *journal.Result {
	r := &journal.Result{
		Status:    journal.AttemptFailed,
		Text:      out.Text,
		Truncated: out.Truncated,
		ExitCode:  out.ExitCode,
		Usage:     recordedUsage(out.Usage),
	}
	if len(r.Text) > executor.MaxText {
		var text executor.Text
		_, _ = text.Write([]byte(r.Text))
		r.Text, r.Truncated = text.String(), true
	}
	// Work that was finished as the context ended is kept.
	finished := out.Failure == nil && (step.Kind != spec.Agent || out.Text != "" || out.Output != nil)
	switch {
	case ctx.Err() != nil && !finished:
		cutShort(r, context.Cause(ctx))
	case out.Failure != nil:
		r.Class, r.Error, r.Advice = string(out.Failure.Class), out.Failure.Message, out.Failure.Advice
		r.RetryAfterMs = out.Failure.RetryAfter.Milliseconds()
		r.ResetAt = resetOf(out.Failure)
	default:
		r.Status, r.OutputValid, r.Output = journal.AttemptCompleted, true, out.Output
		if step.Output != nil {
			validate(ctx, rules, step, out, r)
		}
	}
	return r
}

// cutShort makes r the result of an attempt whose context has ended.
func cutShort(r *journal.Result, cause error) {
	r.Status, r.Error = journal.AttemptInterrupted, cause.Error()
	if reached, ok := errors.AsType[*limit](cause); ok {
		r.Class, r.Error = reached.class, reached.message
		if reached.class == stored.ClassTimeout {
			r.Status = journal.AttemptFailed
		}
	}
}

func recordedUsage(u executor.Usage) journal.Usage {
	return journal.Usage{
		InputTokens: u.InputTokens, OutputTokens: u.OutputTokens, CachedTokens: u.CachedTokens, CostUSD: u.CostUSD,
	}
}

// validate holds an answer to the step's schema, whatever its provider claims.
func validate(ctx context.Context, rules language.Rules, step *spec.Step, out executor.Result, r *journal.Result) {
	ctx, cancel := abandon.WithGrace(ctx)
	defer cancel()
	schema := step.Output.WithContext(ctx)
	var err error
	switch {
	case len(out.Output) > executor.MaxText || out.Output == nil && r.Truncated:
		err = errors.New("it is longer than the limit of 1 MiB; have the step write a file instead")
	case out.Output != nil:
		r.Output, err = schema.Conform(out.Output)
	case step.Kind == spec.Agent || rules.Has(language.CommandAnswers):
		r.Output, err = schema.Extract(r.Text)
	default:
		r.Output, err = schema.Conform([]byte(r.Text))
	}
	if err == nil {
		return
	}
	r.Output, r.OutputValid, r.Error = nil, false, "the answer does not fit the step's `output`: "+err.Error()
	if errors.Is(err, context.Cause(ctx)) {
		cutShort(r, err)
		r.Error += ", while its answer was being checked against its `output`"
	}
}

// endedAbruptly is what is known of a run or an attempt whose driver left no last record.
const endedAbruptly = "the vernier process that ran it ended unexpectedly"

// recover records an attempt that an earlier driver started, and left no result of.
func (d *driver) recover(w *state.Work) error {
	result := &journal.Result{
		Status:   journal.AttemptInterrupted,
		Error:    endedAbruptly,
		Evidence: leftEvidence(d.dir, w.Started.Files),
	}
	if w.Step.Kind != spec.Agent {
		result.Usage.CostUSD = new(float64)
	}
	return d.append(&journal.Record{Type: journal.TypeStepResult, Place: w.Place, Result: result})
}
