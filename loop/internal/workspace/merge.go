package workspace

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/patch"
)

// A Branch is the work that was done in a copy of the tree: the files that differ between two checkpoints.
type Branch struct {
	Base, Tip string
	// BeforeSetup is the copy as its set-up found it, if Base is how that left it.
	// A file that the branch has changed counts with what set-up did to it.
	BeforeSetup string
	// Replaceable has the paths, from the top, of the files that are as this tree's own set-up left them.
	// It is sorted.
	Replaceable []string
}

// Merge brings what a branch has changed into the tree, by file and then
// by line, and returns those paths. If any conflict, it changes nothing and
// returns only the conflicts. It may be repeated after a crash.
func (t *Tree) Merge(b Branch) (changed, conflicts []string, err error) {
	m, err := t.newMerge(b)
	if err != nil {
		return nil, nil, err
	}
	defer m.close()
	var plan []checkpoint.Difference
	for _, d := range m.theirs {
		name := m.branch.Outer(d.Path)
		step, ok, err := m.file(d)
		if err == nil && ok && b.BeforeSetup != "" {
			_, err = t.store.Put(setUpNote(d.Path, step.To))
		}
		if err != nil {
			return nil, nil, fmt.Errorf("merge %s: %w", name, err)
		}
		changed = append(changed, name)
		plan = append(plan, step)
		if !ok {
			conflicts = append(conflicts, name)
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
	return changed, nil, m.apply(plan, m.branch.Listing())
}

// Unmerge takes back the part of a Merge that was done before it was cut short.
// before is the tree as that Merge found it. A file that someone has edited since stays as it is.
func (t *Tree) Unmerge(b Branch, before string) error {
	m, err := t.newMerge(b)
	if err != nil {
		return err
	}
	defer m.close()
	found, err := t.store.Manifest(before)
	if err != nil {
		return err
	}
	var plan []checkpoint.Difference
	for _, d := range m.theirs {
		was, err := t.store.Side(before, found.Outer(d.Path))
		if err != nil {
			return err
		}
		now, obstacle, err := t.onDisk(d.Path, false)
		if err != nil {
			return err
		}
		merged := now.Leaf() == d.To || t.store.Has(checkpoint.SumOf(m.note(d.Path, now)))
		if merged && obstacle == "" && !now.IsFolder() && !was.Unknown {
			plan = append(plan, checkpoint.Difference{Path: d.Path, From: now, To: was.Leaf()})
		}
	}
	return m.apply(plan, found.Listing())
}

func (t *Tree) newMerge(b Branch) (*merge, error) {
	from, err := t.alignWith(b.Base)
	if err != nil {
		return nil, err
	}
	m := &merge{editor: t.editor(), name: b.Base + b.Tip, deleted: map[string]bool{}, replaceable: b.Replaceable}
	if m.branch, err = t.store.Manifest(b.Tip); err != nil {
		return nil, err
	}
	if m.beforeSetup, err = t.store.Manifest(cmp.Or(b.BeforeSetup, b.Base)); err != nil {
		return nil, err
	}
	m.theirs, err = t.branchChanges(from, m.branch)
	for _, d := range m.theirs {
		m.deleted[d.Path] = d.To.Mode == 0
	}
	return m, err
}

// branchChanges leaves out files that are missing only because the branch came to
// ignore them, and those that no copy could be given.
func (t *Tree) branchChanges(from, to checkpoint.Manifest) ([]checkpoint.Difference, error) {
	all, err := t.changesBetween(from, to)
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
		configReplaced := d.Path == configPath && (d.To.Mode == 0 || !d.From.IsFile())
		if disk.Within(d.Path, ".git") && !to.Git || configReplaced {
			continue
		}
		changes = append(changes, d)
	}
	return changes, err
}

type merge struct {
	*editor
	branch  checkpoint.Manifest
	theirs  []checkpoint.Difference
	name    string
	deleted map[string]bool // by the branch

	beforeSetup checkpoint.Manifest
	replaceable []string
}

// baseOf returns the version of a file that both the tree's and the branch's have come from.
func (m *merge) baseOf(d checkpoint.Difference, ours checkpoint.Version) (checkpoint.Version, error) {
	if _, replaceable := slices.BinarySearch(m.replaceable, d.Path); replaceable || ours == d.From {
		return ours.Leaf(), nil
	}
	original, err := m.store.FindPath(m.beforeSetup.Listing(), d.Path)
	// Where set-up has created the file in both trees, its version is all that they share.
	createdInBoth := original.Leaf().Mode == 0 && ours.IsFile()
	fromOtherBranch := ours != original && m.store.Has(checkpoint.SumOf(setUpNote(d.Path, ours)))
	if createdInBoth || fromOtherBranch || disk.Within(d.Path, ".git") {
		return d.From, err
	}
	return original.Leaf(), err
}

// setUpNote is what the store is given for each file that is merged from a tree which was set up.
// That version has set-up's changes already, so the next branch does not bring them again.
func setUpNote(path string, result checkpoint.Version) []byte {
	return fmt.Appendln(nil, "set up", path, result)
}

// note is what the store is given for each file that is merged from both sides.
// Merging the same lines into a file twice can double them, so a repeated merge looks for it.
func (m *merge) note(path string, result checkpoint.Version) []byte {
	return fmt.Appendln(nil, "merged", m.name, path, result)
}

// file returns what to do on disk for one of the branch's changes, or false for a conflict.
func (m *merge) file(d checkpoint.Difference) (step checkpoint.Difference, ok bool, err error) {
	ours, obstacle, err := m.onDisk(d.Path, true)
	if err != nil {
		return step, false, err
	}
	if d.From, err = m.baseOf(d, ours); err != nil {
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
	if m.store.Has(checkpoint.SumOf(m.note(d.Path, ours))) {
		return checkpoint.Difference{Path: d.Path, From: ours, To: ours}, true, nil
	}
	step.To.Mode, ok = pick(d.From.Mode, ours.Mode, d.To.Mode)
	if !ok {
		return step, false, nil
	}
	step.To.ID, ok = pick(d.From.ID, ours.ID, d.To.ID)
	if ok {
		_, err = m.store.Put(m.note(d.Path, step.To))
		return step, true, err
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
		_, err = m.store.Put(m.note(d.Path, step.To))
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

// apply carries out a plan, removals first. If a write fails, it takes back as much as it can.
// Empty folders go unless the listing has them.
func (m *merge) apply(plan []checkpoint.Difference, listing checkpoint.Sum) error {
	slices.SortFunc(plan, func(a, b checkpoint.Difference) int {
		return cmp.Or(cmp.Compare(a.To.Mode, b.To.Mode), checkpoint.ByPath(a, b))
	})
	for n, step := range plan {
		err := m.set(step.Path, step.From, step.To)
		if err == nil {
			err = m.tidy(step.Path, listing)
		}
		if err != nil {
			for _, done := range slices.Backward(plan[:n]) {
				_ = m.set(done.Path, done.To, done.From)
			}
			return fmt.Errorf("merge %s: %w", step.Path, err)
		}
	}
	return nil
}

func (m *merge) set(name string, from, to checkpoint.Version) error {
	if from == to {
		return nil
	}
	m.openFolders(name)
	target := m.locate(name)
	if to.Mode == 0 {
		return os.Remove(target)
	}
	return m.replace(name, to, func() error {
		if info, err := os.Lstat(target); err == nil && info.IsDir() {
			return disk.RemoveAll(target) // It holds only empty folders by now.
		}
		return nil
	})
}

// BranchSpans returns the files that Merge would bring in.
func (t *Tree) BranchSpans(b Branch) ([]checkpoint.Span, error) {
	m, err := t.newMerge(b)
	if err != nil {
		return nil, err
	}
	defer m.close()
	spans := make([]checkpoint.Span, len(m.theirs))
	for i, d := range m.theirs {
		spans[i] = checkpoint.Span{Path: m.branch.Outer(d.Path), From: cmp.Or(b.BeforeSetup, b.Base), To: b.Tip}
	}
	return spans, nil
}
