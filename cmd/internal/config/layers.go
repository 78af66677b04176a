package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/source"
)

// LocalFileName is the config that lies beside the project's, and is not committed.
const LocalFileName = "vernier.config.local.json"

// Layer says whose a config file is.
type Layer string

// The layers, of which the later wins.
const (
	UserLayer    Layer = "user"
	ProjectLayer Layer = "project"
	LocalLayer   Layer = "local"
)

// File is one of the files that the config was merged from.
type File struct {
	Layer Layer  `json:"layer"`
	Path  string `json:"path"`
	// Gives lists the settings that hold, such as "bindings.judge". Overridden lists those that a later file replaced.
	Gives      []string `json:"gives"`
	Overridden []string `json:"overridden,omitempty"`
}

// LayerOf returns the layer that gave a setting such as "executors.opus", or "" if none did.
func (c *Config) LayerOf(setting string) Layer {
	for _, f := range slices.Backward(c.Files) {
		if slices.Contains(f.Gives, setting) {
			return f.Layer
		}
	}
	return ""
}

// userFile returns the path of the user's config, or "" if they have no home.
func userFile() string {
	// The XDG specification says to ignore a relative path.
	if dir := os.Getenv("XDG_CONFIG_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "vernier", "config.json")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".config", "vernier", "config.json")
}

// readLayers reads each file over the ones before, and then checks what they name in each other.
func (c *Config) readLayers() error {
	if isModule(c.Path) {
		return moduleFault(source.Pos{}, c.Show(c.Path))
	}
	if c.Path == "" {
		c.findModules()
	}
	r := c.newReader()
	for _, f := range []File{
		{Layer: UserLayer, Path: userFile()},
		{Layer: ProjectLayer, Path: c.Path},
		{Layer: LocalLayer, Path: filepath.Join(cmp.Or(c.owner.Project, c.Project.Dir), LocalFileName)},
	} {
		// --config may name one of the other two.
		if f.Path == "" || f.Layer != ProjectLayer && f.Path == c.Path {
			continue
		}
		text, err := source.Read(f.Path, maxFile)
		missing := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
		switch {
		case missing && f.Layer == ProjectLayer:
			return fmt.Errorf("the config %s does not exist", c.Show(f.Path))
		case missing:
			continue
		case err != nil:
			return fmt.Errorf("cannot read the config: %w", err)
		}
		if f.Layer == LocalLayer {
			if err := c.checkUntracked(f.Path); err != nil {
				return err
			}
		}
		r.readFile(f, text)
	}
	return r.finish()
}

// checkUntracked refuses a local config that came with the repository: it would win over the file that people review.
func (c *Config) checkUntracked(path string) error {
	dir := filepath.Dir(path)
	if git.Root(dir) == "" {
		return nil
	}
	tracked, err := git.Output(context.Background(), dir, "ls-files", "--", ":(icase)"+LocalFileName)
	if err != nil {
		return fmt.Errorf("cannot tell whether git tracks %s: %w", c.Show(path), err)
	}
	if tracked != "" {
		return source.Pos{File: c.Show(path)}.Faultf("git tracks this file, and it is for one person's settings").
			Hintf("move what the project needs to %s, then run `git rm --cached %s` and add it to .gitignore",
				FileName, c.Show(path))
	}
	return nil
}

// LocalFileIsIgnored reports whether git would leave the local config out of a commit. Without that file it is true.
func (c *Config) LocalFileIsIgnored() bool {
	isLocal := func(f File) bool { return f.Layer == LocalLayer }
	return !slices.ContainsFunc(c.Files, isLocal) || git.Root(c.Project.Dir) == "" || c.ignores(LocalFileName)
}

// give notes that the file being read has a setting, which replaces that of an earlier file.
func (r *reader) give(setting string) {
	for i := range r.Files[:len(r.Files)-1] {
		f := &r.Files[i]
		if at := slices.Index(f.Gives, setting); at >= 0 {
			f.Gives = slices.Delete(f.Gives, at, at+1)
			f.Overridden = append(f.Overridden, setting)
		}
	}
	r.add(setting)
}

// add notes that the file being read has a setting which adds to that of earlier files.
func (r *reader) add(setting string) {
	r.file().Gives = append(r.file().Gives, setting)
}

// file is the one being read.
func (r *reader) file() *File { return &r.Files[len(r.Files)-1] }

// resolve makes a path absolute, from the folder of the file being read.
func (r *reader) resolve(path string) string { return resolve(filepath.Dir(r.file().Path), path) }
