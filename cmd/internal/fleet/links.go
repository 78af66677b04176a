package fleet

import (
	"archive/tar"
	"errors"
	"path"
	"path/filepath"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
)

// A trial shares the checkpoints of its starting point, by hard links. Its layers hold those links, and not the
// bytes again.
const (
	originCheckpoints = partPlan + "/" + originFolder + "/" + runfolder.CheckpointsName
	runCheckpoints    = partRun + "/" + runfolder.CheckpointsName
)

// isShared reports whether a name in a layer is that of a file which the run shares with its starting point.
func isShared(name string) bool {
	return path.Dir(name) == runCheckpoints && runfolder.IsShared(path.Base(name))
}

// findLinks notes which of the files are links to those of the starting point, and reports whether any is.
func (c *runCopy) findLinks(files []file) (found bool, err error) {
	for i, f := range files {
		if !isShared(f.name) {
			continue
		}
		originals, err := list(nil, originCheckpoints, c.path(originCheckpoints), everything)
		if err != nil {
			return false, err
		}
		for _, original := range originals {
			if original.stamp == f.stamp {
				files[i].sameAs, found = original.name, true
			}
		}
	}
	return found, nil
}

// extractLink applies an entry that is a hard link.
func extractLink(folders map[string]string, h *tar.Header) error {
	original := path.Base(h.Linkname)
	isStore := original == runfolder.ObjectsName || runfolder.IsShared(original)
	if !isShared(h.Name) || h.Linkname != originCheckpoints+"/"+original || !isStore {
		return errors.New("only checkpoints can be hard links, to those of the starting point")
	}
	// Neither path leads through a symbolic link, as a layer can have none there.
	from := filepath.Join(folders[partPlan], originFolder, runfolder.CheckpointsName, original)
	to := filepath.Join(folders[partRun], runfolder.CheckpointsName, path.Base(h.Name))
	if err := disk.RemoveAll(to); err != nil {
		return err
	}
	return disk.Share(from, to)
}
