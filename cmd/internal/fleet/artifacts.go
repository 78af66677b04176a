package fleet

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/vernier-loops/vernier/internal/runfolder"
)

// MaxEdit bounds an edited artifact, which travels to its worker with the answer.
const MaxEdit = 512 << 10

// ReadArtifact returns an artifact of a run as the store has it. If there is none, the error is an fs.ErrNotExist.
func (p *Pool) ReadArtifact(ctx context.Context, r *Run, name string) ([]byte, error) {
	m, err := p.Mirror()
	if err != nil {
		return nil, err
	}
	defer m.Close()
	wanted := func(stored string) bool {
		return stored == partRun+"/"+runfolder.JournalName || stored == partRun+"/"+runfolder.ArtifactsName+"/"+name
	}
	if err := m.local.load(ctx, r.Digest, wanted); err != nil {
		return nil, err
	}
	return m.project().ReadArtifact(r.RunID, name)
}

// refuseEditedCopy keeps a pull from replacing an artifact that a person has changed since the last one.
func refuseEditedCopy(earlier runfolder.Folder) error {
	// A pull writes the journal after the artifacts.
	pulled, err := os.Stat(earlier.Journal())
	if err != nil {
		return nil //nolint:nilerr // There is no earlier copy.
	}
	return filepath.WalkDir(earlier.Artifacts(), func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		switch {
		case isGone(err):
			return nil
		case err == nil && info.Mode().IsRegular() && info.ModTime().After(pulled.ModTime()):
			return fmt.Errorf("%s has changed since it was pulled; move it away, and pull again\n"+
				"only `vernier-fleet approve --edit` gives an edit to the pool", path)
		}
		return err
	})
}
