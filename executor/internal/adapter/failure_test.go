package adapter

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/proc"
)

func TestErrorsThatARetryDoesNotCure(t *testing.T) {
	const suffix = "\nPlease wait and try again later. Or switch to another /auth method"
	for message, want := range map[string]executor.Class{
		"Quota exceeded. Check your plan and billing details.":                            executor.Setup,
		"Your workspace is out of credits.":                                               executor.Setup,
		"You hit your spend cap":                                                          executor.Setup,
		"To use Codex with your ChatGPT plan, upgrade to Plus":                            executor.Setup,
		"The 'x' model is not supported when using Codex with a ChatGPT account.":         executor.Setup,
		"400 You have reached your specified workspace API usage limits":                  executor.Setup,
		"429 Usage credits required for 1M context":                                       executor.Setup,
		"Your project has exceeded its monthly spending cap." + suffix:                    executor.Setup,
		"You have exhausted your capacity. Your quota will reset after 21h3m10s" + suffix: executor.RateLimit,
		"You've hit your usage limit. Upgrade to Plus, or try again at 1:40 PM.":          executor.RateLimit,
		"Please set an Auth method in your settings":                                      executor.Login,
		"400 prompt is too long: 1250000 tokens > 1000000 maximum":                        executor.Overflow,
		"Codex ran out of room in the model's context window.":                            executor.Overflow,
	} {
		if got := Classify(0, message).Class; got != want {
			t.Errorf("%q is %s, want %s", message, got, want)
		}
	}
	if got := Classify(429, "Slow down.", "unheard_of", "insufficient_quota").Class; got != executor.Setup {
		t.Errorf("a known code gives %s", got)
	}
}

func TestResetTimes(t *testing.T) {
	now := time.Date(2026, 12, 26, 10, 44, 0, 0, time.FixedZone("", 3600))
	for message, want := range map[string]time.Duration{
		"try again at 1:40 PM.":                  2*time.Hour + 57*time.Minute,
		"Try again at Dec 29th, 2026 10:44 AM.":  72*time.Hour + time.Minute,
		"Your quota will reset after 21h3m10s.":  21*time.Hour + 3*time.Minute + 10*time.Second,
		"Try again in ~173 min.":                 173 * time.Minute,
		"try again in 2 days 3 hours 5 minutes.": 51*time.Hour + 5*time.Minute,
		"Please try again in 250ms.":             250 * time.Millisecond,
		"try again at 9:00 AM.":                  0,
		"Limit 30000 tokens per 1m.":             0,
	} {
		f := executor.Failure{Class: executor.RateLimit, Message: message}
		readWait(&f, now)
		if known := want > time.Minute; f.RetryAfter != want || f.ResetAt.Equal(now.Add(want)) != known {
			t.Errorf("%q: wait %v until %v, want %v", message, f.RetryAfter, f.ResetAt, want)
		}
	}
}

func FuzzClassify(f *testing.F) {
	f.Add(429, "You've hit your usage limit. Try again at Dec 29th, 2026 10:44 AM.")
	f.Add(429, "try again at Dec 31st, 9999 11:59 PM")
	f.Add(0, `{"code":429} Your quota will reset after 21h3m10.5s.`)
	f.Add(503, "Overloaded; retry in ~2 days, 3 min")
	f.Fuzz(func(t *testing.T, status int, message string) {
		got := Classify(status, message)
		switch left := time.Until(got.ResetAt); {
		case got.Class == "" || got.Message != message:
			t.Errorf("the failure is %+v", got)
		case got.RetryAfter < 0 || got.RetryAfter > 7*24*time.Hour:
			t.Errorf("the wait is %v", got.RetryAfter)
		case !got.ResetAt.IsZero() && (got.Class != executor.RateLimit || left <= 0 || left > farthestReset):
			t.Errorf("a failure of the class %s ends at %v", got.Class, got.ResetAt)
		}
		const key = "sk-0123456789abcdef"
		if shown := tidy(redact(message+" "+key+" "+message, nil)); strings.Contains(shown, key) && !strings.Contains(tidy(message), key) {
			t.Errorf("the key is shown in %q", shown)
		}
	})
}

