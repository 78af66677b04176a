package main

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/loop/spec"
)

func newSchema(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "schema loop|config",
		Short: "Print the JSON Schema of loop files or of the config",
		Long: `Print the JSON Schema of loop files or of vernier.config.json, for an editor.
"vernier init" saves both and points to them; save them again after an upgrade.`,
		Example: `  vernier schema loop > loops/.schema/loop.json
  vernier schema config > loops/.schema/config.json`,
		Args:      cobra.ExactArgs(1),
		ValidArgs: []string{"loop", "config"},
		RunE: func(_ *cobra.Command, args []string) error {
			schema := map[string][]byte{"loop": spec.Schema(), "config": config.Schema()}[args[0]]
			if schema == nil {
				return fmt.Errorf("there is no schema %q; name `loop` or `config`", args[0])
			}
			return app.Emit(json.RawMessage(schema), func(w io.Writer) { fmt.Fprintf(w, "%s", schema) })
		},
	}
}
