package checkpoint

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/vernier-loops/vernier/internal/disk"
)

// Adopt rewrites the store in dir, which began as a copy of this one, so that it shares this one's files again.
// Nothing may be using dir, and it must be of no worth after a failure.
func (s *Store) Adopt(dir string) error {
	copied := Open(dir)
	if err := copied.Refresh(); err != nil || len(copied.shared) == 0 {
		return err
	}
	next := Open(dir + "-next")
	if err := errors.Join(s.ShareWith(next.folder), next.Refresh()); err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(copied.objects)) {
		if next.Has(id) {
			continue
		}
		c := copied.open(id)
		if stored, err := next.PutStream(c, c.Size); err != nil {
			return err
		} else if stored != id {
			return fmt.Errorf("%s is %w: the content of %s does not match its checksum", copied.path(), ErrDamaged, id)
		}
	}
	if err := next.Commit(); err != nil {
		return err
	}
	if err := disk.RemoveAll(dir); err != nil {
		return err
	}
	return os.Rename(next.folder, dir)
}
