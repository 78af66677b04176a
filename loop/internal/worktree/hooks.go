package worktree

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
)

// Hooks are the hooks that a commit in a worktree runs.
type Hooks struct {
	// Dir holds them. Elsewhere says that git would not look there by itself.
	Dir       string
	Elsewhere bool

	top string
	// unwatched says that Dir lies in the worktree and git tracks nothing in it, so no checkpoint may have it.
	unwatched bool
}

// Hooks finds them. A tool such as husky installs hooks in an ignored folder of the project. Those of the
// user's own tree are then taken, since the worktree may lack them and no step's change to them is seen.
func (w Worktree) Hooks() (Hooks, error) {
	_, common, err := w.gitDirs()
	if err != nil {
		return Hooks{}, err
	}
	h := Hooks{Dir: filepath.Join(common, "hooks"), top: disk.RealPath(w.Path)}
	s := &script{dir: w.Path}
	// The last is the one with which vernier's own calls turn the hooks off.
	values := strings.Split(s.git("config", "--type=path", "--get-all", "core.hooksPath"), "\n")
	if len(values) < 2 {
		return h, s.err
	}
	configured := values[len(values)-2]
	h.Dir = git.Resolve(h.top, configured)
	if !filepath.IsLocal(configured) || s.git("--literal-pathspecs", "ls-files", "--", configured) != "" {
		return h, s.err
	}
	if users := filepath.Join(w.Repository, configured); exists(users) {
		h.Dir, h.Elsewhere = users, true
	} else {
		h.unwatched = true
	}
	return h, s.err
}

// hookSettings say what git and the usual hook managers run. Each is a pattern for the top of the tree.
var hookSettings = []string{
	".git/config", ".git/hooks", ".husky", ".huskyrc*", "husky.config.*", ".pre-commit-config.y*ml", "prek.toml",
	"lefthook*", ".lefthook*", ".config/lefthook*", ".lintstagedrc*", "lint-staged.config.*", ".overcommit.yml",
	".git-hooks", ".simple-git-hooks.*", "simple-git-hooks.*",
}

// Among returns those of the changed paths that are hooks, their settings, or scripts that they name.
// Paths start at the top of the worktree. An unwatched hook counts if it was written after since.
func (h Hooks) Among(changed []string, since time.Time) (hooks []string) {
	files := h.files()
	var words []string
	for _, file := range files {
		if target, ok := strings.CutPrefix(disk.RealPath(file), h.top+"/"); ok && slices.Contains(changed, target) {
			hooks = append(hooks, target)
		}
		if h.unwatched && disk.Within(file, h.Dir) && writtenAfter(file, since) {
			hooks = append(hooks, strings.TrimPrefix(file, h.top+"/"))
		}
		words = append(words, strings.FieldsFunc(git.ReadFile(file), endsWord)...)
	}
	for _, name := range changed {
		named := func(word string) bool { return word == name || strings.HasSuffix(word, "/"+name) }
		full := filepath.Join(h.top, name)
		if isHookSetting(name) || disk.Within(full, h.Dir) || isScript(full) && slices.ContainsFunc(words, named) {
			hooks = append(hooks, name)
		}
	}
	slices.Sort(hooks)
	return slices.Compact(hooks)
}

// files lists the hooks, and the settings that the worktree has.
func (h Hooks) files() (files []string) {
	roots := []string{h.Dir + "/"}
	for _, pattern := range hookSettings {
		found, _ := fs.Glob(os.DirFS(h.top), pattern) // The patterns are sound.
		for _, name := range found {
			roots = append(roots, filepath.Join(h.top, name))
		}
	}
	for _, root := range roots {
		// What cannot be read cannot run either.
		_ = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && !strings.HasSuffix(file, ".sample") {
				files = append(files, file)
			}
			return nil
		})
	}
	return files
}

func isHookSetting(name string) bool {
	for ; name != "." && name != "/"; name = path.Dir(name) {
		if slices.ContainsFunc(hookSettings, func(pattern string) bool {
			matches, _ := path.Match(pattern, name)
			return matches
		}) {
			return true
		}
	}
	return false
}

func endsWord(r rune) bool { return strings.ContainsRune(" \t\r\n\"'`;|&<>()[],=", r) }

// isScript tells a program that a hook runs from a source file that it checks.
func isScript(file string) bool {
	info, err := os.Stat(file)
	return strings.HasSuffix(file, ".sh") || err == nil && info.Mode()&0o111 != 0
}

func writtenAfter(file string, since time.Time) bool {
	changed, err := disk.ChangeTime(file)
	return err == nil && changed.After(since)
}
