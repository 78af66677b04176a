package checkpoint

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/vernier-loops/vernier/internal/git"
)

// smallStore is the size below which copying a file is cheaper than asking git for it.
const smallStore = 256 << 10

// baseBlobs lists the blobs of a store's base commit. A file whose raw bytes hash
// to one of them is not stored, so no filter or line ending can mislead us.
type baseBlobs struct {
	once  sync.Once
	ids   blobSet
	noted atomic.Pointer[notedTree]
	// always is set once ids is listed and the store is no longer small. The store's lock can be spared then.
	always atomic.Bool
}

type notedTree struct {
	id    Sum
	files []Entry
}

// A blobSet leaves out the longer ids of a SHA-256 repository, which no Sum can match.
type blobSet map[[SumSize]byte]struct{}

func blobsOf(files []Entry) blobSet {
	blobs := make(blobSet, len(files))
	for _, file := range files {
		if file.HasContent() {
			blobs.add(file.ID)
		}
	}
	return blobs
}

func (b blobSet) add(id Sum) {
	if len(id) == SumSize {
		b[[SumSize]byte([]byte(id))] = struct{}{}
	}
}

func (b blobSet) has(id Sum) bool {
	if len(id) != SumSize {
		return false
	}
	_, found := b[[SumSize]byte([]byte(id))]
	return found
}

// BaseCommit returns the HEAD that the store's first scan saw. It never moves:
// the commits that steps make may be missing from another clone.
func (s *Store) BaseCommit(head string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.base == nil {
		if err := s.add(baseRecord, SumOf([]byte(head)), []byte(head)); err != nil {
			return "", err
		}
	}
	commit := make([]byte, s.base.size)
	_, err := s.base.file.ReadAt(commit, s.base.offset)
	return string(commit), err
}

// Keeps reports whether content can be read back without being stored now:
// it is in the store, or is a blob of the commit base in the repository at top.
func (s *Store) Keeps(top, base string, id Sum, size int64) bool {
	if base != "" && s.baseBlobs.always.Load() && s.baseBlobs.ids.has(id) {
		return true
	}
	s.mu.Lock()
	_, stored := s.objects[id]
	small, full := s.end+size < smallStore, s.end >= smallStore
	s.mu.Unlock()
	if stored || small || base == "" {
		return stored
	}
	s.baseBlobs.once.Do(func() { s.baseBlobs.list(top, base) })
	s.baseBlobs.always.Store(full)
	return s.baseBlobs.ids.has(id)
}

// NoteTree gives the files of one of git's trees, as an index has them. If that is the tree of the base commit,
// git need not list it. Only the first call counts. The store keeps files, which must not change any more.
func (s *Store) NoteTree(tree Sum, files []Entry) {
	s.baseBlobs.noted.CompareAndSwap(nil, &notedTree{tree, files})
}

// list finds no blobs if git cannot read the commit, so all is stored then.
func (b *baseBlobs) list(top, base string) {
	if noted := b.noted.Swap(&notedTree{}); noted != nil {
		var wg sync.WaitGroup
		wg.Go(func() { b.ids = blobsOf(noted.files) })
		tree, _ := git.Run(top, nil, "rev-parse", "-q", "--verify", base+"^{tree}")
		wg.Wait()
		if ParseSum(tree) == noted.id {
			return
		}
	}
	out, _ := git.Run(top, nil, "ls-tree", "-r", "-z", "--full-tree", base)
	b.ids = make(blobSet, strings.Count(out, "\x00"))
	for line := range strings.SplitSeq(out, "\x00") {
		about, _, _ := strings.Cut(line, "\t")
		if _, id, ok := strings.Cut(about, " blob "); ok {
			b.ids.add(ParseSum(id))
		}
	}
}

// Blobs reads content from the store, or else from git. Each open ends the use of the last content.
type Blobs struct {
	store    *Store
	top      string
	cmd      *exec.Cmd
	requests io.WriteCloser
	out      *bufio.Reader
	rest     io.LimitedReader

	buffer []byte
}

// Blobs returns a reader of the store's files, which borrows from the repository at top.
func (s *Store) Blobs(top string) *Blobs { return &Blobs{store: s, top: top} }

// Open returns the content of id. The id "" is empty content.
func (b *Blobs) Open(id Sum) (*content, error) {
	if id == "" {
		return newContent(strings.NewReader(""), SumOf(nil), 0, ""), nil
	}
	if c := b.store.open(id); c != nil {
		return c, nil
	}
	if b.cmd == nil {
		if err := b.start(); err != nil {
			return nil, fmt.Errorf("the checkpoint borrows files from git: %w", err)
		}
	} else {
		_, _ = io.CopyN(io.Discard, b.out, b.rest.N+1)
	}
	_, _ = fmt.Fprintln(b.requests, id)
	line, _ := b.out.ReadString('\n')
	var size int64
	if _, err := fmt.Sscanf(line, id.String()+" blob %d", &size); err != nil {
		b.Close()
		return nil, fmt.Errorf("git finds no blob %s in %s; "+
			"the checkpoint needs the commit that the run started from, so fetch that", id, b.top)
	}
	b.rest = io.LimitedReader{R: b.out, N: size}
	return newContent(&b.rest, id, size, "the git repository of "+b.top), nil
}

func (b *Blobs) start() error {
	cmd := git.Command(context.Background(), b.top, "cat-file", "--batch")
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
	b.cmd, b.requests, b.out = cmd, ask, bufio.NewReaderSize(out, 64<<10)
	return nil
}

func (b *Blobs) Read(id Sum) ([]byte, error) {
	c, err := b.Open(id)
	if err != nil {
		return nil, err
	}
	return c.Bytes()
}

// CopyTo streams the content of id to w.
func (b *Blobs) CopyTo(w io.Writer, id Sum) error {
	c, err := b.Open(id)
	if err != nil {
		return err
	}
	if b.buffer == nil {
		b.buffer = make([]byte, 64<<10)
	}
	// Hiding w's ReadFrom makes the copy use this buffer, and not a new one for each file.
	_, err = io.CopyBuffer(struct{ io.Writer }{w}, c, b.buffer)
	return err
}

// Close ends the git process, if one was started.
func (b *Blobs) Close() {
	if b.cmd != nil {
		_ = b.cmd.Process.Kill()
		_ = b.cmd.Wait()
		b.cmd = nil
	}
}

// Own stores the files that differ between two checkpoints and are borrowed
// from git, so that their patch can be written where the repository is not.
func (s *Store) Own(top, before, after string) error {
	from, err := s.Manifest(before)
	if err != nil {
		return err
	}
	to, err := s.Manifest(after)
	if err != nil {
		return err
	}
	found, err := s.Compare(from.Listing(), to.Listing())
	if err != nil {
		return err
	}
	b := s.Blobs(top)
	defer b.Close()
	for _, d := range found {
		if d.Path == gitConfig {
			// Git has no copy of it. It is stored already, or was withheld.
			continue
		}
		for _, v := range []Version{d.From, d.To} {
			if !v.HasContent() || v.ID == "" || s.Has(v.ID) {
				continue
			}
			c, err := b.Open(v.ID)
			if err != nil {
				return err
			}
			if _, err := s.PutStream(c, c.Size); err != nil {
				return err
			}
		}
	}
	return s.Commit()
}
