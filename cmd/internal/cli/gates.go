package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/loop"
)

// AddGateFlags adds the flags that choose among several waiting steps.
func (a *App) AddGateFlags(cmd *cobra.Command, o *loop.Resume) {
	cmd.Flags().StringVar(&o.Step, "step", "", "where several steps wait, the `id` or address of the one meant")
	cmd.Flags().BoolVar(&o.All, "all", false, "where several steps wait, answer each of them")
	CompleteFlag(cmd, "step", a.CompleteSteps)
}

// GateSchema returns what a waiting question asks for, which types the values of -i.
func GateSchema(r *loop.Result, step string) (*contract.Schema, error) {
	i := slices.IndexFunc(r.Gates, func(g loop.Gate) bool {
		return g.Schema != nil && (step == "" || g.Within(step))
	})
	if i < 0 {
		return nil, errors.New("-i has nothing to answer: no `ask` step with an `output` is waiting")
	}
	return contract.Compile("output.json", r.Gates[i].Schema, nil)
}
