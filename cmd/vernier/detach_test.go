package main

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/cmd/internal/app"
)

func TestACallerWithNoTerminalStartsADetachedRun(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "VERNIER_HOME"} {
		t.Setenv(name, t.TempDir())
	}
	writeText(t, filepath.Join(dir, "loops", "say.loop.yaml"),
		`{input: {word: string}, steps: [{id: a, run: "true"}], returns: "${{ input.word }}"}`)
	program, err := exec.LookPath("vernier")
	if err != nil {
		t.Fatal(err)
	}
	start := func(input string) (string, error) {
		args := []string{"run", "--input-file", "-", "--", "say"}
		return app.DetachQuietly(t.Context(),
			app.Command{Program: program, Args: args, Dir: dir, Stdin: strings.NewReader(input)})
	}

	_, err = start(`{}`)
	if refused, ok := errors.AsType[*app.Refused](err); !ok || refused.Type != "input" {
		t.Errorf("a bad input gave %v", err)
	}
	id, err := start(`{"word": "hello"}`)
	if err != nil {
		t.Fatal(err)
	}
	watch := exec.Command(program, "watch", id, "--quiet")
	watch.Dir = dir
	if out, err := watch.CombinedOutput(); err != nil || !strings.Contains(string(out), "\nhello\n") {
		t.Errorf("watch gave %v:\n%s", err, out)
	}
}
