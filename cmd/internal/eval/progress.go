package eval

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vernier-loops/vernier/cmd/internal/trace"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/cmd/internal/view/live"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// Progress shows an eval as it goes: live, with the step tree
// of each running trial, or as one plain line per event. It also exports traces.
type Progress struct {
	w      io.Writer
	color  bool
	design *Design
	screen *view.Screen
	began  time.Time

	mu      sync.Mutex
	running map[int]*watched
	rates   map[string]*Rate
	rows    []string
	done    int
	spent   Usage
	exports sync.WaitGroup
}

type watched struct {
	label    string
	tree     *live.Progress
	exporter *trace.Exporter
}

// NewProgress starts to show an eval that has these outcomes so far.
func NewProgress(w io.Writer, t view.Terminal, d *Design, past []Outcome) *Progress {
	p := &Progress{
		w:       w,
		color:   t.Color,
		design:  d,
		began:   time.Now(),
		running: map[int]*watched{},
		rates:   map[string]*Rate{},
	}
	before := d.Report(past)
	for _, v := range before.Variants {
		p.rows, p.rates[v.Label()], p.done = append(p.rows, v.Label()), &v.PassRate, p.done+v.Trials
	}
	if p.spent = before.Spent; t.Live {
		p.screen = view.NewScreen(w, t, p.draw)
	}
	return p
}

func (p *Progress) say(format string, args ...any) {
	if p.screen == nil {
		fmt.Fprintln(p.w, view.Line(fmt.Sprintf(format, args...)))
	}
}

// Doing shows a few words for a trial whose steps cannot be seen from here.
func (p *Progress) Doing(t Trial, what string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running[t.Index] = &watched{label: t.Label() + " · " + what}
}

// started returns how the trial's run is to be watched.
func (p *Progress) started(t Trial, run *loop.Run) loop.Drive {
	p.mu.Lock()
	defer p.mu.Unlock()
	tree, exporter := live.NewInset(p.color, run.Loop()), trace.FromEnv()
	p.running[t.Index] = &watched{t.Label(), tree, exporter}
	p.say("%s started as run %s", t.Label(), run.ID())
	return loop.Drive{OnProgress: tree.Progress, OnRecord: func(r journal.Record) {
		tree.Record(r)
		exporter.Record(r)
		if r.Wait != nil && !r.Reused {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.say("%s waits %s: %s", t.Label(), view.Duration(millis(r.Wait.DurationMs)), firstLine(r.Wait.Reason))
		}
	}}
}

// ended takes an outcome, which has no RunID if its run could not start.
func (p *Progress) ended(o Outcome) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w := p.running[o.Index]; w != nil {
		p.exports.Go(func() { _ = w.exporter.Close() }) // A warning for each trial would drown the eval.
	}
	if delete(p.running, o.Index); o.RunID == "" {
		return
	}
	if p.spent = p.spent.plus(o.Usage).plus(o.Judge); o.Result != Interrupted {
		p.done++
	}
	if o.Result.Scored() {
		p.rates[label(o.Variant, o.Executor)].add(o.Result == Passed)
	}
	p.say(
		"[%d/%d] %s %s",
		p.done,
		p.design.Rounds*len(p.design.Cells),
		o.Label(),
		strings.TrimSuffix(string(o.Result)+": "+firstLine(o.Why), ": "),
	)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return view.Shorten(view.Uncolored(line), 200)
}

func millis(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }

func (p *Progress) draw(width, height int) (lines []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	add := func(style view.Style, format string, args ...any) {
		lines = append(lines, style.Paint(p.color, view.Shorten(view.Line(fmt.Sprintf(format, args...)), width)))
	}
	b := p.design.Budget
	against := func(spent string, limited bool, limit string) string {
		if limited {
			return spent + " of " + limit
		}
		return spent
	}
	add(
		view.Bold,
		"%d of %d trials · %s tokens · %s · %s",
		p.done,
		p.design.Rounds*len(p.design.Cells),
		against(view.Tokens(p.spent.Tokens), b.Tokens > 0, view.Tokens(b.Tokens)),
		against(view.Cost(p.spent.CostUSD, p.spent.Unpriced), b.USD > 0, view.USD(b.USD)),
		against(view.Duration(time.Since(p.began).Truncate(time.Second)), b.TimeMs > 0,
			view.Duration(millis(b.TimeMs))),
	)
	for _, name := range p.rows {
		add(view.Plain, "%d/%d passed · %s", p.rates[name].Count, p.rates[name].Of, name)
	}
	// Three lines have room for the running step, its skills and its tool call.
	each := min((height-len(lines))/max(len(p.running), 1)-1, 3)
	for _, index := range slices.Sorted(maps.Keys(p.running)) {
		w := p.running[index]
		if w.tree == nil {
			add(view.Dim, "▸ %s", w.label)
			continue
		}
		if add(view.Cyan, "▸ %s", w.label); each > 0 && width > 8 {
			for _, line := range w.tree.Lines(width-2, each) {
				lines = append(lines, "  "+line)
			}
		}
	}
	return lines[:min(len(lines), height)]
}

// Close leaves the last frame on the screen.
func (p *Progress) Close() {
	if p.screen != nil {
		p.screen.Close()
	}
	p.exports.Wait()
}
