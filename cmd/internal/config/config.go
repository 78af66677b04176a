// Package config reads vernier.config.json, and makes a project of it.
package config

import (
	"cmp"
	_ "embed"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/skills"
	"github.com/vernier-loops/vernier/skills/registry"
)

// FileName is the name that Load looks for.
const FileName = "vernier.config.json"

const maxFile = 4 << 20

//go:embed config.schema.json
var schema string

// Schema returns the published JSON Schema of the config.
func Schema() []byte { return []byte(schema) }

// Config is a project as its config describes it.
type Config struct {
	// Path is that of the project's file. It is absolute, or "" if there is none.
	Path string
	// Files are those that were read, the user's and the local one included.
	Files   []File
	Project *loop.Project
	// Registry is the project's lock file and the cache of its skills.
	Registry registry.Registry
	// Entries are the config's `executors`, and the adapters under their own names.
	Entries map[string]Entry
	// Keys are the binding keys that the config uses.
	Keys []Key
	// Notify holds the commands of all files, which hear of runs.
	Notify []Notify
	// Warnings are for `doctor` to show.
	Warnings []string

	cwd string
	// owner is the project of the run in whose tree this one lies, if it does.
	owner journal.Location
	loops []located
	// modules are faults that leave runs readable, so they wait until a loop is asked for.
	modules []*source.Fault
	files   func() []LoopFile
}

// Key is a step id or a role under `bindings`, `skillBindings` or `offerBindings`.
type Key struct {
	Section, Name string
	Pos           source.Pos
}

// located is an absolute path, and where the config names it.
type located struct {
	path string
	pos  source.Pos
}

// Load reads the project's config at explicitPath, or else the nearest one from cwd up to the git root.
// It lies over the user's own config, and under the local one beside it. With none, the project has its defaults.
func Load(cwd, explicitPath string) (*Config, error) {
	cwd, err := filepath.Abs(cwd)
	if err != nil {
		return nil, err
	}
	c := &Config{cwd: cwd, Entries: defaultEntries()}
	c.files = sync.OnceValue(c.findLoops)
	dir := cmp.Or(git.Root(cwd), cwd)
	if explicitPath == "" {
		c.Path, c.owner = find(cwd), treeOwner(cwd)
	} else if c.Path = resolve(cwd, explicitPath); isFolder(c.Path) {
		c.Path = filepath.Join(c.Path, FileName)
	}
	if c.Path != "" {
		dir = filepath.Dir(c.Path)
	}
	home, _ := os.UserHomeDir() // With no home there is no user tier.
	c.Project = &loop.Project{Dir: dir, Skills: skills.Sources{Project: dir, Home: home}}
	if claude := os.Getenv("CLAUDE_CONFIG_DIR"); claude != "" {
		c.Project.Skills.ClaudeDir = resolve(cwd, claude)
	}
	if folder := filepath.Join(dir, "loops"); isFolder(folder) {
		c.loops = []located{{path: folder}}
	}
	if folder := filepath.Join(dir, "skills"); isFolder(folder) {
		c.Project.Skills.Config = []string{folder}
	}
	if err := c.readLayers(); err != nil {
		return nil, err
	}
	c.shareRuns()

	c.Project.Executors, c.Project.Fallbacks = map[string]executor.Executor{}, map[string]string{}
	for id, entry := range c.Entries {
		c.Project.Executors[id] = entry.New()
		if entry.Fallback != "" {
			c.Project.Fallbacks[id] = entry.Fallback
		}
	}
	c.Project.ExtraEnv = c.extraEnv()
	cache := runfolder.Root(c.Project.Root()).Cache()
	if shared, err := os.UserCacheDir(); err == nil {
		cache = filepath.Join(shared, "vernier")
	}
	c.Registry = registry.Registry{
		Lock:    filepath.Join(dir, registry.LockName),
		Cache:   filepath.Join(cache, "skills"),
		Lenient: c.Project.Skills.Lenient,
	}
	if c.Project.Skills.Registry, err = c.Registry.Locked(); err != nil {
		return nil, err
	}
	return c, nil
}

// findModules notes the config of the Node.js tool, in a project that has no other.
func (c *Config) findModules() {
	for _, extension := range moduleExtensions() {
		path := filepath.Join(c.Project.Dir, "vernier.config"+extension)
		if _, err := os.Stat(path); err == nil {
			c.modules = append(c.modules, moduleFault(source.Pos{File: c.Show(path)}, filepath.Base(path)))
		}
	}
}

// find returns the nearest config, or "".
func find(cwd string) string {
	top := git.Root(cwd)
	for dir := cwd; ; dir = filepath.Dir(dir) {
		// A config names programs to run, and anyone may have left one in a folder such as /tmp.
		if info, err := os.Stat(dir); top == "" && dir != cwd && (err != nil || info.Mode()&fs.ModeSticky != 0) {
			return ""
		}
		if _, err := os.Lstat(filepath.Join(dir, FileName)); err == nil {
			return filepath.Join(dir, FileName)
		}
		if dir == top || dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// Show returns a path as a message should name it: one in the project, from the current folder.
func (c *Config) Show(path string) string { return source.Show(c.Project.Dir, c.cwd, path) }

// resolve makes a path absolute, from dir or from the home folder.
func resolve(dir, path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return filepath.Join(home, path[1:])
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
