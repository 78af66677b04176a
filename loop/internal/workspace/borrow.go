package workspace

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"

	"github.com/vernier-loops/vernier/internal/git"
)

// smallStore is the size below which copying a file is cheaper than asking git for it.
const smallStore = 256 << 10

// A loan lists the blobs of a store's base commit. A file whose raw bytes hash
// to one of them is not stored, so no filter or line ending can mislead us.
type loan struct {
	once  sync.Once
	blobs map[sum]struct{}
}

// baseCommit returns the HEAD that the store's first scan saw. It never moves:
// the commits that steps make may be missing from another clone.
func (s *Store) baseCommit(head string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.base == nil {
		if err := s.add(baseRecord, sumOf([]byte(head)), []byte(head)); err != nil {
			return "", err
		}
	}
	commit := make([]byte, s.base.size)
	_, err := s.file.ReadAt(commit, s.base.offset)
	return string(commit), err
}

// keeps reports whether content can be read back without being stored now.
func (t *Tree) keeps(id sum, size int64) bool {
	s := t.store
	s.mu.Lock()
	_, stored := s.objects[id]
	small := s.end+size < smallStore
	s.mu.Unlock()
	if stored || small || t.base == "" {
		return stored
	}
	s.loan.once.Do(func() {
		// If git cannot list the commit, all is stored.
		out, _ := run(t.top, nil, "ls-tree", "-r", "-z", "--full-tree", t.base)
		s.loan.blobs = make(map[sum]struct{}, strings.Count(out, "\x00"))
		for line := range strings.SplitSeq(out, "\x00") {
			about, _, _ := strings.Cut(line, "\t")
			if _, id, ok := strings.Cut(about, " blob "); ok {
				s.loan.blobs[parseSum(id)] = struct{}{}
			}
		}
	})
	_, lent := s.loan.blobs[id]
	return lent
}

// blobs reads content from the store, or else from git. Each open ends the use of the last content.
type blobs struct {
	tree *Tree
	cmd  *exec.Cmd
	ask  io.WriteCloser
	out  *bufio.Reader
	rest io.LimitedReader

	buffer []byte
}

func (b *blobs) open(id sum) (*content, error) {
	if id == "" {
		return newContent(strings.NewReader(""), sumOf(nil), 0, ""), nil
	}
	if c := b.tree.store.open(id); c != nil {
		return c, nil
	}
	if b.cmd == nil {
		if err := b.start(); err != nil {
			return nil, fmt.Errorf("the checkpoint borrows files from git: %w", err)
		}
	} else {
		_, _ = io.CopyN(io.Discard, b.out, b.rest.N+1)
	}
	_, _ = fmt.Fprintln(b.ask, id)
	line, _ := b.out.ReadString('\n')
	var size int64
	if _, err := fmt.Sscanf(line, id.String()+" blob %d", &size); err != nil {
		b.close()
		return nil, fmt.Errorf(
			"git finds no blob %s in %s; the checkpoint needs the commit that the run started from, so fetch that",
			id,
			b.tree.top,
		)
	}
	b.rest = io.LimitedReader{R: b.out, N: size}
	return newContent(&b.rest, id, size, "the git repository of "+b.tree.top), nil
}

func (b *blobs) start() error {
	cmd := git.Command(context.Background(), b.tree.top, "cat-file", "--batch")
	cmd.Env = append(cmd.Env, "GIT_NO_REPLACE_OBJECTS=1")
	ask, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	b.cmd, b.ask, b.out = cmd, ask, bufio.NewReaderSize(out, 64<<10)
	return nil
}

func (b *blobs) read(id sum) ([]byte, error) {
	c, err := b.open(id)
	if err != nil {
		return nil, err
	}
	return c.bytes()
}

func (b *blobs) close() {
	if b.cmd != nil {
		_ = b.cmd.Process.Kill()
		_ = b.cmd.Wait()
		b.cmd = nil
	}
}
