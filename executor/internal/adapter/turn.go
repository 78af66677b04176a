package adapter

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/vernier-loops/vernier/executor"
)

// Turn is one attempt: what was asked, and what the program has reported so far.
type Turn struct {
	executor.Request
	// Model is the model that the user chose, if any.
	Model string
	// Answer is the agent's latest answer, and Output its structured form.
	Answer Answer
	Output json.RawMessage

	program   Program
	env       []string
	concealed []string
	scratch   string
	// err is the first failure of File.
	err  error
	stop func()

	mu                        sync.Mutex
	usage                     executor.Usage
	loads                     map[string]string
	failure                   *executor.Failure
	worked, finished, stopped bool
	// retries counts the failed calls in a row, and retried says why the last one failed.
	retries int
	retried string
}

func (p Program) newTurn(req executor.Request, stop func()) *Turn {
	req.Dir = cmp.Or(req.Dir, req.Workdir)
	// Some programs take their folder from PWD, which would be vernier's own.
	env := append(p.environ(req.Env), "PWD="+req.Dir)
	req.Servers = expandServers(req.Servers, env)
	return &Turn{Request: req, Model: p.Settings.Model, program: p, env: env, stop: stop}
}

func (t *Turn) release() {
	t.Answer.Reset()
	if t.scratch != "" {
		os.RemoveAll(t.scratch)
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

// Home returns the folder in a variable or, if that is not set, a path in the program's home folder.
func (t *Turn) Home(variable string, below ...string) string {
	return cmp.Or(t.Getenv(variable), filepath.Join(t.Getenv("HOME"), filepath.Join(below...)))
}

// File writes a file that only this user can read and that lasts as long as
// the attempt. If it cannot, the attempt fails before the program starts.
func (t *Turn) File(name string, content []byte) (path string) {
	if t.scratch == "" && t.err == nil {
		t.scratch, t.err = os.MkdirTemp("", "vernier-agent-")
	}
	path = filepath.Join(t.scratch, name)
	if t.err == nil {
		t.err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600))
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

// Working notes that the model has answered, so the attempt is no longer free.
func (t *Turn) Working() { t.worked, t.retries = true, 0 }

// Using reports a tool call.
func (t *Turn) Using(tool, subject string) {
	t.Working()
	subject, _, _ = strings.Cut(strings.TrimPrefix(subject, t.Workdir+"/"), "\n")
	t.Progress(executor.Progress{Tool: clip(tidy(t.Redact(tool+" "+subject)), 160)})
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
		u.CostUSD = new(prices.Cost(u.InputTokens, u.OutputTokens))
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
func (t *Turn) Finish() { t.conclude(true, nil) }

// Continue notes that the turn goes on after all.
func (t *Turn) Continue() { t.conclude(false, nil) }

// Fail notes why the agent did not finish.
func (t *Turn) Fail(f executor.Failure) { t.conclude(false, &f) }

func (t *Turn) conclude(finished bool, f *executor.Failure) {
	if !t.stopped {
		t.finished, t.failure = finished, f
	}
}

// Failed reports whether the latest news is a failure.
func (t *Turn) Failed() bool { return t.failure != nil }

// Stop ends the program, and keeps the outcome as it stands.
func (t *Turn) Stop() {
	t.stopped = true
	t.stop()
}

// Retrying notes that the program is about to repeat a failed call, and stops it
// once it has had its chances. The engine waits better than the program does, but
// its next try starts afresh, so work that has been paid for gets more chances.
func (t *Turn) Retrying(f executor.Failure) {
	chances := 1
	if t.worked && f.Class != executor.Login {
		chances = 4
	}
	t.retried = f.Message
	if t.retries++; t.retries > chances || f.RetryAfter > time.Duration(chances)*15*time.Second {
		t.Fail(f)
		t.Stop()
	}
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
	}
}

// Priced reports whether the cost comes from the user's own prices.
func (t *Turn) Priced() bool { return t.program.Settings.Prices != nil }
