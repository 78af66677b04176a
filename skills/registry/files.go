package registry

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/skills"
)

const (
	skillFile = "SKILL.md"

	linkMode      = "120000"
	submoduleMode = "160000"
	// maxLinks is how many links may be followed in a row, and maxTarget the length of a path.
	maxLinks  = 16
	maxTarget = 4096
)

// skillPaths returns the folders that hold a SKILL.md, and the Markdown files directly in a folder named skills.
func (rev *revision) skillPaths() (paths []string) {
	for _, file := range rev.files {
		dir, name := path.Dir(file.path), strings.ToLower(path.Base(file.path))
		switch {
		case slices.Contains(strings.Split(dir, "/"), "node_modules"):
		case path.Base(file.path) == skillFile:
			paths = append(paths, dir)
		case path.Base(dir) == "skills" && path.Ext(file.path) == ".md" && !strings.HasPrefix(name, "readme."):
			paths = append(paths, file.path)
		}
	}
	slices.Sort(paths)
	return paths
}

// outermost leaves out the skills that are a part of another. One at the top of the repository hides none.
func outermost(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(candidate string) bool {
		for dir := path.Dir(candidate); dir != "." && dir != "/"; dir = path.Dir(dir) {
			if _, found := slices.BinarySearch(paths, dir); found {
				return true
			}
		}
		return false
	})
}

// under reports whether name is folder or lies in it.
func under(name, folder string) bool {
	return folder == "." || name == folder || strings.HasPrefix(name, folder+"/")
}

// collector gathers the files of one skill.
type collector struct {
	rev   *revision
	files []object
	size  int64
}

// filesOf returns the files of the skill at root, with paths relative to it, or why it is refused.
// A link to something in the same commit gives what it leads to.
func (rev *revision) filesOf(ctx context.Context, root string) ([]object, error) {
	c := collector{rev: rev}
	name := ""
	if slices.ContainsFunc(rev.files, func(file object) bool { return file.path == root }) {
		name = skillFile
	}
	if err := c.add(ctx, root, name, nil); err != nil {
		return nil, err
	}
	if len(c.files) == 0 {
		return nil, fmt.Errorf("commit %s has nothing at %s", rev.commit, root)
	}
	return c.files, nil
}

// add takes the file or folder at from, under the given name. links are those that were followed to get there.
func (c *collector) add(ctx context.Context, from, name string, links []string) error {
	for _, file := range c.rev.files {
		if !under(file.path, from) {
			continue
		}
		as := path.Join(name, file.path)
		if from != "." {
			as = path.Join(name, "."+file.path[len(from):])
		}
		c.size += file.size
		switch {
		case !isPlainPath(file.path):
			return fmt.Errorf("has a file with the unsafe name %q", file.path)
		case file.mode == submoduleMode:
			return fmt.Errorf("contains a submodule: %s", file.path)
		case len(c.files) == skills.MaxFiles:
			return fmt.Errorf("has at least %d files, over the limit of %d", len(c.files)+1, skills.MaxFiles)
		case c.size > skills.MaxBytes:
			return fmt.Errorf("reaches %d bytes with %s, over the limit of %s",
				c.size, file.path, source.Size(skills.MaxBytes))
		case file.mode == linkMode:
			if err := c.addLink(ctx, file.path, as, links); err != nil {
				return err
			}
		default:
			file.path = as
			c.files = append(c.files, file)
		}
	}
	return nil
}

func (c *collector) addLink(ctx context.Context, link, name string, links []string) error {
	if slices.Contains(links, link) || len(links) == maxLinks {
		return fmt.Errorf("contains a symlink that leads back to itself: %s", link)
	}
	target, err := c.rev.follow(ctx, link)
	if err != nil {
		return err
	}
	before := len(c.files)
	if target != "" {
		if err := c.add(ctx, target, name, append(links, link)); err != nil {
			return err
		}
	}
	if len(c.files) == before {
		return fmt.Errorf("contains a symlink to something that the repository does not hold: %s", link)
	}
	return nil
}

// follow returns a path with no link in it, or "" if it leads out of the repository or in a circle.
func (rev *revision) follow(ctx context.Context, name string) (string, error) {
	done, rest := ".", strings.Split(name, "/")
	for followed := 0; len(rest) > 0; {
		next := path.Join(done, rest[0])
		rest = rest[1:]
		i := slices.IndexFunc(rev.files, func(file object) bool { return file.mode == linkMode && file.path == next })
		if next == ".." || i >= 0 && (followed == maxLinks || rev.files[i].size > maxTarget) {
			return "", nil
		}
		if i < 0 {
			done = next
			continue
		}
		target, err := rev.linkTarget(ctx, rev.files[i].id)
		if err != nil || path.IsAbs(target) {
			return "", err
		}
		rest = append(strings.Split(target, "/"), rest...)
		followed++
	}
	return done, nil
}

func (rev *revision) linkTarget(ctx context.Context, id string) (string, error) {
	if target, known := rev.targets[id]; known {
		return target, nil
	}
	target, err := rev.output(ctx, "cat-file", "blob", id)
	if err == nil {
		rev.targets[id] = target
	}
	return target, err
}
