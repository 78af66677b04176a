package evalcmd

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/eval"
)

// A storedMode is a flag that acts on what is stored, with the other flags that it takes.
type storedMode struct{ flag, takes string }

var storedModes = []storedMode{
	{"list", "json quiet config"},
	{"report", "json quiet config markdown csv html fail-if-worse"},
	{"resume", "json quiet config markdown csv html fail-if-worse budget concurrency"},
}

// addSharedFlags adds the flags that `eval` and `improve` both have. The command must have its --executor by then.
func (o *options) addSharedFlags(cmd *cobra.Command, app *cli.App) {
	concurrency := "trials at a time (default 1)"
	if o.pool != nil {
		concurrency = fmt.Sprintf("trials on the pool at a time (default %d)", poolConcurrency)
		cmd.Example = strings.ReplaceAll(cmd.Example, "vernier ", "vernier-fleet ")
	}
	flags := cmd.Flags()
	flags.IntVar(&o.Concurrency, "concurrency", 0, concurrency)
	flags.StringVar(&o.Setup, "setup", "",
		"a shell `command` that prepares each copy's ignored files, such as dependencies")
	flags.BoolVar(&o.Shell, "shell", false, "let the agent run commands in a skill's own evals")
	flags.BoolVar(&o.dryRun, "dry-run", false, "check everything and count the agent calls, but start nothing")
	o.budget.Add(cmd)
	cli.CompleteFlag(cmd, "executor", app.CompleteExecutors)
}

// read turns the flags into the eval's options, and reports all that is wrong with them.
func (o *options) read(flags *pflag.FlagSet, app *cli.App, args []string) error {
	faults := o.ignoredFlags(flags, storedModes, "RUN, STEP or FILE", args)
	switch {
	case len(args) == 0 && o.resume == "" && o.report == "" && !o.list:
		faults = append(faults, errors.New("name a run and one of its steps, a suite's file or a skill, "+
			"as in `vernier eval last implement`"))
	case len(args) == 2 && o.Shell:
		faults = append(faults, errors.New("--shell is for a skill's evals.json; "+
			"a recorded step keeps what it was granted"))
	}
	if !flags.Changed("seed") {
		o.Seed = rand.Uint64N(1_000_000)
	}
	for _, text := range o.variants {
		faults = append(faults, o.addVariant(text))
	}
	return errors.Join(append(faults, o.readShared(flags), o.files.check(app))...)
}

// readShared reads the flags that `improve` has too.
func (o *options) readShared(flags *pflag.FlagSet) error {
	var faults []error
	if flags.Changed("trials") && o.Trials < 1 || flags.Changed("concurrency") && o.Concurrency < 1 {
		faults = append(faults, errors.New("--trials and --concurrency must each be at least 1"))
	}
	if o.pool != nil && o.resume == "" && !flags.Changed("concurrency") {
		o.Concurrency = poolConcurrency
	}
	o.Bindings = map[string]string{}
	for _, text := range o.executors {
		faults = append(faults, o.addExecutor(text))
	}
	var budgetErr, dirErr error
	o.Budget, budgetErr = o.budget.Budget()
	o.Dir, dirErr = os.Getwd()
	return errors.Join(append(faults, budgetErr, dirErr)...)
}

// ignoredFlags returns a fault for each flag or argument that --list, --report or --resume would ignore.
func (o *options) ignoredFlags(flags *pflag.FlagSet, modes []storedMode, argNames string, args []string) []error {
	var faults []error
	for _, mode := range modes {
		if !flags.Changed(mode.flag) {
			continue
		}
		if len(args) > 0 {
			faults = append(faults, fmt.Errorf("--%s takes no %s beside it", mode.flag, argNames))
		}
		takes := append(strings.Fields(mode.takes), mode.flag)
		if o.pool != nil {
			takes = append(takes, o.pool.Flags...)
		}
		flags.Visit(func(f *pflag.Flag) {
			if !slices.Contains(takes, f.Name) {
				faults = append(faults, fmt.Errorf("--%s does not go with --%s", f.Name, mode.flag))
			}
		})
		break
	}
	return faults
}

// addVariant reads NAME=SKILLS. "recorded" alone is its own name.
func (o *options) addVariant(text string) error {
	if text == "recorded" {
		text = "recorded=recorded"
	}
	name, list, ok := strings.Cut(text, "=")
	v := eval.Variant{Name: strings.TrimSpace(name)}
	if !ok || v.Name == "" {
		return fmt.Errorf("--variant %s: write a name, `=` and its skills, "+
			"as in --variant new=house-style or --variant none=", text)
	}
	for ref := range strings.SplitSeq(list, ",") {
		if ref := strings.TrimSpace(ref); ref != "" {
			v.Skills = append(v.Skills, ref)
		}
	}
	o.Variants = append(o.Variants, v)
	return nil
}

// addExecutor reads a list of executors to try, or KEY=ID.
func (o *options) addExecutor(text string) error {
	key, id, isBinding := strings.Cut(text, "=")
	switch {
	case key == "" || isBinding && id == "":
		return fmt.Errorf("--executor %s: write an executor, or a step id or role, `=` and one", text)
	case isBinding:
		o.Bindings[key] = id
	default:
		o.Executors = append(o.Executors, strings.Split(text, ",")...)
	}
	return nil
}
