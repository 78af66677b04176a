package loop

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/state"
)

// Files are never masked. So a run notes which of those that it changes hold a secret:
// a person is warned, and a view of the changes knows what it must hide.

// maxSecretFiles is the most files that a record names for one secret.
const maxSecretFiles = 20

// secretsIn looks through both versions of each file. One that cannot be read is in no patch either.
func (d *driver) secretsIn(spans []checkpoint.Span) (files []journal.SecretFile) {
	secrets := d.recorder.secrets
	if len(spans) == 0 || secrets.Empty() {
		return nil
	}
	tree, err := d.trees.open(state.Tree{})
	if err != nil {
		return nil
	}
	blobs := tree.Blobs()
	defer blobs.Close()
	count := func(at checkpoint.Version) (counts map[journal.Secret]int) {
		if at.HasContent() {
			counts, _ = secrets.Count(func(w io.Writer) error { return blobs.CopyTo(w, at.ID) })
		}
		return counts
	}
	for _, span := range spans {
		from, to, err := d.trees.store.Sides(span)
		if err != nil {
			continue
		}
		before, after := count(from.Leaf()), count(to.Leaf())
		either := map[journal.Secret]int{}
		maps.Copy(either, before)
		maps.Copy(either, after)
		for s := range either {
			files = append(files, journal.SecretFile{Secret: s, Path: span.Path, Written: after[s] > before[s]})
		}
	}
	return firstOfEachSecret(files)
}

// firstOfEachSecret keeps maxSecretFiles for each secret, the written ones first.
func firstOfEachSecret(files []journal.SecretFile) []journal.SecretFile {
	rank := map[bool]int{true: 0, false: 1}
	slices.SortFunc(files, func(a, b journal.SecretFile) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), rank[a.Written]-rank[b.Written], strings.Compare(a.Path, b.Path))
	})
	kept := map[journal.Secret]int{}
	return slices.DeleteFunc(files, func(f journal.SecretFile) bool {
		kept[f.Secret]++
		return kept[f.Secret] > maxSecretFiles
	})
}

// secretsInChanges is secretsIn for what an attempt has changed.
func (d *driver) secretsInChanges(e *journal.Effects) []journal.SecretFile {
	spans := make([]checkpoint.Span, len(e.Observation.Changed))
	for i, path := range e.Observation.Changed {
		spans[i] = checkpoint.Span{Path: path, From: e.Before, To: e.After}
	}
	return append(d.secretsIn(spans), d.secretsInArtifacts(e.Artifacts)...)
}

func (d *driver) secretsInArtifacts(artifacts []journal.Artifact) (files []journal.SecretFile) {
	if len(artifacts) == 0 || d.recorder.secrets.Empty() {
		return nil
	}
	// No artifact is borrowed from git.
	blobs := d.trees.store.Blobs("")
	defer blobs.Close()
	for _, a := range artifacts {
		content := func(w io.Writer) error { return blobs.CopyTo(w, checkpoint.ParseSum(a.Sum)) }
		found, _ := d.recorder.secrets.Count(content) // What cannot be read cannot be shown either.
		for s := range found {
			files = append(files, journal.SecretFile{Secret: s, Path: a.Name, Artifact: true})
		}
	}
	return firstOfEachSecret(files)
}

// noteSecretFiles keeps the files into which a step has written a secret.
func (r *Run) noteSecretFiles(record *journal.Record) {
	if record.Effects == nil {
		return
	}
	for _, file := range record.Effects.Secrets {
		if file.Written {
			r.secretFiles = append(r.secretFiles, file)
		}
	}
}

// warnOfSecretsInPatch returns a warning for each secret that the run's changes still hold.
func (d *driver) warnOfSecretsInPatch() (warnings []string) {
	if len(d.secretFiles) == 0 {
		return nil
	}
	changes := d.state.Changes()
	files := d.secretsIn(changes)
	for _, file := range d.secretFiles {
		// A value that has changed since cannot be looked for, so it is taken to be there still.
		changed := slices.ContainsFunc(changes, func(span checkpoint.Span) bool { return span.Path == file.Path })
		if changed && !d.recorder.secrets.Has(file.Secret) {
			files = append(files, file)
		}
	}
	paths := map[string][]string{}
	for _, file := range files {
		if file.Written && !slices.Contains(paths[file.Name], file.Path) {
			paths[file.Name] = append(paths[file.Name], file.Path)
		}
	}
	advice := "take it out before you commit or share them"
	if d.state.Meta.Worktree != nil || d.state.Meta.Repository != nil {
		advice = "the closing commit has it too, so take it out of the branch before you push that"
	}
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		warnings = append(warnings,
			fmt.Sprintf("the run's changes hold the value of %s, in %s; %s", name, some(paths[name]), advice))
	}
	return warnings
}
