package skills

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/internal/disk"
)

// Restore makes dst equal to master, and follows no link in dst. It removes what was added, and returns
// the files that were changed or missing, which it put back. If dst was absent, that is all of them.
func Restore(master, dst string) (damage []string, err error) {
	var restore func(rel string) error
	restore = func(rel string) error {
		wanted, err := os.ReadDir(filepath.Join(master, rel))
		if err != nil {
			return err
		}
		if err := keepOnly(filepath.Join(dst, rel), wanted); err != nil {
			return err
		}
		for _, entry := range wanted {
			name := path.Join(rel, entry.Name())
			from, to := filepath.Join(master, name), filepath.Join(dst, name)
			switch {
			case entry.IsDir():
				err = restore(name)
			case !entry.Type().IsRegular():
				err = admit(from, entry.Type())
			case !intact(from, to):
				damage = append(damage, name)
				if err = disk.RemoveAll(to); err == nil {
					err = copyTree(nil, from, to)
				}
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	err = restore("")
	slices.Sort(damage)
	return damage, err
}

// keepOnly makes dir a real, writable folder that holds nothing but the wanted names.
func keepOnly(dir string, wanted []fs.DirEntry) error {
	info, err := os.Lstat(dir)
	if err != nil || !info.IsDir() {
		if err := disk.RemoveAll(dir); err != nil {
			return err
		}
		return os.MkdirAll(dir, 0o755)
	}
	if info.Mode()&0o700 != 0o700 {
		if err := os.Chmod(dir, 0o755); err != nil {
			return err
		}
	}
	keep := make(map[string]bool, len(wanted))
	for _, entry := range wanted {
		keep[entry.Name()] = true
	}
	present, err := os.ReadDir(dir)
	for _, entry := range present {
		if err == nil && !keep[entry.Name()] {
			err = disk.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
	return err
}

// intact reports whether the file at copy has the bytes and the executable bit of original.
// One that was only made writable is made read-only again.
func intact(original, copy string) bool {
	want, err := os.Lstat(original)
	if err != nil {
		return false
	}
	got, err := os.Lstat(copy)
	if err != nil || !got.Mode().IsRegular() || got.Size() != want.Size() {
		return false
	}
	a, errA := fingerprint(openPlain(original))
	b, errB := fingerprint(openPlain(copy))
	mode := snapshotMode(want.Mode())
	return errA == nil && errB == nil && a == b && (got.Mode() == mode || os.Chmod(copy, mode) == nil)
}
