package eval

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/evalpool"
	"github.com/vernier-loops/vernier/internal/hidden"
	"github.com/vernier-loops/vernier/loop"
)

// treeCopies runs trials on this machine, one at a time. It keeps a copy of each
// starting tree, which is reset between them.
type treeCopies struct {
	eval *Eval
	// dir holds the copies, once there is one.
	dir    string
	copies map[copyKey]*loop.Copy
	// atCommit is the copy of the last case that starts at a commit. Only one such is kept,
	// as a suite may have hundreds, and a later commit's tree holds the answer to an earlier case.
	atCommit copyKey
	made     int
}

type copyKey struct{ originDir, setup string }

// try returns the id of the trial's run once that has started, also with an error.
func (c *treeCopies) try(ctx context.Context, t evalpool.Trial, onStart func(*loop.Run) loop.Drive) (string, error) {
	t.Status("preparing its tree")
	// A trial never waits for a person.
	options := loop.Options{NoPark: true, Trial: t.Mark}
	plan, err := hidden.Project(c.eval.project, t.OriginDir).PlanPinned(t.PlanDir, options)
	if err != nil {
		return "", err
	}
	key := copyKey{t.OriginDir, t.Setup}
	if t.OwnHistory && key != c.atCommit {
		if last := c.copies[c.atCommit]; last != nil {
			delete(c.copies, c.atCommit)
			if err := last.Remove(); err != nil {
				return "", err
			}
		}
		c.atCommit = key
	}
	tree, err := c.copyOf(key)
	if err != nil {
		return "", err
	}
	run, err := plan.StartIn(ctx, tree)
	if err != nil {
		return "", err
	}
	if err := t.Register(run.ID()); err != nil {
		return "", errors.Join(err, run.Close())
	}
	_, err = run.Drive(ctx, onStart(run))
	return run.ID(), err
}

func (c *treeCopies) copyOf(key copyKey) (_ *loop.Copy, err error) {
	if tree := c.copies[key]; tree != nil {
		return tree, nil
	}
	if c.dir == "" {
		trees, err := c.eval.treesDir()
		if err != nil {
			return nil, err
		}
		if err := os.MkdirAll(trees, 0o700); err != nil {
			return nil, err
		}
		// The name is new, as the agents of an earlier process may still be writing in its folders.
		if c.dir, err = os.MkdirTemp(trees, ""); err != nil {
			return nil, err
		}
		c.copies = map[copyKey]*loop.Copy{}
	}
	origin, err := loop.OpenOrigin(key.originDir)
	if err != nil {
		return nil, err
	}
	tree := &loop.Copy{Origin: origin, Dir: filepath.Join(c.dir, strconv.Itoa(c.made)), Setup: key.setup}
	c.made++
	c.copies[key] = tree
	return tree, nil
}

// remove deletes the copies.
func (c *treeCopies) remove() error {
	if c.dir == "" {
		return nil
	}
	return disk.RemoveAll(c.dir)
}
