package cli

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/starters"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
	"github.com/vernier-loops/vernier/loop/spec"
)

// The Complete methods are each a cobra.CompletionFunc. Where anything is wrong they offer nothing.

const noFiles = cobra.ShellCompDirectiveNoFileComp

// CompleteArgs completes each argument in turn with its own function, and nothing after the last.
func CompleteArgs(each ...cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(each) {
			return nil, noFiles
		}
		return each[len(args)](cmd, args, typed)
	}
}

// CompleteLoops offers the ids of the project's loops, or files once a path is begun.
func (a *App) CompleteLoops(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	if strings.ContainsAny(typed, "./") {
		return []string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt
	}
	var ids []string
	if c, err := a.Config(); err == nil {
		files, _ := c.Loops()
		for _, f := range files {
			ids = append(ids, described(f.ID, f.Summary))
		}
	}
	return matching(ids, typed), noFiles
}

// CompleteRuns offers "last" and the newest runs.
func (a *App) CompleteRuns(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return a.CompleteRunsIn()(cmd, args, typed)
}

// CompleteRunsIn is CompleteRuns for the runs that have one of the statuses, if any are given.
func (a *App) CompleteRunsIn(statuses ...journal.Status) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		ids := []string{"last\tthe newest run"}
		if c, err := a.Config(); err == nil {
			runs, _ := history.List(c.Project.Root(), history.Filter{})
			for _, run := range runs {
				if len(statuses) == 0 || slices.Contains(statuses, run.Status) {
					ids = append(ids, described(run.RunID, string(run.Status)))
				}
			}
		}
		ids = matching(ids, typed)
		return ids[:min(len(ids), 50)], noFiles | cobra.ShellCompDirectiveKeepOrder
	}
}

// CompleteSteps offers the steps of the loop, or those reached by the run, that the first argument names.
func (a *App) CompleteSteps(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	var ids []string
	if plan := a.planOf(cmd, args); plan != nil {
		for _, s := range plan.Steps {
			ids = append(ids, described(s.StepID, string(s.Kind)))
		}
	}
	for _, record := range a.recordsOf(cmd, args) {
		if record.StepID != "" && !slices.Contains(ids, record.StepID) {
			ids = append(ids, record.StepID)
		}
	}
	return matching(ids, typed), noFiles
}

// CompleteSkills offers the names of the skills of every tier.
func (a *App) CompleteSkills(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	c, err := a.Config()
	if err != nil {
		return nil, noFiles
	}
	return matching(c.Project.Library().Names(), typed), noFiles
}

// CompleteExecutors offers the ids of the executors.
func (a *App) CompleteExecutors(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	c, err := a.Config()
	if err != nil {
		return nil, noFiles
	}
	return matching(slices.Sorted(maps.Keys(c.Entries)), typed), noFiles
}

// CompleteStarters offers the starters of `init`.
func CompleteStarters(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	var names []string
	for _, s := range starters.All() {
		names = append(names, described(s.Name, s.Summary))
	}
	return matching(names, typed), noFiles
}

// completeBinding completes KEY=VALUE, and with list set KEY=VALUE,VALUE.
func completeBinding(
	list bool, values func(*App, *cobra.Command, []string, string) ([]string, cobra.ShellCompDirective),
) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		a := appOf(cmd)
		if end := strings.Index(typed, "="); end >= 0 {
			if list {
				end = max(end, strings.LastIndex(typed, ","))
			}
			names, _ := values(a, cmd, args, typed[end+1:])
			for i := range names {
				names[i] = typed[:end+1] + names[i]
			}
			return names, noFiles
		}
		var keys []string
		if plan := a.planOf(cmd, args); plan != nil {
			for _, s := range plan.Steps {
				if s.Kind == spec.Agent {
					keys = append(keys, s.StepID+"=", s.Declared+"=")
				}
			}
		}
		if records := a.recordsOf(cmd, args); len(records) > 0 && records[0].Meta != nil {
			for id, binding := range records[0].Meta.Pinned.Bindings {
				if binding.ExecutorID != journal.ScriptExecutor {
					keys = append(keys, id+"=")
				}
			}
		}
		slices.Sort(keys)
		return matching(slices.Compact(keys), typed), noFiles | cobra.ShellCompDirectiveNoSpace
	}
}

// completeFields offers the input fields of the loop that the first argument names.
func completeFields(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if strings.Contains(typed, "=") {
		return nil, noFiles
	}
	var keys []string
	if plan := appOf(cmd).planOf(cmd, args); plan != nil {
		for _, f := range fieldsOf(plan.Loop.Input.JSON()) {
			keys = append(keys, described(f.name+"=", f.String()))
		}
	}
	return matching(keys, typed), noFiles | cobra.ShellCompDirectiveNoSpace
}

// appOf serves the completion of flags, which are added without an App.
func appOf(cmd *cobra.Command) *App {
	path, _ := cmd.Flags().GetString("config")
	return &App{ConfigPath: path}
}

// takesRun reports whether the first argument of a command is a run.
func takesRun(cmd *cobra.Command) bool {
	words := strings.Fields(cmd.Use)
	return len(words) > 1 && strings.Contains(words[1], "RUN")
}

func (a *App) planOf(cmd *cobra.Command, args []string) *loop.Plan {
	if len(args) == 0 || takesRun(cmd) {
		return nil
	}
	c, l, err := a.Loop(args[0])
	if err != nil {
		return nil
	}
	return c.Project.Examine(l, loop.Options{NoSkills: true})
}

func (a *App) recordsOf(cmd *cobra.Command, args []string) []journal.Record {
	c, err := a.Config()
	if err != nil || len(args) == 0 || !takesRun(cmd) {
		return nil
	}
	dir, err := history.Find(c.Project.Root(), args[0])
	if err != nil {
		return nil
	}
	records, _ := journal.Read(filepath.Join(dir, journal.FileName))
	return records
}

// CompleteFlag gives a flag its completion.
func CompleteFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(name, complete) // It fails only for a flag that does not exist.
}

func described(word, description string) string {
	line, _, _ := strings.Cut(description, "\n")
	return strings.TrimSuffix(word+"\t"+view.Safe(line), "\t")
}

func matching(words []string, typed string) []string {
	return slices.DeleteFunc(slices.Clone(words), func(word string) bool { return !strings.HasPrefix(word, typed) })
}
