package workspace

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
)

// Merge brings what changed from base to branch into the tree, by file and then
// by line, and returns those paths. If any conflict, it changes nothing and
// returns only the conflicts. It may be repeated after a crash.
func (t *Tree) Merge(base, branch string) (changed, conflicts []string, err error) {
	from, err := t.adopt(base)
	if err != nil {
		return nil, nil, err
	}
	to, err := t.store.manifest(branch)
	if err != nil {
		return nil, nil, err
	}
	theirs, err := t.branchChanges(from, to)
	if err != nil {
		return nil, nil, err
	}
	m := &merge{Tree: t, blobs: &blobs{tree: t}, name: base + branch, deleted: map[string]bool{}}
	defer m.blobs.close()
	for _, d := range theirs {
		m.deleted[d.path] = d.to.mode == 0
	}
	var plan []difference
	for _, d := range theirs {
		step, ok, err := m.file(d)
		if err != nil {
			return nil, nil, fmt.Errorf("merge %s: %w", from.outer(d.path), err)
		}
		if changed = append(changed, from.outer(d.path)); !ok {
			conflicts = append(conflicts, from.outer(d.path))
		} else if step.from != step.to {
			plan = append(plan, step)
		}
	}
	if len(conflicts) > 0 {
		slices.Sort(conflicts)
		return nil, conflicts, nil
	}
	if err := t.store.commit(); err != nil {
		return nil, nil, err
	}
	slices.Sort(changed)
	return changed, nil, m.apply(plan, to.files())
}

// branchChanges leaves out files that are missing only because the branch came to
// ignore them, and those that no copy could be given.
func (t *Tree) branchChanges(from, to manifest) ([]difference, error) {
	all, err := t.store.compare(nil, "", from.files(), to.files())
	var changes []difference
	for _, d := range all {
		if d.to.mode == 0 {
			watched, err := t.store.watches(to.files(), d.path)
			if err != nil {
				return nil, err
			}
			if !watched || !d.from.creatable() {
				continue
			}
		}
		// A branch that removed its .git, or replaced a linked config, says nothing about the user's.
		if within(d.path, ".git") &&
			(!to.Git || d.path == ".git/config" && (d.to.mode == 0 || !d.from.mode.is(typeFile))) {
			continue
		}
		changes = append(changes, d)
	}
	return changes, err
}

type merge struct {
	*Tree
	blobs   *blobs
	name    string
	deleted map[string]bool // by the branch
}

// file returns what to do on disk for one of the branch's changes, or false for a conflict.
func (m *merge) file(d difference) (step difference, ok bool, err error) {
	ours, obstacle, err := m.onDisk(d.path, true)
	if err != nil {
		return step, false, err
	}
	step = difference{d.path, ours.leaf(), d.to}
	switch {
	case step.from == d.to:
		return step, true, nil
	case d.to.mode != 0 && !d.to.creatable(), obstacle != "" && !m.deleted[obstacle]:
		return step, false, nil
	case ours.mode.is(typeFolder):
		ok, err = m.empties(d.path)
		return step, ok && d.from.mode == 0, err
	case ours == d.from:
		return step, true, nil
	case !ours.mode.is(typeFile) || !d.from.mode.is(typeFile) || !d.to.mode.is(typeFile):
		return step, false, nil
	}
	// Merging the same lines into a file twice can double them, so the store notes each result.
	note := func(result version) []byte { return fmt.Appendln(nil, "merged", m.name, d.path, result) }
	if m.store.has(sumOf(note(ours))) {
		return difference{d.path, ours, ours}, true, nil
	}
	if step.to.mode, ok = pick(d.from.mode, ours.mode, d.to.mode); !ok {
		return step, false, nil
	}
	if step.to.id, ok = pick(d.from.id, ours.id, d.to.id); ok {
		return step, true, nil
	}
	var texts [3][]string
	for i, id := range []sum{d.from.id, ours.id, d.to.id} {
		if texts[i], ok, err = m.blobs.lines(id); !ok {
			return step, false, err
		}
	}
	merged, ok := mergeLines(texts[0], texts[1], texts[2])
	if !ok {
		return step, false, nil
	}
	if step.to.id, err = m.store.put([]byte(merged)); err == nil {
		_, err = m.store.put(note(step.to))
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
		if all = all && err == nil && (e.IsDir() || m.deleted[folder+path[len(dir):]]); !all {
			return cmp.Or(err, fs.SkipAll)
		}
		return nil
	})
	return all, err
}

// apply carries out a plan, and takes it back if a write fails.
func (m *merge) apply(plan []difference, listing sum) error {
	slices.SortFunc(plan, func(a, b difference) int { return cmp.Or(cmp.Compare(a.to.mode, b.to.mode), byPath(a, b)) })
	set := func(path string, v version) error {
		if v.mode == 0 {
			return m.remove(path, listing)
		}
		if st, err := byPathOnly().stat(m.locate(path)); err == nil && st.mode.is(typeFolder) {
			if err := removeAll(m.locate(path)); err != nil { // it holds only empty folders by now
				return err
			}
		}
		return m.replace(m.blobs, path, v)
	}
	for n, step := range plan {
		if err := set(step.path, step.to); err != nil {
			for _, done := range slices.Backward(plan[:n]) {
				_ = set(done.path, done.from)
			}
			return fmt.Errorf("merge %s: %w", step.path, err)
		}
	}
	return nil
}
