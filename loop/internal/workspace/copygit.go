package workspace

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/scan"
)

// repository gives a copy a new .git, which borrows the objects of the source's.
func (r *reset) repository(m checkpoint.Manifest) error {
	top, store := r.copy.top, r.source.store
	own := filepath.Join(top, ".git")
	if err := emptyGitFolder(own); err != nil {
		return err
	}
	watched, err := store.Find(m.Listing(), ".git")
	if err != nil {
		return err
	}
	entries, err := store.List(watched.ID)
	if err != nil {
		return err
	}
	for _, e := range entries {
		// git would write through a linked config, and to the user's file.
		if e.Name == "config" && !e.IsFile() {
			continue
		}
		if err := r.entry(scan.Absolute(), &scan.Item{Name: filepath.Join(own, e.Name)}, e.Version, 1); err != nil {
			return err
		}
	}
	files, err := r.gitFiles(m, strings.ToLower(git.ReadFile(filepath.Join(own, "config"))))
	if err != nil {
		return err
	}
	for name, text := range files {
		path := filepath.Join(own, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if text == "" {
			continue
		}
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			return err
		}
	}
	// Another clone lacks the commits that steps made. Their changes then show as uncommitted.
	head := m.Head
	err = setHead(top, m.Branch, head)
	if err != nil && head != m.Base {
		head = m.Base
		err = setHead(top, m.Branch, head)
	}
	if err == nil && r.source.options.OwnHistory {
		err = ownHistory(top, head)
	}
	if err != nil {
		return err
	}
	return r.index(m, head, files["objects/info/alternates"])
}

func emptyGitFolder(own string) error {
	if info, err := os.Lstat(own); err != nil || !info.IsDir() || !git.IsCopy(filepath.Dir(own)) {
		if err := disk.RemoveAll(own); err != nil {
			return err
		}
		return os.MkdirAll(filepath.Join(own, git.CopyFolder), 0o777)
	}
	entries, err := os.ReadDir(own)
	for _, e := range entries {
		if e.Name() != git.CopyFolder {
			err = cmp.Or(err, disk.RemoveAll(filepath.Join(own, e.Name())))
		}
	}
	return err
}

// gitFiles returns the files of a copy's .git by name. For an empty one, only its folder is made.
func (r *reset) gitFiles(m checkpoint.Manifest, config string) (map[string]string, error) {
	rules, err := r.source.store.RulesOf(m.Listing())
	if err != nil {
		return nil, err
	}
	excludes, err := r.source.store.Blobs(r.source.top).Read(rules.Excludes.ID)
	if err != nil {
		return nil, err
	}
	files := map[string]string{
		"HEAD":         "ref: refs/heads/main\n",
		"info/exclude": string(excludes),
		"refs/heads/-": "",
		"objects/-":    "",
	}
	if _, common := git.Dirs(r.source.top); git.ReadFile(filepath.Join(common, "HEAD")) != "" {
		files["objects/info/alternates"] = filepath.Join(common, "objects") + "\n"
		files["shallow"] = git.ReadFile(filepath.Join(common, "shallow"))
		files["info/attributes"] = git.ReadFile(filepath.Join(common, "info", "attributes"))
		refs, err := git.Run(r.source.top, nil, "for-each-ref", "--format=%(objectname) %(refname)",
			"refs/heads", "refs/tags", "refs/remotes")
		if err != nil {
			return nil, err
		}
		if refs != "" && !r.source.options.OwnHistory {
			files["packed-refs"] = refs + "\n"
		}
	}
	// The config stays byte for byte, as it is watched. Git disregards its core.bare
	// and core.worktree, which are about the source, once .git has a commondir.
	if strings.Contains(config, "worktree") || !strings.Contains(config, "bare = false") {
		files["commondir"], files["config.worktree"] = ".\n", "[core]\n\tbare = false\n\tworktree = ..\n"
	}
	if strings.Contains(config, "refstorage") {
		files["reftable/-"] = ""
	}
	return files, nil
}

// index builds the copy's index, or takes the one that it had after the last reset to the same state.
func (r *reset) index(m checkpoint.Manifest, head, objects string) error {
	top := r.copy.top
	index, spare := filepath.Join(top, ".git", "index"), filepath.Join(top, ".git", git.CopyFolder, "index")
	key := fmt.Sprintln(m.Index, head, objects)
	// The spare holds the key, the sum of the index, and the index.
	saved, ok := strings.CutPrefix(git.ReadFile(spare), key)
	if ok && len(saved) > checkpoint.SumSize {
		id, data := checkpoint.Sum(saved[:checkpoint.SumSize]), []byte(saved[checkpoint.SumSize:])
		if id == checkpoint.SumOf(data) {
			if err := os.WriteFile(index, data, 0o666); err != nil {
				return err
			}
			return refreshIndex(top)
		}
	}
	err := setIndex(r.source.store, top, checkpoint.ParseSum(m.Index))
	if err != nil {
		return err
	}
	// This fails if what was staged is only in another clone.
	_, err = git.Run(top, nil, "write-tree")
	if err != nil || head != m.Head {
		_, err = git.Run(top, nil, "read-tree", "--reset", cmp.Or(head, "--empty"))
	}
	if err == nil {
		err = refreshIndex(top)
	}
	if err != nil {
		return err
	}
	data := git.ReadFile(index)
	_ = os.Remove(spare) // never write through a link
	return os.WriteFile(spare, []byte(key+string(checkpoint.SumOf([]byte(data)))+data), 0o666)
}

// refreshIndex records the files' stat data, without which git takes them all for changed.
func refreshIndex(top string) error {
	_, err := git.Run(top, nil, "update-index", "--no-split-index", "-q", "--ignore-submodules", "--refresh")
	if !git.Declined(err) {
		return err
	}
	return nil
}

// MoveObjects tells the copy at top, if it is one, that the repository whose objects it borrows has moved.
func MoveObjects(top string, moved func(path string) string) error {
	file := filepath.Join(top, ".git", "objects", "info", "alternates")
	was := strings.TrimSpace(git.ReadFile(file))
	if !git.IsCopy(top) || was == "" || moved(was) == was {
		return nil
	}
	return disk.WriteFile(file, []byte(moved(was)+"\n"), 0o666)
}

func copyCache(top string) string { return filepath.Join(top, ".git", git.CopyFolder, "stat.db") }

// keepIdentity has commits in a copy bear the name that they would in the source. The user's config
// may give that by the repository's path, with includeIf. These keys are no change to a watched config.
func keepIdentity(source, copy string) error {
	identity := func(top string) (map[string]string, error) {
		out, err := git.Run(top, nil, "config", "-z", "--get-regexp", `^user\.(name|email)$`)
		if git.Declined(err) {
			return nil, nil
		}
		values := map[string]string{}
		for _, setting := range git.Lines(out) {
			key, value, _ := strings.Cut(setting, "\n")
			values[key] = value
		}
		return values, err
	}
	want, err := identity(source)
	if err != nil || len(want) == 0 {
		return err
	}
	has, err := identity(copy)
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if err == nil && has[key] != want[key] {
			_, err = git.Run(copy, nil, "config", "--local", "--replace-all", "--", key, want[key])
		}
	}
	return err
}
