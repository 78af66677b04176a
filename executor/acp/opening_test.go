package acp

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/executortest"
)

// serveSessions is an agent that answers with the requests that it has had. mode lists its habits.
func serveSessions(mode string) {
	has := func(habit string) bool { return slices.Contains(strings.Fields(mode), habit) }
	var c *sdk.Connection
	ready, cancelled := make(chan struct{}), make(chan struct{})
	var heard []string
	update := func(ctx context.Context, fields object) {
		_ = c.SendNotification(ctx, "session/update", object{"sessionId": "s", "update": fields})
	}
	say := func(ctx context.Context, text string) {
		update(ctx, object{"sessionUpdate": "agent_message_chunk", "content": object{"type": "text", "text": text}})
	}
	c = sdk.NewConnection(func(ctx context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
		<-ready
		var p struct {
			MethodID, Value string
			ClientInfo      struct{ Name string }
		}
		_ = json.Unmarshal(params, &p)
		if method == "session/cancel" {
			close(cancelled)
			return nil, nil
		}
		heard = append(heard, strings.TrimSpace(method+" "+p.MethodID+p.Value+p.ClientInfo.Name))
		switch method {
		case "initialize":
			methods := []object{{"id": "stored"}, {"id": "by-hand", "type": "terminal"}}
			if has("two-logins") {
				methods = append(methods, object{"id": "key"})
			}
			can := object{"loadSession": has("load")}
			if has("resume") {
				can["sessionCapabilities"] = object{"resume": object{}}
			}
			return object{"protocolVersion": 1, "authMethods": methods, "agentCapabilities": can}, nil
		case "authenticate":
			if has("browser") {
				<-ctx.Done()
			}
			mode = strings.Replace(mode, "logged-out", "", 1)
		case "session/new", "session/load", "session/resume":
			if has("logged-out") {
				return nil, sdk.NewAuthRequired(nil)
			}
			if method != "session/new" && has("forgetful") {
				return nil, &sdk.RequestError{Code: notFound, Message: "No such session"}
			}
			if method == "session/load" {
				say(ctx, "An old answer.")
			}
			return object{"sessionId": "s", "configOptions": []object{{"id": "e", "category": "thought_level"}}}, nil
		case "session/prompt":
			cost := 1.0
			if !slices.Contains(heard, "session/new") {
				cost = 1.25
			}
			update(ctx, object{"sessionUpdate": "usage_update", "cost": object{"amount": cost, "currency": "USD"}})
			if has("slow") {
				update(ctx, object{"sessionUpdate": "tool_call", "toolCallId": "1", "title": "Waiting"})
				<-cancelled
				return object{"stopReason": "cancelled", "usage": object{"inputTokens": 7}}, nil
			}
			say(ctx, strings.Join(heard, ", "))
			return object{"stopReason": "end_turn"}, nil
		}
		return object{}, nil
	}, os.Stdout, os.Stdin)
	close(ready)
	<-c.Done()
}

func agentWith(mode string, settings executor.Settings) *Executor {
	self, _ := os.Executable()
	habits, login, _ := strings.Cut(mode, "=")
	settings.Command, settings.Env = []string{self}, map[string]string{agentVariable: habits, loginVariable: login}
	return New(settings)
}

// outcome gives the answer, or the failure.
func outcome(r executor.Result) string {
	if f := r.Failure; f != nil {
		return fmt.Sprintf("%s: %s; %s", f.Class, f.Message, f.Advice)
	}
	return r.Text
}

func TestOpeningASession(t *testing.T) {
	for _, c := range []struct {
		mode     string
		settings executor.Settings
		want     string
	}{
		{mode: "plain", want: "initialize vernier, session/new, session/prompt"},
		{mode: "logged-out", want: "session/new, authenticate stored, session/new, session/prompt"},
		{mode: "logged-out two-logins", want: `VERNIER_ACP_LOGIN in the executor's "env" to one of: stored, key`},
		{mode: "logged-out two-logins=key", want: "authenticate key, session/new, session/prompt"},
		{mode: "logged-out logged-out", want: "login: Authentication required"},
		{mode: "plain", settings: executor.Settings{Effort: "high"}, want: "session/set_config_option high, session/prompt"},
		{mode: "plain", settings: executor.Settings{Model: "big"}, want: "setup: the agent offers no choice of model"},
	} {
		got := outcome(executortest.NewStep(t).Run(t.Context(), agentWith(c.mode, c.settings)))
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.mode, got, c.want)
		}
	}
}

func TestALoginThatWaitsForAPersonIsEnded(t *testing.T) {
	defer func(limit time.Duration) { loginLimit = limit }(loginLimit)
	loginLimit = time.Millisecond
	got := outcome(executortest.NewStep(t).Run(t.Context(), agentWith("logged-out browser", executor.Settings{})))
	if !strings.HasPrefix(got, "login: the agent did not log in") {
		t.Errorf("got %q", got)
	}
}

func TestACancelledTurnSaysWhatItUsed(t *testing.T) {
	defer func(grace time.Duration) { cancelGrace = grace }(cancelGrace)
	cancelGrace = time.Hour
	s := executortest.NewStep(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s.Progress = func(executor.Progress) { cancel() }
	if r := s.Run(ctx, agentWith("slow", executor.Settings{})); r.Failure == nil || r.Usage.InputTokens != 7 {
		t.Errorf("got %q and %+v", outcome(r), r.Usage)
	}
}

func TestTakingUpASession(t *testing.T) {
	for _, c := range []struct {
		mode, want string
		branch     bool
	}{
		{mode: "load resume", want: "initialize vernier, session/resume, session/prompt"},
		{mode: "load", want: "initialize vernier, session/load, session/prompt"},
		{mode: "load forgetful", want: "gone: the agent cannot take up the conversation: No such session"},
		{mode: "load", branch: true, want: "gone: "},
	} {
		s, e := executortest.NewStep(t), agentWith(c.mode, executor.Settings{})
		s.Conversation = &executor.Conversation{Dir: t.TempDir()}
		kept := s.Pass(e).Kept
		s.Conversation.ID, s.Conversation.Total, s.Conversation.Branch = kept.ID, kept.Total, c.branch
		r := s.Run(t.Context(), e)
		if got := outcome(r); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.mode, got, c.want)
		}
		if r.Failure == nil && (*r.Usage.CostUSD != 0.25 || *r.Kept.Total.CostUSD != 1.25) {
			t.Errorf("%s: the attempt cost $%v of $%v", c.mode, *r.Usage.CostUSD, *r.Kept.Total.CostUSD)
		}
	}
	s := executortest.NewStep(t)
	s.Conversation = &executor.Conversation{Dir: t.TempDir()}
	if kept := s.Pass(agentWith("plain", executor.Settings{})).Kept; kept != nil {
		t.Errorf("an agent that cannot resume has kept %+v", kept)
	}
}
