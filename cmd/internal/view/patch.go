package view

import (
	"fmt"
	"io"
	"strings"
)

// Patch writes a unified diff for a person to read.
func Patch(w io.Writer, color bool, patch string) {
	for line := range strings.Lines(patch) {
		style := Plain
		switch {
		case strings.HasPrefix(line, "diff "), strings.HasPrefix(line, "+++ "), strings.HasPrefix(line, "--- "):
			style = Bold
		case strings.HasPrefix(line, "@@"):
			style = Cyan
		case line[0] == '+':
			style = Green
		case line[0] == '-':
			style = Red
		}
		// A carriage return at the end is spelt out too, as it may be all that has changed.
		fmt.Fprintln(w, style.Paint(color, Safe(strings.TrimSuffix(line, "\n"))))
	}
}
