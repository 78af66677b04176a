package adapter

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/disk"
)

// exitGrace is how long a program that has given its result may take to exit.
var exitGrace = 5 * time.Second

// maxRefusals bounds the refusals that an attempt reports.
const maxRefusals = 100

// Turn is one attempt: what was asked, and what the program has reported so far.
type Turn struct {
	executor.Request
	// Effort is the reasoning effort that the user chose, if any. Request.Model is their model, whoever named it.
	Effort string
	// Login, Provider, Answerer and Kept go into the result. Answerer is the model that answered.
	Login, Provider, Answerer string
	Kept                      *executor.Kept
	// Answer is the agent's latest answer, and Output its structured form.
	Answer Answer
	Output json.RawMessage

	program   Program
	env       []string
	concealed []string
	scratch   *disk.Scratch
	ctx       context.Context
	// err is the first failure of File.
	err  error
	stop func()

	mu                        sync.Mutex
	usage                     executor.Usage
	loads                     map[string]string
	refusals                  []executor.Refusal
	notes                     notes
	failure                   *executor.Failure
	worked, finished, stopped bool
	// retries counts the failed calls in a row, and retried says why the last one failed.
	retries      int
	retried      string
	failingSince time.Time
	// grace runs while a program that has finished its turn is given time to exit.
	grace *time.Timer
}

func (p Program) newTurn(ctx context.Context, req executor.Request) *Turn {
	req.Dir = cmp.Or(req.Dir, req.Workdir)
	// Some programs take their folder from PWD, which would be vernier's own.
	env := append(p.environ(req.Env), "PWD="+req.Dir)
	req.Servers = expandServers(req.Servers, env)
	req.Source, req.Model = cmp.Or(req.Source, req.Workdir), cmp.Or(req.Model, p.Settings.Model)
	ctx, stop := context.WithCancel(ctx)
	return &Turn{Request: req, Effort: p.Settings.Effort, program: p, env: env, ctx: ctx, stop: stop}
}

func (t *Turn) release() {
	t.Answer.Reset()
	t.stop()
	t.notes.stopSending()
	if t.scratch != nil {
		t.scratch.Close()
	}
}

// Getenv reads the program's environment.
func (t *Turn) Getenv(name string) string { return getenv(t.env, name) }

// Given reports whether the step or the executor's settings set a variable.
func (t *Turn) Given(name string) bool {
	_, set := t.program.Settings.Env[name]
	return set || getenv(t.Env, name) != ""
}

// Setenv sets a variable for the program, whatever the user has set.
func (t *Turn) Setenv(name, value string) { t.env = append(t.env, name+"="+value) }

