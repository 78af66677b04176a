package config

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/scope"
	"github.com/vernier-loops/vernier/internal/source"
)

// TreeNeeds are the keys of `worktree` that the project seems to need, and that no file of the config has.
type TreeNeeds struct {
	// Copy names the ignored .env files.
	Copy []string `json:"copy,omitempty"`
	// Setup installs what the lock files name.
	Setup     string   `json:"setup,omitempty"`
	LockFiles []string `json:"lockFiles,omitempty"`
}

// An installer is the command for a lock file. Of those for one language, the first that fits is taken.
type installer struct{ language, lockFile, command string }

// Where a tool would link files from its cache, so that all trees share them, it is told to copy.
// Go and Cargo need none, as they fetch what they lack.
var installers = []installer{
	{"node", "pnpm-lock.yaml", "pnpm install --frozen-lockfile --package-import-method=clone-or-copy"},
	{"node", "bun.lock", "bun install --frozen-lockfile --backend=copyfile"},
	{"node", "bun.lockb", "bun install --frozen-lockfile --backend=copyfile"},
	{"node", "yarn.lock", "yarn install --frozen-lockfile"},
	{"node", "package-lock.json", "npm ci"},
	{"node", "npm-shrinkwrap.json", "npm ci"},
	{"python", "uv.lock", "uv sync --frozen --link-mode=copy"},
	{"python", "poetry.lock", "poetry install"},
	{"python", "pdm.lock", "pdm sync"},
	{"python", "Pipfile.lock", "pipenv sync --dev"},
	{"ruby", "Gemfile.lock", "bundle install"},
	{"php", "composer.lock", "composer install --no-interaction"},
	{"elixir", "mix.lock", "mix deps.get"},
}

// TreeNeeds looks for lock files and ignored .env files.
func (c *Config) TreeNeeds() (needs TreeNeeds) {
	if c.LayerOf("worktree.copy") == "" {
		needs.Copy = c.ignoredEnvFiles()
	}
	if c.LayerOf("worktree.setup") != "" {
		return needs
	}
	var languages, commands []string
	for _, i := range installers {
		file := filepath.Join(c.Project.Dir, i.lockFile)
		if _, err := os.Stat(file); err != nil || slices.Contains(languages, i.language) || c.ignores(i.lockFile) {
			continue
		}
		// From version 2 on, Yarn has another flag for that.
		if i.lockFile == "yarn.lock" && strings.Contains(git.ReadFile(file), "\n__metadata:") {
			i.command = "yarn install --immutable"
		}
		languages, commands = append(languages, i.language), append(commands, i.command)
		needs.LockFiles = append(needs.LockFiles, i.lockFile)
	}
	// Many libraries commit no lock file, and a tree must not gain one.
	if !slices.Contains(languages, "node") && c.hasNodePackages() {
		commands = append(commands, "npm install --no-package-lock")
		needs.LockFiles = append(needs.LockFiles, "package.json")
	}
	needs.Setup = strings.Join(commands, " && ")
	return needs
}

func (c *Config) hasNodePackages() bool {
	var manifest struct{ Dependencies, DevDependencies map[string]string }
	text, _ := source.Read(filepath.Join(c.Project.Dir, "package.json"), maxFile)
	_ = json.Unmarshal([]byte(text), &manifest) // A file that cannot be read names none.
	return len(manifest.Dependencies)+len(manifest.DevDependencies) > 0 && c.ignores("node_modules/")
}

func (c *Config) ignores(name string) bool {
	_, err := git.Output(context.Background(), c.Project.Dir, "check-ignore", "--quiet", name)
	return err == nil
}

// ignoredEnvFiles returns globs for them. It leaves out those for production, which no test should reach.
func (c *Config) ignoredEnvFiles() (globs []string) {
	// Outside a repository it fails, and there are none.
	listed, _ := git.Output(context.Background(), c.Project.Dir,
		"ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	for _, name := range git.Lines(listed) {
		base := path.Base(name)
		isEnv := base == ".env" || strings.HasPrefix(base, ".env.") && !strings.Contains(base, "prod")
		if isEnv && !isFolder(filepath.Join(c.Project.Dir, name)) {
			globs = append(globs, scope.Literal(name))
		}
	}
	return globs
}

// Advice says what the trees that vernier makes would lack, and which keys mend that.
func (needs TreeNeeds) Advice() (lines []string) {
	if len(needs.Copy) > 0 {
		lines = append(lines, fmt.Sprintf(`git ignores %s, which a worktree or a copy then lacks; `+
			`add "worktree": {"copy": %s} to %s, or [] to do without`,
			strings.Join(needs.Copy, ", "), quoteList(needs.Copy), FileName))
	}
	if needs.Setup != "" {
		lines = append(lines, fmt.Sprintf(`nothing installs the packages of %s in a worktree or a copy; `+
			`add "worktree": {"setup": %s} to %s, or "" to do without`,
			strings.Join(needs.LockFiles, ", "), quote(needs.Setup), FileName))
	}
	return lines
}

// TreesInProject reports whether the config or $VERNIER_HOME puts the trees where the project's tools find them.
func (c *Config) TreesInProject() bool {
	dir := c.Project.Trees.Dir
	if dir == "" && os.Getenv("VERNIER_HOME") != "" {
		dir = c.Project.Root()
	}
	return dir != "" && disk.Within(disk.RealPath(dir), disk.RealPath(c.Project.Dir))
}
