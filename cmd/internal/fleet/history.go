package fleet

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/loop"
)

// An eval's trees may come from commits that were never pushed, so their git
// history travels through the store, as these files of the part git.
const (
	historyPack    = "history.pack"
	historyRefs    = "packed-refs"
	historyShallow = "shallow"
)

// putHistory stores the commits, branches and tags that a copy of an origin has on this machine.
func (s *store) putHistory(ctx context.Context, o *loop.Origin, scratch string) (string, error) {
	commits, err := o.Commits()
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(scratch, "history-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	if len(commits) > 0 {
		if err := writeHistory(ctx, o.Source, dir, commits); err != nil {
			return "", err
		}
	}
	return s.putFolder(ctx, "", partGit, dir)
}

func writeHistory(ctx context.Context, source, dir string, commits []string) error {
	call := gitCall{dir: source}
	// A copy does without a commit that this machine lacks.
	commits = slices.DeleteFunc(commits, func(id string) bool {
		_, err := runGit(ctx, call, "cat-file", "-e", id)
		return err != nil
	})
	refs, err := runGit(ctx, call, "for-each-ref", "--format=%(objectname) %(refname)",
		"refs/heads", "refs/tags", "refs/remotes")
	if err != nil {
		return err
	}
	for line := range strings.Lines(refs) {
		commits = append(commits, strings.Fields(line)[0])
	}
	if refs != "" {
		refs += "\n"
	}
	path, err := runGit(ctx, call, "rev-parse", "--path-format=absolute", "--git-path", historyShallow)
	if err != nil {
		return err
	}
	if shallow, err := os.ReadFile(path); err == nil {
		if err := os.WriteFile(filepath.Join(dir, historyShallow), shallow, 0o600); err != nil {
			return err
		}
	}
	pack, err := os.Create(filepath.Join(dir, historyPack))
	if err != nil {
		return err
	}
	call.stdin, call.stdout = strings.NewReader(strings.Join(commits, "\n")+"\n"), pack
	_, err = runGit(ctx, call, "pack-objects", "--quiet", "--revs", "--delta-base-offset", "--stdout")
	return errors.Join(err, pack.Close(), os.WriteFile(filepath.Join(dir, historyRefs), []byte(refs), 0o600))
}

// history returns a clone that holds what putHistory stored. It lasts as long as the worker.
func (w *station) history(ctx context.Context, digest string) (string, error) {
	return w.histories.with(ctx, digest, func(dir string) error {
		ready, gitDir := filepath.Join(dir, ".git", "ready"), filepath.Join(dir, ".git")
		if _, err := os.Stat(ready); err == nil {
			return nil
		}
		l, err := w.store.layer(ctx, digest)
		if err != nil {
			return err
		}
		if err := removeAll(dir); err != nil {
			return err
		}
		if _, err := runGit(ctx, gitCall{}, "init", "--quiet", "--template=", dir); err != nil {
			return err
		}
		err = w.store.open(ctx, l, dir, func(r io.Reader) error {
			return extract(r, map[string]string{partGit: gitDir}, func(name string) bool {
				return name == partGit+"/"+historyPack || name == partGit+"/"+historyRefs ||
					name == partGit+"/"+historyShallow
			})
		})
		if err != nil {
			return err
		}
		if pack, err := os.Open(filepath.Join(gitDir, historyPack)); err == nil {
			_, err := runGit(ctx, gitCall{dir: dir, stdin: pack}, "index-pack", "--stdin")
			if err := errors.Join(err, pack.Close(), os.Remove(pack.Name())); err != nil {
				return err
			}
		}
		return os.WriteFile(ready, nil, 0o600)
	})
}
