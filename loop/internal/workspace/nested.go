package workspace

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/lastcopy"
	"github.com/vernier-loops/vernier/loop/internal/prepare"
)

// Attempt names the checkpoints around an attempt that is being undone.
type Attempt struct {
	// Before and After are the tree as it found and left it, and Now the tree as it is.
	Before, After, Now string
	// Whole says that all that happened between Before and After is undone, and not only some files.
	Whole bool
}

// TakeBackRepositories moves the repositories that an attempt cloned or began into saveDir, and returns their
// paths. Checkpoints hold no nested .git, so Restore alone would leave those. undone are the files that it is to
// restore. A repository stays if a change to one of its files does. It may be repeated after a crash.
func (t *Tree) TakeBackRepositories(a Attempt, undone []checkpoint.Span, saveDir string) ([]string, error) {
	search := repositorySearch{editor: t.editor(), whole: a.Whole, undone: map[string]bool{}, saveDir: saveDir}
	defer search.close()
	var listings [3]checkpoint.Sum
	for i, id := range []string{a.Now, a.After, a.Before} {
		m, err := t.alignWith(id)
		if err != nil {
			return nil, err
		}
		search.before, listings[i] = m, m.Listing()
	}
	for _, span := range undone {
		search.undone[span.Path] = true
	}
	err := search.below("", listings[2], listings[1], listings[0])
	slices.Sort(search.taken)
	return search.taken, err
}

type repositorySearch struct {
	*editor
	before  checkpoint.Manifest
	whole   bool
	undone  map[string]bool
	saveDir string
	taken   []string
}

// below looks through the folders of the listing now that differ from before, and that the attempt left.
func (s *repositorySearch) below(prefix string, before, after, now checkpoint.Sum) error {
	if before == now {
		return nil
	}
	entries, err := s.store.List(now)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !entry.IsFolder() || entry.Name == ".git" {
			continue
		}
		was, err := s.store.Find(before, entry.Name)
		if err != nil {
			return err
		}
		left, err := s.store.Find(after, entry.Name)
		if err != nil {
			return err
		}
		// A repository in a folder where the attempt changed nothing is a person's, made since.
		if was == left || !left.IsFolder() {
			continue
		}
		gone, err := s.takeBack(prefix+entry.Name, was, left)
		if err == nil && !gone {
			err = s.below(prefix+entry.Name+"/", was.Listing(), left.ID, entry.ID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isNew reports whether a folder has a .git that it lacked before, and none of the attempt's changes in it stay.
func (s *repositorySearch) isNew(dir string, was, left checkpoint.Version) (bool, error) {
	if _, err := os.Lstat(s.locate(dir + "/.git")); err != nil {
		if disk.MachineFault(err) {
			return false, err
		}
		return false, nil
	}
	rules, err := s.store.RulesOf(was.Listing())
	if err != nil || rules.Excludes.Mode != 0 || was.Mode&checkpoint.Unreadable != 0 {
		return false, err
	}
	if s.whole {
		return true, nil
	}
	changes, err := s.store.Compare(was.Listing(), left.ID)
	stays := func(d checkpoint.Difference) bool { return !s.undone[s.before.Outer(dir+"/"+d.Path)] }
	return was.Listing() == "" && len(changes) > 0 && !slices.ContainsFunc(changes, stays), err
}

// takeBack saves a folder's repository if that is new, and reports whether all that the folder held went with it.
func (s *repositorySearch) takeBack(dir string, was, left checkpoint.Version) (gone bool, err error) {
	if isNew, err := s.isNew(dir, was, left); err != nil || !isNew {
		return false, err
	}
	var names []string
	switch {
	case !was.IsFolder():
		names = []string{dir}
	case was.ID == "":
		// The empty folder stays, as git expects of a submodule that is not checked out.
		entries, err := os.ReadDir(s.locate(dir))
		if err != nil {
			return false, err
		}
		for _, entry := range entries {
			if entry.Name() != ".git" {
				names = append(names, dir+"/"+entry.Name())
			}
		}
		fallthrough
	default:
		names = append(names, dir+"/.git")
	}
	for _, name := range names {
		s.openFolders(name)
		if err := s.move(name, s.before, s.saveDir); err != nil {
			return false, fmt.Errorf("cannot take back the repository %s: %w", s.before.Outer(dir), err)
		}
	}
	s.taken = append(s.taken, s.before.Outer(dir))
	return was.Listing() == "", s.tidy(dir, s.before.Listing())
}

// SaveRepositories moves to saveDir what no checkpoint holds of a copy that is about to be deleted:
// the .git of each nested repository above a changed file, and each .git that has work which HEAD does not lead to.
// usersTop is the top of the run's own tree.
func (t *Tree) SaveRepositories(changes []checkpoint.Span, usersTop, saveDir string) error {
	folders := map[string]bool{}
	if git.IsCopy(t.top) {
		withWork, err := lastcopy.LeftBehind(t.top, usersTop)
		if err != nil {
			return err
		}
		for _, dir := range withWork {
			folders[dir] = true
		}
	} else if _, err := os.Lstat(filepath.Join(t.top, ".git", "logs", "refs", "stash")); err == nil {
		folders["."] = true
	}
	for _, change := range changes {
		name := path.Join(t.prefix, checkpoint.NameAsBytes(change.Path))
		for dir := path.Dir(name); dir != "." && filepath.IsLocal(dir); dir = path.Dir(dir) {
			folders[dir] = true
		}
	}
	e := t.editor()
	defer e.close()
	for _, dir := range slices.Sorted(maps.Keys(folders)) {
		name := path.Join(dir, ".git")
		v, obstacle, err := t.onDisk(name, false)
		if err == nil && v.IsFolder() && obstacle == "" && !prepare.UntouchedClone(t.locate(name)) {
			e.openFolders(name)
			err = e.move(name, checkpoint.Manifest{}, saveDir)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
