package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/loop"
)

// BindingFlags are --executor, --skill, --offer and --no-skills.
type BindingFlags struct {
	executors, skills, offers []string
	noSkills                  bool
}

// Add gives cmd the flags, and their completion.
func (f *BindingFlags) Add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.executors, "executor", nil,
		"bind a step id or role to an executor, as `KEY=ID`; the last one wins")
	flags.StringArrayVar(&f.skills, "skill", nil,
		"bind skills to a step id or role, as `KEY=NAMES`; they add up, and KEY= clears")
	flags.StringArrayVar(&f.offers, "offer", nil,
		"offer skills that a step may load, as `KEY=NAMES` or globs; they add up, and KEY= clears")
	flags.BoolVar(&f.noSkills, "no-skills", false, "clear the skills of every step")
	CompleteFlag(cmd, "executor", completeBinding(false, (*App).CompleteExecutors))
	CompleteFlag(cmd, "skill", completeBinding(true, (*App).CompleteSkills))
	CompleteFlag(cmd, "offer", completeBinding(true, (*App).CompleteSkills))
}

// Bindings returns the flags' layer of the binding chain.
func (f *BindingFlags) Bindings() (b loop.Bindings, noSkills bool, err error) {
	var executorErr, skillErr, offerErr error
	b.Executors, executorErr = ExecutorLayer(f.executors)
	b.Skills, skillErr = skillLayer("skill", f.skills)
	b.Offer, offerErr = skillLayer("offer", f.offers)
	return b, f.noSkills, errors.Join(executorErr, skillErr, offerErr)
}

// ExecutorLayer reads the values of --executor. The last one for a key wins.
func ExecutorLayer(pairs []string) (layer map[string]string, err error) {
	var errs []error
	for _, pair := range pairs {
		key, id, _ := strings.Cut(pair, "=")
		if key, id = strings.TrimSpace(key), strings.TrimSpace(id); key == "" || id == "" || strings.Contains(id, "=") {
			errs = append(errs, fmt.Errorf(
				"--executor %s: write a step id or role, `=` and one executor, as in --executor agent=claude", pair))
			continue
		}
		if layer == nil {
			layer = map[string]string{}
		}
		layer[key] = id
	}
	return layer, errors.Join(errs...)
}

// skillLayer adds up the names of each key. Clearing beats that, in any order.
func skillLayer(flag string, pairs []string) (map[string][]string, error) {
	if len(pairs) == 0 {
		return nil, nil
	}
	layer, cleared := map[string][]string{}, map[string]bool{}
	for _, pair := range pairs {
		key, list, ok := strings.Cut(pair, "=")
		if key = strings.TrimSpace(key); !ok || key == "" {
			return nil, fmt.Errorf(
				"--%s %s: write a step id or role, `=` and the skills, as in --%[1]s review=security,perf",
				flag,
				pair,
			)
		}
		names := splitNames(list)
		cleared[key] = cleared[key] || len(names) == 0
		for _, name := range names {
			if !slices.Contains(layer[key], name) {
				layer[key] = append(layer[key], name)
			}
		}
		if cleared[key] {
			layer[key] = []string{}
		}
	}
	return layer, nil
}

// splitNames splits at commas, but for those in a glob's braces.
func splitNames(list string) (names []string) {
	depth, start := 0, 0
	for i, c := range list + "," {
		switch {
		case c == '{':
			depth++
		case c == '}':
			depth--
		case c == ',' && (depth <= 0 || i == len(list)):
			if name := strings.TrimSpace(list[start:i]); name != "" {
				names = append(names, name)
			}
			start = i + 1
		}
	}
	return names
}

// BudgetFlag is --budget.
type BudgetFlag struct{ limits []string }

// Add gives cmd the flag.
func (f *BudgetFlag) Add(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.limits, "budget", nil,
		"set the run's `limits`, as usd=10,tokens=2000000,time=45m; 0 lifts one")
	CompleteFlag(
		cmd,
		"budget",
		cobra.FixedCompletions([]string{"usd=", "tokens=", "time="},
			cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveNoSpace),
	)
}

// Budget returns the limits that the flag changes.
func (f *BudgetFlag) Budget() (b loop.Budget, err error) {
	for _, limits := range f.limits {
		if err := b.Set(limits); err != nil {
			return b, fmt.Errorf("--budget: %w", err)
		}
	}
	return b, nil
}
