package workspace

import (
	"path"
	"strings"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// InGit names the undone changes that git still holds. A rollback leaves the user's commits and index alone.
type InGit struct {
	// Committed are in the commit at HEAD, Nested in that of a submodule or nested repository, and Staged in the index.
	Committed, Nested, Staged []string
}

// StillInGit looks for the changes to files that an attempt made, which have been restored by now.
func (t *Tree) StillInGit(a Attempt, files []checkpoint.Span) (held InGit, err error) {
	now, err := t.store.Manifest(a.Now)
	if err != nil {
		return held, err
	}
	// commits has what differs between two commits of a repository, by its folder and the first of them.
	commits := map[[2]string]map[string]checkpoint.Sum{}
	blobAtHead := func(top, since, head, name string) (id checkpoint.Sum, changed bool, err error) {
		key := [2]string{top, since}
		if _, known := commits[key]; !known {
			commits[key], err = blobsChanged(top, since, head)
		}
		id, changed = commits[key][name]
		return id, changed, err
	}
	for _, file := range files {
		restored, undone, err := t.store.Sides(checkpoint.Span{Path: file.Path, From: file.From, To: a.After})
		if err != nil {
			return held, err
		}
		from, err := t.store.Manifest(file.From)
		if err != nil {
			return held, err
		}
		if nested := t.nestedTop(restored.Path); nested != "" {
			// No checkpoint has its earlier HEAD, so only the attempt's very content counts.
			id, _, err := blobAtHead(t.locate(nested), "", "HEAD", restored.Path[len(nested)+1:])
			if err != nil {
				return held, err
			}
			if id != "" && id == undone.ID && id != restored.ID {
				held.Nested = append(held.Nested, file.Path)
			}
			continue
		}
		id, changed, err := blobAtHead(t.top, from.Head, now.Head, restored.Path)
		if err != nil {
			return held, err
		}
		if changed && id != restored.Leaf().ID {
			held.Committed = append(held.Committed, file.Path)
			continue
		}
		var staged [2]checkpoint.Version
		for i, m := range []checkpoint.Manifest{from, now} {
			if staged[i], err = t.store.FindPath(checkpoint.ParseSum(m.Index), restored.Path); err != nil {
				return held, err
			}
		}
		if id := staged[1].Leaf().ID; id != staged[0].Leaf().ID && id != restored.Leaf().ID {
			held.Staged = append(held.Staged, file.Path)
		}
	}
	return held, nil
}

// nestedTop returns the innermost repository below the top that holds a path, or "".
func (t *Tree) nestedTop(name string) string {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if new(git.Files).IsTop(t.locate(dir)) {
			return dir
		}
	}
	return ""
}

// blobsChanged maps each path that differs between two commits to its blob in the second, or to "".
func blobsChanged(top, from, to string) (map[string]checkpoint.Sum, error) {
	if from == to || to == "" {
		return nil, nil
	}
	var out string
	var err error
	if from == "" {
		from, err = git.Run(top, nil, "hash-object", "-t", "tree", "--stdin")
	}
	if err == nil {
		out, err = git.Run(top, nil, "diff-tree", "-r", "-z", "--no-renames", "--no-abbrev", from, to)
	}
	if err != nil && !git.Declined(err) {
		return nil, err
	}
	// Each change is ":MODE MODE OLD NEW KIND", and then its path.
	blobs := map[string]checkpoint.Sum{}
	for lines := git.Lines(out); len(lines) >= 2; lines = lines[2:] {
		fields := strings.Fields(lines[0])
		blobs[lines[1]] = checkpoint.ParseSum(fields[3])
		if fields[4] == "D" {
			blobs[lines[1]] = ""
		}
	}
	return blobs, nil
}
