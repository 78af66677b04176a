// Package live shows a run in a terminal as it goes: as a tree that is redrawn, or as one plain line per event.
package live

import (
	"io"
	"sync"
	"time"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
)

// Progress shows one run. It has a tree or a plain log.
type Progress struct {
	color  bool
	screen *view.Screen

	// mu is never held while the tree is written, so a terminal that is stuck holds up no run.
	mu    sync.Mutex
	tree  *tree
	plain *plain
	past  []journal.Record
}

// NewProgress starts to show a run of l. Past holds the records that earlier
// drivers wrote; those that are then given to Record too count once.
func NewProgress(w io.Writer, t view.Terminal, l *spec.Loop, past []journal.Record) *Progress {
	p := &Progress{color: t.Color, past: past}
	if t.Live {
		p.tree = newTree(l)
		p.screen = view.NewScreen(w, t, p.Lines)
	} else {
		p.plain = &plain{w: w, color: t.Color}
	}
	return p
}

// NewInset follows a run of l for a screen that shows several. It draws nothing itself.
func NewInset(color bool, l *spec.Loop) *Progress { return &Progress{color: color, tree: newTree(l)} }

// Lines returns the tree, in at most that many columns and lines.
func (p *Progress) Lines(width, height int) (lines []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tree.timeline.Meta == nil {
		return nil
	}
	for _, line := range p.tree.draw(time.Now(), width, height) {
		lines = append(lines, line.Paint(p.color))
	}
	return lines
}

// Record takes the run's next record.
func (p *Progress) Record(r journal.Record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := 0; i < len(p.past) && p.past[i].Seq < r.Seq; i++ {
		if p.tree != nil {
			p.tree.add(&p.past[i])
		} else {
			p.plain.timeline.Add(&p.past[i])
		}
	}
	p.past = nil
	if p.tree != nil {
		p.tree.add(&r)
	} else {
		p.plain.record(&r)
	}
}

// Progress takes news of the running attempt at address.
func (p *Progress) Progress(address string, news executor.Progress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tree != nil {
		p.tree.progress(address, news)
	} else {
		p.plain.progress(address, news)
	}
}

// Suspend leaves the tree on the screen and stops drawing, so that a question can be put below it.
func (p *Progress) Suspend() (resume func()) {
	if p.screen == nil {
		return func() {}
	}
	return p.screen.Suspend()
}

// Close leaves the tree on the screen as the run left it. Calling it again does nothing.
func (p *Progress) Close() {
	if p.screen != nil {
		p.screen.Close()
	}
}
