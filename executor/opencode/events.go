package opencode

import (
	"cmp"
	"strconv"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/opencodeconfig"
)

type event struct {
	Type string
	Part struct {
		Tool, CallID, Reason string
		Text                 adapter.Value
		State                struct {
			Status        string
			Input         adapter.Subject
			Output, Error adapter.Value
		}
		opencodeconfig.Usage
	}
	Error struct {
		Name string
		Data struct {
			Message         adapter.Value
			StatusCode      int
			ResponseHeaders map[string]string
		}
	}
}

// There is no final event. The turn is finished if its last step ended with the reason "stop" and the program is
// idle. A step alone does not say so, as a compaction ends with that reason too.
type parser struct {
	*adapter.Turn
	counted       opencodeconfig.Counted
	stopped, idle bool
}

func (p *parser) becameIdle() {
	p.idle = true
	p.finishIfDone()
}

func (p *parser) finishIfDone() {
	if p.stopped && p.idle {
		p.Finish()
	}
}

func (p *parser) hear(line []byte) {
	var e event
	if !adapter.Decode(line, &e) {
		return
	}
	switch part := &e.Part; e.Type {
	case "step_start":
		p.stopped = false
		p.Answer.Reset()
		p.Continue()
	case "text":
		part.Text.CopyTo(&p.Answer)
	case "tool_use":
		subject := part.State.Input.String()
		p.Using(part.Tool, subject)
		if part.State.Status == "completed" && part.Tool == "read" {
			p.Read(subject)
		} else if part.Tool == "bash" {
			p.Ran(subject, part.State.Output)
		}
	case "step_finish":
		p.counted.Add(p.Turn, part.Usage)
		p.stopped = part.Reason == "stop"
		p.finishIfDone()
		if !p.stopped && part.Reason != "tool-calls" && !p.Failed() {
			p.Fail(stoppedEarly(part.Reason))
		}
	case "error":
		p.stopped = false
		// A vaguer error may follow the one that gives the cause.
		if f := classify(&e); !p.Failed() || f.Class != executor.Failed {
			p.Fail(f)
		}
	}
}

func stoppedEarly(reason string) executor.Failure {
	f := executor.Failure{Class: executor.Failed, Message: "the model stopped early: " + reason}
	if reason == "content-filter" {
		f.Class = executor.Declined
	}
	return f
}

func classify(e *event) executor.Failure {
	data := e.Error.Data
	f := adapter.Classify(data.StatusCode, cmp.Or(data.Message.String(), e.Error.Name))
	switch e.Error.Name {
	case "ProviderAuthError":
		f.Class = executor.Login
	case "ContextOverflowError":
		f.Class, f.Advice = executor.Overflow, adapter.ShortenTask
	}
	if seconds, err := strconv.Atoi(data.ResponseHeaders["retry-after"]); err == nil {
		f.RetryAfter = adapter.Wait(float64(seconds))
	}
	if f.RetryAfter > time.Minute {
		adapter.ResetsAt(&f, time.Now().Add(f.RetryAfter))
	}
	return f
}
