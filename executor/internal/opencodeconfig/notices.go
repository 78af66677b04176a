package opencodeconfig

import (
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// Usage is how the program counts one call of the model.
type Usage struct {
	ID     string
	Tokens struct {
		Input, Output, Reasoning int
		Cache                    struct{ Read, Write int }
	}
	Cost *float64
}

// Counted holds the ids of the calls that have been counted. A call may be reported twice: by vernier's plugin, and
// in the program's own output. That leaves out subagents, and may lag behind a failure that stops the program.
type Counted map[string]bool

// Add counts a call once.
func (c Counted) Add(t *adapter.Turn, u Usage) {
	if c[u.ID] && u.ID != "" {
		return
	}
	c[u.ID] = true
	n := u.Tokens
	t.AddUsage(executor.Usage{
		InputTokens:  n.Input + n.Cache.Read + n.Cache.Write,
		CachedTokens: n.Cache.Read,
		OutputTokens: n.Output + n.Reasoning,
		CostUSD:      u.Cost,
	})
}

// notice is a line that vernier's plugin prints. It has one of these fields.
type notice struct {
	Fault   string
	Asked   *struct{ Session, ProviderID, ModelID string }
	Usage   *Usage
	Refused *executor.Refusal
	// Retry says that the program repeats a failed call, at Next in Unix milliseconds.
	Retry *struct {
		Message string
		Next    int64
	}
	Compacted, Idle bool
}

func (a *Attempt) hearNotice(line []byte) {
	var n notice
	switch t := a.turn; {
	case !adapter.Notice(line, &n):
	case n.Fault != "":
		advice := "run `opencode` once in the project, so that it installs what the plugin needs, or remove the plugin"
		t.Fail(executor.Failure{Class: executor.Setup, Message: n.Fault, Advice: advice})
		t.Stop()
	case n.Asked != nil:
		a.kept.ID, t.Provider, t.Answerer = n.Asked.Session, n.Asked.ProviderID, n.Asked.ModelID
	case n.Usage != nil:
		a.Counted.Add(t, *n.Usage)
	case n.Refused != nil:
		t.Refused(n.Refused.Tool, n.Refused.Subject, n.Refused.Reason)
	case n.Retry != nil:
		t.Retrying(retrying(n.Retry.Message, time.UnixMilli(n.Retry.Next)))
	case n.Compacted:
		a.kept.Compacted = true
	case n.Idle && a.Idle != nil:
		a.Idle()
	}
}

// retrying classes a failed call, of which the program gives no status. It waits over a minute only when the
// provider has told it to.
func retrying(message string, next time.Time) executor.Failure {
	f := adapter.Transient(0, message)
	if wait := time.Until(next); wait > time.Minute && f.Class == executor.RateLimit {
		adapter.ResetsAt(&f, next)
	} else {
		f.RetryAfter = max(f.RetryAfter, adapter.Wait(wait.Seconds()))
	}
	return f
}

func (a *Attempt) ended() {
	t := a.turn
	t.Login = adapter.StoredLogin(folder(t.Getenv, "data"), t.Provider)
	if t.Conversation != nil && a.kept.ID != "" {
		t.Kept = &a.kept
	}
}
