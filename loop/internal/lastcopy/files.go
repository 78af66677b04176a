// Package lastcopy tells whether what a run holds exists anywhere else: in the user's tree, or in a commit of theirs.
// Where it cannot tell, the answer is no.
package lastcopy

import (
	"bufio"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/worktree"
)

// usersRefs selects the commits that count as the user's. A run's branch does not, as it may be pruned too.
// One that the user named counts once it is pushed.
func usersRefs(repository string) ([]string, error) {
	named, err := worktree.NamedBranches(repository)
	refs := []string{"--exclude=vernier/*"}
	for name := range named {
		refs = append(refs, "--exclude="+name)
	}
	return append(refs, "--branches", "--exclude=*/vernier/*", "--remotes", "--tags"), err
}

// File is a file that is about to be deleted.
type File struct {
	Path string
	// Twin is where the same file would be in the user's tree.
	Twin string
}

// Under lists the files and links below folder, with their twins below twins. A missing folder has none.
func Under(folder, twins string) ([]File, error) {
	var files []File
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil || entry.IsDir():
			return err
		}
		files = append(files, File{Path: path, Twin: twins + strings.TrimPrefix(path, folder)})
		return nil
	})
	return files, err
}

// Among returns the paths of those files whose content is neither in their twins nor in a commit of the repository
// that holds the folder tree.
func Among(tree string, files []File) ([]string, error) {
	paths := map[string][]string{}
	for _, file := range files {
		id, err := blobID(file.Path)
		if err != nil {
			return nil, err
		}
		if twin, _ := blobID(file.Twin); id != "" && id != twin {
			paths[id] = append(paths[id], file.Path)
		}
	}
	if top := git.Root(tree); top != "" && len(paths) > 0 {
		if err := dropCommitted(top, paths); err != nil {
			return nil, err
		}
	}
	var last []string
	for _, same := range paths {
		last = append(last, same...)
	}
	slices.Sort(last)
	return last, nil
}

// blobID returns the name that git has for a file's content or a link's target, or "" if there is nothing to lose.
func blobID(path string) (string, error) {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil || info.Size() == 0 {
		return "", err
	}
	var content io.Reader
	switch info.Mode().Type() {
	case fs.ModeSymlink:
		target, err := os.Readlink(path)
		if err != nil {
			return "", err
		}
		content = strings.NewReader(target)
	case 0:
		f, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer f.Close()
		content = f
	default:
		return "", nil
	}
	hash := checkpoint.NewHash(info.Size())
	_, err = io.Copy(hash, content)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// dropCommitted takes the blobs that the user's commits or stash hold out of paths.
func dropCommitted(top string, paths map[string][]string) error {
	// Walking the history is slow, and is only worth it for a blob that git has at all.
	var ids strings.Builder
	for id := range paths {
		ids.WriteString(id + "\n")
	}
	stored := map[string]bool{}
	err := eachLine(top, ids.String(), []string{"cat-file", "--batch-check"}, func(line string) bool {
		if id, rest, _ := strings.Cut(line, " "); strings.HasPrefix(rest, "blob ") {
			stored[id] = true
		}
		return true
	})
	if err != nil || len(stored) == 0 {
		return err
	}
	users, err := usersRefs(top)
	if err != nil {
		return err
	}
	list := []string{"rev-list", "--objects", "--no-object-names", "--in-commit-order", "--missing=allow-any"}
	list = slices.Concat(list, users, []string{"--ignore-missing", "HEAD", "refs/stash"})
	return eachLine(top, "", list, func(id string) bool {
		delete(paths, id)
		delete(stored, id)
		return len(stored) > 0
	})
}

// eachLine runs git, and passes on each line that it prints for as long as more returns true.
func eachLine(dir, input string, args []string, more func(line string) bool) error {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	cmd := git.Command(ctx, dir, args...)
	// A partial clone must not download a blob in order to say that it has it.
	cmd.Env = append(cmd.Env, "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none")
	var stderr strings.Builder
	cmd.Stdin = strings.NewReader(input)
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	lines := bufio.NewReader(stdout)
	for {
		line, err := lines.ReadString('\n')
		if err != nil {
			break
		}
		if !more(strings.TrimSuffix(line, "\n")) {
			stop()
			_ = cmd.Wait() // It was killed.
			return nil
		}
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("git %s: %w: %s", args[0], err, strings.TrimSpace(stderr.String()))
	}
	return nil
}

// Applied reports whether the folder tree has all the changes of a patch.
func Applied(tree, patch string) bool {
	if top := git.Root(tree); top != "" {
		tree = top
	}
	_, err := git.Output(context.Background(), tree, "apply", "--reverse", "--check", patch)
	return err == nil
}
