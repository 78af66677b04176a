// Package prepare gives a tree that vernier has made what a checkout or a checkpoint lacks:
// its submodules, its LFS files, and copies of the user's ignored files.
package prepare

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/internal/git"
)

// Checkout completes the git side of a tree. What fails is a warning.
type Checkout struct {
	// Top is the tree. Nearby are other trees of its repository, whose submodules and LFS objects spare a download.
	Top    string
	Nearby []string
	// NoHistory gives each submodule its one commit, and nothing before or after that.
	NoHistory bool
	// Run runs a command that may take long, and returns why it failed.
	Run func(ctx context.Context, dir string, env []string, argv ...string) error

	warnings []string
}

// Needed reports whether the repository at top may lack something.
func Needed(top string) bool {
	return new(git.Files).IsTop(top) && (hasSubmodules(top) || len(lfsPointers(top)) > 0)
}

// Complete makes the tree as it would be after a recursive clone. It can be repeated after a kill.
func (c *Checkout) Complete(ctx context.Context) (warnings []string) {
	if new(git.Files).IsTop(c.Top) {
		c.repository(ctx, ".")
	}
	return c.warnings
}

// repository completes the one in a folder of the tree.
func (c *Checkout) repository(ctx context.Context, folder string) {
	if err := c.pullLFS(ctx, folder); err != nil {
		c.warn(ctx, "%v", err)
	}
	modules, err := submodulesOf(filepath.Join(c.Top, folder))
	if err != nil {
		c.warn(ctx, "the submodules were not checked out: %v", err)
	}
	for _, m := range modules {
		inner := filepath.Join(folder, m.path)
		if err := c.checkOut(ctx, folder, m); err != nil {
			c.warn(ctx, "submodule %s was not checked out: %v", inner, err)
		} else if new(git.Files).IsTop(filepath.Join(c.Top, inner)) {
			c.repository(ctx, inner)
		}
	}
}

func (c *Checkout) warn(ctx context.Context, format string, args ...any) {
	if ctx.Err() == nil {
		c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
	}
}

// nearby returns the repositories that are checked out in the same folder of the nearby trees.
func (c *Checkout) nearby(folder string) (tops []string) {
	for _, top := range c.Nearby {
		if dir := filepath.Join(top, folder); top != c.Top && new(git.Files).IsTop(dir) {
			tops = append(tops, dir)
		}
	}
	return tops
}

// git runs it with no hook and no prompt.
func (c *Checkout) git(ctx context.Context, dir string, env []string, args ...string) error {
	argv := slices.Concat([]string{"git", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=" + os.DevNull}, args)
	return c.Run(ctx, dir, append(env, "GIT_TERMINAL_PROMPT=0"), argv...)
}

// config returns a setting of the repository in dir, or "".
func config(dir, key string) string {
	value, _ := git.Run(dir, nil, "config", "--get", key) // It fails for a key that is not set.
	return value
}
