package checkpoint

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
)

const gitConfig = ".git/config"

// plainConfig is all that a repository needs in its config.
const plainConfig = "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = false\n"

// maxManifest is more than any manifest takes.
const maxManifest = 16 << 10

// WithholdConfig copies the store to the folder dir, without any version of .git/config.
// It returns a checkpoint there that is like id, but has a plain config.
func (s *Store) WithholdConfig(dir, id string) (string, error) {
	m, err := s.Manifest(id)
	if err != nil {
		return "", err
	}
	to := Open(dir)
	if _, err := to.BaseCommit(m.Base); err != nil {
		return "", err
	}
	s.mu.Lock()
	objects := maps.Clone(s.objects)
	s.mu.Unlock()
	configs, err := s.configsIn(objects)
	if err != nil {
		return "", err
	}
	// Objects of different files may have the same offset.
	inOrder := func(a, b Sum) int {
		return cmp.Or(cmp.Compare(objects[a].offset, objects[b].offset), cmp.Compare(a, b))
	}
	for _, sum := range slices.SortedFunc(maps.Keys(objects), inOrder) {
		if configs[sum] {
			continue
		}
		if _, err := to.PutStream(s.open(sum), s.Size(sum)); err != nil {
			return "", err
		}
	}
	config, err := to.FindPath(m.Listing(), gitConfig)
	if err != nil || !config.HasContent() {
		return id, cmp.Or(err, to.Commit())
	}
	if config.ID, err = to.Put([]byte(plainConfig)); err != nil {
		return "", err
	}
	folder, err := to.Find(m.Listing(), ".git")
	if err != nil {
		return "", err
	}
	if folder.ID, err = to.replace(folder.ID, Entry{"config", config}); err != nil {
		return "", err
	}
	top, err := to.replace(m.Listing(), Entry{".git", folder})
	if err != nil {
		return "", err
	}
	m.Files = top.String()
	return to.PutManifest(m)
}

// configsIn returns the .git/config of each manifest among some objects.
func (s *Store) configsIn(objects map[Sum]object) (map[Sum]bool, error) {
	configs := map[Sum]bool{}
	for sum, at := range objects {
		if at.size > maxManifest || at.chunked() {
			continue
		}
		data, err := s.read(sum)
		if err != nil {
			return nil, err
		}
		if !bytes.HasPrefix(data, []byte(`{"files":"`)) {
			continue
		}
		// A file of the tree may begin like a manifest, and then names no listing.
		m, _ := s.Manifest(sum.String())
		if config, _ := s.FindPath(m.Listing(), gitConfig); config.IsFile() {
			configs[config.ID] = true
		}
	}
	return configs, nil
}

// replace returns a listing like id, in which the entry of that name is e.
func (s *Store) replace(id Sum, e Entry) (Sum, error) {
	entries, err := s.appendEntries(nil, id)
	if err != nil {
		return "", err
	}
	entries = slices.DeleteFunc(entries, func(old Entry) bool { return old.Name == e.Name })
	entries = append(entries, e)
	slices.SortFunc(entries, ByName)
	return s.PutListing(entries)
}
