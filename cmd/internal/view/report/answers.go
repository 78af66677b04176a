package report

import "github.com/vernier-loops/vernier/loop"

// Answers returns the commands that answer the first gates of a run, as they are typed.
func Answers(r *loop.Result) []string {
	lines := []string{}
	for _, g := range r.Gates[:min(len(r.Gates), listedGates)] {
		for _, c := range answers(r, g) {
			lines = append(lines, c.Line)
		}
	}
	return lines
}
