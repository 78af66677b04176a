// Package faulttest runs a program, and fails or kills it at one of its file operations.
//
// The kernel reports each operation before it happens (seccomp_unotify), so the program needs no hook of its own and
// no operation can be forgotten. The git commands that the program starts count as a part of it. Its other
// children, which for vernier are the supervisor and the steps, are left alone.
package faulttest

import "errors"

// ErrUnsupported says that this system cannot report another process's operations.
var ErrUnsupported = errors.New("injecting faults needs Linux 5.19 or later")

// Mode is what happens at the chosen operation.
type Mode string

const (
	// Kill ends the program and its git commands just before the operation.
	Kill Mode = "kill"
	// Fail makes the one operation fail: with ENOSPC if it needs space, and otherwise with EIO.
	Fail Mode = "fail"
	// Full makes the operation fail, and after it every other that needs space.
	Full Mode = "full"
)

// Modes lists them all.
var Modes = []Mode{Kill, Fail, Full}

// Fault chooses an operation and what happens at it. Its zero value injects nothing.
type Fault struct {
	Mode Mode
	// At counts from 1, among the operations that change something below the root.
	At int
	// Wide also counts the program's reads, and all that its git commands change.
	Wide bool
}

// Report says what a program did.
type Report struct {
	// Operations is how many were counted.
	Operations int
	// Hit describes the operation that met the fault. It is empty if the program ended sooner.
	Hit string
}
