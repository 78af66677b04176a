package registry

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/skills"
)

const skillFile = "SKILL.md"

// skillPaths returns the folders that hold a SKILL.md and are not inside another,
// and the Markdown files that lie directly in a folder named skills.
func (rev *revision) skillPaths() (paths []string) {
	found := map[string]bool{}
	for _, file := range rev.files {
		dir, name := path.Dir(file.path), strings.ToLower(path.Base(file.path))
		switch {
		case slices.Contains(strings.Split(dir, "/"), "node_modules"):
		case path.Base(file.path) == skillFile:
			found[dir] = true
		case path.Base(dir) == "skills" && path.Ext(file.path) == ".md" && !strings.HasPrefix(name, "readme."):
			found[file.path] = true
		}
	}
	for candidate := range found {
		outermost := true
		for dir := candidate; dir != "." && dir != "/" && outermost; {
			dir = path.Dir(dir)
			outermost = !found[dir]
		}
		if outermost {
			paths = append(paths, candidate)
		}
	}
	slices.Sort(paths)
	return paths
}

// filesOf returns the files of the skill at root, with paths relative to it, or why it is refused.
func (rev *revision) filesOf(root string) (files []object, err error) {
	var size int64
	for _, file := range rev.files {
		name, inside := strings.CutPrefix(file.path, root+"/")
		if file.path == root {
			name = skillFile
		} else if !inside && root != "." {
			continue
		}
		switch size += file.size; {
		case !isPlainPath(file.path):
			return nil, fmt.Errorf("has a file with the unsafe name %q", file.path)
		case file.mode == "120000":
			return nil, fmt.Errorf("contains a symlink: %s", file.path)
		case file.mode == "160000":
			return nil, fmt.Errorf("contains a submodule: %s", file.path)
		case len(files) == skills.MaxFiles:
			return nil, fmt.Errorf("has at least %d files, over the limit of %d", len(files)+1, skills.MaxFiles)
		case size > skills.MaxBytes:
			return nil, fmt.Errorf("reaches %d bytes with %s, over the limit of %s",
				size, file.path, source.Size(skills.MaxBytes))
		}
		file.path = name
		files = append(files, file)
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("commit %s has nothing at %s", rev.commit, root)
	}
	return files, nil
}

// extract writes the skill at root into a new folder with the given name, and returns that folder.
func (s *stage) extract(ctx context.Context, rev *revision, root, name string) (string, error) {
	files, err := rev.filesOf(root)
	if err != nil {
		return "", err
	}
	parent, err := os.MkdirTemp(s.Dir, "skill-")
	if err != nil {
		return "", err
	}
	var ids strings.Builder
	for _, file := range files {
		ids.WriteString(file.id + "\n")
	}
	cmd := rev.command(ctx, "cat-file", "--batch")
	cmd.Stdin = strings.NewReader(ids.String())
	pipe, err := cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := cmd.Start(); err != nil {
		return "", err
	}
	dir, stream := filepath.Join(parent, name), bufio.NewReader(pipe)
	for _, file := range files {
		if err := writeObject(stream, file, filepath.Join(dir, file.path)); err != nil {
			pipe.Close()
			_ = cmd.Wait() // it ends on the closed pipe, which is not the cause
			return "", fmt.Errorf("extract %s: %w", file.path, err)
		}
	}
	return dir, cmd.Wait()
}

// writeObject takes the next answer of git cat-file --batch: a header line, the bytes and a newline.
func writeObject(stream *bufio.Reader, file object, to string) error {
	if header, err := stream.ReadString('\n'); err != nil || header != fmt.Sprintf("%s blob %d\n", file.id, file.size) {
		return errors.New("git could not read it")
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	mode := os.FileMode(0o444)
	if file.mode == "100755" {
		mode = 0o555
	}
	// O_EXCL refuses two names that this disk takes for one.
	f, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.CopyN(f, stream, file.size)
	_, errEnd := stream.Discard(1)
	return errors.Join(err, errEnd, f.Close())
}
