package loop_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

// Checking slowValue against slowSchema takes time that doubles with each of its 40 levels, up to the limit on
// references. The long text raises that limit, to a minute's work or more.
const slowSchema = `{"type": "object", "unevaluatedProperties": true, "properties": {"c": {"$ref": "#/$defs/n"}},
"$defs": {"n": {"oneOf": [{"properties": {"c": {"$ref": "#/$defs/n"}}}, {"properties": {"c": {"$ref": "#/$defs/n"}}}]}}}`

var slowValue = `{"text":"` + strings.Repeat("x", 1<<20) + `","c":` + strings.Repeat(`{"c":`, 40) + "{}" + strings.Repeat("}", 41)

// slowSite has slow.json, value.json, and used.loop.yaml, whose input is the slow schema.
func slowSite(t *testing.T, text string) (*site, *spec.Loop) {
	t.Parallel()
	s := newSite(t)
	s.write("slow.json", slowSchema)
	s.write("value.json", slowValue)
	s.write("used.loop.yaml", "input: slow.json\nsteps: [{id: a, run: 'true'}]")
	l, err := spec.Parse(filepath.Join(s.Dir, "test.loop.yaml"), text)
	must(t, err)
	return s, l
}

var errSignal = errors.New("a signal")

func signalAfter(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeoutCause(t.Context(), d, errSignal)
	t.Cleanup(cancel)
	return ctx
}

func TestATimeoutEndsTheCheckOfAFile(t *testing.T) {
	s, l := slowSite(t, "steps: [{id: a, prompt: x, attempts: 1, timeout: 100ms, contract: [{file: value.json, schema: slow.json}]}]")
	s.agent(executor.Capabilities{}, func(context.Context, executor.Request) executor.Result {
		return executor.Result{Text: "done"}
	})
	result, err := s.Run(t.Context(), l, loop.Options{}, loop.Drive{})
	must(t, err)
	s.expect(result, journal.NeedsHuman, "timed out after 100ms")
}

func TestASignalEndsACheckAndIsNoResult(t *testing.T) {
	for name, text := range map[string]string{
		"file": "steps: [{id: a, run: 'true', contract: [{file: value.json, schema: slow.json}]}]",
		"with": "input: {v: {type: object}}\nsteps: [{id: a, uses: used.loop.yaml, with: '${{ input.v }}'}]",
	} {
		t.Run(name, func(t *testing.T) {
			s, l := slowSite(t, text)
			var o loop.Options
			if name == "with" {
				o.Input = []byte(`{"v":` + slowValue + "}")
			}
			plan, err := s.Plan(l, o)
			must(t, err)
			run, err := plan.Start()
			must(t, err)
			result, err := run.Drive(signalAfter(t, 200*time.Millisecond), loop.Drive{})
			must(t, err)
			if result.Status != journal.Interrupted || len(s.records(result, journal.TypeContract)) > 0 {
				t.Errorf("the run is %s: %s", result.Status, result.Decision.Summary)
			}
		})
	}
}

func TestASignalEndsTheCheckOfTheInput(t *testing.T) {
	s, l := slowSite(t, "input: slow.json\nsteps: [{id: a, run: 'true'}]")
	if _, err := s.Run(signalAfter(t, 0), l, loop.Options{Input: []byte(slowValue)}, loop.Drive{}); !errors.Is(err, errSignal) {
		t.Errorf("got %.300v", err)
	}
}

func TestASignalEndsTheCheckOfAnApproval(t *testing.T) {
	s, l := slowSite(t, "steps: [{id: a, ask: x, output: slow.json}]")
	_, err := s.Run(t.Context(), l, loop.Options{}, loop.Drive{})
	must(t, err)
	s.Interrupt = signalAfter(t, 0)
	answer := &journal.Answer{Verdict: journal.Approve, Output: []byte(slowValue)}
	if _, err := s.Resume("last", loop.Resume{Answer: answer}); !errors.Is(err, errSignal) {
		t.Errorf("got %.300v", err)
	}
}