// Unsetenv takes a variable away from the program.
func (t *Turn) Unsetenv(name string) {
	t.env = slices.DeleteFunc(t.env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
}

// Home returns the folder in a variable or, if that is not set, a path in the program's home folder.
func (t *Turn) Home(variable string, below ...string) string {
	return home(t.env, variable, below)
}

// Inherits reports whether the executor keeps that part of the user's set-up.
func (t *Turn) Inherits(part executor.Inherited) bool { return t.program.Inherits(part) }

// Folder makes a folder that only this user can read and that lasts as long as
// the attempt. If it cannot, the attempt fails before the program starts.
func (t *Turn) Folder(name string) (path string) {
	if t.scratch == nil && t.err == nil {
		t.scratch, t.err = disk.NewScratch(os.TempDir(), "vernier-agent-")
	}
	if t.err != nil {
		return filepath.Join(os.DevNull, name)
	}
	path = filepath.Join(t.scratch.Dir, name)
	t.err = os.MkdirAll(path, 0o700)
	return path
}

// File writes a file, as Folder makes a folder.
func (t *Turn) File(name string, content []byte) (path string) {
	path = filepath.Join(t.Folder(filepath.Dir(name)), filepath.Base(name))
	if t.err == nil {
		t.err = os.WriteFile(path, content, 0o600)
	}
	return path
}

// JSON encodes a value, and fails as File does.
func (t *Turn) JSON(value any) []byte {
	raw, err := json.Marshal(value)
	t.err = cmp.Or(t.err, err)
	return raw
}

// PlainPrompt returns the prompt in a form that no program takes for one of its own commands.
func (t *Turn) PlainPrompt() string {
	if strings.IndexAny(strings.TrimSpace(t.Prompt), "/$!") == 0 {
		return "Task:\n\n" + t.Prompt
	}
	return t.Prompt
}

// AskForJSON is what to add to the prompt when the program's schema flag cannot take the step's schema.
func (t *Turn) AskForJSON() string {
	return "\n\nAnswer with nothing but JSON that is valid under this JSON Schema:\n\n" + string(t.Schema) + "\n"
}

// Working notes that the model has answered, so the attempt is no longer free.
func (t *Turn) Working() {
	t.worked, t.retries = true, 0
	t.endGrace()
}

// Using reports a tool call.
func (t *Turn) Using(tool, subject string) {
	t.Working()
	t.Progress(executor.Progress{Tool: t.brief(tool+" "+strings.TrimPrefix(subject, t.Workdir+"/"), 160)})
}

// Refused reports a call that the agent was not allowed to make. The subject is a path or a command.
func (t *Turn) Refused(tool, subject, reason string) {
	subject = strings.TrimPrefix(subject, t.Workdir+"/")
	refusal := executor.Refusal{Tool: t.brief(tool, 100), Subject: t.brief(subject, 300), Reason: t.brief(reason, 300)}
	if len(t.refusals) < maxRefusals && !slices.Contains(t.refusals, refusal) {
		t.refusals = append(t.refusals, refusal)
	}
}

// brief returns the start of a text's first line, with no credential in it.
func (t *Turn) brief(text string, limit int) string {
	line, _, _ := strings.Cut(tidy(t.Redact(text)), "\n")
	return clip(line, limit)
}

// AddUsage counts one call of the model.
func (t *Turn) AddUsage(u executor.Usage) {
	u.InputTokens += t.usage.InputTokens
	u.CachedTokens += t.usage.CachedTokens
	u.OutputTokens += t.usage.OutputTokens
	if t.usage.CostUSD != nil {
		u.CostUSD = new(*t.usage.CostUSD + *cmp.Or(u.CostUSD, new(0.0)))
	}
	t.SetUsage(u)
}

// Counted reports whether any tokens have been reported.
func (t *Turn) Counted() bool { return t.usage.InputTokens > 0 }

// SetUsage reports the attempt's total so far.
func (t *Turn) SetUsage(u executor.Usage) {
	u.InputTokens, u.OutputTokens = max(u.InputTokens, 0), max(u.OutputTokens, 0)
	u.CachedTokens = min(max(u.CachedTokens, 0), u.InputTokens)
	grew := u.InputTokens > t.usage.InputTokens || u.OutputTokens > t.usage.OutputTokens
	t.usage = u
	if grew {
		t.Working()
		t.Progress(executor.Progress{Usage: new(t.priced())})
	}
}

func (t *Turn) priced() executor.Usage {
	u, prices := t.usage, t.program.Settings.Prices
	switch {
	case prices != nil && (u.InputTokens > 0 || u.OutputTokens > 0):
		u.CostUSD = new(prices.Of(u))
	case u.CostUSD != nil && *u.CostUSD > 0:
	case !t.worked && t.failure != nil:
		u.CostUSD = new(0.0)
	default:
		// A program reports zero for a model whose price it does not know.
		u.CostUSD = nil
	}
	return u
}

// Finish notes that the agent finished its turn, whatever went wrong before.
// A program that then neither exits nor goes on working is stopped, and the attempt passes.
func (t *Turn) Finish() { t.conclude(true, nil) }

// Continue notes that the turn goes on after all.
func (t *Turn) Continue() { t.conclude(false, nil) }

// Fail notes why the agent did not finish.
func (t *Turn) Fail(f executor.Failure) { t.conclude(false, &f) }

func (t *Turn) conclude(finished bool, f *executor.Failure) {
	if t.stopped {
		return
	}
	t.finished, t.failure = finished, f
	t.endGrace()
	if finished {
		t.grace = time.AfterFunc(exitGrace, t.stop)
	}
}

func (t *Turn) endGrace() {
	// Once the timer has fired the program is being stopped, and the result that it gave stands.
	if t.grace != nil && !t.grace.Stop() {
		t.stopped = true
	}
	t.grace = nil
}

// Failed reports whether the latest news is a failure.
func (t *Turn) Failed() bool { return t.failure != nil }

// Stop ends the program, and keeps the outcome as it stands.
func (t *Turn) Stop() {
	t.stopped = true
	t.stop()
}

func (t *Turn) result(exitCode int) executor.Result {
	if _, err := t.Answer.WriteTo(t.Final); err != nil || t.err != nil && t.failure == nil {
		t.failure = &executor.Failure{
			Class:   executor.Failed,
			Message: fmt.Sprintf("cannot keep the answer: %v", cmp.Or(err, t.err)),
		}
	}
	if f := t.failure; f != nil {
		f.Message = clip(cmp.Or(tidy(t.Redact(f.Message)), t.program.name()+" failed, and gave no reason"), maxMessage)
		if f.Class == executor.Login && f.Advice == "" {
			f.Advice = cmp.Or(t.program.Login, "log in to "+t.program.name()+", or correct its API key")
		}
	}
	return executor.Result{
		Text: t.Answer.text.String(), Truncated: t.Answer.text.Truncated(), Output: t.Output,
		ExitCode: exitCode, Usage: t.priced(), Loads: t.loads, Failure: t.failure,
		Kept: t.Kept, Refusals: t.refusals, Login: t.Login, Provider: t.Provider, Model: cmp.Or(t.Answerer, t.Model),
	}
}

// Priced reports whether the cost comes from the user's own prices.
func (t *Turn) Priced() bool { return t.program.Settings.Prices != nil }
