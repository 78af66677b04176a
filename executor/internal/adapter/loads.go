package adapter

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/vernier-loops/vernier/executor"
)

// Loaded notes how the agent loaded a skill, if it is one of the step's.
func (t *Turn) Loaded(name, how string) {
	for _, skill := range t.Skills {
		if skill.Name != name || t.loads[name] == executor.Invoked {
			continue
		}
		if t.loads == nil {
			t.loads = map[string]string{}
		}
		if t.loads[name] == "" {
			t.Progress(executor.Progress{Loaded: name})
		}
		t.loads[name] = how
	}
}

// Read notes that the agent read a file, which may be a skill's SKILL.md.
func (t *Turn) Read(path string) {
	if filepath.Base(path) != "SKILL.md" {
		return
	}
	path = Real(t.Abs(path))
	for _, skill := range t.Skills {
		inPlugin := skill.Native && path == Real(filepath.Join(t.Plugin, "skills", skill.Name, "SKILL.md"))
		if inPlugin || path == Real(filepath.Join(skill.Dir, "SKILL.md")) {
			t.Loaded(skill.Name, executor.Read)
		}
	}
}

// Ran notes a command and what it printed. Naming a SKILL.md is not reading it,
// as `ls` shows, so the output must hold the first line of the skill's body.
func (t *Turn) Ran(command string, output Value) {
	if !strings.Contains(command, "SKILL.md") {
		return
	}
	printed := output.Head(executor.MaxText)
	for _, skill := range t.Skills {
		folder := filepath.Base(filepath.Dir(skill.Dir))
		inPlugin := skill.Native && strings.Contains(command, filepath.Base(t.Plugin))
		if !strings.Contains(command, folder) && !inPlugin || !strings.Contains(command, skill.Name) {
			continue
		}
		raw, _ := os.ReadFile(filepath.Join(skill.Dir, "SKILL.md"))
		_, body, _ := strings.Cut(string(raw), "\n---")
		_, body, _ = strings.Cut(body, "\n")
		first, _, _ := strings.Cut(strings.TrimSpace(body), "\n")
		if first = strings.TrimSpace(first); first != "" && strings.Contains(printed, first) {
			t.Loaded(skill.Name, executor.Read)
		}
	}
}

// Abs resolves a path as the agent means it.
func (t *Turn) Abs(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(t.Dir, path)
}

// Real resolves the links in an absolute path that need not exist, dangling ones included.
func Real(path string) string {
	for range 40 {
		parent := filepath.Dir(path)
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return resolved
		} else if parent == path {
			return path
		}
		path = filepath.Join(Real(parent), filepath.Base(path))
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if _, err := os.Stat(path); !os.IsNotExist(err) {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(path), target)
		}
		path = filepath.Clean(target)
	}
	return path
}

// Spellings returns the ways in which an agent may write an absolute path: as given, and with its links resolved.
func Spellings(path string) []string {
	if resolved := Real(path); resolved != path {
		return []string{path, resolved}
	}
	return []string{path}
}

// Outside returns what the agent must be able to read beyond the folder where it starts.
func (t *Turn) Outside() (paths []string) {
	all := append([]string{t.Workdir, t.Plugin}, t.Readable...)
	for _, skill := range t.Skills {
		all = append(all, skill.Dir)
	}
next:
	for _, path := range all {
		for _, seen := range append(paths, t.Dir) {
			if path == "" || Within(path, seen) {
				continue next
			}
		}
		paths = append(paths, path)
	}
	return paths
}

// Within reports whether path is folder or lies below it.
func Within(path, folder string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}

// Repository returns the top of the git repository that holds dir, or "".
func Repository(dir string) string {
	for ; ; dir = filepath.Dir(dir) {
		// An empty .git is none. The sandbox of codex makes such folders while it runs.
		if _, err := os.Stat(filepath.Join(dir, ".git", "HEAD")); err == nil || errors.Is(err, syscall.ENOTDIR) {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// Descent returns the folders from top down to dir, or only dir if it is not within top.
func Descent(top, dir string) []string {
	if top == "" || dir == top || !Within(dir, top) {
		return []string{dir}
	}
	return append(Descent(top, filepath.Dir(dir)), dir)
}

// Exists reports whether there is something at the path that these parts make.
func Exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}
