package worktree

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
)

// Bundle writes the commits that the tree at top has gained since base to a git bundle, if it has gained any.
func Bundle(top, base, path string) (written bool, err error) {
	s := &script{dir: top}
	gained := []string{"--ignore-missing", "HEAD"}
	if base != "" {
		gained = append(gained, "^"+base)
	}
	if s.git(append(append([]string{"rev-list", "-1"}, gained...), "--")...) == "" {
		return false, s.err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return false, err
	}
	err = disk.Write(path, 0o600, func(out io.Writer) error {
		var stderr strings.Builder
		bundle := git.Command(context.Background(), top, append([]string{"bundle", "create", "-"}, gained...)...)
		bundle.Stdout, bundle.Stderr = out, &stderr
		if err := bundle.Run(); err != nil {
			return fmt.Errorf("git bundle: %w: %s", err, strings.TrimSpace(stderr.String()))
		}
		return nil
	})
	return err == nil, err
}

// Unbundle gives the repository at top the commits of a bundle, and returns the newest. It moves no ref.
func Unbundle(top, path string) (tip string, err error) {
	heads, err := git.Run(top, nil, "bundle", "unbundle", path)
	tip, _, _ = strings.Cut(heads, " ")
	return tip, err
}
