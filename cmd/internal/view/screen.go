package view

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

// Terminal describes where progress goes.
type Terminal struct {
	// Live says that it is a terminal that can be redrawn, with a person at it.
	Live, Color bool
	// Width and Height give the window's size now. They are called only if Live.
	Width, Height func() int
}

// FrameTime is the time between two frames.
const FrameTime = 100 * time.Millisecond

// Screen redraws a few lines at the foot of a terminal.
//
// Between frames the cursor rests on an empty line above them. So a resize that
// rewraps the old frame cannot make it lose its place, and the echo of ^C or a
// warning from elsewhere lands on a line of its own.
type Screen struct {
	w        io.Writer
	terminal Terminal
	draw     func(width, height int) []string
	stop     chan struct{}

	mu                sync.Mutex
	shown             string
	suspended, closed bool
}

// NewScreen calls draw ten times a second. Its lines must be harmless, and fit the size that it is given.
func NewScreen(w io.Writer, t Terminal, draw func(width, height int) []string) *Screen {
	s := &Screen{w: w, terminal: t, draw: draw, stop: make(chan struct{})}
	go func() {
		ticker := time.NewTicker(FrameTime)
		defer ticker.Stop()
		for {
			select {
			case <-s.stop:
				return
			case <-ticker.C:
				s.mu.Lock()
				s.paint(false)
				s.mu.Unlock()
			}
		}
	}()
	return s
}

func size(measure func() int, fallback int) int {
	if measure != nil {
		if n := measure(); n > 0 {
			return n
		}
	}
	return fallback
}

// paint draws a frame. After one that is to stay, the cursor is below it.
func (s *Screen) paint(stay bool) {
	if s.suspended || s.closed {
		return
	}
	// The last column stays free: erasing the rest of a full line takes its last character.
	lines := s.draw(size(s.terminal.Width, 80)-1, max(size(s.terminal.Height, 24)-1, 1))
	if len(lines) == 0 {
		return
	}
	body := "\r\x1b[K\r\n" + strings.Join(lines, "\x1b[K\r\n") + "\x1b[J"
	if body == s.shown && !stay {
		return
	}
	s.shown = body
	cursor := fmt.Sprintf("\r\x1b[%dA", len(lines))
	if stay {
		cursor, s.shown = "\r\n\r\n", ""
	}
	// The cursor is hidden and wrapping is off only within this one write, so no kill leaves them so.
	_, _ = io.WriteString(s.w, "\x1b[?25l\x1b[?7l"+body+"\x1b[?7h\x1b[?25h"+cursor)
}

// Suspend leaves a frame on the screen, and draws no more until resume is called.
func (s *Screen) Suspend() (resume func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.paint(true)
	s.suspended = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.suspended = false
	}
}

// Close leaves a last frame on the screen. Calling it again does nothing.
func (s *Screen) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.paint(true)
		s.closed = true
		close(s.stop)
	}
}
