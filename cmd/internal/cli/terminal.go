package cli

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/vernier-loops/vernier/cmd/internal/view"
)

// Terminal describes stderr.
func (a *App) Terminal() view.Terminal {
	fd, tty := terminalOf(a.Err)
	size := func() (int, int) {
		if width, height, err := term.GetSize(fd); err == nil && width > 0 && height > 0 {
			return width, height
		}
		return 80, 24
	}
	return view.Terminal{
		Live:   tty && os.Getenv("TERM") != "dumb" && !inCI(),
		Color:  colored(tty),
		Width:  func() int { width, _ := size(); return width },
		Height: func() int { _, height := size(); return height },
	}
}

// Color reports whether stdout takes colour.
func (a *App) Color() bool {
	_, tty := terminalOf(a.Out)
	return colored(tty)
}

// Width returns the columns of stdout, or 0 if it is no terminal. A terminal that gives no size has 80.
func (a *App) Width() int {
	fd, tty := terminalOf(a.Out)
	width, _, _ := term.GetSize(fd)
	if tty && width <= 0 {
		return 80
	}
	return max(width, 0)
}

// Interactive reports whether a person can be asked a question.
func (a *App) Interactive() bool {
	in, inTTY := terminalOf(a.In)
	if _, errTTY := terminalOf(a.Err); !inTTY || !errTTY || inCI() {
		return false
	}
	// A background job that reads its terminal is stopped, and would hold its run meanwhile.
	foreground, err := unix.IoctlGetInt(in, unix.TIOCGPGRP)
	return err != nil || foreground == syscall.Getpgrp()
}

// terminalOf returns a stream's descriptor, or -1, and whether that is a terminal.
func terminalOf(stream any) (fd int, tty bool) {
	f, ok := stream.(interface{ Fd() uintptr })
	if !ok {
		return -1, false
	}
	return int(f.Fd()), term.IsTerminal(int(f.Fd()))
}

func colored(tty bool) bool { return tty && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" }

func inCI() bool {
	ci := os.Getenv("CI")
	return ci != "" && ci != "false" && ci != "0"
}
