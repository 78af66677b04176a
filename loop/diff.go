package loop

import (
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/vernier-loops/vernier/internal/address"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/state"
)

// Diff writes the patch of what a run has changed. With a step, given by id or
// address, it covers only that step's attempts.
func (p *Project) Diff(w io.Writer, ref, step string) error {
	r, records, err := p.readWithoutAnswers(ref)
	if err != nil {
		return err
	}
	spans := r.state.Changes()
	if step != "" {
		var found bool
		if spans, found = spansOf(records, step); !found {
			return noSuchStep(r.ID(), step, records)
		}
	}
	return r.writePatch(w, spans)
}

// DiffUndone is Diff for the changes that rollbacks have taken back. Of each file, it has the last that were undone.
func (p *Project) DiffUndone(w io.Writer, ref, step string) error {
	r, records, err := p.readWithoutAnswers(ref)
	if err != nil {
		return err
	}
	if _, found := spansOf(records, step); step != "" && !found {
		return noSuchStep(r.ID(), step, records)
	}
	return r.writePatch(w, undoneSpans(records, step))
}

// undoneSpans leads from each file as a rollback within step left it, to that file as it was last recorded before.
func undoneSpans(records []journal.Record, step string) []checkpoint.Span {
	// Branches with trees of their own change the same paths, so each version is kept with its record.
	type version struct {
		journal.Place
		checkpoint string
	}
	versions, undone := map[string][]version{}, map[string]checkpoint.Span{}
	note := func(r journal.Record, paths []string, after string) {
		for _, path := range paths {
			versions[path] = append(versions[path], version{r.Place, after})
		}
	}
	for _, r := range records {
		switch {
		case r.Effects != nil:
			note(r, r.Effects.Observation.Changed, r.Effects.After)
		case r.Merge != nil && r.Merge.Merged:
			note(r, r.Merge.Changed, r.Merge.After)
		case r.Rollback != nil && (step == "" || r.Within(step)):
			whose := address.Address(r.Address).Step().String()
			for _, path := range r.Rollback.Paths {
				for _, v := range slices.Backward(versions[path]) {
					if v.Within(whose) {
						undone[path] = checkpoint.Span{Path: path, From: r.Rollback.After, To: v.checkpoint}
						break
					}
				}
			}
		}
	}
	return slices.Collect(maps.Values(undone))
}

func (r *Run) writePatch(w io.Writer, spans []checkpoint.Span) error {
	if len(spans) == 0 {
		return nil
	}
	trees := r.newTrees(r.state.Meta.Location, r.readableTree())
	defer trees.close()
	tree, err := trees.open(state.Tree{})
	if err != nil {
		return err
	}
	return tree.Patch(w, spans)
}

// spansOf returns what the attempts that step names have changed, by their records.
func spansOf(records []journal.Record, step string) (spans []checkpoint.Span, found bool) {
	index := map[string]int{}
	note := func(paths []string, from, to string) {
		for _, path := range paths {
			if _, known := index[path]; !known {
				index[path], spans = len(spans), append(spans, checkpoint.Span{Path: path, From: from})
			}
			spans[index[path]].To = to
		}
	}
	for _, r := range records {
		if !r.Within(step) {
			continue
		}
		found = true
		switch {
		case r.Effects != nil:
			note(r.Effects.Observation.Changed, r.Effects.Before, r.Effects.After)
		case r.Rollback != nil:
			note(r.Rollback.Paths, r.Rollback.After, r.Rollback.After)
		case r.Merge != nil && r.Merge.Merged:
			note(r.Merge.Changed, r.Merge.Before, r.Merge.After)
		}
	}
	return spans, found
}

// FileReader returns a file, by its path from the workdir, as it was at a checkpoint
// that a record names. A link gives its target; no file gives an fs.ErrNotExist.
type FileReader func(checkpoint, path string) ([]byte, fs.FileMode, error)

// Files opens the checkpoints of a stored run.
func (p *Project) Files(ref string) (FileReader, error) {
	r, _, err := p.read(ref)
	if err != nil {
		return nil, err
	}
	tree, err := r.newTrees(r.state.Meta.Location, r.readableTree()).open(state.Tree{})
	if err != nil {
		return nil, err
	}
	return tree.File, nil
}
