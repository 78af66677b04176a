package hook

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/internal/disk"
)

// maxText is the size of the largest script whose bytes are pinned. A larger one is pinned by its digest.
const maxText = 1 << 20

// Scripts are scripts of a tree as they were when a run began, by their path from its top. They encode as JSON.
type Scripts map[string]Script

// Script is one file. The zero value says that there was none.
type Script struct {
	Digest string `json:"digest,omitempty"`
	// Text is left out if it is large or seems to hold a credential.
	Text []byte `json:"text,omitempty"`
}

var scriptExtensions = []string{
	".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".cjs", ".ts", ".mts",
	".rb", ".pl", ".php", ".lua", ".jq", ".awk", ".go",
}

// pathInCommand matches what may be a path. Its groups are a redirection before it, a variable or
// command that gives the project's folder, the quote that may follow that, and the path itself.
var pathInCommand = sync.OnceValue(func() *regexp.Regexp {
	const project = `\$\{?\w*PROJECT_DIR\b(?::-[^}]*)?\}?|\$\(git rev-parse --show-toplevel\)|\$\{?PWD\b\}?`
	return regexp.MustCompile(`(>\s*["']?)?(?:(` + project + `)("?))?([^\s"'` + "`" + `;&|<>()=]+)`)
})

// A Tree says where the paths in a command lead.
type Tree struct {
	// Top is the top of the tree that the step works in, and Source that of the user's own. They may be the same.
	Top, Source string
	// Dir is the folder that the command runs in, relative to the top.
	Dir string
}

// replace calls change with each path of the tree that a command names, relative to the top. If that
// returns a new path, it takes the old one's place.
func (t Tree) replace(command string, change func(name string) string) string {
	// This also finds a folder with a space in its name.
	const placeholder = "/\x00"
	command = strings.ReplaceAll(command, t.Source+"/", placeholder+"/")
	command = pathInCommand().ReplaceAllStringFunc(command, func(match string) string {
		groups := pathInCommand().FindStringSubmatch(match)
		redirection, project, quote, written := groups[1], groups[2], groups[3], groups[4]
		name, absolute := strings.CutPrefix(written, placeholder+"/")
		if !absolute {
			name = path.Join(".", t.Dir, written)
		}
		elsewhere := !absolute && project == "" && strings.IndexAny(written, "/~$") == 0
		if redirection != "" || elsewhere || !filepath.IsLocal(name) {
			return match
		}
		if changed := change(path.Clean(name)); changed != "" {
			return quote + changed
		}
		return match
	})
	return strings.ReplaceAll(command, placeholder, t.Source)
}

// AddNamed pins the scripts in t.Source that a command names.
func (s Scripts) AddNamed(t Tree, command string) (err error) {
	t.replace(command, func(name string) string {
		err = errors.Join(err, s.add(t.Source, name))
		return ""
	})
	return err
}

// Named returns the scripts that a command names and, if there are any, those below folder, which they may call.
func (s Scripts) Named(t Tree, command, folder string) Scripts {
	named := Scripts{}
	t.replace(command, func(name string) string {
		if script, pinned := s[name]; pinned {
			named[name] = script
		}
		return ""
	})
	for name, script := range s {
		if len(named) > 0 && disk.Within(name, folder) {
			named[name] = script
		}
	}
	return named
}

// AddFolder pins the scripts below a folder, which is relative to top. They may call each other.
func (s Scripts) AddFolder(top, folder string) error {
	return fs.WalkDir(os.DirFS(top), folder, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case absent(err):
			return nil
		case err != nil:
			return err
		case slices.Contains([]string{"node_modules", ".venv", "__pycache__"}, entry.Name()) && entry.IsDir():
			return fs.SkipDir
		}
		return s.add(top, name)
	})
}

func (s Scripts) add(top, name string) error {
	file := filepath.Join(top, name)
	info, err := os.Stat(file)
	namedLikeOne := slices.Contains(scriptExtensions, path.Ext(name)) && !strings.ContainsAny(name, `*?[\$`)
	// Packages are installed afresh in each tree.
	if slices.Contains(strings.Split(name, "/"), "node_modules") || strings.Contains(name, "venv/") {
		return nil
	}
	if err != nil {
		if namedLikeOne && absent(err) {
			s[name] = Script{}
		}
		return nil
	}
	if !info.Mode().IsRegular() || !namedLikeOne && info.Mode()&0o100 == 0 {
		return nil
	}
	var script Script
	if script.Digest, err = digest(file); err == nil && info.Size() <= maxText {
		script.Text, err = os.ReadFile(file)
	}
	if adapter.HoldsCredential("", string(script.Text)) {
		script.Text = nil
	}
	s[name] = script
	return err
}

// digest returns "" for a file that does not exist.
func digest(file string) (string, error) {
	f, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if absent(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer f.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, f)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// intact reports whether the tree at top has this script under that name.
func (s Script) intact(top, name string) bool {
	now, err := digest(filepath.Join(top, name))
	return err == nil && now == s.Digest
}

func (s Scripts) intact(t Tree) bool {
	for name, script := range s {
		if !script.intact(t.Top, name) || t.Source != t.Top && !script.intact(t.Source, name) {
			return false
		}
	}
	return true
}

// restore makes a stand-in for the tree in an empty folder. It has the scripts as they were pinned,
// and a link to everything else, so that a script finds the files that lie around it.
func (s Scripts) restore(t Tree, into string) error {
	folders := map[string]bool{}
	for name, script := range s {
		for folder := name; folder != "."; {
			folder = path.Dir(folder)
			folders[folder] = true
		}
		if err := os.MkdirAll(filepath.Join(into, path.Dir(name)), 0o700); err != nil {
			return err
		}
		if err := script.restore(t, name, filepath.Join(into, name)); err != nil {
			return err
		}
	}
	for folder := range folders {
		// The user's own tree has the ignored files that a worktree lacks.
		for _, top := range []string{t.Top, t.Source} {
			entries, _ := os.ReadDir(filepath.Join(top, folder))
			for _, entry := range entries {
				name := path.Join(folder, entry.Name())
				if _, pinned := s[name]; pinned {
					continue
				}
				err := os.Symlink(filepath.Join(top, name), filepath.Join(into, name))
				if err != nil && !errors.Is(err, fs.ErrExist) {
					return err
				}
			}
		}
	}
	return nil
}

func (s Script) restore(t Tree, name, to string) error {
	switch {
	case s.Digest == "":
		return nil
	case s.Digest == adapter.Digest(string(s.Text)):
		return os.WriteFile(to, s.Text, 0o700)
	}
	for _, top := range []string{t.Top, t.Source} {
		if s.intact(top, name) {
			return os.Symlink(filepath.Join(top, name), to)
		}
	}
	return fmt.Errorf("%s has changed since the run began; put it back, or start a new run", name)
}
