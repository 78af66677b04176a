package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/cmd/internal/web"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/loop/history"
)

// saveRunPage is `show --html`.
func saveRunPage(app *cli.App, args []string, path string) error {
	switch {
	case len(args) > 1:
		return errors.New("--html writes the whole run, so it takes no STEP")
	case path == "" || path == "-" && app.JSON:
		return errors.New("--html needs the name of a file, or - for stdout without --json")
	}
	c, err := app.Config()
	if err != nil {
		return err
	}
	dir, err := history.Find(c.Project.Root(), args[0])
	if err != nil {
		return err
	}
	var page bytes.Buffer
	if err := web.WriteRun(&page, c.Project, filepath.Base(dir)); err != nil {
		return cli.Failure(err)
	}
	saved := struct {
		history.Run
		HTML string `json:"html"`
	}{history.Describe(dir), path}
	text := func(w io.Writer) { fmt.Fprintf(w, "wrote %s (%s)\n", view.Line(path), view.Bytes(int64(page.Len()))) }
	if path == "-" {
		text = func(w io.Writer) { _, _ = w.Write(page.Bytes()) }
	} else if err := disk.WriteFile(path, page.Bytes(), 0o666); err != nil {
		return fmt.Errorf("--html: %w", err)
	}
	if err := app.Emit(saved, text); err != nil || saved.Problem == "" {
		return err
	}
	app.Warn("%s", saved.Problem)
	return cli.Exit{Code: 1}
}
