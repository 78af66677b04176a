package opencode

import (
	"cmp"
	"strconv"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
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
		Tokens struct {
			Input, Output, Reasoning int
			Cache                    struct{ Read, Write int }
		}
		Cost *float64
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

// There is no final event: the turn is finished if its last step ended with the reason "stop".
func parser(t *adapter.Turn) func([]byte) {
	return func(line []byte) {
		var e event
		if !adapter.Decode(line, &e) {
			return
		}
		switch part := &e.Part; e.Type {
		case "step_start":
			t.Answer.Reset()
			t.Continue()
		case "text":
			part.Text.CopyTo(&t.Answer)
		case "tool_use":
			subject := part.State.Input.String()
			t.Using(part.Tool, subject)
			if part.State.Status == "completed" && part.Tool == "read" {
				t.Read(subject)
			} else if part.Tool == "bash" {
				t.Ran(subject, part.State.Output)
			}
		case "step_finish":
			n := part.Tokens
			t.AddUsage(executor.Usage{
				InputTokens:  n.Input + n.Cache.Read + n.Cache.Write,
				CachedTokens: n.Cache.Read,
				OutputTokens: n.Output + n.Reasoning,
				CostUSD:      part.Cost,
			})
			if part.Reason == "stop" {
				t.Finish()
			} else if part.Reason != "tool-calls" && !t.Failed() {
				t.Fail(executor.Failure{Class: executor.Failed, Message: "the model stopped early: " + part.Reason})
			}
		case "error":
			data := e.Error.Data
			f := adapter.Classify(data.StatusCode, cmp.Or(data.Message.String(), e.Error.Name))
			if e.Error.Name == "ProviderAuthError" {
				f.Class = executor.Login
			}
			if seconds, err := strconv.Atoi(data.ResponseHeaders["retry-after"]); err == nil {
				f.RetryAfter = adapter.Wait(float64(seconds))
			}
			// A vaguer error may follow the one that gives the cause.
			if !t.Failed() || f.Class != executor.Failed {
				t.Fail(f)
			}
		}
	}
}
