package codex

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/hook"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
)

// protectedFolders stay read-only in each writable folder, unless they are opened by name.
var protectedFolders = []string{".codex", ".agents", ".aws"}

// caches maps the variable that moves a tool's cache to its usual folders below the home folder.
var caches = map[string][]string{
	"GOCACHE":             {".cache/go-build", "Library/Caches/go-build"},
	"GOMODCACHE":          {"go/pkg/mod"},
	"GOLANGCI_LINT_CACHE": {".cache/golangci-lint", "Library/Caches/golangci-lint"},
	"npm_config_cache":    {".npm"},
	"PIP_CACHE_DIR":       {".cache/pip", "Library/Caches/pip"},
	"UV_CACHE_DIR":        {".cache/uv"},
}

// sandbox is what the program lets a step's commands and patches do.
type sandbox struct {
	// access says read, write or deny of a path. It knows only folders that exist, and the deepest one named decides.
	access map[string]string
	// network is that table of the permission profile, and proxy says that it needs the program's proxy.
	network table
	proxy   bool
	// env holds variables for the commands.
	env table
	// placeholders are absent paths where something empty is made for the sandbox's sake.
	placeholders []string
	// mountPoints are such folders that other attempts may be using too.
	mountPoints []*os.File
}

func newSandbox(t *adapter.Turn, s *settings, tree hook.Tree) *sandbox {
	b := &sandbox{access: map[string]string{}, env: table{}}
	// Compilers and test runners need temporary files. All of /tmp could hold other steps' work.
	// The program also refuses a home folder that lies in its temporary folder.
	temporary := adapter.Real(t.Folder("tmp"))
	t.Setenv("TMPDIR", temporary)
	theirs := s.pathsFor(t, tree)
	b.openOutside(t, tree, theirs)
	if t.Shell {
		b.access[temporary] = write
		b.openCaches(t)
	}
	if t.Given("PATH") {
		// Commands run in a login shell, which would set its own.
		b.env["PATH"] = t.Getenv("PATH")
	}
	b.setNetwork(t, s)
	if b.openWrites(t) && t.Shell {
		b.allowCommits(git.Root(adapter.Real(t.Workdir)))
	}
	for _, folder := range t.ArtifactFolders() {
		b.access[folder] = write
	}
	b.keepRefusals(tree, theirs)
	// While any path is denied, the program keeps even a command that a rule allows inside its sandbox.
	b.access[adapter.Real(t.Folder("denied"))] = deny
	for path, mode := range b.access {
		if mode == deny {
			b.notePlaceholder(path)
		}
		if mode == write {
			b.holdMountPoints(t, path)
		}
	}
	return b
}

// openOutside lets a step read what the user's profile does. What they have opened for commands outside
// the project, such as a build cache, stays open to a step with a shell.
func (b *sandbox) openOutside(t *adapter.Turn, tree hook.Tree, theirs map[string]string) {
	inProject := func(path string) bool {
		return disk.Within(path, adapter.Real(tree.Top)) || disk.Within(path, adapter.Real(tree.Source))
	}
	readsAll := theirs[":root"] == read || theirs[":root"] == write
	for path, mode := range theirs {
		switch {
		case mode == write && t.Shell && filepath.IsAbs(path) && !inProject(path):
			b.access[path] = write
		case mode != deny && (path == ":root" || !readsAll):
			b.access[path] = read
		}
	}
	for _, path := range t.Writable {
		if t.Shell {
			b.access[adapter.Real(path)] = write
		}
	}
	// An open folder may hold the tree.
	b.access[adapter.Real(t.Workdir)] = read
	for _, path := range t.Outside() {
		if path = adapter.Real(path); !readsAll && b.access[path] == "" {
			b.access[path] = read
		}
	}
}

// openCaches gives each tool a cache that it can write. The user's own stays closed unless they have opened it,
// since what a step put there would later run outside the sandbox.
func (b *sandbox) openCaches(t *adapter.Turn) {
	ours := filepath.Join(t.Home("XDG_CACHE_HOME", ".cache"), "vernier", "codex")
	for variable, usual := range caches {
		folder := t.Getenv(variable)
		if runtime.GOOS == "darwin" {
			usual = usual[len(usual)-1:]
		}
		switch {
		case b.writable(cmp.Or(folder, filepath.Join(t.Getenv("HOME"), usual[0]))):
		case t.Given(variable) && filepath.IsAbs(folder):
			b.open(folder)
		case variable == "GOMODCACHE" && !t.Web:
			// Nothing can be fetched, and the user's modules must be found.
		default:
			b.env[variable] = filepath.Join(b.open(ours), strings.ToLower(variable))
		}
	}
}

// open makes a folder and lets commands write it. If it cannot be made, the tool that needs it says so.
func (b *sandbox) open(folder string) string {
	if os.MkdirAll(folder, 0o700) == nil {
		folder = adapter.Real(folder)
		b.access[folder] = write
	}
	return folder
}

func (b *sandbox) writable(path string) bool {
	for path = adapter.Real(path); b.access[path] == "" && path != filepath.Dir(path); {
		path = filepath.Dir(path)
	}
	return b.access[path] == write
}

