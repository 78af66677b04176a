// Package hidden keeps the files that a case hides from its agent, and puts them in place for the case's check.
// They are stored beside the case's starting point, and never in a trial's run.
package hidden

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/scope"
	"github.com/vernier-loops/vernier/loop"
)

// Check names the Go check with which a trial's loop asks for the files.
const Check = "vernier-hidden-files"

// The files that Store writes.
const (
	pathsFile   = "hidden.json"
	archiveFile = "hidden.tar.gz"
)

// Project returns a project like p, whose runs take their hidden files from some folders, in that order.
func Project(p *loop.Project, dirs ...string) *loop.Project {
	project := *p
	project.Checks = map[string]contract.Func{}
	maps.Copy(project.Checks, p.Checks)
	project.Checks[Check] = func(_ context.Context, a contract.Attempt) error {
		for _, dir := range dirs {
			if err := Put(dir, a.Workdir); err != nil {
				return err
			}
		}
		return nil
	}
	return &project
}

// Store keeps in dir the files of a commit that some globs match. The globs start at folder, which is in a repository.
func Store(dir, folder, commit string, globs []string) error {
	prefix, err := git.Prefix(folder)
	if err != nil {
		return err
	}
	scratch, err := disk.NewScratch(dir, "checkout-")
	if err != nil {
		return err
	}
	defer scratch.Close()
	matches := scope.New(globs)
	err = git.CheckOut(git.Root(disk.RealPath(folder)), commit, scratch.Dir, func(path string) bool {
		name, inside := strings.CutPrefix(path, prefix)
		return inside && matches.Allows(name)
	})
	if err != nil {
		return err
	}
	if err := disk.RemoveAll(filepath.Join(scratch.Dir, ".git")); err != nil {
		return err
	}
	files := filepath.Join(scratch.Dir, prefix)
	if err := os.MkdirAll(files, 0o700); err != nil {
		return err
	}
	err = disk.Write(filepath.Join(dir, archiveFile), 0o600, func(out io.Writer) error {
		zipped := gzip.NewWriter(out)
		archive := tar.NewWriter(zipped)
		if err := archive.AddFS(os.DirFS(files)); err != nil {
			return err
		}
		return errors.Join(archive.Close(), zipped.Close())
	})
	if err != nil {
		return err
	}
	raw, err := json.Marshal(globs)
	if err != nil {
		return err
	}
	return disk.WriteFile(filepath.Join(dir, pathsFile), raw, 0o600)
}

// Put makes what the stored globs match in workdir equal to the stored files.
// Of the files that the commit lacks, only those that git ignores stay.
func Put(dir, workdir string) error {
	raw, err := os.ReadFile(filepath.Join(dir, pathsFile))
	if err != nil {
		return err
	}
	var globs []string
	if err := json.Unmarshal(raw, &globs); err != nil {
		return fmt.Errorf("%s is damaged: %w", filepath.Join(dir, pathsFile), err)
	}
	if err := removeMatches(dir, workdir, scope.New(globs)); err != nil {
		return err
	}
	file, err := os.Open(filepath.Join(dir, archiveFile))
	if err != nil {
		return err
	}
	defer file.Close()
	zipped, err := gzip.NewReader(file)
	if err != nil {
		return fmt.Errorf("%s is damaged: %w", file.Name(), err)
	}
	archive := tar.NewReader(zipped)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && header.Typeflag != tar.TypeDir {
			err = extract(workdir, header, archive)
		}
		if err != nil {
			return err
		}
	}
}

// removeMatches lists the files with an empty repository, as the agent may have changed or removed the tree's own.
func removeMatches(dir, workdir string, matches scope.Scope) error {
	empty, err := disk.NewScratch(dir, "git-")
	if err != nil {
		return err
	}
	defer empty.Close()
	if _, err := git.Run(empty.Dir, nil, "init", "--quiet", "--bare", "--template="); err != nil {
		return err
	}
	workdir = disk.RealPath(workdir)
	top := workdir
	// The ignore rules of the folders above count too, as far as they are in the copy.
	if root := git.Root(workdir); root != "" && git.IsCopy(root) {
		top = root
	}
	list, err := git.Run(workdir, nil, "--git-dir="+empty.Dir, "--work-tree="+top,
		"ls-files", "-z", "--others", "--exclude-per-directory=.gitignore")
	if err != nil {
		return err
	}
	for _, name := range git.Lines(list) {
		isRepository := strings.HasSuffix(name, "/")
		if isRepository || !matches.Allows(name) {
			continue
		}
		if err := makeRoom(workdir, name); err != nil {
			return err
		}
	}
	return nil
}

func extract(workdir string, header *tar.Header, content io.Reader) error {
	if !filepath.IsLocal(header.Name) {
		return fmt.Errorf("the hidden file %q lies outside the tree", header.Name)
	}
	if err := makeRoom(workdir, header.Name); err != nil {
		return err
	}
	path := filepath.Join(workdir, header.Name)
	if header.Typeflag == tar.TypeSymlink {
		return os.Symlink(header.Linkname, path)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, header.FileInfo().Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// makeRoom leaves nothing at a path, and real, writable folders above it. So no link leads a write out of the tree.
func makeRoom(workdir, name string) error {
	path := workdir
	for part := range strings.SplitSeq(filepath.Dir(name), "/") {
		path = filepath.Join(path, part)
		info, err := os.Lstat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			err = os.Mkdir(path, 0o777)
		case err != nil:
		case !info.IsDir():
			if err = os.Remove(path); err == nil {
				err = os.Mkdir(path, 0o777)
			}
		case info.Mode()&0o700 != 0o700:
			err = os.Chmod(path, info.Mode()|0o700)
		}
		if err != nil {
			return err
		}
	}
	return disk.RemoveAll(filepath.Join(workdir, name))
}
