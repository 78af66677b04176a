package loop

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
	"github.com/vernier-loops/vernier/loop/internal/artifact"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// maxArtifact bounds an artifact that is read whole.
const maxArtifact = 16 << 20

// ErrArtifactChanged is wrapped by the error about an edit of an artifact that has changed since it was read.
var ErrArtifactChanged = errors.New("it has changed since you read it")

// ReadArtifact returns an artifact of a run as it is now, with any edit that no record has yet.
// It reads only a regular file in the folder of artifacts. If there is none, the error is an fs.ErrNotExist.
func (p *Project) ReadArtifact(ref, name string) ([]byte, error) {
	dir, err := history.Find(p.Root(), ref)
	if err != nil {
		return nil, err
	}
	return readArtifact(runfolder.Folder(dir), name)
}

func readArtifact(run runfolder.Folder, name string) ([]byte, error) {
	root, err := os.OpenRoot(run.Artifacts())
	if err != nil {
		return nil, err
	}
	defer root.Close()
	info, err := root.Lstat(checkpoint.NameAsBytes(name))
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("the artifact %s is not a regular file", name)
	case info.Size() > maxArtifact:
		return nil, fmt.Errorf("the artifact %s has %s, over the limit of %s; open it in %s",
			name, source.Size(info.Size()), source.Size(maxArtifact), run.Artifacts())
	}
	return root.ReadFile(checkpoint.NameAsBytes(name))
}

// SaveArtifact replaces the artifact that a waiting question offers as its Edit, whether or not a process
// drives the run. gate is that question's Seq, and was is what ReadArtifact gave the person. The edit is
// recorded with the answer. The error is an ErrGateGone or an ErrArtifactChanged if they came too late.
func (p *Project) SaveArtifact(ref string, gate int, was, edited []byte) error {
	r, _, err := p.read(ref)
	if err != nil {
		return err
	}
	if r.state.Meta.Repository != nil {
		return fmt.Errorf("run %s is a copy of one on a pool; `vernier-fleet approve %[1]s --edit` edits there", r.ID())
	}
	gates := r.state.Gates()
	i := slices.IndexFunc(gates, func(g Gate) bool { return g.Seq == gate })
	switch {
	case i < 0:
		return gateGone(fmt.Sprintf("run %s has moved on from that question, so the edit was not saved", r.ID()))
	case gates[i].Edit == "":
		return nothingToEdit(gates[i])
	}
	run, name := runfolder.Folder(r.dir), gates[i].Edit
	now, err := readArtifact(run, name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !bytes.Equal(now, was) {
		return fmt.Errorf("the edit of %s was not saved: %w", name, ErrArtifactChanged)
	}
	return writeArtifact(run, name, edited)
}

func nothingToEdit(g Gate) error {
	return fmt.Errorf("%s offers no artifact to edit: only an `ask` step with `edit` does", g.Address)
}

// takeEdit saves the Edit of a resume, for the one question that its records answer.
func (r *Run) takeEdit(records []journal.Record, edited []byte) error {
	if edited == nil {
		return nil
	}
	answers := slices.DeleteFunc(slices.Clone(records), func(r journal.Record) bool { return r.Answer == nil })
	if len(answers) != 1 {
		return errors.New("an edit goes with the answer to one question")
	}
	gates := r.state.Gates()
	g := gates[slices.IndexFunc(gates, func(g Gate) bool { return g.Address == answers[0].Address })]
	if g.Edit == "" {
		return nothingToEdit(g)
	}
	return writeArtifact(runfolder.Folder(r.dir), g.Edit, edited)
}

// writeArtifact follows no link out of the folder of artifacts.
func writeArtifact(run runfolder.Folder, name string, content []byte) error {
	if err := os.MkdirAll(run.Artifacts(), 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(run.Artifacts())
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	if info, err := root.Lstat(name); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("the artifact %s is not a regular file", name)
	}
	return disk.WriteFile(filepath.Join(run.Artifacts(), name), content, 0o666)
}

// ArtifactReader returns a version of an artifact that a record names, and its mode. A link gives its target,
// and a version with no content an fs.ErrNotExist.
type ArtifactReader func(journal.Artifact) ([]byte, fs.FileMode, error)

// ArtifactVersions opens the artifacts in a stored run's checkpoints.
func (p *Project) ArtifactVersions(ref string) (ArtifactReader, error) {
	dir, err := history.Find(p.Root(), ref)
	if err != nil {
		return nil, err
	}
	store := checkpoint.Open(runfolder.Folder(dir).Checkpoints())
	return func(a journal.Artifact) ([]byte, fs.FileMode, error) {
		if a.Sum == "" {
			return nil, 0, fs.ErrNotExist
		}
		content, err := artifact.Content(store, a)
		if err != nil {
			return nil, 0, fmt.Errorf("the artifact %s: %w", a.Name, err)
		}
		data, err := io.ReadAll(content)
		return data, artifact.Mode(a), err
	}, nil
}
