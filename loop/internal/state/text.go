package state

import (
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/amount"
)

func paragraphs(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(p string) bool { return p == "" }), "\n\n")
}

func indent(text string) string {
	return "    " + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n    ")
}

// brief keeps the first and last lines of a long text, which is where tools put the cause.
func brief(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	if len(lines) > 12 {
		lines = slices.Concat(lines[:5], []string{"..."}, lines[len(lines)-6:])
	}
	for i, line := range lines {
		if len(line) > 400 {
			lines[i] = strings.ToValidUTF8(line[:400], "") + "..."
		}
	}
	return strings.Join(lines, "\n")
}

func list(names []string) string { return amount.Some(names, 10) }
