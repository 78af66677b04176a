package state

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// changes are the files that a step or block has changed, over all its attempts.
type changes struct {
	files map[string]change
	// seq is the record that last added to them.
	seq int
}

type change struct {
	from, to string
	created  bool
}

// Patch is a file that an expression has named. Its path changes whenever its contents would.
type Patch struct {
	Path  string
	Spans []checkpoint.Span
}

// Patches returns the patches named since the last call. The caller must write
// them before it acts on what Next returned.
func (s *State) Patches() []Patch {
	patches := s.patches
	s.patches = nil
	return patches
}

// noteChange notes a changed file for n and the blocks around it, as far as they share its tree.
func noteChange(n *node, seq int, span checkpoint.Span, kind string) {
	for at := n; at != nil && at.tree == n.tree; at = at.parent {
		at.value.changes.add(seq, span, kind)
		at.value.inPass.add(seq, span, kind)
		if p := at.openPass(); p != nil {
			p.changes.add(seq, span, kind)
		}
		if at.made != nil {
			at.made.changes.add(seq, span, kind)
		}
	}
}

func (c *changes) add(seq int, span checkpoint.Span, kind string) {
	if c.files == nil {
		c.files = map[string]change{}
	}
	file, known := c.files[span.Path]
	if !known {
		file = change{from: span.From, created: kind == stored.ChangeCreated}
	}
	file.to, c.seq = span.To, seq
	c.files[span.Path] = file
	if file.from == file.to || file.created && kind == stored.ChangeDeleted {
		delete(c.files, span.Path)
	}
}

func (c changes) paths() []string { return slices.Sorted(maps.Keys(c.files)) }

func (s *State) patch(name string, c changes) string {
	name = fmt.Sprintf("%d-%s.patch", c.seq, name)
	if len(c.files) == 0 {
		name = "empty.patch"
	}
	path := filepath.Join(s.dir, runfolder.PatchesName, name)
	s.patches = append(s.patches, Patch{Path: path, Spans: c.spans()})
	return path
}

// runPatch is the whole run's change as n sees it: that of the workdir, then of each private tree around n.
func (s *State) runPatch(n *node) string {
	all, name := changes{files: map[string]change{}, seq: s.root.value.changes.seq}, "whole.run"
	for at := n; at != nil; at = at.parent {
		if at.parent != nil && at.parent.tree == at.tree {
			continue
		}
		if at.parent != nil {
			name = fmt.Sprintf("%d-%s", at.value.changes.seq, name)
		}
		for path, file := range at.value.changes.files {
			if later, ok := all.files[path]; ok {
				file.to = later.to
			}
			all.files[path] = file
		}
	}
	return s.patch(name, all)
}

func (c changes) spans() []checkpoint.Span {
	spans := make([]checkpoint.Span, 0, len(c.files))
	for _, path := range c.paths() {
		spans = append(spans, checkpoint.Span{Path: path, From: c.files[path].from, To: c.files[path].to})
	}
	return spans
}

// Changes returns what the run has changed in the workdir.
func (s *State) Changes() []checkpoint.Span {
	if n := s.only(); n != nil {
		return n.value.changes.spans()
	}
	return s.root.value.changes.spans()
}
