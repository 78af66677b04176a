package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/fleet"
	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/loop"
)

// sendEdited is send, after the person has changed a copy of the question's artifact.
// That copy stays unless a worker has taken the answer.
func (o *answerOptions) sendEdited(ctx context.Context, s *invocation, pool *fleet.Pool, r *fleet.Run) error {
	g, err := cli.GateToEdit(cmp.Or(r.Result, &loop.Result{}), &o.Resume)
	if err != nil {
		return err
	}
	was, err := pool.ReadArtifact(ctx, r, g.Edit)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return cli.Failure(err)
	}
	if len(was) > fleet.MaxEdit {
		return fmt.Errorf("%s has %s, and on a pool an edit may have %s",
			g.Edit, source.Size(int64(len(was))), source.Size(fleet.MaxEdit))
	}
	dir, err := os.MkdirTemp("", "vernier-edit-")
	if err != nil {
		return cli.Failure(err)
	}
	path := filepath.Join(dir, filepath.Base(g.Edit))
	if err := os.WriteFile(path, was, 0o600); err != nil {
		return cli.Failure(err)
	}
	if err = s.Edit(path); err == nil {
		o.Edit, err = source.ReadBytes(path, fleet.MaxEdit)
	}
	if err == nil {
		// An emptied file is an edit too.
		o.Edit = append([]byte{}, o.Edit...)
		err = o.send(ctx, s, pool, r)
	}
	if o.takenUp {
		return errors.Join(err, os.RemoveAll(dir))
	}
	s.Warn("your edit is kept in %s", path)
	return err
}
