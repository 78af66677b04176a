package main

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/memory"
)

func newMemory(app *cli.App) *cobra.Command {
	list := func(p *loop.Project, _ []string) error {
		rules, err := p.Memory().List()
		return emitRules(app, rules, err, "No rules yet. A `remember` step stores one.")
	}
	cmd := memoryCommand(app, "memory", "List and edit the rules that `remember` steps have stored",
		"  vernier memory\n  vernier memory recall 'flaky tests'", cobra.NoArgs, list)
	cmd.AddCommand(
		memoryCommand(app, "list", "List the rules, newest first", "  vernier memory list --json", cobra.NoArgs, list),
		newMemoryRecall(app), newMemoryAdd(app), newMemoryRemove(app), newMemoryExport(app), newMemoryImport(app),
	)
	return cmd
}

func memoryCommand(
	app *cli.App, use, short, example string, args cobra.PositionalArgs, run func(*loop.Project, []string) error,
) *cobra.Command {
	return &cobra.Command{
		Use:     use,
		Short:   short,
		Example: example,
		Args:    args,
		RunE: func(_ *cobra.Command, args []string) error {
			c, err := app.Config()
			if err != nil {
				return err
			}
			return run(c.Project, args)
		},
	}
}

func emitRules(app *cli.App, rules []memory.Rule, err error, none string) error {
	if err != nil {
		return err
	}
	return app.Emit(append([]memory.Rule{}, rules...), func(w io.Writer) {
		if len(rules) == 0 {
			fmt.Fprintln(app.Err, none)
		}
		for _, r := range rules {
			from := r.At.Local().Format("2006-01-02")
			if r.RunID != "" {
				from += ", run " + view.Line(r.RunID)
			}
			fmt.Fprintf(w, "%s  %s  %s\n",
				view.Line(r.ID), view.Bold.Paint(app.Color(), view.Line(r.Topic)), view.Dim.Paint(app.Color(), from))
			fmt.Fprint(w, view.Indent("  ", r.Rule))
			if r.Evidence != "" {
				fmt.Fprint(w, view.Indent("  ", "evidence: "+r.Evidence))
			}
		}
	})
}

func newMemoryRecall(app *cli.App) *cobra.Command {
	var limit uint
	cmd := memoryCommand(
		app,
		"recall TOPIC",
		"List the rules for a topic, best first, as a `recall` step ranks them",
		"  vernier memory recall 'flaky tests'",
		cobra.ExactArgs(1),
		func(p *loop.Project, args []string) error {
			rules, err := p.Memory().Recall(args[0], int(limit))
			return emitRules(app, rules, err, "No rule matches.")
		},
	)
	cmd.Flags().UintVar(&limit, "limit", 0, "only the best `N`")
	return cmd
}

func newMemoryAdd(app *cli.App) *cobra.Command {
	var evidence string
	cmd := memoryCommand(
		app,
		"add TOPIC RULE",
		"Store a rule",
		"  vernier memory add tests 'Run go test with -race.'",
		cobra.ExactArgs(2),
		func(p *loop.Project, args []string) error {
			if err := p.MakeRoot(); err != nil {
				return cli.Failure(err)
			}
			rule, err := p.Memory().Remember(memory.Rule{Topic: args[0], Rule: args[1], Evidence: evidence})
			if err != nil {
				return err
			}
			return app.Emit(rule, func(w io.Writer) { fmt.Fprintln(w, "stored", rule.ID) })
		},
	)
	cmd.Flags().StringVar(&evidence, "evidence", "", "the `text` that shows why it holds")
	return cmd
}

func newMemoryRemove(app *cli.App) *cobra.Command {
	return memoryCommand(
		app,
		"remove ID...",
		"Delete rules, by id or a unique prefix of it",
		"  vernier memory remove 3f2a",
		cobra.MinimumNArgs(1),
		func(p *loop.Project, args []string) error {
			removed, err := p.Memory().Remove(args...)
			if err != nil {
				return err
			}
			return app.Emit(removed, func(w io.Writer) {
				for _, r := range removed {
					fmt.Fprintf(w, "removed %s: %s\n", r.ID, view.Line(r.Rule))
				}
			})
		},
	)
}

func newMemoryExport(app *cli.App) *cobra.Command {
	return memoryCommand(
		app,
		"export",
		"Print every rule as a line of JSON",
		"  vernier memory export > rules.jsonl",
		cobra.NoArgs,
		func(p *loop.Project, _ []string) error {
			if app.JSON {
				rules, err := p.Memory().List()
				return emitRules(app, rules, err, "")
			}
			var lines bytes.Buffer
			if err := p.Memory().Export(&lines); err != nil {
				return err
			}
			return emitExact(app, nil, lines.String())
		},
	)
}

func newMemoryImport(app *cli.App) *cobra.Command {
	return memoryCommand(
		app,
		"import FILE",
		"Add the rules of an export, all or none; - is stdin",
		"  vernier memory import rules.jsonl",
		cobra.ExactArgs(1),
		func(p *loop.Project, args []string) error {
			name, from := "stdin", app.In
			if args[0] != "-" {
				f, err := os.Open(args[0])
				if err != nil {
					return err
				}
				defer f.Close()
				name, from = args[0], f
			}
			if err := p.MakeRoot(); err != nil {
				return cli.Failure(err)
			}
			imported, err := p.Memory().Import(name, from)
			if err != nil {
				return err
			}
			return app.Emit(imported, func(w io.Writer) {
				fmt.Fprintf(w, "added %s; %d known already\n", view.Count(imported.Added, "rule"), imported.Known)
			})
		},
	)
}
