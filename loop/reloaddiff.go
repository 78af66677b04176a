package loop

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/textdiff"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/spec"
)

// difference is how today's files differ from those that a run has pinned.
type difference struct {
	// text is for a person: a line for each binding, and then a unified diff.
	text string
	// names are those of the files, and sources the paths from which today's were read, or where they are missing.
	names, sources []string
}

// compare holds a loop, and bindings whose skills have been copied, against those in force.
func (r *Run) compare(l *spec.Loop, bindings map[string]journal.Binding) (*difference, error) {
	d := &difference{text: bindingChanges(r.state.Bindings, bindings)}
	bundle := l.Bundle()
	old, next := r.loopFiles(r.state.Loop().Bundle(), bundle.Dir), r.loopFiles(bundle, bundle.Dir)
	d.text += textdiff.Unified("", old, next)
	for _, name := range textdiff.Differing(old, next) {
		d.names = append(d.names, name)
		if _, read := next[name]; read {
			d.sources = append(d.sources, fromFolder(r.project.Dir, name))
		}
	}
	had := skillsOf(r.state.Bindings)
	for _, pin := range skillsOf(bindings) {
		if err := r.compareSkill(d, had, pin); err != nil {
			return nil, fmt.Errorf("skill %q: %w", pin.Name, err)
		}
	}
	return d, nil
}

// loopFiles returns the files of a bundle as if it lay in dir, by their paths from the project.
func (r *Run) loopFiles(b spec.Bundle, dir string) textdiff.Files {
	files := textdiff.Files{}
	for name, text := range b.Files {
		files[r.inProject(fromFolder(dir, name))] = textdiff.File{Text: text}
	}
	return files
}

func fromFolder(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// inProject returns a path from the project's folder, if it lies in that.
func (r *Run) inProject(path string) string {
	if rel, err := filepath.Rel(r.project.Dir, path); err == nil && filepath.IsLocal(rel) {
		return rel
	}
	return path
}

// skillsOf returns each version of a skill that some bindings have, once.
func skillsOf(bindings map[string]journal.Binding) (all []journal.Skill) {
	seen := map[[2]string]bool{}
	for _, id := range slices.Sorted(maps.Keys(bindings)) {
		for _, pin := range slices.Concat(bindings[id].Skills, bindings[id].Offered) {
			if key := [2]string{pin.Name, pin.Digest}; !seen[key] {
				seen[key], all = true, append(all, pin)
			}
		}
	}
	return all
}

// compareSkill adds what is new in a skill. One that the run did not have is only named, by bindingChanges.
func (r *Run) compareSkill(d *difference, had []journal.Skill, pin journal.Skill) error {
	had = slices.DeleteFunc(slices.Clone(had), func(was journal.Skill) bool { return was.Name != pin.Name })
	if slices.ContainsFunc(had, func(was journal.Skill) bool { return was.Digest == pin.Digest }) {
		return nil
	}
	next, err := readFiles(r.pins.master(pin))
	if err != nil {
		return err
	}
	var old textdiff.Files
	if len(had) > 0 {
		if old, err = readFiles(r.pins.master(had[0])); err != nil {
			return err
		}
		d.text += textdiff.Unified(r.inProject(pin.Dir), old, next)
	}
	d.names = append(d.names, r.inProject(pin.Dir))
	if info, err := os.Stat(pin.Dir); err == nil && !info.IsDir() {
		d.sources = append(d.sources, pin.Dir)
		return nil
	}
	for _, name := range textdiff.Differing(old, next) {
		d.sources = append(d.sources, filepath.Join(pin.Dir, name))
	}
	return nil
}

func readFiles(dir string) (textdiff.Files, error) {
	files := textdiff.Files{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		raw, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = textdiff.File{Text: string(raw), Executable: info.Mode()&0o100 != 0}
		return err
	})
	return files, err
}

// bindingChanges has a line for each agent step that is new, or gets another executor or other skills.
func bindingChanges(old, next map[string]journal.Binding) string {
	var text strings.Builder
	for _, id := range slices.Sorted(maps.Keys(next)) {
		was, known := old[id]
		switch now := describeBinding(next[id]); {
		case !known:
			fmt.Fprintf(&text, "new step %s runs on %s\n", id, now)
		case now != describeBinding(was):
			fmt.Fprintf(&text, "step %s now runs on %s (was: %s)\n", id, now, describeBinding(was))
		}
	}
	return text.String()
}

func describeBinding(b journal.Binding) string {
	names := func(pins []journal.Skill) string {
		var all []string
		for _, pin := range pins {
			all = append(all, pin.Name)
		}
		return strings.Join(all, ", ")
	}
	text := b.ExecutorID
	if len(b.Skills) > 0 {
		text += " with " + names(b.Skills)
	}
	if len(b.Offered) > 0 {
		text += ", offered " + names(b.Offered)
	}
	return text
}

// refuseOwnChanges keeps a run from taking, as a person's word, what its own steps have written.
func (r *Run) refuseOwnChanges(sources []string) error {
	tree, err := r.trees.open(state.Tree{})
	if err != nil {
		return err
	}
	resolved := make([]string, len(sources))
	for i, source := range sources {
		resolved[i] = disk.RealPath(source)
	}
	// A step may also have changed a link that leads to a source.
	isSource := func(path string) bool {
		changed := disk.RealPath(filepath.Join(tree.Dir(), path))
		return slices.ContainsFunc(resolved, func(source string) bool { return disk.Within(source, changed) })
	}
	spans := slices.DeleteFunc(r.state.Changes(), func(span checkpoint.Span) bool { return !isSource(span.Path) })
	if spans, err = tree.Differing(spans); err != nil {
		return err
	}
	var faults []error
	for _, span := range spans {
		faults = append(faults, fmt.Errorf("the run itself has changed %s, and may not rewrite its own instructions; "+
			"put that file back to reload the others", span.Path))
	}
	for _, attempt := range r.state.Unobserved() {
		if attempt.Tree.Address != "" {
			continue
		}
		_, changes, err := tree.Observe(attempt.Base)
		if err != nil {
			return err
		}
		for _, change := range changes {
			if isSource(change.Path) {
				faults = append(faults, fmt.Errorf("%s was killed before its changes were recorded, "+
					"so the change to %s may be its own; set that edit aside, resume, and edit the file again "+
					"once the run has parked or you have interrupted it", attempt.Address, change.Path))
			}
		}
	}
	return errors.Join(faults...)
}