// openWrites opens the nearest existing folder of each glob of the step, and reports whether there was one.
func (b *sandbox) openWrites(t *adapter.Turn) (opened bool) {
	workdir := adapter.Real(t.Workdir)
	for _, rule := range adapter.Rules(t.Writes) {
		fixed, _ := rule.Fixed()
		path := filepath.Join(workdir, fixed)
		if rule.Exclude {
			depth := strings.Count(fixed, "/") + 1
			whole := strings.HasSuffix(rule.Glob, "/**") && strings.Count(rule.Glob, "/") == depth
			if _, err := os.Lstat(path); whole && fixed != "" && err == nil && adapter.Real(path) == path {
				b.close(path, read)
			}
			continue
		}
		for _, folder := range adapter.Descent(workdir, path)[1:] {
			if slices.Contains(protectedFolders, filepath.Base(folder)) && adapter.Real(folder) == folder {
				b.notePlaceholder(folder)
				_ = os.Mkdir(folder, 0o777)
			}
		}
		for ; path != workdir; path = filepath.Dir(path) {
			if info, err := os.Stat(path); err == nil && info.IsDir() && adapter.Real(path) == path {
				break
			}
		}
		b.access[path], opened = write, true
	}
	return opened
}

// close sets a path's mode, and takes back what was opened below it.
func (b *sandbox) close(path, mode string) {
	maps.DeleteFunc(b.access, func(other, was string) bool { return was != deny && disk.Within(other, path) })
	b.access[path] = cmp.Or(b.access[path], mode)
}

// keepRefusals denies what the user's profile denies, and keeps read-only the parts of the project that it does.
func (b *sandbox) keepRefusals(tree hook.Tree, theirs map[string]string) {
	top := adapter.Real(tree.Top)
	// A folder comes before what it holds, so that the deepest entry decides here too.
	for _, path := range slices.Sorted(maps.Keys(theirs)) {
		inTree := disk.Within(path, top) && path != top
		switch mode := theirs[path]; {
		case mode == deny && !inTree:
			b.access[path] = deny
		case mode == deny, mode == read && inTree && !opensBelow(theirs, path):
			b.close(path, mode)
		case b.access[path] == "" && deniesAbove(theirs, path):
			b.access[path] = read
		}
	}
}

func opensBelow(theirs map[string]string, folder string) bool {
	for path, mode := range theirs {
		if mode == write && disk.Within(path, folder) {
			return true
		}
	}
	return false
}

func deniesAbove(theirs map[string]string, path string) bool {
	return slices.ContainsFunc(adapter.Descent("/", path), func(folder string) bool { return theirs[folder] == deny })
}

// allowCommits opens git's own folders, but for what git would run.
func (b *sandbox) allowCommits(top string) {
	own, common := git.Dirs(top)
	if top == "" || !isGitFolder(own) || b.access[common] == write {
		return
	}
	b.access[own], b.access[common] = write, write
	for _, folder := range slices.Concat([]string{common, own}, submoduleFolders(common), submoduleFolders(own)) {
		for _, name := range []string{"hooks", "config", "config.worktree"} {
			// For a path that is absent, the sandbox would make an empty file.
			path := filepath.Join(folder, name)
			if _, err := os.Lstat(path); err == nil {
				b.access[path] = cmp.Or(b.access[path], read)
			}
		}
	}
}

func isGitFolder(path string) bool { return adapter.Exists(path, "HEAD") }

// submoduleFolders returns the git folders of the submodules that a git folder holds, at any depth.
func submoduleFolders(gitFolder string) (folders []string) {
	_ = filepath.WalkDir(filepath.Join(gitFolder, "modules"), func(path string, _ fs.DirEntry, _ error) error {
		if !isGitFolder(path) {
			return nil
		}
		folders = append(append(folders, path), submoduleFolders(path)...)
		return fs.SkipDir
	})
	return folders
}

func (b *sandbox) holdMountPoints(t *adapter.Turn, folder string) {
	for _, name := range append(protectedFolders, ".git") {
		path := filepath.Join(folder, name)
		// The program would take a .git above its folder for the top of the project.
		if name == ".git" && disk.Within(adapter.Real(t.Dir), folder) || b.access[path] != "" {
			b.notePlaceholder(path)
		} else if held := holdMountPoint(path); held != nil {
			b.mountPoints = append(b.mountPoints, held)
		}
	}
}

func (b *sandbox) notePlaceholder(path string) {
	if _, err := os.Lstat(path); os.IsNotExist(err) && filepath.IsAbs(path) {
		b.placeholders = append(b.placeholders, path)
	}
}

// removePlaceholders removes what the sandbox leaves behind when it is killed. It removes nothing that has content.
func (b *sandbox) removePlaceholders() {
	for _, folder := range b.mountPoints {
		releaseMountPoint(folder)
	}
	for _, path := range b.placeholders {
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && info.Size() == 0 {
			_ = os.Remove(path)
		}
		_ = syscall.Rmdir(path)
	}
}
