package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/fleet"
	"github.com/vernier-loops/vernier/cmd/internal/view"
)

func newWorker(s *invocation) *cobra.Command {
	var o fleet.WorkerOptions
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Take runs from the pool",
		Long: `Take runs from the pool, with the executors of this machine's config and its own
logins. On SIGTERM or Ctrl-C it lets running attempts finish, hands its runs
back and exits with 0. A second signal ends it at once.`,
		Example: `  vernier-fleet worker --store ./store
  vernier-fleet worker --store 's3://runs?region=eu-west-1' --concurrency 16`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return work(cmd.Context(), s, o) },
	}
	cmd.Flags().IntVar(&o.Concurrency, "concurrency", 4, "runs at a time")
	cmd.Flags().StringVar(&o.Dir, "dir", "",
		"the `folder` for clones and trees (default: vernier/fleet in your cache folder)")
	cmd.Flags().DurationVar(&o.Drain, "drain", 30*time.Minute, "how long running attempts may go on after a signal")
	return cmd
}

func work(ctx context.Context, s *invocation, o fleet.WorkerOptions) error {
	if o.Concurrency < 1 || o.Drain < 0 {
		return errors.New("--concurrency must be at least 1, and --drain cannot be negative")
	}
	c, err := s.Config()
	if err != nil {
		return err
	}
	c.Project.Interrupt = nil // After a signal, the worker's runs go on until it has drained.
	o.Project, o.Config = c.Project, c
	if o.Dir, err = workersDir(o.Dir); err != nil {
		return err
	}
	lines := log.New(s.Err, "", log.LstdFlags)
	if s.Quiet {
		lines.SetOutput(io.Discard)
	}
	secrets := c.Secrets()
	o.Logf = func(format string, args ...any) { lines.Print(view.Line(secrets.Mask(fmt.Sprintf(format, args...)))) }
	s.settings.Log = slog.New(&temporalLog{logf: o.Logf})
	pool, err := s.dial(ctx, true)
	if err != nil {
		return err
	}
	defer pool.Close()
	if err := pool.Work(ctx, o); err != nil {
		return cli.Failure(err)
	}
	o.Logf("drained")
	return s.Emit(map[string]string{"status": "drained"}, func(io.Writer) {})
}

// workersDir returns the folder that --dir means.
func workersDir(given string) (string, error) {
	if given != "" {
		return given, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%w; name the workers' folder with --dir", err)
	}
	return filepath.Join(cache, "vernier", "fleet"), nil
}
