// Package pinned keeps a project's settings files for an agent as they were when a run began.
package pinned

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/hook"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
)

const fileName = "project.json"

// Project is what was read of a project. It holds no credential, and no path of this machine.
type Project struct {
	// Dir is the folder that the run works in, relative to the top of the repository.
	Dir string `json:"dir"`
	// Files are the settings files that existed, by their path from the top.
	Files map[string]File `json:"files"`
	// Scripts are the scripts in the tree that hooks name.
	Scripts hook.Scripts `json:"scripts"`
	// Trusted lists what the user had told the program to trust, in the adapter's own terms.
	Trusted []string `json:"trusted,omitempty"`

	// top is the top of the user's own tree on this machine.
	top string
}

// File is one settings file. Its text is left out if it may hold a credential.
type File struct {
	Digest string `json:"digest"`
	Text   string `json:"text,omitempty"`
}

// New returns a project with no files, for a run that works in source.
func New(source string) *Project {
	top := cmp.Or(git.Root(source), source)
	dir, _ := filepath.Rel(top, source)
	return &Project{Dir: dir, Files: map[string]File{}, Scripts: hook.Scripts{}, top: top}
}

// Load returns the project that was saved for an attempt's run. If none was, read gives it as it is now.
func Load(t *adapter.Turn, read func(source string) (*Project, error)) (*Project, error) {
	if t.Pinned == "" {
		return read(t.Source)
	}
	p := New(t.Source)
	raw, err := os.ReadFile(filepath.Join(t.Pinned, fileName))
	if err == nil {
		err = json.Unmarshal(raw, p)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the agent's settings as the run pinned them: %w", err)
	}
	p.top = p.topAbove(t.Source)
	return p, nil
}

// Save stores the project in a folder.
func (p *Project) Save(into string) error {
	raw, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return disk.WriteFile(filepath.Join(into, fileName), raw, 0o600)
}

// Top returns the top of the user's own tree.
func (p *Project) Top() string { return p.top }

func (p *Project) topAbove(dir string) string { return strings.TrimSuffix(dir, "/"+p.Dir) }

// Tree says where the paths in an attempt's hooks lead.
func (p *Project) Tree(t *adapter.Turn) hook.Tree {
	top := p.topAbove(t.Workdir)
	dir, _ := filepath.Rel(top, t.Dir)
	return hook.Tree{Top: top, Source: p.top, Dir: dir}
}

// Add pins a file, if it exists.
func (p *Project) Add(name string) error {
	text, err := adapter.ReadText(filepath.Join(p.top, name))
	if text == "" {
		return err
	}
	file := File{Digest: adapter.Digest(text)}
	// The variables and headers of an MCP server hold credentials of any shape.
	serverValues := regexp.MustCompile(`\b(env|environment"|\w*headers|set)"?\s*[:=.\]]`)
	if !adapter.HoldsCredential("", text) && !serverValues.MatchString(text) {
		file.Text = text
	}
	p.Files[name] = file
	return nil
}

// AddScripts pins the scripts that a hook's command names, and those in the folder where the project keeps such.
func (p *Project) AddScripts(command, folder string) error {
	if err := p.Scripts.AddFolder(p.top, folder); err != nil {
		return err
	}
	return p.Scripts.AddNamed(hook.Tree{Top: p.top, Source: p.top, Dir: p.Dir}, command)
}

// Hook returns a hook of an attempt, with the scripts that AddScripts pinned for it.
func (p *Project) Hook(t *adapter.Turn, command, folder string) hook.Hook {
	tree := p.Tree(t)
	// A hook is written for the folder where the user starts the program.
	tree.Dir = p.Dir
	return hook.Hook{Command: command, Tree: tree, Scripts: p.Scripts.Named(tree, command, folder)}
}

// Text returns a file as it was pinned, or "" if there was none.
func (p *Project) Text(name string) (string, error) {
	file, existed := p.Files[name]
	if !existed || file.Text != "" {
		return file.Text, nil
	}
	path := filepath.Join(p.top, name)
	text, err := adapter.ReadText(path)
	if err == nil && adapter.Digest(text) != file.Digest {
		err = fmt.Errorf("%s has changed since the run began, and no copy was kept, as it may hold a credential; "+
			"put it back, or start a new run", path)
	}
	return text, err
}

// Decode fills into from a JSON or TOML file as it was pinned, if there was one.
func (p *Project) Decode(name string, into any) error {
	text, err := p.Text(name)
	if err != nil {
		return err
	}
	return adapter.ParseSettings(filepath.Join(p.top, name), text, into)
}
