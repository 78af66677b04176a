package spec_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/loop/spec"
)

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// At this rate a file of 4 MiB keeps 256 MiB. cmd/internal/bench/sizes.sh measures whole processes.
func TestALoadedLoopKeepsAtMost64BytesForEachOfItsFile(t *testing.T) {
	for name, c := range map[string][3]string{
		"commands":    {"steps: [", "{id: %x,run: x},", "]"},
		"references":  {"steps: [{id: z,run: x},", "{id: %x,run: x,if: steps.z.ok},", "]"},
		"schemas":     {"steps: [", "{id: %x,run: x,output: {a%[1]x: string}},", "]"},
		"defaults":    {`defaults: {env: {A: "${{hint}}", B: b}, contract: [{run: x}, {run: y}]}` + "\nsteps: [", "{id: %x,run: x},", "]"},
		"expressions": {`steps: [{id: a,ask: "`, "${{%d}}", `"}]`},
	} {
		text := []byte(c[0])
		for i := 256; len(text) < 16<<10; i++ {
			text = fmt.Appendf(text, c[1], i)
		}
		l := parse(t, string(text)+c[2])
		with := liveBytes()
		runtime.KeepAlive(l)
		if kept := (with - liveBytes()) / len(text); kept > 64 || kept < 1 {
			t.Errorf("%s: %d bytes for each", name, kept)
		}
	}
}

func TestASharedDefaultIsCheckedForEachStep(t *testing.T) {
	const defaults = "defaults: {env: {A: '${{ steps.a.text }}'}}\n"
	_, err := spec.Parse("a.loop.yaml", defaults+`steps:
- {id: p, parallel: true, steps: [{id: own, steps: [{id: a, ask: x}, {id: b, run: x}]}, {id: c, run: x}]}`)
	if err == nil || !strings.Contains(err.Error(), `step "a" runs at the same time`) {
		t.Errorf("got %v", err)
	}
}

func TestASharedDefaultReadsTheRepeatAroundEachStep(t *testing.T) {
	l := parse(t, `defaults: {env: {A: '${{ previous.a.text }}'}}
steps:
- id: outer
  repeat: {max: 2}
  steps:
  - {id: inner, repeat: {max: 2}, steps: [{id: a, run: x}]}
  - {id: b, run: x}`)
	env := spec.Env{Previous: func(repeat, _ string) spec.StepValue { return spec.StepValue{Text: repeat} }}
	outer := l.Steps[0]
	equal(t, must(outer.Steps[0].Steps[0].Env[0].Value.Render(env)), "inner")
	equal(t, must(outer.Steps[1].Env[0].Value.Render(env)), "outer")
}
