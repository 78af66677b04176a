package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/abandon"
	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/internal/suggest"
	"github.com/vernier-loops/vernier/loop/spec"
)

// LoopFile is one of the project's loops, known so far only by its header.
type LoopFile struct {
	spec.Header
	// Path is absolute.
	Path string
	// Err is set if the file is missing or its header broken, or another file has its id.
	Err error
}

// NoLoopError says that an id or a path names no loop at all.
type NoLoopError struct{ error }

// Loops returns the project's loop files in order of id, the broken ones included.
func (c *Config) Loops() ([]LoopFile, error) {
	var faults []error
	for _, fault := range c.modules {
		faults = append(faults, fault)
	}
	return c.files(), errors.Join(faults...)
}

func isLoopFile(name string) bool {
	return !strings.HasPrefix(name, ".") &&
		slices.ContainsFunc([]string{".loop.yaml", ".loop.yml", ".loop.json"},
			func(end string) bool { return strings.HasSuffix(name, end) })
}

func (c *Config) findLoops() (files []LoopFile) {
	seen := map[string]bool{}
	add := func(path string) {
		real, err := filepath.EvalSymlinks(path)
		if err == nil && seen[real] {
			return
		}
		seen[real] = true
		header, err := spec.Peek(c.openAs(path))
		files = append(files, LoopFile{header, path, err})
	}
	for _, l := range c.loops {
		info, err := os.Stat(l.path)
		if err == nil && !info.IsDir() {
			add(l.path)
			continue
		}
		entries, err := os.ReadDir(l.path)
		if err != nil {
			id, _, _ := strings.Cut(filepath.Base(l.path), ".")
			fault := l.pos.Faultf("`loops` names %s: %v", c.Show(l.path), errors.Unwrap(err)).
				Hintf("a path is relative to the config")
			files = append(files, LoopFile{spec.Header{ID: id}, l.path, fault})
		}
		for _, entry := range entries {
			if isLoopFile(entry.Name()) {
				add(filepath.Join(l.path, entry.Name()))
			}
		}
	}
	slices.SortStableFunc(files, func(a, b LoopFile) int { return strings.Compare(a.ID, b.ID) })
	for i := 1; i < len(files); i++ {
		if a, b := &files[i-1], &files[i]; a.ID == b.ID {
			twice := fmt.Errorf("two loops have the id %q: %s and %s\n"+
				"give one another `id`, or name the one to run by its path", a.ID, c.Show(a.Path), c.Show(b.Path))
			a.Err, b.Err = errors.Join(a.Err, twice), errors.Join(b.Err, twice)
		}
	}
	return files
}

// openAs returns the path by which to load a file, which is also how its faults will name it.
func (c *Config) openAs(path string) string {
	if cwd, err := os.Getwd(); err == nil && cwd == c.cwd {
		return c.Show(path)
	}
	return path
}

// Loop loads and checks a loop, given its id or its file's path from the current folder.
func (c *Config) Loop(ref string) (*spec.Loop, error) {
	if isModule(ref) {
		return nil, moduleFault(source.Pos{}, ref)
	}
	if strings.ContainsAny(ref, "./") {
		return c.loopAt(ref)
	}
	files, err := c.Loops()
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(files, func(f LoopFile) bool { return f.ID == ref }); i >= 0 {
		return c.Open(files[i])
	}
	return nil, &NoLoopError{c.unknownLoop(ref, files)}
}

// Open loads and checks one of the project's loops.
func (c *Config) Open(f LoopFile) (*spec.Loop, error) {
	if _, err := os.Stat(f.Path); f.Err != nil && (err != nil || isFolder(f.Path) || len(c.withID(f.ID)) > 1) {
		return nil, f.Err
	}
	return c.loopAt(f.Path)
}

func (c *Config) withID(id string) []LoopFile {
	return slices.DeleteFunc(slices.Clone(c.files()), func(f LoopFile) bool { return f.ID != id })
}

func (c *Config) loopAt(path string) (*spec.Loop, error) {
	path = resolve(c.cwd, path)
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		id, _, _ := strings.Cut(filepath.Base(path), ".")
		fault := source.Pos{}.Faultf("the loop file %s does not exist", c.Show(path)).
			Hintf("`vernier loops` lists the project's loops")
		if same := c.withID(id); len(same) == 1 && same[0].Err == nil {
			fault.Hintf("did you mean the loop %q, in %s?", id, c.Show(same[0].Path))
		}
		return nil, &NoLoopError{fault}
	}
	// A large loop takes seconds, and so may the check of a `with` or a default against its schema.
	ctx, cancel := abandon.WithGrace(c.Project.Interrupt)
	defer cancel()
	return abandon.OnDone(ctx, func() (*spec.Loop, error) { return c.load(path) })
}

// load loads a loop file, which may use the project's loops by id.
func (c *Config) load(path string) (*spec.Loop, error) {
	var ambiguous []error
	l, err := spec.Loader{Find: func(id string) (string, []string) {
		same := c.withID(id)
		if len(same) == 0 {
			return "", loopIDs(c.files())
		} else if len(same) > 1 {
			ambiguous = append(ambiguous, fmt.Errorf("`uses: %s`: %w", id, same[0].Err))
		}
		return same[0].Path, nil
	}}.Load(c.openAs(path))
	if err = errors.Join(append(ambiguous, err)...); err != nil {
		return nil, err
	}
	return l, nil
}

func loopIDs(files []LoopFile) (ids []string) {
	for _, f := range files {
		ids = append(ids, f.ID)
	}
	return slices.Compact(ids)
}

func (c *Config) unknownLoop(id string, files []LoopFile) error {
	lines := []string{fmt.Sprintf("no loop has the id %q", id)}
	ids := loopIDs(files)
	if near := suggest.DidYouMean(id, ids); near != "" {
		lines = append(lines, near)
	}
	// A file with this name that discovery passed by is most likely the one meant.
	for _, dir := range append(pathsOf(c.loops), c.cwd) {
		for _, end := range []string{".loop.yaml", ".loop.yml", ".loop.json", ".yaml", ".yml"} {
			path := filepath.Join(dir, id+end)
			if i := slices.IndexFunc(files, func(f LoopFile) bool { return f.Path == path }); i >= 0 {
				lines = append(lines, fmt.Sprintf("the loop in %s has the id %q", c.Show(path), files[i].ID))
			} else if _, err := os.Stat(path); err == nil {
				lines = append(lines, c.Show(path)+" is not among the project's loops, which are the "+
					"*.loop.yaml files in the folders of `loops`; give its path instead of an id")
			}
		}
	}
	switch {
	case len(ids) == 0:
		lines = append(lines, fmt.Sprintf("the project %s has no loops yet; `vernier init` adds one", c.Project.Dir))
	case len(ids) <= 20:
		lines = append(lines, "the loops are: "+strings.Join(ids, ", "))
	default:
		lines = append(lines, fmt.Sprintf("`vernier loops` lists all %d", len(ids)))
	}
	// The id may be in a file whose header cannot be read.
	for _, f := range files {
		if f.Err != nil && len(lines) < 10 {
			first, _, _ := strings.Cut(f.Err.Error(), "\n")
			lines = append(lines, "broken: "+first)
		}
	}
	return errors.New(strings.Join(slices.Compact(lines), "\n"))
}
