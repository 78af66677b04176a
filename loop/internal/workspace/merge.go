package workspace

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/patch"
	"github.com/vernier-loops/vernier/loop/internal/scan"
)

// Merge brings what changed from base to branch into the tree, by file and then
// by line, and returns those paths. If any conflict, it changes nothing and
// returns only the conflicts. It may be repeated after a crash.
func (t *Tree) Merge(base, branch string) (changed, conflicts []string, err error) {
	from, err := t.alignWith(base)
	if err != nil {
		return nil, nil, err
	}
	to, err := t.store.Manifest(branch)
	if err != nil {
		return nil, nil, err
	}
	theirs, err := t.branchChanges(from, to)
	if err != nil {
		return nil, nil, err
	}
	m := &merge{Tree: t, blobs: t.store.Blobs(t.top), name: base + branch, deleted: map[string]bool{}}
	defer m.blobs.Close()
	for _, d := range theirs {
		m.deleted[d.Path] = d.To.Mode == 0
	}
	var plan []checkpoint.Difference
	for _, d := range theirs {
		step, ok, err := m.file(d)
		if err != nil {
			return nil, nil, fmt.Errorf("merge %s: %w", from.Outer(d.Path), err)
		}
		changed = append(changed, from.Outer(d.Path))
		if !ok {
			conflicts = append(conflicts, from.Outer(d.Path))
		} else if step.From != step.To {
			plan = append(plan, step)
		}
	}
	if len(conflicts) > 0 {
		slices.Sort(conflicts)
		return nil, conflicts, nil
	}
	if err := t.store.Commit(); err != nil {
		return nil, nil, err
	}
	slices.Sort(changed)
	return changed, nil, m.apply(plan, to.Listing())
}

// branchChanges leaves out files that are missing only because the branch came to
// ignore them, and those that no copy could be given.
func (t *Tree) branchChanges(from, to checkpoint.Manifest) ([]checkpoint.Difference, error) {
	all, err := t.store.Compare(from.Listing(), to.Listing())
	var changes []checkpoint.Difference
	for _, d := range all {
		if d.To.Mode == 0 {
			watched, err := t.store.Watches(to.Listing(), d.Path)
			if err != nil {
				return nil, err
			}
			if !watched || !d.From.Creatable() {
				continue
			}
		}
		// A branch that removed its .git, or replaced a linked config, says nothing about the user's.
		configReplaced := d.Path == ".git/config" && (d.To.Mode == 0 || !d.From.IsFile())
		if disk.Within(d.Path, ".git") && !to.Git || configReplaced {
			continue
		}
		changes = append(changes, d)
	}
	return changes, err
}

type merge struct {
	*Tree
	blobs   *checkpoint.Blobs
	name    string
	deleted map[string]bool // by the branch
}

// file returns what to do on disk for one of the branch's changes, or false for a conflict.
func (m *merge) file(d checkpoint.Difference) (step checkpoint.Difference, ok bool, err error) {
	ours, obstacle, err := m.onDisk(d.Path, true)
	if err != nil {
		return step, false, err
	}
	step = checkpoint.Difference{Path: d.Path, From: ours.Leaf(), To: d.To}
	switch {
	case step.From == d.To:
		return step, true, nil
	case d.To.Mode != 0 && !d.To.Creatable(), obstacle != "" && !m.deleted[obstacle]:
		return step, false, nil
	case ours.IsFolder():
		ok, err = m.empties(d.Path)
		return step, ok && d.From.Mode == 0, err
	case ours == d.From:
		return step, true, nil
	case !ours.IsFile() || !d.From.IsFile() || !d.To.IsFile():
		return step, false, nil
	}
	// Merging the same lines into a file twice can double them, so the store notes each result.
	note := func(result checkpoint.Version) []byte { return fmt.Appendln(nil, "merged", m.name, d.Path, result) }
	if m.store.Has(checkpoint.SumOf(note(ours))) {
		return checkpoint.Difference{Path: d.Path, From: ours, To: ours}, true, nil
	}
	step.To.Mode, ok = pick(d.From.Mode, ours.Mode, d.To.Mode)
	if !ok {
		return step, false, nil
	}
	step.To.ID, ok = pick(d.From.ID, ours.ID, d.To.ID)
	if ok {
		return step, true, nil
	}
	var texts [3][]string
	for i, id := range []checkpoint.Sum{d.From.ID, ours.ID, d.To.ID} {
		texts[i], ok, err = patch.ReadLines(m.blobs, id)
		if !ok {
			return step, false, err
		}
	}
	merged, ok := patch.MergeLines(texts[0], texts[1], texts[2])
	if !ok {
		return step, false, nil
	}
	if step.To.ID, err = m.store.Put([]byte(merged)); err == nil {
		_, err = m.store.Put(note(step.To))
	}
	return step, true, err
}

func pick[T comparable](base, ours, theirs T) (T, bool) {
	if theirs == base {
		return ours, true
	}
	return theirs, ours == base || ours == theirs
}

// empties reports whether the branch deletes every file in a folder of the tree.
func (m *merge) empties(folder string) (bool, error) {
	all, dir := true, m.locate(folder)
	err := filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		all = all && err == nil && (e.IsDir() || m.deleted[folder+path[len(dir):]])
		if !all {
			return cmp.Or(err, fs.SkipAll)
		}
		return nil
	})
	return all, err
}

// apply carries out a plan, and takes it back if a write fails.
func (m *merge) apply(plan []checkpoint.Difference, listing checkpoint.Sum) error {
	slices.SortFunc(plan, func(a, b checkpoint.Difference) int {
		return cmp.Or(cmp.Compare(a.To.Mode, b.To.Mode), checkpoint.ByPath(a, b))
	})
	set := func(path string, v checkpoint.Version) error {
		if v.Mode == 0 {
			return m.remove(path, listing)
		}
		if st, err := scan.Absolute().Stat(m.locate(path)); err == nil && st.Mode.Is(checkpoint.TypeFolder) {
			if err := disk.RemoveAll(m.locate(path)); err != nil { // it holds only empty folders by now
				return err
			}
		}
		return m.replace(m.blobs, path, v)
	}
	for n, step := range plan {
		if err := set(step.Path, step.To); err != nil {
			for _, done := range slices.Backward(plan[:n]) {
				_ = set(done.Path, done.From)
			}
			return fmt.Errorf("merge %s: %w", step.Path, err)
		}
	}
	return nil
}
