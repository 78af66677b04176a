//go:build !linux

package faulttest

import "os/exec"

// Run is only for Linux.
func Run(*exec.Cmd, string, Fault) (Report, error) { return Report{}, ErrUnsupported }
