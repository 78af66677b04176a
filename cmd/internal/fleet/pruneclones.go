package fleet

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/vernier-loops/vernier/internal/disk"
)

// deletedSuffix marks a clone that is being deleted, which no worker must take for a whole one.
const deletedSuffix = ".deleted"

// pruneClones deletes the clones of this machine's workers, but for those that inUse names. The workers may be running.
func (p *pruning) pruneClones(inUse map[string]bool) error {
	workers, err := os.ReadDir(p.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, worker := range workers {
		if _, err := strconv.Atoi(worker.Name()); err != nil {
			continue
		}
		dir := filepath.Join(p.Dir, worker.Name())
		entries, _ := os.ReadDir(filepath.Join(dir, "clones")) // A worker that has had no run has none.
		for _, entry := range entries {
			name := strings.TrimSuffix(entry.Name(), deletedSuffix)
			if !entry.IsDir() || len(name) != len(cloneName("")) || inUse[entry.Name()] {
				continue
			}
			if err := p.pruneClone(dir, entry.Name()); err != nil {
				return err
			}
		}
	}
	return err
}

func (p *pruning) pruneClone(workerDir, name string) error {
	dir := filepath.Join(workerDir, "clones", name)
	deleted := strings.TrimSuffix(dir, deletedSuffix) + deletedSuffix
	if dir != deleted {
		// An earlier release made no lock file.
		for _, path := range []string{dir, dir + cloneLockSuffix} {
			if info, err := os.Stat(path); err == nil && info.ModTime().After(p.cutoff) {
				return nil
			}
		}
		if !p.Pruned.DryRun {
			lock := flock.New(dir + cloneLockSuffix)
			if taken, err := lock.TryLock(); !taken {
				return err
			}
			defer lock.Close()
		}
		if isBorrowed(workerDir, name) {
			return nil
		}
	}
	p.Clones, p.Bytes = append(p.Clones, dir), p.Bytes+sizeOf(dir)
	if p.Pruned.DryRun {
		return nil
	}
	if dir != deleted {
		if err := disk.RemoveAll(deleted); err != nil {
			return err
		}
		if err := os.Rename(dir, deleted); err != nil {
			return err
		}
	}
	return disk.RemoveAll(deleted)
}

// isBorrowed reports whether the copy of a run in a worker's folder uses a clone.
func isBorrowed(workerDir, name string) bool {
	for _, folder := range []string{"work", "kept"} {
		copies, _ := os.ReadDir(filepath.Join(workerDir, folder)) // Either may be missing.
		for _, c := range copies {
			borrowed, _ := os.ReadFile(filepath.Join(workerDir, folder, c.Name(), borrowsFile))
			if string(borrowed) == name {
				return true
			}
		}
	}
	return false
}

// sizeOf adds up the files in a folder that can be read.
func sizeOf(dir string) (size int64) {
	files, _ := list(nil, "", dir, everything)
	for _, f := range files {
		size += f.size
	}
	return size
}
