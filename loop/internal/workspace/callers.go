package workspace

import (
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/worktree"
)

// The engine's names for what the packages below this one provide.
type (
	Span     = checkpoint.Span
	Change   = checkpoint.Change
	Worktree = worktree.Worktree
	Store    struct{ *checkpoint.Store }
)

var (
	AddWorktree   = worktree.Add
	CheckWorktree = worktree.Check
	RemoveCopy    = disk.RemoveAll
)

func OpenStore(dir string) *Store { return &Store{checkpoint.Open(dir)} }

func (s *Store) Tree(workdir string, o Options) (*Tree, error) { return Open(s.Store, workdir, o) }

func (e *Extras) Shelve(folder string) bool { return e.SetAside(folder) }
