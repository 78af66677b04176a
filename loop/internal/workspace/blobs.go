package workspace

import "github.com/vernier-loops/vernier/loop/internal/checkpoint"

// Blobs reads the contents that the tree's checkpoints name. It must be closed.
func (t *Tree) Blobs() *checkpoint.Blobs { return t.store.Blobs(t.top) }
