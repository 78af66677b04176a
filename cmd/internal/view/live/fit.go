package live

import (
	"cmp"
	"slices"

	"github.com/vernier-loops/vernier/cmd/internal/view"
)

// line is one line of a frame: a step's own, or a detail below it.
type line struct {
	text   view.Styled
	rank   int
	isStep bool
}

// The ranks of lines. When the window is short, the later ones are left out first.
const (
	rankActive = iota
	rankDetail
	rankFailed
	rankRest
)

// fit keeps the lines that matter most, in their order. If it leaves steps out, its last line says how many.
func fit(lines []line, room int) (kept []view.Styled) {
	chosen := choose(lines, room)
	hidden, stepShown := 0, false
	for i, l := range lines {
		if l.isStep {
			stepShown = chosen[i]
		}
		if l.isStep && !stepShown {
			hidden++
		}
		if chosen[i] && stepShown {
			kept = append(kept, l.text)
		}
	}
	if hidden > 0 && len(kept) < room {
		kept = append(kept, view.Styled{}.Add(view.Dim, "… "+view.Count(hidden, "more step")))
	}
	return kept
}

// choose marks the lines to keep: by rank, then by nearness to the last step that is at work.
func choose(lines []line, room int) []bool {
	order, active := make([]int, len(lines)), len(lines)
	for i, l := range lines {
		order[i] = i
		if l.rank == rankActive {
			active = i
		}
	}
	if len(lines) > room {
		distance := func(i int) int {
			if lines[i].rank != rankRest {
				return i
			}
			return max(i-active, active-i)
		}
		slices.SortStableFunc(order, func(a, b int) int {
			return cmp.Or(lines[a].rank-lines[b].rank, distance(a)-distance(b))
		})
		// One line is for the count of those left out, unless it is the only one.
		order = order[:max(room-1, min(room, 1), 0)]
	}
	chosen := make([]bool, len(lines))
	for _, i := range order {
		chosen[i] = true
	}
	return chosen
}
