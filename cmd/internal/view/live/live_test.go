package live

import (
	"context"
	"regexp"
	"strings"
	"testing"

	"github.com/clipperhouse/displaywidth"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

// noisy is a scripted agent whose tool call would clear a screen.
type noisy struct{}

func (noisy) Capabilities() executor.Capabilities {
	return executor.Capabilities{Tokens: true, Cost: true}
}

func (noisy) Run(_ context.Context, req executor.Request) executor.Result {
	usage := executor.Usage{InputTokens: 1500}
	req.Progress(executor.Progress{Tool: "Bash 日本語\x1b[2J\r\nrm", Usage: &usage})
	usage.CostUSD = new(0.25)
	return executor.Result{Text: "done", Usage: usage}
}

// watch runs a loop, and calls after with every record and piece of news that p has been given.
func watch(t *testing.T, show func(*spec.Loop) *Progress, after func(*Progress)) {
	l, err := spec.Parse("fix.loop.yaml", `
budget: {usd: 5}
steps:
  - id: items
    each: {in: 1..3}
    steps: [{id: draft, prompt: p, skills: [review], contract: [{assert: attempt == 2}]}]
  - {id: ship, ask: Ship it}
`)
	if err != nil {
		t.Fatal(err)
	}
	p, project := show(
		l,
	), &loop.Project{
		Dir:       t.TempDir(),
		Home:      t.TempDir(),
		Executors: map[string]executor.Executor{"agent": noisy{}},
	}
	_, err = project.Run(t.Context(), l, loop.Options{}, loop.Drive{
		OnRecord:   func(r journal.Record) { p.Record(r); after(p) },
		OnProgress: func(address string, news executor.Progress) { p.Progress(address, news); after(p) },
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryFrameFitsItsWindowAndIsHarmless(t *testing.T) {
	var wide strings.Builder
	watch(t, func(l *spec.Loop) *Progress { return NewInset(false, l) }, func(p *Progress) {
		for _, size := range [][2]int{{1, 1}, {12, 3}, {39, 5}, {79, 23}, {159, 50}} {
			lines := p.Lines(size[0], size[1])
			for _, line := range lines {
				if len(lines) > size[1] || displaywidth.String(line) > size[0] ||
					strings.ContainsAny(line, "\x1b\r\n") {
					t.Fatalf("in %v: %q", size, lines)
				}
			}
		}
		wide.WriteString(strings.Join(p.Lines(159, 50), "\n") + "\n")
	})
	for _, want := range []string{`\[0\] 1 .*1\.5k.*agent`, `attempt 2|2/2`, `review ✓`, `↳ Bash 日本語`, `9k tokens · \$1\.50 of \$5\.00`, `\? ship`} {
		if !regexp.MustCompile(want).MatchString(wide.String()) {
			t.Errorf("no frame shows %s:\n%s", want, wide.String())
		}
	}
}

func TestAPipeGetsOnePlainLineForEachEvent(t *testing.T) {
	var out strings.Builder
	watch(t, func(l *spec.Loop) *Progress { return NewProgress(&out, view.Terminal{}, l, nil) }, func(*Progress) {})
	// The run, the block and the question, and for each of six attempts its start, its tool call and its end.
	if text := out.String(); strings.Count(text, "\n") != 3+6*3 || strings.ContainsAny(text, "\x1b\r") {
		t.Errorf("got:\n%s", text)
	}
}

func TestALongEachShowsItsCountsAndItsFirstFailures(t *testing.T) {
	l, err := spec.Parse("many.loop.yaml", `
steps:
  - id: items
    each: {in: 1..12}
    allowFailure: true
    steps: [{id: draft, prompt: p, attempts: 1, contract: [{assert: item <= 7}]}]
`)
	if err != nil {
		t.Fatal(err)
	}
	p := NewInset(false, l)
	project := &loop.Project{Dir: t.TempDir(), Home: t.TempDir(), Executors: map[string]executor.Executor{"agent": noisy{}}}
	if _, err = project.Run(t.Context(), l, loop.Options{}, loop.Drive{OnRecord: p.Record}); err != nil {
		t.Fatal(err)
	}
	frame := strings.Join(p.Lines(120, 50), "\n")
	items := strings.Join(regexp.MustCompile(`. \[\d+\]`).FindAllString(frame, -1), ", ")
	if !regexp.MustCompile(`18k +\$3\.00 +7/12 done · 5 failed`).MatchString(frame) || items != "✗ [7], ✗ [8], ✗ [9]" {
		t.Errorf("got:\n%s", frame)
	}
}
