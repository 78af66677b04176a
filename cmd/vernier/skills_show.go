package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/skills"
)

// shownSkill is the document of `skills show --json`.
type shownSkill struct {
	*skills.Skill
	Digest string `json:"digest"`
	// Catalogue is its line when it is offered. Unlisted says why it has none.
	Catalogue string `json:"catalogue"`
	Unlisted  string `json:"unlisted,omitempty"`
	// BodyBytes is what each attempt of a step that binds it is sent.
	BodyBytes       int           `json:"bodyBytes"`
	EstimatedTokens int           `json:"estimatedTokens"`
	Files           []string      `json:"files"`
	Tools           []skills.Tool `json:"tools"`
	Steps           []skillUse    `json:"steps"`
	// Keys are the config's keys that name it and reach no step.
	Keys   []string `json:"keys"`
	Advice []string `json:"advice,omitempty"`
	Body   string   `json:"body"`
}

// skillUse is a step that binds a skill or is offered it.
type skillUse struct {
	LoopID   string `json:"loopId"`
	StepID   string `json:"stepId"`
	Offered  bool   `json:"offered"`
	BoundBy  string `json:"boundBy"`
	Delivery string `json:"delivery,omitempty"`
}

const bytesPerToken = 4

func newSkillsShow(app *cli.App) *cobra.Command {
	var body bool
	cmd := &cobra.Command{
		Use:   "show NAME",
		Short: "Show a skill: its catalogue line, its size, and the steps that bind it",
		Example: `  vernier skills show house-style
  vernier skills show review --body`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cli.CompleteArgs(app.CompleteSkills),
		RunE: func(_ *cobra.Command, args []string) error {
			c, err := app.Config()
			if err != nil {
				return err
			}
			shown, err := describeSkill(c.Project.Library(), args[0])
			if err != nil {
				return cli.Typed("skill", err)
			}
			if body && !app.JSON {
				return emitExact(app, nil, shown.Body+"\n")
			}
			shown.findUses(app, c)
			return app.Emit(shown, func(w io.Writer) { shown.write(w, app.Color()) })
		},
	}
	cmd.Flags().BoolVar(&body, "body", false, "print only its instructions")
	return cmd
}

func describeSkill(library *skills.Library, ref string) (*shownSkill, error) {
	s, err := library.Find(ref)
	if err != nil {
		return nil, err
	}
	shown := &shownSkill{
		Skill:    s,
		Unlisted: s.Unlisted(),
		Steps:    []skillUse{},
		Keys:     []string{},
		Advice:   s.Advice(library.Names()),
	}
	if shown.Unlisted == "" {
		shown.Catalogue = fmt.Sprintf("- %s: %s", s.Name, s.Trigger())
	}
	if shown.Body, err = s.Body(); err != nil {
		return nil, err
	}
	shown.BodyBytes, shown.EstimatedTokens = len(shown.Body), (len(shown.Body)+bytesPerToken-1)/bytesPerToken
	if shown.Digest, err = skills.Digest(s.Dir); err != nil {
		return nil, err
	}
	if shown.Files, err = s.Files(); err != nil {
		return nil, err
	}
	tools, err := s.Tools()
	shown.Tools = append([]skills.Tool{}, tools...)
	if err != nil {
		shown.Advice = append(shown.Advice, err.Error())
	}
	return shown, nil
}

func (s *shownSkill) findUses(app *cli.App, c *config.Config) {
	used := map[string]bool{}
	isIt := func(b loop.BoundSkill) bool { return b.OK && b.Skill.Dir == s.Dir }
	for _, l := range loadableLoops(app, c) {
		for _, step := range c.Project.Examine(l, loop.Options{}).Steps {
			for _, key := range step.Keys() {
				used[key] = true
			}
			if slices.ContainsFunc(step.Skills, isIt) {
				s.Steps = append(s.Steps, skillUse{l.ID, step.StepID, false, step.BoundBy, step.Delivery})
			} else if slices.ContainsFunc(step.Offered, isIt) {
				s.Steps = append(s.Steps, skillUse{l.ID, step.StepID, true, step.OfferedBy, step.OfferedVia})
			}
		}
	}
	library, keys := c.Project.Library(), map[string]bool{}
	for _, layer := range []map[string][]string{c.Project.Bindings.Skills, c.Project.Bindings.Offer} {
		for key, refs := range layer {
			for _, ref := range refs {
				// A name that gives no skill does not give this one.
				matches, _ := library.Match(ref)
				if !used[key] && slices.ContainsFunc(matches, func(m *skills.Skill) bool { return m.Dir == s.Dir }) {
					keys[key] = true
				}
			}
		}
	}
	s.Keys = append(s.Keys, slices.Sorted(maps.Keys(keys))...)
}

func (s *shownSkill) write(w io.Writer, color bool) {
	fmt.Fprintf(w, "%s [%s] %s\n%s\n",
		view.Bold.Paint(color, view.Line(s.Name)), s.Origin, view.Line(s.Dir), view.Indent("  ", s.Description))
	var table view.Table
	rows := func(label string, values ...string) {
		for _, value := range values {
			table.Add(view.Cell{Text: label, Style: view.Dim}, view.Cell{Text: value})
			label = ""
		}
	}
	if s.Unlisted == "" {
		rows("catalogue", s.Catalogue)
	} else {
		rows("catalogue", "left out: "+s.Unlisted)
	}
	rows(
		"size",
		fmt.Sprintf("%s per attempt when bound, about %s tokens",
			view.Bytes(int64(s.BodyBytes)), view.Tokens(s.EstimatedTokens)),
	)
	rows("digest", s.Digest)
	rows("files", view.Some(s.Files, 12))
	var tools, uses []string
	for _, tool := range s.Tools {
		tools = append(tools, tool.Name+": "+tool.Description)
	}
	rows("tools", tools...)
	for _, use := range s.Steps {
		verb := "bound"
		if use.Offered {
			verb = "offered"
		}
		uses = append(
			uses,
			fmt.Sprintf("%s in loop %s (%s by %s, %s delivery)",
				use.StepID, use.LoopID, verb, use.BoundBy, use.Delivery),
		)
	}
	if len(uses) == 0 {
		uses = []string{"none binds it"}
	}
	rows("steps", uses...)
	if len(s.Keys) > 0 {
		rows("keys", strings.Join(s.Keys, ", ")+" (in the config, and in no loop)")
	}
	rows("warning", slices.Concat(s.Warnings, s.Advice)...)
	table.Write(w, color)
}
