package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Commit returns the full id of the commit that rev names in dir's repository.
func Commit(dir, rev string) (string, error) {
	if Root(dir) == "" {
		return "", fmt.Errorf("%s is not in a git repository", dir)
	}
	id, err := Output(context.Background(), dir, "rev-parse", "--verify", "--end-of-options", rev+"^{commit}")
	if Declined(err) {
		return "", fmt.Errorf("the repository of %s has no commit %q", dir, rev)
	}
	return id, err
}

// Prefix returns the path of dir below the top of its repository. It ends in a slash, unless it is empty.
func Prefix(dir string) (string, error) { return Run(dir, nil, "rev-parse", "--show-prefix") }

// CheckOut makes dir a new repository on a commit of the one at top, whose objects it borrows.
// It writes the files that want picks, by their paths from the top. Those of a submodule are
// plain files, and are there only if top has that submodule's commit.
func CheckOut(top, commit, dir string, want func(path string) bool) error {
	format, err := Run(top, nil, "rev-parse", "--show-object-format")
	if err != nil {
		return err
	}
	if _, err := Run(top, nil, "init", "--quiet", "--template=", "--object-format="+format, dir); err != nil {
		return err
	}
	_, common := Dirs(top)
	alternates := filepath.Join(dir, ".git", "objects", "info", "alternates")
	if err := os.WriteFile(alternates, []byte(filepath.Join(common, "objects")+"\n"), 0o666); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"symbolic-ref", "HEAD", "refs/heads/main"}, {"update-ref", "HEAD", commit}, {"read-tree", commit},
	} {
		if _, err := Run(dir, nil, args...); err != nil {
			return err
		}
	}
	entries, err := Run(dir, nil, "ls-files", "--stage", "-z")
	if err != nil {
		return err
	}
	var files strings.Builder
	for _, entry := range Lines(entries) {
		about, path, _ := strings.Cut(entry, "\t")
		if fields := strings.Fields(about); fields[0] == "160000" {
			wantInside := func(inner string) bool { return want(path + "/" + inner) }
			err = errors.Join(err, checkOutSubmodule(filepath.Join(top, path), fields[1], dir, path, wantInside))
		} else if want(path) {
			files.WriteString(path + "\x00")
		}
	}
	if err != nil {
		return err
	}
	largeFiles := "lfs.storage=" + filepath.Join(common, "lfs")
	_, err = Run(dir, strings.NewReader(files.String()), "-c", largeFiles, "checkout-index", "-u", "-z", "--stdin")
	return err
}

func checkOutSubmodule(top, commit, parent, path string, want func(string) bool) error {
	dir := filepath.Join(parent, path)
	if err := os.MkdirAll(dir, 0o777); err != nil || Root(top) != top {
		return err
	}
	if _, err := Run(top, nil, "cat-file", "-e", commit); Declined(err) {
		return nil
	}
	if err := CheckOut(top, commit, dir, want); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(dir, ".git"))
}

// CopyFolder, in a .git, marks the tree as a private copy that vernier made. It holds what makes a reset quick.
const CopyFolder = "vernier"

// IsCopy reports whether top is the top of such a copy.
func IsCopy(top string) bool {
	info, err := os.Lstat(filepath.Join(top, ".git", CopyFolder))
	return err == nil && info.IsDir()
}

// HistoryPack begins the paths, in a copy's .git, of the pack that holds the history which it does not borrow.
const HistoryPack = "objects/pack/history"

// CheckHistory refuses a partial clone that lacks files of a commit or its ancestors, as a copy cannot fetch them.
func CheckHistory(dir, commit string) error {
	remotes, _ := Run(dir, nil, "config", "--get-regexp", `^remote\..*\.promisor$`) // It fails if there are none.
	if remotes == "" {
		return nil
	}
	missing, err := Run(dir, nil, "rev-list", "--objects", "--quiet", "--missing=print", commit)
	if err != nil || missing == "" {
		return err
	}
	return fmt.Errorf("%s is a partial clone that lacks files of its history; get them with "+
		"`git fetch --refetch --no-filter`", dir)
}
