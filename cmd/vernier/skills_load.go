package main

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/skills"
)

// skillBlock is the document of `skills query --json` and `skills index --json`.
type skillBlock struct {
	Key    string          `json:"key"`
	Skills []*skills.Skill `json:"skills"`
	Text   string          `json:"text"`
}

func emitSkillBlock(app *cli.App, key string, list []*skills.Skill, text string) error {
	return emitExact(app, skillBlock{key, append([]*skills.Skill{}, list...), text}, text)
}

func newSkillsQuery(app *cli.App) *cobra.Command {
	var bootstrap bool
	key := &skillKey{app: app}
	cmd := &cobra.Command{
		Use:   "query KEY",
		Short: "Tell an agent that something else launched which skills to read",
		Long: `Print an <agent_skills> block with the path of each skill bound to KEY, or nothing if
none is. KEY is a step's id, a role, or any other key of skillBindings. Inside a run,
the skills that the step was given already are left out.`,
		Example: `  vernier skills query reviewer
  vernier skills query reviewer --bootstrap >> .claude/agents/reviewer.md`,
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if bootstrap {
				var more []string
				if key.loop != "" {
					more = append(more, "--loop", key.loop)
				}
				if app.ConfigPath != "" {
					more = append(more, "--config", app.ConfigPath)
				}
				return emitSkillBlock(app, args[0], nil, skills.Bootstrap(args[0], more...))
			}
			list, err := querySkills(key, args[0])
			if err != nil {
				return err
			}
			return emitSkillBlock(app, args[0], list, skills.Query(list))
		},
	}
	cmd.Flags().BoolVar(&bootstrap, "bootstrap", false,
		"print the instruction for an agent's definition that makes it run this query")
	return key.addTo(cmd)
}

func querySkills(k *skillKey, key string) ([]*skills.Skill, error) {
	c, err := k.app.Config()
	if err != nil {
		return nil, err
	}
	refs, err := k.refs(c, key)
	if err != nil {
		return nil, err
	}
	delivered := strings.Split(os.Getenv("VERNIER_SKILLS"), ",")
	// A run has its own copy of what it delivered, so the source need not be there any more.
	bound := slices.DeleteFunc(slices.Clone(refs.bound),
		func(ref string) bool { return slices.Contains(delivered, ref) })
	list, err := resolveSkills(c, key, skillRefs{bound: bound})
	if err != nil {
		return nil, err
	}
	list = slices.DeleteFunc(list, func(s *skills.Skill) bool { return slices.Contains(delivered, s.Name) })
	return list, unpackSkills(c, list)
}

// all returns what is bound to key and what it is offered.
func (k *skillKey) all(c *config.Config, key string) ([]*skills.Skill, error) {
	refs, err := k.refs(c, key)
	if err != nil {
		return nil, err
	}
	return resolveSkills(c, key, refs)
}

func newSkillsIndex(app *cli.App) *cobra.Command {
	var orchestrator, paths bool
	key := &skillKey{app: app}
	cmd := &cobra.Command{
		Use:   "index KEY",
		Short: "Print the catalogue of a key's skills, for any agent's prompt",
		Long: `Print the "## Your skills" block: one line for each skill that KEY is bound or offered, or
nothing if there is none. It tells the agent to load them from ` + "`vernier skills serve KEY`.",
		Example: `  vernier skills index implement >> AGENTS.md
  vernier skills index lead --orchestrator
  vernier skills index implement --paths`,
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			c, err := app.Config()
			if err != nil {
				return err
			}
			list, err := key.all(c, args[0])
			if err == nil && paths {
				err = unpackSkills(c, list)
			}
			if err != nil {
				return err
			}
			block, warnings := skills.Index(list, skills.IndexOptions{MCP: !paths, Orchestrator: orchestrator})
			for _, warning := range warnings {
				app.Warn("%s", warning)
			}
			return emitSkillBlock(app, args[0],
				slices.DeleteFunc(list, func(s *skills.Skill) bool { return s.Unlisted() != "" }), block)
		},
	}
	cmd.Flags().BoolVar(&orchestrator, "orchestrator", false,
		"tell the agent to route work to the specialist who owns the skill")
	cmd.Flags().BoolVar(&paths, "paths", false, "give each skill's path, for an agent with no MCP")
	return key.addTo(cmd)
}

func newSkillsServe(app *cli.App) *cobra.Command {
	var tools []string
	key := &skillKey{app: app}
	cmd := &cobra.Command{
		Use:   "serve [KEY]",
		Short: "Serve skills to an agent over MCP, on stdio",
		Long: `Serve the skills that KEY is bound or offered, or all skills with no KEY, as the MCP
server "vernier-skills". Of the tools that they declare, only those named with --tool
exist. Those run in the project's folder, and only while their skill is active.`,
		Example: `  claude mcp add vernier-skills -- vernier skills serve
  vernier skills serve analyst --tool count_rows`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := app.Config()
			if err != nil {
				return err
			}
			var list []*skills.Skill
			switch {
			case len(args) > 0:
				list, err = key.all(c, args[0])
			case key.loop != "":
				err = errors.New("--loop says which loop's step a KEY means, so it needs a KEY")
			default:
				list, err = resolveSkills(c, "*", skillRefs{offered: []string{"*"}})
			}
			if err == nil {
				err = unpackSkills(c, list)
			}
			if err != nil {
				return err
			}
			if len(list) == 0 {
				app.Warn("no skill is bound or offered to %q, so there is none to serve", strings.Join(args, ""))
			}
			return c.Project.ServeSkills(cmd.Context(), list, tools, app.In, app.Out)
		},
	}
	cmd.Flags().StringSliceVar(&tools, "tool", nil, "grant the tool of this `name`; repeat it for more")
	return key.addTo(cmd)
}
