package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	copier "github.com/otiai10/copy"
	"golang.org/x/sys/unix"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// Restore puts each path back as it was at From, after moving what is there now
// to saveDir (to its folder _above, for a path above the workdir). It goes on
// past a path that it cannot restore, and may be repeated after a crash.
func (t *Tree) Restore(files []checkpoint.Span, saveDir string) error {
	type job struct {
		checkpoint.Side
		checkpoint.Manifest
	}
	var jobs []job
	for _, span := range files {
		m, err := t.alignWith(span.From)
		if err != nil {
			return err
		}
		from, err := t.store.Side(span.From, span.Path)
		if err != nil {
			return err
		}
		if !from.Unknown {
			jobs = append(jobs, job{from, m})
		}
	}
	// git gives no blob until its config is sound, and removals clear the way where a file and a folder were swapped.
	turn := func(j job) int {
		if j.Path == ".git/config" {
			return -1
		}
		return int(j.Leaf().Mode)
	}
	slices.SortStableFunc(jobs, func(a, b job) int { return turn(a) - turn(b) })
	b := t.store.Blobs(t.top)
	defer b.Close()
	var failures []error
	for _, j := range jobs {
		if err := t.restore(b, j.Side, j.Manifest, saveDir); err != nil {
			failures = append(failures, fmt.Errorf("cannot restore %s: %w", j.Outer(j.Path), err))
		}
	}
	return errors.Join(failures...)
}

func (t *Tree) restore(b *checkpoint.Blobs, want checkpoint.Side, m checkpoint.Manifest, saveDir string) error {
	now, obstacle, err := t.onDisk(want.Path, false)
	switch {
	case err != nil || now.Leaf() == want.Leaf():
		return err
	case want.IsFolder() && now.Mode.Is(checkpoint.TypeFolder|checkpoint.Unreadable):
		return os.Chmod(t.locate(want.Path), 0o755)
	case want.Leaf().Mode != 0 && !want.Creatable():
		return errors.New("it was unreadable or a special file, so the checkpoint has no copy of it")
	}
	if want.HasContent() {
		// Nothing is moved away for content that turns out to be missing or damaged.
		c, err := b.Open(want.ID)
		if err == nil {
			_, err = io.Copy(io.Discard, c)
		}
		if err != nil {
			return err
		}
	}
	if now.Mode != 0 || obstacle != "" {
		name := cmp.Or(obstacle, want.Path)
		saved := checkpoint.NameAsBytes(m.Outer(name))
		if disk.Within(saved, "..") || saved == "." {
			saved = "_above/" + name
		}
		if err := t.save(t.locate(name), saveDir, saved); err != nil {
			return err
		}
	}
	if want.Leaf().Mode != 0 {
		return t.replace(b, want.Path, want.Version)
	}
	if want.IsFolder() {
		return os.Mkdir(t.locate(want.Path), 0o777)
	}
	return t.remove(want.Path, m.Listing())
}

// save moves a file or folder to name in saveDir. What was saved there before stays.
func (t *Tree) save(source, saveDir, name string) error {
	inSource := func(skip string) bool { return disk.Within(skip, source) && !disk.Within(t.top, skip) }
	if slices.ContainsFunc(t.skip, inSource) {
		return fmt.Errorf("%s is in the way, and holds vernier's own files", source)
	}
	target := saveDir
	for rest, more := name, true; more; {
		var part string
		part, rest, more = strings.Cut(rest, "/")
		if err := os.MkdirAll(target, 0o700); err != nil {
			return err
		}
		wanted := filepath.Join(target, part)
		target = wanted
		for n := 2; ; n++ {
			info, err := os.Lstat(target)
			if errors.Is(err, fs.ErrNotExist) || err == nil && more && info.IsDir() {
				break
			} else if err != nil {
				return err
			}
			target = fmt.Sprintf("%s.%d", wanted, n)
		}
	}
	if err := os.Rename(source, target); !errors.Is(err, unix.EXDEV) {
		return err
	}
	if err := copier.Copy(source, target, copier.Options{Sync: true}); err != nil {
		return err
	}
	return disk.RemoveAll(source)
}
