package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/internal/released"
	"github.com/vernier-loops/vernier/loop/spec"
)

func TestCommandsAndFlagsOnlyGrow(t *testing.T) {
	released.Check(t, "../../testdata/released/commands.txt", released.Commands(cli.Root(&cli.App{}, newRoot)))
}

// Other tests hold each schema to its loader.
func TestConfigAndLoopKeysOnlyGrow(t *testing.T) {
	var keys []string
	var visit func(path string, v any)
	visit = func(path string, v any) {
		object, _ := v.(map[string]any)
		for name, inner := range object {
			if strings.HasSuffix(path, " properties") && !strings.Contains(path, " if ") {
				keys = append(keys, strings.ReplaceAll(path+" "+name, " properties", ""))
			}
			visit(path+" "+name, inner)
		}
	}
	for name, raw := range map[string][]byte{"config": config.Schema(), "loop": spec.Schema()} {
		var schema any
		if err := json.Unmarshal(raw, &schema); err != nil {
			t.Fatal(err)
		}
		visit(name, schema)
	}
	released.Check(t, "../../testdata/released/keys.txt", keys)
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has none", cmd.CommandPath())
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(newRoot(&cli.App{}))
}
