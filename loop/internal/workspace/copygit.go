package workspace

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// copyFolder, in a copy's .git, marks it as one and holds what makes a reset quick.
const copyFolder = "vernier"

func isCopy(top string) bool {
	info, err := os.Lstat(filepath.Join(top, ".git", copyFolder))
	return err == nil && info.IsDir()
}

// repository gives a copy a new .git, which borrows the objects of the source's.
func (r *reset) repository(m manifest) error {
	top, store := r.copy.top, r.source.store
	own := filepath.Join(top, ".git")
	if err := emptyGitFolder(own); err != nil {
		return err
	}
	watched, err := store.find(m.files(), ".git")
	if err != nil {
		return err
	}
	entries, err := store.list(watched.id)
	if err != nil {
		return err
	}
	for _, e := range entries {
		// git would write through a linked config, and to the user's file.
		if e.name == "config" && !e.mode.is(typeFile) {
			continue
		}
		if err := r.entry(byPathOnly(), &item{name: filepath.Join(own, e.name)}, e.version, 1); err != nil {
			return err
		}
	}
	files, err := r.gitFiles(m, strings.ToLower(smallFile(filepath.Join(own, "config"))))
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
	if err = setHead(top, m.Branch, head); err != nil && head != m.Base {
		head = m.Base
		err = setHead(top, m.Branch, head)
	}
	if err != nil {
		return err
	}
	return r.index(m, head, files["objects/info/alternates"])
}

func emptyGitFolder(own string) error {
	if info, err := os.Lstat(own); err != nil || !info.IsDir() || !isCopy(filepath.Dir(own)) {
		if err := removeAll(own); err != nil {
			return err
		}
		return os.MkdirAll(filepath.Join(own, copyFolder), 0o777)
	}
	entries, err := os.ReadDir(own)
	for _, e := range entries {
		if e.Name() != copyFolder {
			err = cmp.Or(err, removeAll(filepath.Join(own, e.Name())))
		}
	}
	return err
}

// gitFiles returns the files of a copy's .git by name. For an empty one, only its folder is made.
func (r *reset) gitFiles(m manifest, config string) (map[string]string, error) {
	rules, err := r.source.store.rulesOf(m.files())
	if err != nil {
		return nil, err
	}
	excludes, err := (&blobs{tree: r.source}).read(rules.excludes.id)
	if err != nil {
		return nil, err
	}
	files := map[string]string{
		"HEAD":         "ref: refs/heads/main\n",
		"info/exclude": string(excludes),
		"refs/heads/-": "",
		"objects/-":    "",
	}
	if _, common := gitDirs(r.source.top); smallFile(filepath.Join(common, "HEAD")) != "" {
		files["objects/info/alternates"] = filepath.Join(common, "objects") + "\n"
		files["shallow"] = smallFile(filepath.Join(common, "shallow"))
		files["info/attributes"] = smallFile(filepath.Join(common, "info", "attributes"))
		refs, err := run(r.source.top, nil, "for-each-ref", "--format=%(objectname) %(refname)",
			"refs/heads", "refs/tags", "refs/remotes")
		if err != nil {
			return nil, err
		}
		if refs != "" {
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
func (r *reset) index(m manifest, head, objects string) error {
	top := r.copy.top
	index, spare := filepath.Join(top, ".git", "index"), filepath.Join(top, ".git", copyFolder, "index")
	key := fmt.Sprintln(m.Index, head, objects)
	if saved, ok := strings.CutPrefix(smallFile(spare), key); ok && len(saved) > len(sumOf(nil)) {
		if id, data := sum(saved[:len(sumOf(nil))]), []byte(saved[len(sumOf(nil)):]); id == sumOf(data) {
			if err := os.WriteFile(index, data, 0o666); err != nil {
				return err
			}
			return refreshIndex(top)
		}
	}
	err := r.source.store.setIndex(top, parseSum(m.Index))
	if err != nil {
		return err
	}
	// This fails if what was staged is only in another clone.
	if _, err = run(top, nil, "write-tree"); err != nil || head != m.Head {
		_, err = run(top, nil, "read-tree", "--reset", cmp.Or(head, "--empty"))
	}
	if err == nil {
		err = refreshIndex(top)
	}
	if err != nil {
		return err
	}
	data := smallFile(index)
	_ = os.Remove(spare) // never write through a link
	return os.WriteFile(spare, []byte(key+string(sumOf([]byte(data)))+data), 0o666)
}

// refreshIndex records the files' stat data, without which git takes them all for changed.
func refreshIndex(top string) error {
	if _, err := run(
		top, nil, "update-index", "--no-split-index", "-q", "--ignore-submodules", "--refresh",
	); !declined(
		err,
	) {
		return err
	}
	return nil
}
