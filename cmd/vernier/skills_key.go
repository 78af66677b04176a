package main

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
	"github.com/vernier-loops/vernier/skills"
)

// skillKey is a bindings key, for an agent that vernier did not launch.
type skillKey struct {
	app *cli.App
	// loop is the flag --loop.
	loop string
}

// addTo gives a command that takes a key the flag --loop, and the key's completion.
func (k *skillKey) addTo(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&k.loop, "loop", "", "the `loop` that is meant, where several have a step of that id")
	cli.CompleteFlag(cmd, "loop", k.app.CompleteLoops)
	cmd.ValidArgsFunction = cli.CompleteArgs(k.complete)
	return cmd
}

// loadableLoops returns the project's loops, and warns of those that it has to leave out.
func loadableLoops(app *cli.App, c *config.Config) (loops []*spec.Loop) {
	files, err := c.Loops()
	if err != nil {
		app.Warn("%v", err)
	}
	for _, f := range files {
		if l, err := c.Open(f); err != nil {
			app.Warn("%s is left out, as it does not load; `vernier doctor` says why", c.Show(f.Path))
		} else {
			loops = append(loops, l)
		}
	}
	return loops
}

// skillRefs are the names that a key is bound and offered.
type skillRefs struct{ bound, offered []string }

// refs follows the binding chain of the step that key names. A role, or a key that no loop has, has only the config.
func (k *skillKey) refs(c *config.Config, key string) (skillRefs, error) {
	var loops []*spec.Loop
	if k.loop == "" {
		loops = loadableLoops(k.app, c)
	} else if _, l, err := k.app.Loop(k.loop); err != nil {
		return skillRefs{}, err
	} else {
		loops = append(loops, l)
	}
	layer := c.Project.Bindings
	found, differ := skillRefs{layer.Skills[key], layer.Offer[key]}, false
	var steps []string
	for _, l := range loops {
		for _, s := range c.Project.Examine(l, loop.Options{NoSkills: true}).Steps {
			if s.Kind != spec.Agent || s.StepID != key && !strings.HasSuffix(s.StepID, "."+key) {
				continue
			}
			refs := skillRefs{
				firstBound(s.Keys(), layer.Skills, s.Spec.Skills),
				firstBound(s.Keys(), layer.Offer, s.Spec.Offer),
			}
			differ = differ ||
				len(steps) > 0 && (!slices.Equal(refs.bound, found.bound) || !slices.Equal(refs.offered, found.offered))
			found, steps = refs, append(steps, fmt.Sprintf("%s --loop %s", s.StepID, view.Quote(l.ID)))
			if s.StepID == key && len(loops) == 1 {
				return refs, nil
			}
		}
	}
	if differ {
		return found, fmt.Errorf("several steps have the id %q, and their skills differ; say which:\n  %s",
			key, strings.Join(steps, "\n  "))
	}
	return found, nil
}

func firstBound(keys []string, config map[string][]string, own []spec.Name) (refs []string) {
	for _, key := range keys {
		if refs, ok := config[key]; ok {
			return refs
		}
	}
	for _, name := range own {
		refs = append(refs, name.Text)
	}
	return refs
}

// resolveSkills returns the bound skills and then the offered ones, each once, in declared order.
func resolveSkills(c *config.Config, key string, refs skillRefs) (found []*skills.Skill, err error) {
	library, dirs := c.Project.Library(), map[string]string{}
	var faults []error
	for i, ref := range slices.Concat(refs.bound, refs.offered) {
		matches := make([]*skills.Skill, 1)
		if i < len(refs.bound) {
			matches[0], err = library.Find(ref)
		} else {
			matches, err = library.Match(ref)
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", key, err))
			continue
		}
		for _, s := range matches {
			if dir, seen := dirs[s.Name]; !seen {
				dirs[s.Name], found = s.Dir, append(found, s)
			} else if dir != s.Dir {
				faults = append(faults, fmt.Errorf("%s has two skills named %q: %s and %s", key, s.Name, dir, s.Dir))
			}
		}
	}
	if len(faults) > 0 {
		//nolint:staticcheck // Users' scripts look for this wording.
		return nil, cli.Typed(
			"skill",
			fmt.Errorf("Unresolved skill binding(s):\n%w\nDiscovered: %s",
				errors.Join(faults...), view.Some(library.Names(), 20)),
		)
	}
	return found, nil
}

// unpackSkills gives each built-in skill a folder in the user's cache, where an agent can read it.
func unpackSkills(c *config.Config, list []*skills.Skill) (err error) {
	for i, s := range list {
		if list[i], err = s.Unpack(filepath.Join(filepath.Dir(c.Registry.Cache), "builtin")); err != nil {
			return cli.Failure(err)
		}
	}
	return nil
}

func (k *skillKey) complete(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	c, err := k.app.Config()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(c.Project.Bindings.Skills)), maps.Keys(c.Project.Bindings.Offer))
	files, _ := c.Loops()
	for _, f := range files {
		if l, err := c.Open(f); err == nil {
			for _, s := range c.Project.Examine(l, loop.Options{NoSkills: true}).Steps {
				if s.Kind == spec.Agent {
					keys = append(keys, s.StepID)
				}
			}
		}
	}
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys),
		func(key string) bool { return !strings.HasPrefix(key, typed) }), cobra.ShellCompDirectiveNoFileComp
}
