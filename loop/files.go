package loop

import (
	"io/fs"

	"github.com/vernier-loops/vernier/loop/internal/state"
)

// FileReader returns a file, by its path from the workdir, as it was at a checkpoint
// that a record names. A link gives its target; no file gives an fs.ErrNotExist.
type FileReader func(checkpoint, path string) ([]byte, fs.FileMode, error)

// Files opens the checkpoints of a stored run.
func (p *Project) Files(ref string) (FileReader, error) {
	r, _, err := p.read(ref)
	if err != nil {
		return nil, err
	}
	tree, err := r.newTrees(r.state.Meta.Location, r.readableTree()).open(state.Tree{})
	if err != nil {
		return nil, err
	}
	return tree.File, nil
}
