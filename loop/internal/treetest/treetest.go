// Package treetest makes folders and git repositories for tests, with shell scripts.
package treetest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
)

// Scripts that fill a folder, make it a repository, and do both with one commit.
const (
	Files     = `echo a >a; echo b >b; mkdir d; echo c >d/c; echo '*.log' >.gitignore; echo old >old.log; `
	Init      = `git init -qb main --template=; mkdir .git/hooks .git/info; `
	Committed = Files + Init + `git add -A; git commit -qm first; `
)

// Main runs a package's tests without the user's git settings.
func Main(m *testing.M) {
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(name, "GIT_") || name == "XDG_CONFIG_HOME" || name == "EMAIL" {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("HOME", "/nonexistent")
	_ = os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	os.Exit(m.Run())
}

// Project returns a new folder in which script has run. The folder around it is the test's too.
func Project(t testing.TB, script string) string {
	t.Helper()
	root := disk.RealPath(t.TempDir())
	// A tree takes in the repository around it, and tests roll trees back.
	if top := git.Root(root); top != "" {
		t.Fatalf("the temporary folder is inside the repository %s; set TMPDIR to one that is not", top)
	}
	t.Cleanup(func() { _ = disk.RemoveAll(root) })
	dir := filepath.Join(root, "my project")
	if err := os.Mkdir(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	if script != "" {
		Sh(t, dir, script)
	}
	return dir
}

// Sh runs a script that must succeed, and returns what it printed.
func Sh(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", "umask 022; "+script)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com",
		"GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}
