package web

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/cmd/internal/app"
	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

// expect sends a request, and wants a status and some text in the answer.
func (s *site) expect(path, body string, status int, part string) string {
	s.Helper()
	got, text := s.ask(path, body, nil)
	if got != status || !strings.Contains(text, part) {
		s.Errorf("%s %s: %d %s\nwant %d with %s", path, body, got, text, status, part)
	}
	return text
}

func (s *site) runToItsEnd(text string) *loop.Result {
	l, err := spec.Parse("a.loop.yaml", text)
	check(s.T, err)
	result, err := s.project.Run(s.Context(), l, loop.Options{}, loop.Drive{})
	check(s.T, err)
	return result
}

func TestOnlyTheProjectsOwnLoopsAreStarted(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	s := newSite(t)
	const text = `{input: {n: integer}, steps: [{id: a, run: "true"}]}`
	own, other := filepath.Join(s.project.Dir, "loops/own.loop.yaml"), filepath.Join(s.project.Dir, "other.loop.yaml")
	check(t, os.Mkdir(filepath.Dir(own), 0o755))
	check(t, os.WriteFile(own, []byte(text), 0o644))
	check(t, os.WriteFile(other, []byte(text), 0o644))
	check(t, os.WriteFile(filepath.Join(s.project.Dir, "vernier.config.json"), []byte("{}"), 0o644))
	c, err := config.Load(s.project.Dir, "")
	check(t, err)
	var commands []string
	s.options.Reload = func() (*config.Config, error) { return c, nil }
	s.options.Detach = func(_ context.Context, command app.Command) (string, error) {
		input, err := io.ReadAll(command.Stdin)
		commands = append(commands, fmt.Sprint(command.Args, " ", string(input)))
		return "own-1", err
	}

	s.expect("/api/loops", "", http.StatusOK, `"properties":{"n":{"type":"integer"}}`)
	for _, name := range []string{other, "other", "./other.loop.yaml", own, "--failed=last", text, ""} {
		s.expect("/api/runs", fmt.Sprintf(`{"loop": %q}`, name), http.StatusNotFound, "none of the project's loops")
	}
	s.expect("/api/runs", `{"loop": "own", "setup": "true"}`, http.StatusBadRequest, "unknown field")
	s.expect("/api/runs", `{"loop": "own", "input": {"n": 12345678901234567891}, "worktree": true}`,
		http.StatusOK, `{"runId":"own-1"}`)
	want := fmt.Sprintf(`[run --input-file - --worktree -- %s] {"n": 12345678901234567891}`, own)
	if !slices.Equal(commands, []string{want}) {
		t.Errorf("it started %q", commands)
	}
}

func TestARunIsToldAndCancelled(t *testing.T) {
	s := newSite(t)
	_, finish := s.start()
	finish()
	s.expect("/api/needs", "", http.StatusOK, `{"runs":1}`)
	s.expect("/api/runs/last/tell", `{"text": " "}`, http.StatusBadRequest, "empty")
	s.expect("/api/runs/last/tell", `{"text": "Hurry", "step": "ship"}`, http.StatusBadRequest, "no agent")
	s.expect("/api/runs/last/tell", `{"text": "Hurry", "step": "draft"}`, http.StatusOK, `"note":1`)
	s.expect("/api/runs/last/cancel", "{}", http.StatusOK, `"status":"stopped"`)
	s.expect("/api/runs/last/cancel", "{}", http.StatusConflict, "already stopped")
	s.expect("/api/needs", "", http.StatusOK, `{"runs":0}`)
}

func TestARaiseMustBeAboveTheLimitAndWhatIsSpent(t *testing.T) {
	v := &runView{Budget: journal.Budget{USD: 1, Tokens: 100}, Gates: []gate{{Gate: loop.Gate{Budget: "usd"}}}}
	v.spent.USD = 1.5
	for text, ok := range map[string]bool{
		"usd=0.5": false, "usd=1.2": false, "usd=1.5": false, "usd=1.51": true, "usd=0": true, "usd=2,tokens=5": true,
	} {
		var raised loop.Budget
		check(t, raised.Set(text))
		if err := checkRaise(raised, v); (err == nil) != ok {
			t.Errorf("%s gives %v", text, err)
		}
	}
}

func TestAnArtifactWithASecretIsMaskedOrWithheldAndNeverSavedWithItsMask(t *testing.T) {
	s := newSite(t)
	s.project.ExtraEnv = []string{"A_TOKEN=first-value"}
	result := s.runToItsEnd(`
steps:
  - {id: a, run: 'printf "key %s-value" first > "$VERNIER_ARTIFACTS/plan.md"', artifacts: [plan.md]}
  - {id: b, ask: "Go?", edit: plan.md}`)
	var shown artifactView
	text := s.expect("/api/runs/last/artifact?name=plan.md", "", http.StatusOK, "key [secret:A_TOKEN]")
	check(t, json.Unmarshal([]byte(text), &shown))
	edit := fmt.Sprintf(`{"gate": %d, "was": %q, "text": %q}`, result.Gates[0].Seq, shown.Sum, shown.Text+"!")
	s.expect("/api/runs/last/artifact", edit, http.StatusConflict, "holds a secret")
	s.expect("/api/runs/last/artifact", `{"gate": 1}`, http.StatusConflict, "no question offers")
	s.expect("/api/runs/last/artifact?name=../journal.jsonl", "", http.StatusBadRequest, "refused")
	s.expect("/api/runs/last/output?name=artifacts/plan.md", "", http.StatusNotFound, "refused")

	s.project.ExtraEnv = []string{"A_TOKEN=second-value"}
	if saved := fmt.Sprint(s.saved(result.RunID)); strings.Contains(saved, "first-value") ||
		!strings.Contains(saved, "this artifact is not shown") {
		t.Errorf("without the value, a saved page has %s", saved)
	}
}

func TestWhatWasUndoneIsShownAndMasked(t *testing.T) {
	s := newSite(t)
	s.project.ExtraEnv = []string{"A_TOKEN=first-value"}
	s.runToItsEnd(`
steps:
  - {id: a, run: 'printf "%s-value\n" first > stray; echo kept > mine', writes: [mine], outOfScope: revert}`)
	for _, address := range []string{"", "a%231"} {
		var p patch
		check(t, json.Unmarshal([]byte(s.expect("/api/runs/last/diff?address="+address, "", http.StatusOK, "")), &p))
		if p.Undone == nil || p.Undone.Total.Files != 1 || !strings.Contains(p.Undone.Text, "+[secret:A_TOKEN]") ||
			p.Total.Files != 1 || !strings.Contains(p.Text, "+kept") {
			t.Errorf("at %q the diff is %+v, and undone is %+v", address, p, p.Undone)
		}
	}
}

func TestOutputIsReadInWholeCharactersAndFromItsEnd(t *testing.T) {
	dir := t.TempDir()
	long := strings.Repeat("line\n", maxOutput)
	for _, c := range []struct {
		file string
		from int64
		want output
	}{
		{"añ€"[:5], 0, output{"añ", 0, 3}},
		{"añ€", 3, output{"€", 3, 6}},
		{"abc", 9, output{"", 3, 3}},
		{long, 0, output{long[:maxOutput/5*5], int64(len(long) - maxOutput/5*5), int64(len(long))}},
	} {
		check(t, os.WriteFile(filepath.Join(dir, "out"), []byte(c.file), 0o600))
		got, err := readOutput(dir, "out", c.from)
		check(t, err)
		if *got != c.want {
			t.Errorf("%.9q from %d gives %.9q from %d to %d", c.file, c.from, got.Text, got.From, got.Next)
		}
	}
}
