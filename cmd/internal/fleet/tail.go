package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
)

// maxTail is the most that one call brings of one file.
const maxTail = 1 << 20

// tails are the ends of some files of evidence, by name.
type tails map[string][]byte

func tailsKey(c call) string { return "live/" + c.RunID + "/" + c.ID + ".json" }

var printedRoles = []string{
	stored.RolePrompt, stored.RoleEvents, stored.RoleStdout, stored.RoleStderr, stored.RoleLog,
}

// Tail adds to a mirror, after an Update, what the running attempts have printed. Only their worker has that.
func (p *Pool) Tail(ctx context.Context, m *Mirror, r *Run) error {
	for more := r.Status == journal.Running && r.state.Queue != "" && len(m.unfinished) > 0; more; {
		c := newCall()
		c.RunID, c.Tail = r.RunID, m.unfinishedSizes()
		reply, err := p.call(ctx, r, c)
		if errors.Is(err, errNotDriving) {
			return nil
		} else if err != nil || !reply.Stored {
			return err
		}
		var got tails
		if _, err := p.store.readJSON(ctx, tailsKey(c), &got); err != nil {
			return err
		}
		_ = p.store.remove(ctx, tailsKey(c)) // What is left goes when the run is pruned.
		more = false
		for name, size := range c.Tail {
			if err := m.addTail(name, size, got[name]); err != nil {
				return err
			}
			more = more || len(got[name]) == maxTail
		}
	}
	return nil
}

// unfinishedSizes returns how much the mirror has of each file that a running attempt may write.
func (m *Mirror) unfinishedSizes() map[string]int64 {
	sizes := map[string]int64{}
	for _, prefix := range m.unfinished {
		for _, role := range printedRoles {
			name := runfolder.EvidenceName(prefix, role)
			if !isEvidenceName(name) {
				continue
			}
			sizes[name] = 0
			if info, err := os.Stat(filepath.Join(m.local.folder().Path(), name)); err == nil {
				sizes[name] = info.Size()
			}
		}
	}
	return sizes
}

func isEvidenceName(name string) bool {
	for _, role := range printedRoles {
		if strings.HasSuffix(name, runfolder.EvidenceName("", role)) {
			return !strings.Contains(name, "/")
		}
	}
	return false
}

func (m *Mirror) addTail(name string, size int64, tail []byte) error {
	if len(tail) == 0 {
		return nil
	}
	path := filepath.Join(m.local.folder().Path(), name)
	if _, known := m.storedSizes[path]; !known {
		m.storedSizes[path] = size
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(tail)
	return errors.Join(err, f.Close())
}

// dropTails makes the files what the store has, since the next layer goes on from that.
func (m *Mirror) dropTails() error {
	for path, size := range m.storedSizes {
		if err := os.Truncate(path, size); err != nil {
			return err
		}
	}
	clear(m.storedSizes)
	return nil
}

// storeTails stores what a run's files have beyond what the caller has, and reports whether there was any.
func (w *worker) storeTails(ctx context.Context, folder runfolder.Folder, c call) (bool, error) {
	found := tails{}
	for name, offset := range c.Tail {
		if !isEvidenceName(name) {
			return false, fmt.Errorf("%.80q is no file of an attempt", name)
		}
		tail, err := readTail(filepath.Join(folder.Path(), name), offset)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
		if len(tail) > 0 {
			found[name] = tail
		}
	}
	if len(found) == 0 {
		return false, nil
	}
	return true, w.store.writeJSON(ctx, tailsKey(c), found)
}

func readTail(path string, offset int64) ([]byte, error) {
	// An agent that swaps its log for a link or a pipe gets nothing shown through it.
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.NewSectionReader(f, offset, maxTail))
}
