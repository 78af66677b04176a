// Package space says what takes the space in folders that are deleted. Runs share files by hard links,
// so a file counts once, and only when its last name goes.
package space

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/vernier-loops/vernier/internal/runfolder"
)

// The kinds of file.
const (
	Checkpoints = "checkpoints"
	Trees       = "trees"
	Journals    = "journals"
	Logs        = "logs"
	Artifacts   = "artifacts"
	Saved       = "saved"
	Skills      = "skills"
	Other       = "other"
)

// mostListed is the length of Tally.Largest.
const mostListed = 3

// A Tally adds up the space that deleting folders gives back. The zero value is ready.
type Tally struct {
	// Kinds has those bytes by kind of file.
	Kinds map[string]int64 `json:"kinds,omitempty"`
	// Largest are the runs and evals that give back the most, the largest first.
	Largest []Part `json:"largest,omitempty"`
	// Shared is the size of the files that stay, as something else has a name for them too.
	Shared int64 `json:"shared,omitempty"`

	// namesLeft has, for each file with several names, how many of them have not been deleted.
	namesLeft map[inode]uint64
}

// A Part is what one run or eval gives back.
type Part struct {
	ID    string `json:"id"`
	Bytes int64  `json:"bytes"`
}

type inode struct{ device, number uint64 }

// A File is a regular file, as it was before anything of its folder was deleted.
type File struct {
	kind  string
	size  int64
	inode inode
	names uint64
}

// Measure lists the files in the folder of a run or an eval, and in those of its trees.
func Measure(folder string, trees ...string) []File {
	files := appendFiles(nil, folder, kindOf)
	for _, tree := range trees {
		files = appendFiles(files, tree, func(string) string { return Trees })
	}
	return files
}

func appendFiles(files []File, dir string, kindOf func(name string) string) []File {
	// What cannot be read is not counted.
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil //nolint:nilerr // See above.
		}
		if info, err := entry.Info(); err == nil {
			stat := info.Sys().(*syscall.Stat_t)
			//nolint:unconvert // Their types differ between systems.
			id, names := inode{uint64(stat.Dev), stat.Ino}, uint64(stat.Nlink)
			files = append(files, File{kindOf(strings.TrimPrefix(path, dir+"/")), info.Size(), id, names})
		}
		return nil
	})
	return files
}

// kindOf goes by a file's path in the folder of a run or an eval.
func kindOf(name string) string {
	top, _, _ := strings.Cut(name, "/")
	switch {
	case top == runfolder.TreesName || top == filepath.Base(runfolder.Folder("").ForkTree()):
		return Trees
	case top == runfolder.ArtifactsName:
		return Artifacts
	case top == runfolder.SavedName || top == runfolder.PatchesName:
		return Saved
	case top == runfolder.JournalName:
		return Journals
	case top == runfolder.PinnedName || strings.HasPrefix(top, "skills-"):
		return Skills
	case top[0] >= '0' && top[0] <= '9':
		return Logs
	case filepath.Base(filepath.Dir(name)) == runfolder.CheckpointsName:
		return Checkpoints
	}
	return Other
}

// Add notes that the files of a run or an eval go, and returns how many bytes that gives back.
func (t *Tally) Add(id string, files []File) (bytes int64) {
	if t.Kinds == nil {
		t.Kinds, t.namesLeft = map[string]int64{}, map[inode]uint64{}
	}
	for _, f := range files {
		if t.deleteName(f) {
			t.Kinds[f.kind] += f.size
			bytes += f.size
		}
	}
	t.Largest = append(t.Largest, Part{id, bytes})
	slices.SortStableFunc(t.Largest, func(a, b Part) int { return cmp.Compare(b.Bytes, a.Bytes) })
	t.Largest = t.Largest[:min(len(t.Largest), mostListed)]
	return bytes
}

// deleteName counts one name of a file, and reports whether it was the last.
func (t *Tally) deleteName(f File) bool {
	left, seen := t.namesLeft[f.inode]
	if !seen {
		left = f.names
		t.Shared += f.size
	}
	if left > 1 {
		t.namesLeft[f.inode] = left - 1
		return false
	}
	delete(t.namesLeft, f.inode)
	t.Shared -= f.size
	return true
}
