package command_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/command"
	"github.com/vernier-loops/vernier/executor/executortest"
)

func shell(script string) executor.Settings {
	return executor.Settings{Command: []string{"sh", "-c"}, Args: []string{script}}
}

func TestThePromptGoesInAndTheAnswerComesOut(t *testing.T) {
	s := executortest.NewStep(t)
	s.Put("sub/marker", "")
	s.Prompt, s.Dir, s.Env = "/start $(date)\n", s.Path("sub"), []string{"B=step"}
	settings := shell(`cat; echo "$A $B $VERNIER_MODEL $(ls)"; echo noise >&2`)
	settings.Env, settings.Model = map[string]string{"A": "settings", "B": "settings"}, "m"
	result := s.Pass(command.New(settings))
	if want := "/start $(date)\nsettings step m marker"; result.Text != want || s.Answer() != want+"\n" ||
		result.Usage.CostUSD != nil {
		t.Errorf("got %+v, and %q as Final", result, s.Answer())
	}
}

func TestALongAnswerIsWholeOnlyInFinal(t *testing.T) {
	s := executortest.NewStep(t)
	s.Prompt = strings.Repeat("x", 3<<20)
	result := s.Pass(command.New(shell("cat")))
	if !result.Truncated || len(result.Text) > executor.MaxText || s.Answer() != s.Prompt {
		t.Errorf("Truncated = %t, with %d bytes of Text and %d of Final",
			result.Truncated, len(result.Text), len(s.Answer()))
	}
}

func TestAFailureCarriesTheTailOfStderr(t *testing.T) {
	settings := shell(
		`echo first >&2; yes noise | head -n 9000 >&2; printf '\033[31mlast: 401 for %s\n' "$ACCESS" >&2; exit 3`,
	)
	settings.Env = map[string]string{"ACCESS": "open-sesame"}
	result := executortest.NewStep(t).Run(t.Context(), command.New(settings))
	f := result.Failure
	if f == nil || f.Class != executor.Failed || result.ExitCode != 3 || len(f.Message) > 2000 ||
		!strings.HasPrefix(
			f.Message, "sh exited with code 3: …",
		) || !strings.HasSuffix(f.Message, "\nlast: 401 for $ACCESS") {
		t.Errorf("got %+v", f)
	}
}

func TestAProgramThatCannotStartIsASetupFailure(t *testing.T) {
	s := executortest.NewStep(t)
	for want, words := range map[string][]string{
		"names no program": nil, "not on the PATH": {"no-such-agent"}, "no such file": {s.Path("absent")}, "permission denied": {s.Path("README.md")},
	} {
		e := command.New(executor.Settings{Command: words})
		_, err := e.Locate()
		if f := s.Run(t.Context(),
			e).Failure; err == nil || f == nil || f.Class != executor.Setup || f.Message != err.Error() ||
			!strings.Contains(f.Message, want) {
			t.Errorf("%q: Locate gives %v, and Run %+v", words, err, f)
		}
	}
}

func TestItEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if f := executortest.NewStep(
		t,
	).Run(ctx,
		command.New(shell("sleep 600"))).Failure; f == nil ||
		!strings.Contains(f.Message, "deadline") {
		t.Errorf("got %+v", f)
	}
}

func TestVersionRunsNothing(t *testing.T) {
	s := executortest.NewStep(t)
	version, err := command.New(
		executor.Settings{Command: []string{"sh", "-c", `touch "$0"`, s.Path("ran")}},
	).Version(
		t.Context(),
	)
	if version != "" || err != nil || s.Has("ran") {
		t.Errorf("got %q, %v; ran: %t", version, err, s.Has("ran"))
	}
}

func TestNoAgentGetsAFlagThatBypassesItsPermissions(t *testing.T) {
	for _, args := range []string{
		"--dangerously-skip-permissions", "--permission-mode bypassPermissions", "--dangerously-bypass-approvals-and-sandbox",
		`-c sandbox_mode="danger-full-access"`, "--yolo", "--approval-mode=yolo", "--trust-all-tools",
	} {
		s, e := executortest.NewStep(
			t,
		), command.New(
			executor.Settings{Command: []string{"sh", "-c", "touch ran"}, Args: strings.Fields(args)},
		)
		_, err := e.Locate()
		if result := s.Run(t.Context(),
			e); err == nil || result.Failure == nil || result.Failure.Class != executor.Setup ||
			s.Has("ran") {
			t.Errorf("%s: %v, %+v", args, err, result)
		}
	}
}
