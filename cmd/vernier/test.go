package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/cmd/internal/replay"
	"github.com/vernier-loops/vernier/cmd/internal/view"
)

type testOptions struct {
	record, setup string
	update        bool
}

// testResult is what became of one recording.
type testResult struct {
	Path string `json:"path"`
	// Status is "recorded", "passed", "updated" or "failed".
	Status string   `json:"status"`
	Diff   string   `json:"diff,omitempty"`
	Causes []string `json:"causes,omitempty"`
	Error  string   `json:"error,omitempty"`
}

func newTest(app *cli.App) *cobra.Command {
	var o testOptions
	cmd := &cobra.Command{
		Use:   "test [RECORDING]...",
		Short: "Replay recorded runs against today's loops, with no agent",
		Long: `Replay recordings against today's loops, in a scratch copy of the project.

Agents and people answer from the recording; commands and contracts really run.
A test fails where the path, a prompt or a skill's digest differs. A RECORDING
is a name in the project's recordings folder, a file or a folder.`,
		Example: `  vernier test --record last
  vernier test --record last retry-once --setup 'npm ci'
  vernier test
  vernier test retry-once --update`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("record") && (o.record == "" || len(args) > 1) {
				return errors.New("--record takes a run, and at most one name for its recording")
			}
			return o.run(cmd.Context(), app, args)
		},
	}
	cmd.Flags().StringVar(&o.record, "record", "",
		"save a recording of this `RUN`, named for its loop unless you give a name")
	cmd.Flags().BoolVar(&o.update, "update", false,
		"accept the differences; with --record, replace a recording that exists")
	cmd.Flags().StringVar(&o.setup, "setup", "",
		"a shell `command` that prepares the copy's ignored files; the recording keeps it")
	cli.CompleteFlag(cmd, "record", app.CompleteRuns)
	return cmd
}

func (o *testOptions) run(ctx context.Context, app *cli.App, names []string) error {
	c, err := app.Config()
	if err != nil {
		return err
	}
	var results []testResult
	if o.record != "" {
		path, err := o.save(ctx, c, names)
		if err != nil {
			return err
		}
		results = []testResult{{Path: c.Show(path), Status: "recorded"}}
	} else {
		paths, err := findRecordings(c, names)
		if err != nil {
			return err
		}
		for _, path := range paths {
			if !app.Quiet {
				fmt.Fprintln(app.Err, "replaying", view.Line(c.Show(path)))
			}
			results = append(results, o.replay(ctx, c, path))
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
		}
	}
	ok := true
	for _, r := range results {
		ok = ok && r.Status != "failed"
	}
	err = app.Emit(struct {
		OK    bool         `json:"ok"`
		Tests []testResult `json:"tests"`
	}{ok, results}, func(w io.Writer) {
		for _, r := range results {
			r.write(w, app.Color())
		}
	})
	if err == nil && !ok {
		return cli.Exit{Code: 1}
	}
	return err
}

func recordingPath(c *config.Config, name string) string {
	if strings.Contains(name, "/") || strings.HasSuffix(name, ".yaml") {
		path, _ := filepath.Abs(name) // The config was found from the current folder, so there is one.
		return path
	}
	return filepath.Join(c.Project.Dir, replay.Folder, name+replay.Suffix)
}

func (o *testOptions) save(ctx context.Context, c *config.Config, names []string) (path string, err error) {
	r, loopID, err := replay.Record(c, o.record)
	if err != nil {
		return "", err
	}
	path = recordingPath(c, append(names, loopID)[0])
	if _, err := os.Lstat(path); err == nil {
		old, err := replay.Read(path)
		if !o.update {
			return "", fmt.Errorf("%s exists; give this recording another name, "+
				"as in `vernier test --record %s NAME`, or replace it with --update",
				c.Show(path), view.Quote(o.record))
		} else if err != nil {
			return "", fmt.Errorf("%w\nonly a recording is replaced; delete that file, or give another name", err)
		}
		r.Setup, r.Ignore = cmp.Or(old.Setup, r.Setup), old.Ignore
	}
	r.SetUpWith(o.setup, c.Secrets())
	if r, err = r.Settle(ctx, c); err != nil {
		return "", fmt.Errorf("run %s cannot be recorded: %w", o.record, err)
	}
	return path, cli.Failure(r.Write(path))
}

func findRecordings(c *config.Config, names []string) (paths []string, err error) {
	folder := filepath.Join(c.Project.Dir, replay.Folder)
	if len(names) == 0 {
		names = []string{folder}
	}
	for _, name := range names {
		top, found := recordingPath(c, name), len(paths)
		if _, err := os.Stat(top); err != nil {
			top, _ = filepath.Abs(name) // As in recordingPath.
		}
		err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && (path == top || strings.HasSuffix(path, replay.Suffix)) {
				paths = append(paths, path)
			}
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if len(paths) == found {
			return nil, fmt.Errorf("there is no recording at %s; `vernier test --record RUN` makes one",
				c.Show(recordingPath(c, name)))
		}
	}
	return paths, nil
}

func (o *testOptions) replay(ctx context.Context, c *config.Config, path string) testResult {
	result := testResult{Path: c.Show(path), Status: "failed"}
	r, err := replay.Read(path)
	var replayed *replay.Replayed
	if err == nil {
		r.SetUpWith(o.setup, c.Secrets())
		if o.update {
			r.PrepareUpdate()
		}
		replayed, err = r.Replay(ctx, c)
	}
	if err != nil {
		result.Error = err.Error()
		return result
	}
	result.Diff, result.Causes = replayed.Diff, replayed.Causes
	switch {
	case replayed.Stuck != "":
		result.Error = replayed.Stuck +
			"\n--update cannot accept that; if the change is meant, run the loop again and record it"
	case replayed.Diff == "" && (!o.update || o.setup == ""):
		result.Status = "passed"
	case o.update:
		if err := replayed.Updated.Write(path); err != nil {
			result.Error = err.Error()
		} else {
			result.Status = "updated"
		}
	}
	return result
}

func (r testResult) write(w io.Writer, color bool) {
	style := cmp.Or(map[string]view.Style{"failed": view.Red, "updated": view.Yellow}[r.Status], view.Green)
	fmt.Fprintln(w, style.Paint(color, r.Status), view.Line(r.Path))
	for line := range strings.Lines(r.Diff) {
		style := map[byte]view.Style{'-': view.Red, '+': view.Green, '@': view.Dim}[line[0]]
		fmt.Fprintln(w, "  "+style.Paint(color, view.Safe(strings.TrimSuffix(line, "\n"))))
	}
	for _, text := range append(r.Causes, r.Error) {
		if text != "" {
			fmt.Fprint(w, view.Indent("  ", text))
		}
	}
	if r.Status == "failed" && r.Error == "" {
		fmt.Fprintln(w, "  if the difference is meant, `vernier test --update` accepts it")
	}
}
