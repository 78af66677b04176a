package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/internal/space"
)

var spaceKinds = map[string]string{
	space.Checkpoints: "checkpoints: the watched files that git does not have, and their changes",
	space.Trees:       "worktrees and private copies",
	space.Journals:    "journals, with each step's answer",
	space.Logs:        "prompts, logs and conversations",
	space.Artifacts:   "artifacts",
	space.Saved:       "patches, and files that a rollback saved",
	space.Skills:      "pinned loops and skills",
	space.Other:       "other files",
}

// writeSpace says what takes the space that a prune would give back.
func writeSpace(w io.Writer, t space.Tally) {
	kinds := slices.SortedFunc(maps.Keys(t.Kinds), func(a, b string) int {
		return cmp.Or(cmp.Compare(t.Kinds[b], t.Kinds[a]), cmp.Compare(a, b))
	})
	for _, kind := range kinds {
		if t.Kinds[kind] > 0 {
			fmt.Fprintf(w, "%10s  %s\n", view.Bytes(t.Kinds[kind]), spaceKinds[kind])
		}
	}
	if len(t.Largest) > 1 {
		fmt.Fprintln(w, "the largest:")
		for _, part := range t.Largest {
			fmt.Fprintf(w, "%10s  %s\n", view.Bytes(part.Bytes), view.Line(part.ID))
		}
	}
}

// writeShared explains why a prune gives back less than the folders hold.
func writeShared(w io.Writer, t space.Tally) {
	if t.Shared > 0 {
		fmt.Fprintf(w, "%s more is shared, as with a fork, a trial or an eval, and goes with the last of those\n",
			view.Bytes(t.Shared))
	}
}
