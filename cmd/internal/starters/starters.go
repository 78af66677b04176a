// Package starters holds the loops that `vernier init` adds to a project.
package starters

import (
	"embed"
	"fmt"
	"strings"

	"github.com/vernier-loops/vernier/internal/suggest"
)

//go:embed loops skills
var files embed.FS

// Starter is a loop to start from.
type Starter struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`

	// skills are the ones that come with it, and input is the rest of a first command.
	skills []string
	input  string
}

// All returns the starters, the simplest first.
func All() []Starter {
	return []Starter{
		{"smoke", "Check that vernier works here, with no agent.", nil, ""},
		{
			"coding-review",
			"Implement a task, and rework it until the tests and a reviewer pass it.",
			[]string{"focused-change", "patch-review"},
			` -i task="Describe the change here"`,
		},
		{
			"issue-to-pr",
			"Plan a fix for a GitHub issue, carry out the plan that you approve, and open a pull request.",
			[]string{"focused-change", "patch-review"},
			" -i issue=NUMBER",
		},
		{
			"task-list",
			"Do each open task of a plan, and make one commit for it.",
			[]string{"focused-change", "patch-review"},
			" -i plan=PLAN.md",
		},
		{
			"migrate-packages",
			"Make one change in many packages, several at a time, with a commit for each.",
			[]string{"focused-change", "patch-review"},
			` -i task="Describe the change here" -i "packages=packages/*"`,
		},
		{
			"verified-answer",
			"Answer a question until an independent judge accepts the answer.",
			nil,
			` -i question="What happens when this program starts?"`,
		},
		{
			"self-improving",
			"Answer by the rules learned in earlier runs, and learn from each failure.",
			nil,
			` -i task="Write a release note for the newest feature"`,
		},
		{
			"fan-out-review",
			"Review a change through three lenses at once, and merge the verdicts.",
			nil,
			" -i base=HEAD~1",
		},
	}
}

// Find returns the starter of that name.
func Find(name string) (Starter, error) {
	var names []string
	for _, s := range All() {
		if s.Name == name {
			return s, nil
		}
		names = append(names, s.Name)
	}
	return Starter{}, fmt.Errorf("there is no starter %q\n%s",
		name, strings.TrimSpace(suggest.DidYouMean(name, names)+" the starters are: "+strings.Join(names, ", ")))
}

func embedded(path string) string {
	raw, err := files.ReadFile(path)
	if err != nil {
		panic(err) // The paths are this package's own.
	}
	return string(raw)
}
