package fleet

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/loop"
)

// An eval's trees may come from commits that were never pushed, so their git
// history goes through the store, as these files of the part git.
const (
	historyPack    = "history.pack"
	historyRefs    = "packed-refs"
	historyShallow = "shallow"
)

// putHistory stores the commits that a copy of an origin needs, with or without their ancestors.
func (s *store) putHistory(ctx context.Context, o *loop.Origin, ancestors bool, scratch string) (string, error) {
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
		if err := writeHistory(ctx, o.Source, dir, commits, ancestors); err != nil {
			return "", err
		}
	}
	return s.putFolder(ctx, "", partGit, dir)
}

func writeHistory(ctx context.Context, source, dir string, commits []string, ancestors bool) error {
	call := gitCall{dir: source}
	// A copy does without a commit that this machine lacks.
	commits = slices.DeleteFunc(slices.Compact(commits), func(id string) bool {
		_, err := runGit(ctx, call, "cat-file", "-e", id)
		return err != nil
	})
	if len(commits) == 0 {
		return nil
	}
	path, err := runGit(ctx, call, "rev-parse", "--path-format=absolute", "--git-path", historyShallow)
	if err != nil {
		return err
	}
	// Git takes the commits in this file for the first. Only a shallow clone has one.
	shallow, _ := os.ReadFile(path)
	revisions, refs := commits, ""
	if !ancestors {
		shallow = []byte(strings.Join(commits, "\n") + "\n")
		if revisions, refs, err = onlyCommits(ctx, call, commits); err != nil {
			return err
		}
	}
	if err := os.WriteFile(filepath.Join(dir, historyRefs), []byte(refs), 0o600); err != nil {
		return err
	}
	if len(shallow) > 0 {
		if err := os.WriteFile(filepath.Join(dir, historyShallow), shallow, 0o600); err != nil {
			return err
		}
	}
	return writePack(ctx, call, filepath.Join(dir, historyPack), revisions, "--delta-base-offset")
}

// onlyCommits returns the revisions of a pack that has some commits and no other, and the refs that point at them.
func onlyCommits(ctx context.Context, call gitCall, commits []string) (revisions []string, refs string, err error) {
	args := []string{"refs/heads", "refs/tags", "refs/remotes"}
	for _, id := range commits {
		revisions = append(revisions, "--shallow "+id, id)
		args = append(args, "--points-at="+id)
	}
	refs, err = packedRefs(ctx, call.dir, args...)
	for line := range strings.Lines(refs) {
		// An annotated tag is an object of its own.
		revisions = append(revisions, strings.Fields(line)[0])
	}
	return revisions, refs, err
}

// history returns a clone that holds what putHistory stored. It lasts as long as the worker.
func (w *worker) history(ctx context.Context, digest string) (string, error) {
	return w.histories.with(ctx, digest, func(dir string) error {
		gitDir := filepath.Join(dir, ".git")
		ready := filepath.Join(gitDir, "ready")
		if _, err := os.Stat(ready); err == nil {
			return nil
		}
		l, err := w.store.layer(ctx, digest)
		if err != nil {
			return err
		}
		if err := disk.RemoveAll(dir); err != nil {
			return err
		}
		if _, err := runGit(ctx, gitCall{}, "init", "--quiet", "--template=", dir); err != nil {
			return err
		}
		err = w.store.open(ctx, l, dir, func(r io.Reader) error {
			return extract(r, map[string]string{partGit: gitDir}, isHistoryFile)
		})
		if err != nil {
			return err
		}
		if pack, err := os.Open(filepath.Join(gitDir, historyPack)); err == nil {
			defer pack.Close()
			if _, err := runGit(ctx, gitCall{dir: dir, stdin: pack}, "index-pack", "--stdin"); err != nil {
				return err
			}
			if err := os.Remove(pack.Name()); err != nil {
				return err
			}
		}
		return os.WriteFile(ready, nil, 0o600)
	})
}

func isHistoryFile(name string) bool {
	name, _ = strings.CutPrefix(name, partGit+"/")
	return name == historyPack || name == historyRefs || name == historyShallow
}
