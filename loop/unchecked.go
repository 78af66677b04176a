package loop

import (
	"fmt"
	"slices"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// noteUnchecked adds to each approval the files that have changed while its gate waited, and returns a warning
// that names them, or "". Their checks passed on other contents, and the steps that follow will use these.
func (r *Run) noteUnchecked(answers []journal.Record) (warning string) {
	var all []string
	for _, record := range answers {
		if record.Answer == nil {
			continue
		}
		record.Answer.Unchecked = nil
		if record.Answer.Verdict != journal.Approve {
			continue
		}
		paths, err := r.changedSinceGate(record.Address)
		if err != nil {
			return fmt.Sprintf("cannot tell whether files have changed since they were checked: %v", err)
		}
		record.Answer.Unchecked = paths
		all = append(all, paths...)
	}
	if len(all) == 0 {
		return ""
	}
	slices.Sort(all)
	return "changed while the run waited, and approved with no new check: " + some(slices.Compact(all))
}

func (r *Run) changedSinceGate(gate string) (paths []string, err error) {
	ref, seen := r.state.ApprovedTree(gate)
	if seen == "" {
		return nil, nil
	}
	tree, err := r.trees.open(ref)
	if err != nil {
		return nil, err
	}
	now, changes, err := tree.Observe(seen)
	if err != nil {
		return nil, err
	}
	var spans []checkpoint.Span
	for _, change := range changes {
		if from := r.state.LastSeen(gate, change.Path); from != "" {
			spans = append(spans, checkpoint.Span{Path: change.Path, From: from, To: now})
		}
	}
	spans, err = tree.Differing(spans)
	for _, span := range spans {
		paths = append(paths, span.Path)
	}
	slices.Sort(paths)
	return paths, err
}
