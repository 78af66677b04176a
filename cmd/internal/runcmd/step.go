package runcmd

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/internal/suggest"
	"github.com/vernier-loops/vernier/journal"
)

// StepArgument returns the STEP of `RUN [STEP]`, or "".
func StepArgument(args []string) string {
	if len(args) > 1 {
		return args[1]
	}
	return ""
}

// Reached refuses a step that none of the records is about.
func Reached(runID, step string, records []journal.Record) error {
	if step == "" || slices.ContainsFunc(records, func(r journal.Record) bool { return r.Within(step) }) {
		return nil
	}
	ids := map[string]bool{}
	for _, r := range records {
		ids[r.StepID] = true
	}
	delete(ids, "")
	known, text := slices.Sorted(maps.Keys(ids)), fmt.Sprintf("run %s has reached no step %q", runID, step)
	if len(known) > 0 {
		text += "\n" + strings.TrimSpace(suggest.DidYouMean(step, known)+" its steps so far: "+view.Some(known, 20))
	}
	return errors.New(text)
}
