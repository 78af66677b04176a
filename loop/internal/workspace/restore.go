package workspace

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// Restore puts each path back as it was at From, after saving what is there now
// in saveDir (in its folder _above, for a path above the workdir). It goes on
// past a path that it cannot restore, and may be repeated after a crash.
func (t *Tree) Restore(files []checkpoint.Span, saveDir string) error {
	type job struct {
		want checkpoint.Side
		from checkpoint.Manifest
	}
	var jobs []job
	for _, span := range files {
		m, err := t.alignWith(span.From)
		if err != nil {
			return err
		}
		want, err := t.store.Side(span.From, span.Path)
		if err != nil {
			return err
		}
		if !want.Unknown {
			jobs = append(jobs, job{want, m})
		}
	}
	// git gives no blob until its config is sound, and removals clear the way where a file and a folder were swapped.
	turn := func(j job) int {
		if j.want.Path == configPath {
			return -1
		}
		return int(j.want.Leaf().Mode)
	}
	slices.SortStableFunc(jobs, func(a, b job) int { return turn(a) - turn(b) })
	e := t.editor()
	defer e.close()
	var failures []error
	for _, j := range jobs {
		err := e.restore(j.want, j.from, saveDir)
		if err == nil {
			err = e.tidy(j.want.Path, j.from.Listing())
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("cannot restore %s: %w", j.from.Outer(j.want.Path), err))
		}
		if disk.MachineFault(err) {
			break
		}
	}
	return errors.Join(failures...)
}

func (e *editor) restore(want checkpoint.Side, m checkpoint.Manifest, saveDir string) error {
	e.openFolders(want.Path)
	now, obstacle, err := e.onDisk(want.Path, false)
	folderMissing := want.IsFolder() && now.Mode == 0
	switch {
	case err != nil || now.Leaf() == want.Leaf() && !folderMissing:
		return err
	case want.IsFolder() && now.Mode.Is(checkpoint.TypeFolder|checkpoint.Unreadable):
		return os.Chmod(e.locate(want.Path), 0o755)
	case want.Leaf().Mode != 0 && !want.Creatable():
		return errors.New("it was unreadable or a special file, so the checkpoint has no copy of it")
	}
	if obstacle != "" {
		// Nothing is moved away for content that turns out to be missing or damaged.
		if err := e.blobs.CopyTo(io.Discard, want.Leaf().ID); err != nil {
			return err
		}
		if err := e.move(obstacle, m, saveDir); err != nil {
			return err
		}
	}
	if want.Leaf().Mode != 0 {
		return e.replace(want.Path, want.Version, func() error {
			switch {
			case now.Mode == 0:
				return nil
			case now.HasContent():
				return e.keep(want.Path, m, saveDir)
			}
			return e.move(want.Path, m, saveDir)
		})
	}
	if now.Mode != 0 {
		if err := e.move(want.Path, m, saveDir); err != nil {
			return err
		}
	}
	if want.IsFolder() {
		return os.MkdirAll(e.locate(want.Path), 0o777)
	}
	return nil
}

// EditedSince returns the paths among files that someone has changed since the checkpoint after, so that
// restoring them undoes that too. It includes those that an earlier Restore into saveDir has put back already.
func (t *Tree) EditedSince(after string, files []checkpoint.Span, saveDir string) ([]string, error) {
	m, err := t.alignWith(after)
	if err != nil {
		return nil, err
	}
	var edited []string
	for _, file := range files {
		was, now, err := t.store.Sides(file)
		if err != nil {
			return nil, err
		}
		left, err := t.store.Side(after, file.Path)
		if err != nil {
			return nil, err
		}
		if now.Unknown {
			if now.Version, _, err = t.onDisk(now.Path, false); err != nil {
				return nil, err
			}
		}
		saved, err := t.versionAt(filepath.Join(saveDir, savedName(m, now.Path)))
		if err != nil {
			return nil, err
		}
		// A path that a cut-short Restore has cleared, and not yet filled, is nobody's edit.
		cleared := now.Mode == 0 && saved.Mode != 0
		inTree := now.Leaf() != was.Leaf() && now.Leaf() != left.Leaf() && !cleared
		if inTree || saved.HasContent() && saved.ID != left.ID {
			edited = append(edited, file.Path)
		}
	}
	return edited, nil
}
