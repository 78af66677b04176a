package lastcopy

import (
	"bufio"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/git"
)

// Version is the content that a commit gave to a file.
type Version struct {
	// Path is from the top of the repository, and Blob is git's name for the content.
	Path, Blob string
}

// Bundle is a git bundle of a branch's commits.
type Bundle struct {
	Path string
	// Delivered reports whether the branch's merge has brought a version to the tree around it.
	Delivered func(Version) bool
}

// AmongBundles returns the paths of those bundles that have a version of a file which was not delivered, and which
// the user lacks. A bundle may build on one before it, and on the commits of the repositories at usersTop and workTop.
// Nothing is written to those.
func AmongBundles(usersTop, workTop string, bundles []Bundle) (last []string, err error) {
	if len(bundles) == 0 {
		return nil, nil
	}
	scratch, err := os.MkdirTemp("", "vernier-bundles-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	var alternates string
	for _, top := range []string{usersTop, workTop} {
		if top != "" {
			_, common := git.Dirs(top)
			alternates += filepath.Join(common, "objects") + "\n"
		}
	}
	if err := os.Mkdir(filepath.Join(scratch, "info"), 0o700); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(scratch, "info", "alternates"), []byte(alternates), 0o600); err != nil {
		return nil, err
	}
	objects := objectFolder{top: usersTop, path: scratch}
	for _, bundle := range bundles {
		commits, err := objects.unbundle(bundle.Path)
		if err != nil {
			return nil, err
		}
		versions, err := objects.versions(commits)
		if err != nil {
			return nil, err
		}
		lacking, err := lacks(usersTop, slices.DeleteFunc(versions, bundle.Delivered))
		if err != nil {
			return nil, err
		}
		if lacking {
			last = append(last, bundle.Path)
		}
	}
	return last, nil
}

// lacks reports whether one of the versions is neither at its path in the user's tree nor in a commit of theirs.
func lacks(usersTop string, versions []Version) (bool, error) {
	paths := map[string][]string{}
	for _, v := range versions {
		if twin, _ := blobID(filepath.Join(usersTop, v.Path)); twin != v.Blob && v.Blob != emptyBlob {
			paths[v.Blob] = append(paths[v.Blob], v.Path)
		}
	}
	if len(paths) == 0 || git.Root(usersTop) == "" {
		return len(paths) > 0, nil
	}
	err := dropCommitted(usersTop, paths)
	return len(paths) > 0, err
}

const emptyBlob = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"

// An objectFolder runs git in the repository at top, with the folder at path in place of its own objects.
type objectFolder struct{ top, path string }

func (o objectFolder) git(input string, args ...string) (string, error) {
	env := []string{"GIT_OBJECT_DIRECTORY=" + o.path, "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none"}
	return git.RunWith(env, o.top, strings.NewReader(input), args...)
}

// unbundle adds the objects of a bundle to the folder, and returns its commits.
func (o objectFolder) unbundle(path string) ([]string, error) {
	heads, err := o.git("", "bundle", "unbundle", path)
	if err != nil {
		return nil, err
	}
	tip, _, _ := strings.Cut(heads, " ")
	bases, err := basesOf(path)
	if err != nil {
		return nil, err
	}
	commits, err := o.git("", slices.Concat([]string{"rev-list", tip, "--not"}, bases, []string{"--"})...)
	return strings.Fields(commits), err
}

// basesOf returns the commits that a bundle builds on. Its header has each after a "-", and ends in an empty line.
func basesOf(path string) (bases []string, err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	lines := bufio.NewScanner(f)
	for lines.Scan() && lines.Text() != "" {
		if base, ok := strings.CutPrefix(lines.Text(), "-"); ok {
			base, _, _ = strings.Cut(base, " ")
			bases = append(bases, base)
		}
	}
	return bases, lines.Err()
}

// versions lists what the commits add or change. Of a merge, that is what none of its parents has.
func (o objectFolder) versions(commits []string) (versions []Version, err error) {
	if len(commits) == 0 {
		return nil, nil
	}
	out, err := o.git(strings.Join(commits, "\n")+"\n",
		"diff-tree", "--stdin", "--no-commit-id", "--raw", "--no-abbrev", "--no-renames", "--root", "-r", "-c", "-z")
	for entries := git.Lines(out); len(entries) >= 2; entries = entries[2:] {
		// The modes before and after, then as many blobs, then the status.
		about := strings.Fields(entries[0])
		mode, blob := about[len(about)/2-1], about[len(about)-2]
		if deleted, submodule := mode == "000000", mode == "160000"; !deleted && !submodule {
			versions = append(versions, Version{Path: entries[1], Blob: blob})
		}
	}
	return versions, err
}
