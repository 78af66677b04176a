package registry

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// extract writes the skill at root into a new folder with the given name, and returns that folder.
func (s *stage) extract(ctx context.Context, rev *revision, root, name string) (string, error) {
	files, err := rev.filesOf(ctx, root)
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
	if err == nil {
		_, err = stream.Discard(1)
	}
	return errors.Join(err, f.Close())
}
