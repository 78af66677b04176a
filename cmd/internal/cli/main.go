package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vernier-loops/vernier/internal/suggest"
)

// Main runs a program and returns its exit code. Its commands get a context that ends with a signal.
func Main(build func(*App) *cobra.Command) int {
	putOffFirstCollection()
	a := &App{In: os.Stdin}
	a.Out, a.Err = &stream{os.Stdout, "stdout", a}, &stream{os.Stderr, "stderr", a}
	a.ctx, a.interrupt = context.WithCancelCause(context.Background())
	a.watchSignals()

	root := Root(a, build)
	parsed := true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { parsed = false; return flagError(cmd, err) })
	err := root.ExecuteContext(a.ctx)
	if !parsed {
		// Parsing stopped at the mistake, which may have come before --json.
		args := os.Args[1:]
		if end := slices.Index(args, "--"); end >= 0 {
			args = args[:end]
		}
		a.JSON = a.JSON || slices.Contains(args, "--json") || slices.Contains(args, "--json=true")
	}
	return a.report(err)
}

// Root builds a program's commands, with the flags that all of them take.
func Root(a *App, build func(*App) *cobra.Command) *cobra.Command {
	root := build(a)
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.Err)
	flags := root.PersistentFlags()
	flags.BoolVar(&a.JSON, "json", false, "print the result, or the error, as one JSON document")
	flags.BoolVarP(&a.Quiet, "quiet", "q", false, "print no progress")
	flags.StringVar(&a.ConfigPath, "config", "",
		"the config `file` (default: $VERNIER_CONFIG, or the nearest vernier.config.json)")
	_ = root.MarkPersistentFlagFilename("config", "json") // It fails only for a flag that does not exist.
	a.explain(root)
	return root
}

// explain makes help obey --json, and a wrong argument say what is right.
func (a *App) explain(root *cobra.Command) {
	help := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		var text strings.Builder
		cmd.SetOut(&text)
		help(cmd, args)
		cmd.SetOut(nil)
		// Cobra gives help no way to fail.
		_ = a.Emit(map[string]string{"help": text.String()}, func(w io.Writer) { fmt.Fprint(w, text.String()) })
	})
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if cmd.HasSubCommands() && !cmd.Runnable() {
			cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
		if check := cmd.Args; check != nil {
			cmd.Args = func(cmd *cobra.Command, args []string) error {
				return argumentError(cmd, args, check(cmd, args))
			}
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(root)
}

func argumentError(cmd *cobra.Command, args []string, err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	switch counted := strings.Contains(text, " arg(s)"); {
	case cmd.HasSubCommands() && strings.HasPrefix(text, "unknown command"):
		return unknownCommand(cmd, args[0])
	case counted && len(args) == 0:
		text = fmt.Sprintf("`%s` needs an argument", cmd.CommandPath())
		if takesRun(cmd) && cmd.Root().Name() == "vernier" {
			text += "; RUN is an id from `vernier runs`, or `last`"
		}
	case counted && strings.HasPrefix(text, "accepts"), strings.HasPrefix(text, "unknown command"):
		text = fmt.Sprintf("`%s` cannot take the arguments %q", cmd.CommandPath(), args)
		if last := args[len(args)-1]; cmd.Flags().ShorthandLookup("i") != nil && strings.Contains(last, "=") {
			text += fmt.Sprintf("\nan input is passed as -i %s", last)
		} else if len(args) > 1 {
			text += "\nif a value has spaces, put it in quotes"
		}
	}
	return fmt.Errorf("%s\nusage: %s", text, cmd.UseLine())
}

func unknownCommand(cmd *cobra.Command, word string) error {
	var names []string
	near := ""
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
		if slices.Contains(sub.SuggestFor, word) {
			near = fmt.Sprintf("did you mean %q?", sub.Name())
		}
	}
	if near == "" {
		near = suggest.DidYouMean(word, names)
	}
	return fmt.Errorf("`%s` has no command %q\n%s",
		cmd.CommandPath(), word, strings.TrimSpace(fmt.Sprintf("%s `%s --help` lists them.", near, cmd.CommandPath())))
}

func flagError(cmd *cobra.Command, err error) error {
	// Flags are parsed first, and those of a misspelt command are all unknown.
	if words := cmd.Flags().Args(); len(words) > 0 && !cmd.HasParent() && cmd.HasSubCommands() {
		return unknownCommand(cmd, words[0])
	}
	near := ""
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		var names []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
		// One dash for two leaves the word as a row of short flags.
		near = suggest.DidYouMean("-"+cmp.Or(unknown.GetSpecifiedShortnames(), "-"+unknown.GetSpecifiedName()), names)
	}
	return fmt.Errorf("%w\n%s",
		err, strings.TrimSpace(fmt.Sprintf("%s `%s --help` lists the flags.", near, cmd.CommandPath())))
}
