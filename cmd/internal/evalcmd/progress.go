package evalcmd

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/trace"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/cmd/internal/view/live"
	"github.com/vernier-loops/vernier/eval"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// progress shows an eval as it goes: live, with the step tree
// of each running trial, or as one plain line per event. It also exports traces.
type progress struct {
	w       io.Writer
	color   bool
	screen  *view.Screen
	began   time.Time
	budget  journal.Budget
	exports sync.WaitGroup

	mu      sync.Mutex
	running map[int]*runningTrial
	// report has the counts so far of each variant, and what all have spent. Nothing else of it is kept current.
	report *eval.Report
	done   int
}

// A runningTrial has no tree and no exporter until it has a run on this machine.
type runningTrial struct {
	label    string
	tree     *live.Progress
	exporter *trace.Exporter
}

// progressOutput returns where progress goes, which under --quiet is nowhere.
func progressOutput(app *cli.App) (io.Writer, view.Terminal) {
	if app.Quiet {
		return io.Discard, view.Terminal{}
	}
	return app.Err, app.Terminal()
}

func newProgress(w io.Writer, t view.Terminal, soFar *eval.Report, budget journal.Budget) *progress {
	p := &progress{
		w:       w,
		color:   t.Color,
		began:   time.Now(),
		budget:  budget,
		running: map[int]*runningTrial{},
		report:  soFar,
	}
	for _, v := range p.report.Variants {
		p.done += v.Trials
	}
	if t.Live {
		p.screen = view.NewScreen(w, t, p.draw)
	}
	return p
}

func (p *progress) watch() eval.Watch {
	return eval.Watch{OnStatus: p.status, OnStart: p.started, OnEnd: p.ended}
}

// logf prints a line, unless the live view is shown.
func (p *progress) logf(format string, args ...any) {
	if p.screen == nil {
		fmt.Fprintln(p.w, view.Line(fmt.Sprintf(format, args...)))
	}
}

func (p *progress) status(t eval.Trial, text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running[t.Index] = &runningTrial{label: t.Label() + " · " + text}
}

func (p *progress) started(t eval.Trial, run *loop.Run) loop.Drive {
	p.mu.Lock()
	defer p.mu.Unlock()
	tree, exporter := live.NewInset(p.color, run.Loop()), trace.FromEnv()
	p.running[t.Index] = &runningTrial{t.Label(), tree, exporter}
	p.logf("%s started as run %s", t.Label(), run.ID())
	return loop.Drive{OnProgress: tree.Progress, OnRecord: func(r journal.Record) {
		tree.Record(r)
		exporter.Record(r)
		if r.Wait != nil && !r.Reused {
			p.mu.Lock()
			defer p.mu.Unlock()
			wait := view.Duration(view.Millis(r.Wait.DurationMs))
			p.logf("%s waits %s: %s", t.Label(), wait, firstLine(r.Wait.Reason))
		}
	}}
}

func (p *progress) ended(o eval.Outcome) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t := p.running[o.Index]; t != nil {
		p.exports.Go(func() { _ = t.exporter.Close() }) // A warning for each trial would hide the eval's own lines.
	}
	delete(p.running, o.Index)
	if o.RunID == "" {
		return
	}
	p.count(o)
	result := string(o.Result)
	if why := firstLine(o.Why); why != "" {
		result += ": " + why
	}
	p.logf("[%d/%d] %s %s", p.done, p.report.Planned, o.Label(), result)
}

func (p *progress) count(o eval.Outcome) {
	if o.Result != eval.Interrupted {
		p.done++
	}
	spent := &p.report.Spent
	spent.Tokens += o.Usage.Tokens + o.Judge.Tokens
	spent.CostUSD += o.Usage.CostUSD + o.Judge.CostUSD
	spent.Unpriced += o.Usage.Unpriced + o.Judge.Unpriced
	for i := range p.report.Variants {
		v := &p.report.Variants[i]
		if v.Name != o.Variant || v.Executor != o.Executor || !o.Result.Scored() {
			continue
		}
		v.Trials++
		if o.Result == eval.Passed {
			v.Passed++
		}
	}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return view.Shorten(view.Uncolored(line), 200)
}

// headline sets what has been spent beside the budget.
func (p *progress) headline() string {
	spent, b := p.report.Spent, p.budget
	tokens := view.Tokens(spent.Tokens)
	if b.Tokens > 0 {
		tokens += " of " + view.Tokens(b.Tokens)
	}
	cost := view.Cost(spent.CostUSD, spent.Unpriced)
	if b.USD > 0 {
		cost += " of " + view.USD(b.USD)
	}
	elapsed := view.Duration(time.Since(p.began).Truncate(time.Second))
	if b.TimeMs > 0 {
		elapsed += " of " + view.Duration(view.Millis(b.TimeMs))
	}
	return fmt.Sprintf("%d of %d trials · %s tokens · %s · %s", p.done, p.report.Planned, tokens, cost, elapsed)
}

func (p *progress) draw(width, height int) (lines []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	add := func(style view.Style, text string) {
		lines = append(lines, style.Paint(p.color, view.Shorten(view.Line(text), width)))
	}
	add(view.Bold, p.headline())
	for _, v := range p.report.Variants {
		add(view.Plain, fmt.Sprintf("%d/%d passed · %s", v.Passed, v.Trials, v.Label()))
	}
	// Three lines have room for the running step, its skills and its tool call.
	treeHeight := min((height-len(lines))/max(len(p.running), 1)-1, 3)
	for _, index := range slices.Sorted(maps.Keys(p.running)) {
		t := p.running[index]
		if t.tree == nil {
			add(view.Dim, "▸ "+t.label)
			continue
		}
		add(view.Cyan, "▸ "+t.label)
		if treeHeight > 0 && width > 8 {
			for _, line := range t.tree.Lines(width-2, treeHeight) {
				lines = append(lines, "  "+line)
			}
		}
	}
	return lines[:min(len(lines), height)]
}

// close leaves the last frame on the screen.
func (p *progress) close() {
	if p.screen != nil {
		p.screen.Close()
	}
	p.exports.Wait()
}
