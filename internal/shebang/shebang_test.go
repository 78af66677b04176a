package shebang

import (
	"strings"
	"testing"
)

func TestCommand(t *testing.T) {
	for script, want := range map[string]string{
		"echo":                              "sh -e -c SCRIPT",
		"#!!! careful":                      "sh -e -c SCRIPT",
		"#!":                                "sh -e -c SCRIPT",
		"echo\n#!/bin/bash":                 "sh -e -c SCRIPT",
		"\n#!/bin/bash\necho":               "/bin/bash -e -c SCRIPT",
		"#! /bin/sh -":                      "/bin/sh -e -c SCRIPT",
		"#!bash -uo pipefail":               "bash -uo pipefail -e -c SCRIPT",
		"#!/usr/bin/env -S -u X A=b zsh -x": "/usr/bin/env -S -u X A=b zsh -x -e -c SCRIPT",
		"#!/usr/bin/env python3":            "/usr/bin/env python3 FILE",
		"#!/usr/bin/awk -f":                 "/usr/bin/awk -f FILE",
	} {
		if got := strings.Join(Command(Interpreter(script), "SCRIPT", "FILE"), " "); got != want {
			t.Errorf("%q: got %s, want %s", script, got, want)
		}
	}
}
