package pinned

import (
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/hook"
)

// Folders returns the folders from the top of the repository down to the project's, relative to the top.
func (p *Project) Folders() (folders []string) {
	for _, folder := range adapter.Descent(p.top, filepath.Join(p.top, p.Dir)) {
		name, _ := filepath.Rel(p.top, folder)
		folders = append(folders, name)
	}
	return folders
}

// AddCode pins the code that a program loads into itself: the scripts below the folders, those that the pinned
// settings name, and those that any of these import or run.
func (p *Project) AddCode(folders ...string) error {
	for _, folder := range folders {
		if err := p.Scripts.AddFolder(p.top, folder); err != nil {
			return err
		}
	}
	for name := range p.Files {
		text, err := p.Text(name)
		if err != nil {
			return err
		}
		if err := p.addNamed(path.Dir(name), text); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Scripts)) {
		text, _ := adapter.ReadText(filepath.Join(p.top, name))
		for _, dir := range []string{path.Dir(name), p.Dir} {
			if err := p.addNamed(dir, text); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Project) addNamed(dir, text string) error {
	// A variable that holds the project's folder may come before a path, as in ${directory}/scripts/check.sh.
	text = strings.ReplaceAll(text, "}/", "} ")
	named := hook.Scripts{}
	err := named.AddNamed(hook.Tree{Top: p.top, Source: p.top, Dir: dir}, text)
	for name, script := range named {
		if script.Digest != "" {
			p.Scripts[name] = script
		}
	}
	return err
}

// StandIn returns a folder that stands for the top of the tree, with the code that AddCode pinned.
func (p *Project) StandIn(t *adapter.Turn) (string, error) {
	tree := p.Tree(t)
	tree.Dir = p.Dir
	folder := t.Folder("tree")
	return folder, p.Scripts.StandIn(tree, folder)
}
