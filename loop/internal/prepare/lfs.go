package prepare

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/vernier-loops/vernier/internal/git"
)

// An LFS pointer begins with pointerStart, and is shorter than maxPointer.
const (
	pointerStart = "version https://git-lfs.github.com/spec/"
	maxPointer   = 1024
)

// lfsPointers returns the files of the repository at top that stand in for their content.
func lfsPointers(top string) []string {
	// Asking for each file's attributes is slow in a large repository. This fails if nothing matches.
	if _, err := git.Run(top, nil, "grep", "--cached", "--quiet", "filter=lfs", "--", "*.gitattributes"); err != nil {
		return nil
	}
	names, _ := git.Run(top, nil, "ls-files", "-z", "--", ":(attr:filter=lfs)") // It has just read the index.
	return slices.DeleteFunc(git.Lines(names), func(name string) bool {
		path := filepath.Join(top, name)
		info, err := os.Lstat(path)
		return err != nil || info.Size() >= maxPointer || !strings.HasPrefix(git.ReadFile(path), pointerStart)
	})
}

// pullLFS replaces the pointers of the repository in a folder, unless the user's own clones keep theirs.
func (c *Checkout) pullLFS(ctx context.Context, folder string) error {
	top := filepath.Join(c.Top, folder)
	pointers := lfsPointers(top)
	if len(pointers) == 0 {
		return nil
	}
	filter := config(top, "filter.lfs.process") + config(top, "filter.lfs.smudge")
	if skip, _ := strconv.ParseBool(os.Getenv("GIT_LFS_SKIP_SMUDGE")); skip || strings.Contains(filter, "--skip") {
		return nil
	}
	lacking := "LFS files such as " + filepath.Join(folder, pointers[0]) + " are only pointers"
	if filter == "" {
		return fmt.Errorf("%s, as Git LFS is not set up here; `git lfs install` does that", lacking)
	}
	var storage []string
	if nearby := c.nearby(folder); len(nearby) > 0 && config(top, "lfs.storage") == "" {
		_, common := git.Dirs(nearby[len(nearby)-1])
		storage = []string{"-c", "lfs.storage=" + filepath.Join(common, "lfs")}
	}
	// The first needs no remote. The second has nothing to do if that found all objects.
	for _, command := range []string{"checkout", "pull"} {
		if err := c.git(ctx, top, nil, append(slices.Clip(storage), "lfs", command)...); err != nil {
			return fmt.Errorf("%s: `git lfs %s` failed: %w", lacking, command, err)
		}
		if len(lfsPointers(top)) == 0 {
			break
		}
	}
	return nil
}
