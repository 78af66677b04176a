package scan

import (
	"slices"
	"sort"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// A Stamp changes whenever a file does: no program can set ctime back.
type Stamp struct {
	ctime, mtime, size int64
	inode              uint64
	Mode               checkpoint.Mode
}

func stampOf(st *unix.Stat_t) Stamp {
	return Stamp{st.Ctim.Nano(), st.Mtim.Nano(), st.Size, st.Ino, checkpoint.Mode(st.Mode)}
}

// WithoutTimes returns the part of a folder's stamp that adding or removing a name leaves alone.
func (s Stamp) WithoutTimes() Stamp { return Stamp{Mode: s.Mode, inode: s.inode} }

// racy reports that a write after now might leave the same stamp, as file times come from a coarse clock.
func (s Stamp) racy(now time.Time) bool {
	tick := 20 * time.Millisecond
	if s.ctime%int64(10*time.Millisecond) == 0 {
		tick = 2 * time.Second
	}
	return s.ctime > now.Add(-tick).UnixNano()
}

// A Folder is what the last scan learnt of one on disk.
type Folder struct {
	stamp Stamp  // under which Items is complete
	Items []Item // sorted by name

	inherited, filter checkpoint.Filter
	rules             checkpoint.Rules
	listing           checkpoint.Sum
	listed            bool // listing is that of rules and Items
	repository        *repository
}

// An Item is one name in a folder.
type Item struct {
	Name  string
	stamp Stamp // under which id is its content; with no id, that of its folder when its type was seen
	id    checkpoint.Sum
	kept  bool // the store can give id back
	below *Folder

	classified, isFolder, watched bool
	inherited                     checkpoint.Filter
	listed                        checkpoint.Version // in the folder's listing
}

func (f *Folder) Item(name string) *Item {
	// Reads only names: other goroutines may be writing the rest of each item.
	i, ok := sort.Find(len(f.Items), func(i int) int { return strings.Compare(name, f.Items[i].Name) })
	if !ok {
		return nil
	}
	return &f.Items[i]
}

func (it *Item) Folder() *Folder {
	if it.below == nil {
		it.below = &Folder{}
	}
	return it.below
}

// wide reports whether a folder may hold enough work to share.
func (f *Folder) wide(depth int) bool {
	isFolder := func(it Item) bool { return it.below != nil }
	return len(f.Items) > 128 || len(f.Items) > 1 && (depth < 2 || slices.ContainsFunc(f.Items, isFolder))
}