func TestAProgramRidesOutAnOutageOnlyOnceWorkIsPaidFor(t *testing.T) {
	outage := executor.Failure{Class: executor.Outage}
	for name, c := range map[string]struct {
		worked  bool
		failure executor.Failure
		tries   int
		ago     time.Duration
		stopped bool
	}{
		"one try is free":   {failure: outage, tries: 1},
		"nothing is paid":   {failure: outage, tries: 2, stopped: true},
		"a short outage":    {worked: true, failure: outage, tries: 30},
		"a long outage":     {worked: true, failure: outage, tries: 2, ago: time.Hour, stopped: true},
		"a refused login":   {worked: true, failure: executor.Failure{Class: executor.Login}, tries: 2, stopped: true},
		"a limit for hours": {worked: true, failure: Classify(429, "retry in 3h"), tries: 1, stopped: true},
	} {
		turn := Program{}.newTurn(t.Context(), executor.Request{Progress: func(executor.Progress) {}})
		turn.worked = c.worked
		for range c.tries {
			turn.Retrying(c.failure)
			turn.failingSince = turn.failingSince.Add(-c.ago)
		}
		if turn.stopped != c.stopped {
			t.Errorf("%s: stopped is %t", name, turn.stopped)
		}
	}
}

func TestBypass(t *testing.T) {
	for line, want := range map[string]string{
		"gemini | | -y":                                        "-y",
		"gemini | ./wrapper | -dy":                             "-dy",
		"gemini | npx -y @google/gemini-cli |":                 "",
		" | npx -y @google/gemini-cli --acp -y |":              "-y",
		" | /opt/gemini/npx -y other |":                        "",
		"opencode | | --auto":                                  "--auto",
		"claude | | --auto":                                    "",
		"codex | | --approve-for-me":                           "--approve-for-me",
		`codex | | -c default_permissions=:danger-full-access`: "default_permissions=:danger-full-access",
		"claude | | --permission-mode=bypassPermissions":       "--permission-mode=bypassPermissions",
	} {
		parts := strings.Split(line, "|")
		settings := executor.Settings{Command: strings.Fields(parts[1]), Args: strings.Fields(parts[2])}
		if got := (Program{Default: strings.Fields(parts[0]), Settings: settings}).bypass(); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

// runScript runs a shell script as a program whose every event finishes its turn.
func runScript(ctx context.Context, t *testing.T, script string, finished func()) executor.Result {
	supervisor, err := proc.Start()
	if err != nil {
		t.Fatal(err)
	}
	defer supervisor.Close()
	p := Program{Default: []string{"sh", "-c", script, "agent"}, Minimum: "1.10.0"}
	req := executor.Request{Workdir: t.TempDir(), Supervisor: supervisor}
	req.Events, req.Stdout, req.Stderr, req.Final = io.Discard, io.Discard, io.Discard, io.Discard
	return p.Run(ctx, req, func(turn *Turn) (Launch, error) {
		return Launch{Event: func([]byte) {
			turn.Finish()
			finished()
		}}, nil
	})
}

func TestAProgramThatAnswersAndDoesNotExitPasses(t *testing.T) {
	defer func(grace time.Duration) { exitGrace = grace }(exitGrace)
	exitGrace = time.Millisecond
	if r := runScript(t.Context(), t, "echo {}; sleep 600", func() {}); r.Failure != nil || r.ExitCode != 0 {
		t.Errorf("after the grace: %+v", r.Failure)
	}
	exitGrace = time.Hour
	ctx, cancel := context.WithCancel(t.Context())
	if r := runScript(ctx, t, "echo {}; sleep 600", cancel); r.Failure != nil {
		t.Errorf("at the step's timeout: %+v", r.Failure)
	}
}

func TestAnOldProgramIsNamedAsTheCause(t *testing.T) {
	for version, old := range map[string]bool{"1.9.12": true, "1.10.0": false, "0.0.0": false, "dev": false} {
		script := `[ "$1" = --version ] && echo agent ` + version + ` && exit; echo unknown flag >&2; exit 2`
		f := runScript(t.Context(), t, script, nil).Failure
		if f == nil || f.Class != executor.Setup || strings.Contains(f.Message, "too old") != old {
			t.Errorf("%s: %+v", version, f)
		}
	}
}
