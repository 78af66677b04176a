package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/loop"
)

// AddEditFlag adds the flag that opens a question's artifact before the answer is given.
func AddEditFlag(cmd *cobra.Command, edit *bool) {
	cmd.Flags().BoolVar(edit, "edit", false, "first open the artifact that the question offers in $EDITOR")
}

// GateToEdit returns the one waiting question whose artifact --edit means, and aims the answer at that alone.
func GateToEdit(r *loop.Result, o *loop.Resume) (loop.Gate, error) {
	gates := slices.DeleteFunc(slices.Clone(r.Gates), func(g loop.Gate) bool {
		return g.Edit == "" || o.Step != "" && !g.Within(o.Step)
	})
	switch {
	case len(gates) == 0:
		return loop.Gate{}, errors.New("--edit has nothing to open: no `ask` step with `edit` is waiting")
	case o.All:
		return loop.Gate{}, errors.New("--edit opens the artifact of one question, so it does not go with --all")
	case len(gates) > 1:
		var addresses []string
		for _, g := range gates {
			addresses = append(addresses, g.Address)
		}
		return loop.Gate{}, fmt.Errorf("%d questions offer an artifact: %s\nname one with --step",
			len(gates), strings.Join(addresses, ", "))
	}
	o.Step, o.Seen = gates[0].Address, gates[0].Seq
	return gates[0], nil
}

// EditBeforeAnswer opens the artifact of the question that o is to answer.
func (a *App) EditBeforeAnswer(ref string, o *loop.Resume) error {
	c, err := a.Config()
	if err != nil {
		return err
	}
	result, err := c.Project.Inspect(ref)
	if err != nil {
		return err
	}
	if result.Repository != nil {
		return fmt.Errorf("run %s is a copy of one on a pool; `vernier-fleet approve %[1]s --edit` edits there",
			result.RunID)
	}
	g, err := GateToEdit(result, o)
	if err != nil {
		return err
	}
	if err := a.Edit(artifactOf(filepath.Dir(result.Journal), g)); err != nil {
		return fmt.Errorf("%w\nthe question still waits", err)
	}
	return nil
}

func artifactOf(runDir string, g loop.Gate) string {
	return filepath.Join(runfolder.Folder(runDir).Artifacts(), g.Edit)
}

// Edit opens a file in the person's editor, and returns when they have left that. Nothing ends it sooner,
// as it may hold what they have not saved.
func (a *App) Edit(path string) error {
	editor := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"))
	if editor == "" && !a.Interactive() {
		return fmt.Errorf("there is no terminal, and $EDITOR is not set; set it, or change %s yourself", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	editor = cmp.Or(editor, "vi")
	// As for git, the variable is shell text, such as "code --wait".
	cmd := exec.Command("sh", "-c", editor+` "$@"`, "sh", path)
	// Stdout may be a script's, and is kept for the result.
	screen := fileOf(a.Err)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = a.In, screen, screen
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("the editor, %s, failed on %s: %w", editor, path, err)
	}
	return nil
}

// fileOf returns the file behind a stream, so that a child gets the terminal itself and not a pipe.
func fileOf(w io.Writer) io.Writer {
	if s, ok := w.(*stream); ok {
		return s.file
	}
	return w
}
