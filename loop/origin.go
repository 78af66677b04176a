package loop

import (
	"fmt"
	"os"

	copier "github.com/otiai10/copy"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/internal/workspace"
	"github.com/vernier-loops/vernier/loop/spec"
)

// Origin is a point that runs can start from, each in a private copy: a stored
// tree and, if it lies inside a run, the records that lead up to it.
type Origin struct {
	// Source is the folder that the tree came from. Copies borrow its git objects,
	// so on another machine it must be set to a clone that has the same commit.
	Source string
	// Warnings say where the point may not be the one that was meant.
	Warnings []string

	// dir holds the checkpoints and the evidence.
	dir  string
	kept savedOrigin

	// The rest is known only until it is saved.
	run    *Run
	stepID string
	// at is the step's tree as it found it, and workdir the checkpoint of the run's own.
	at      state.Tree
	workdir string
	// loop and bindings are those in force before the step.
	loop     *spec.Loop
	bindings map[string]journal.Binding
	cut      []cutAttempt
}

// savedOrigin is the file of a saved origin.
type savedOrigin struct {
	Source     string           `json:"source"`
	Checkpoint string           `json:"checkpoint"`
	Parent     *journal.Parent  `json:"parent,omitempty"`
	Records    []journal.Record `json:"records,omitempty"`
	// Files maps the name that each file has in a new run to the one that it has in dir.
	Files map[string]string `json:"files,omitempty"`
	// Settings are the digests of the settings that its run pinned, whose folders are among Files.
	Settings map[string]string `json:"settings,omitempty"`
	// Branch is that of its run.
	Branch journal.Branch `json:"branch,omitzero"`
	// Setup says how a copy is set up. A folder that stands alone has none of the project's.
	Setup *journal.Setup `json:"setup,omitempty"`
	// OwnHistory says that a copy has only its commit's ancestors, and LeftOut lists the files that it lacks.
	OwnHistory bool     `json:"ownHistory,omitempty"`
	LeftOut    []string `json:"leftOut,omitempty"`
}

// cutAttempt was at work beside the step, so a fork must make it again.
type cutAttempt struct {
	started *journal.Started
	tree    state.Tree
}

// OriginOf stores a folder as it is now, in dir. A folder in a repository comes
// with the rest of that, unless it is to stand alone.
func (p *Project) OriginOf(folder, dir string, alone bool) (*Origin, error) {
	options := workspace.Options{Skip: []string{p.Root()}}
	if alone {
		options.Skip = append(options.Skip, folder)
	}
	tree, err := workspace.Open(checkpoint.Open(runfolder.Folder(dir).Checkpoints()), folder, options)
	if err != nil {
		return nil, err
	}
	o := &Origin{Source: folder, dir: dir, kept: savedOrigin{Source: folder}}
	if !alone {
		o.kept.Setup = new(p.setupFor(folder, ""))
	}
	if o.kept.Checkpoint, err = tree.Checkpoint(); err != nil {
		return nil, err
	}
	return o, writeJSON(runfolder.Folder(dir).Origin(), o.kept)
}

// Address is that of the step which comes next, or "" at the start of a loop.
func (o *Origin) Address() string {
	if o.kept.Parent == nil {
		return ""
	}
	return o.kept.Parent.Address
}

// RunID names the run that the origin lies in, or is "" at the start of a loop.
func (o *Origin) RunID() string {
	if o.kept.Parent == nil {
		return ""
	}
	return o.kept.Parent.RunID
}

// Commits returns those of the Source's commits that a copy needs.
func (o *Origin) Commits() ([]string, error) {
	return checkpoint.Open(runfolder.Folder(o.dir).Checkpoints()).Commits(o.kept.Checkpoint)
}

// copyInto gives a folder all that the origin's records refer to, so that it needs no other.
func (o *Origin) copyInto(dir string) error {
	from, to := runfolder.Folder(o.dir), runfolder.Folder(dir)
	if err := checkpoint.Open(from.Checkpoints()).ShareWith(to.Checkpoints()); err != nil {
		return fmt.Errorf("cannot copy the checkpoints: %w", err)
	}
	for name, source := range o.kept.Files {
		if err := ignoreMissing(copier.Copy(from.Path(source), to.Path(name))); err != nil {
			return fmt.Errorf("cannot copy the evidence: %w", err)
		}
	}
	return nil
}

// Save stores the origin in dir, where it outlives its run. It then serves plans of its one step.
func (o *Origin) Save(dir string) error {
	saved := o.kept
	saved.Files = map[string]string{}
	for name := range o.kept.Files {
		saved.Files[name] = name
	}
	if err := o.copyInto(dir); err != nil {
		return err
	}
	return writeJSON(runfolder.Folder(dir).Origin(), saved)
}

// SaveForPool copies a saved origin to dir, without the repository's .git/config, which may hold credentials.
func (o *Origin) SaveForPool(dir string) (err error) {
	from, to := runfolder.Folder(o.dir), runfolder.Folder(dir)
	notCheckpoints := func(_ os.FileInfo, path, _ string) (bool, error) { return path == from.Checkpoints(), nil }
	if err := copier.Copy(from.Path(), to.Path(), copier.Options{Skip: notCheckpoints}); err != nil {
		return err
	}
	saved := o.kept
	saved.Checkpoint, err = checkpoint.Open(from.Checkpoints()).WithholdConfig(to.Checkpoints(), saved.Checkpoint)
	if err != nil {
		return err
	}
	return writeJSON(to.Origin(), saved)
}

// Adopt has a run that another machine began from this origin share its checkpoints, in place of a copy of them.
// dir is a fresh copy of the run's folder, which a failure may leave without checkpoints.
func (o *Origin) Adopt(dir string) error {
	return checkpoint.Open(runfolder.Folder(o.dir).Checkpoints()).Adopt(runfolder.Folder(dir).Checkpoints())
}

// OpenOrigin reads what Save or OriginOf has stored in dir.
func OpenOrigin(dir string) (*Origin, error) {
	o := &Origin{dir: dir}
	err := readJSON(runfolder.Folder(dir).Origin(), &o.kept)
	o.Source = o.kept.Source
	return o, err
}
