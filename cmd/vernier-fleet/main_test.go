package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/scripttest"
	"github.com/vernier-loops/vernier/internal/released"
)

// isolate is set by the tests that start servers.
var isolate = func() {}

func TestMain(m *testing.M) {
	isolate()
	testscript.Main(m, map[string]func(){"vernier-fleet": main})
}

// These scripts need no server.
func TestScript(t *testing.T) { testscript.Run(t, scripttest.Params(t, "../../testdata/fleet/script")) }

func TestCommandsAndFlagsOnlyGrow(t *testing.T) {
	released.Check(t, "../../testdata/released/fleet-commands.txt", released.Commands(cli.Root(&cli.App{}, newRoot)))
}
