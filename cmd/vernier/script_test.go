package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/vernier-loops/vernier/cmd/internal/scripttest"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"vernier": main}) }

func TestScript(t *testing.T) { testscript.Run(t, scripttest.Params(t, "../../testdata/script")) }
