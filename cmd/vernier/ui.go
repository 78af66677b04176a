package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	runs "github.com/vernier-loops/vernier/cmd/internal/app"
	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/cmd/internal/web"
)

func newUI(app *cli.App) *cobra.Command {
	var port uint16
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Start and follow runs, and read skills and evals, in a browser",
		Long: `Serve a page with the project's runs, skills and evals, and print its URL. It
listens on 127.0.0.1 only, and the token in the URL lasts until it ends.

A run that is started in the page has a process of its own, and outlives this one.
A run that is answered or resumed in the page is driven by this process. Ctrl-C
lets its running attempts finish and leaves it for "vernier resume". A second
Ctrl-C, or any other signal, interrupts them.`,
		Example: `  vernier ui
  vernier ui --port 7420`,
		SuggestFor: []string{"web", "serve", "dashboard"},
		Args:       cobra.NoArgs,
		RunE:       func(cmd *cobra.Command, _ []string) error { return serveUI(cmd.Context(), app, port) },
	}
	cmd.Flags().Uint16Var(&port, "port", 0, "listen on this `port` (default: a free one)")
	return cmd
}

func serveUI(ctx context.Context, app *cli.App, port uint16) error {
	c, err := app.Config()
	if err != nil {
		return err
	}
	notify := func(message string) {
		if !app.Quiet {
			fmt.Fprintln(app.Err, view.Line(message))
		}
	}
	reload := func() (*config.Config, error) { return (&cli.App{ConfigPath: app.ConfigPath}).Config() }
	detach := func(ctx context.Context, command runs.Command) (string, error) {
		if app.ConfigPath != "" {
			command.Args = slices.Insert(command.Args, 1, "--config="+app.ConfigPath)
		}
		return runs.DetachQuietly(ctx, command)
	}
	server, err := web.Listen(web.Options{Config: c, Port: int(port), Reload: reload, Detach: detach, Notify: notify})
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("port %d is in use; give another, or leave out --port for a free one", port)
	} else if err != nil {
		return err
	}
	err = app.Emit(map[string]string{"url": server.URL()}, func(w io.Writer) { fmt.Fprintln(w, server.URL()) })
	if err != nil {
		return err
	}
	notify("Open that URL in a browser. Ctrl-C ends the server.")
	err = server.Serve(ctx)

	// Only after Ctrl-C is someone there to cut the wait short.
	closing := ctx
	if cli.EndedByCtrlC(ctx) {
		closing = context.WithoutCancel(ctx)
		for _, id := range server.Driving() {
			notify("waiting for the running attempts of " + id + "; Ctrl-C again interrupts them")
		}
	}
	server.Close(closing)
	if err != nil {
		return cli.Failure(err)
	}
	// The signal gives the exit code.
	return cli.Exit{}
}
