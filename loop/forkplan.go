package loop

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
)

// pinnedPlan is the file of a pinned plan.
type pinnedPlan struct {
	Pinned  journal.Pinned  `json:"pinned"`
	Input   json.RawMessage `json:"input"`
	Budget  journal.Budget  `json:"budget,omitzero"`
	Sandbox bool            `json:"sandbox,omitempty"`
	Only    string          `json:"only,omitempty"`
	// Secrets are the names that the config listed, which a worker's own may lack.
	Secrets []string `json:"secrets,omitempty"`
}

// Pin stores the plan's loop, input, bindings and skills in dir, so that any
// number of later runs get the same bytes. It returns the bindings by step id.
func (pl *Plan) Pin(dir string) (map[string]journal.Binding, error) {
	if err := pl.Err(); err != nil {
		return nil, err
	}
	pins, bundle := newPins(dir), pl.Loop.Bundle()
	if err := pins.saveLoop(bundle); err != nil {
		return nil, err
	}
	bindings, err := pins.bindings(pl.Steps)
	if err != nil {
		return nil, err
	}
	if err := pins.sync(); err != nil {
		return nil, err
	}
	return bindings, writeJSON(runfolder.Folder(dir).Plan(), pinnedPlan{
		Pinned: journal.Pinned{Digest: bundle.Digest(), Language: bundle.Language, Bindings: bindings},
		Input:  pl.Input, Budget: pl.Budget, Sandbox: pl.options.Sandbox, Only: pl.only,
		Secrets: slices.Concat(pl.project.Secrets, pl.options.secrets),
	})
}

// PlanPinned plans a run of what Plan.Pin has stored in dir. Without an Input it has the pinned one.
func (p *Project) PlanPinned(dir string, o Options) (*Plan, error) {
	var saved pinnedPlan
	if err := readJSON(runfolder.Folder(dir).Plan(), &saved); err != nil {
		return nil, err
	}
	pins := newPins(dir)
	bundle, err := readBundle(pins.loopFile(), saved.Pinned)
	if err != nil {
		return nil, err
	}
	l, err := bundle.Load()
	if err != nil {
		return nil, fmt.Errorf("the loop pinned in %s: %w", dir, err)
	}
	o.Sandbox, o.secrets = saved.Sandbox, saved.Secrets
	if o.Input == nil {
		o.Input = saved.Input
	}
	pl := p.newPlan(l, o)
	pl.pinned, pl.pinnedIn, pl.only, pl.Budget = saved.Pinned.Bindings, pins, saved.Only, saved.Budget
	pl.bind()
	pl.checkInput()
	return pl, pl.Err()
}
