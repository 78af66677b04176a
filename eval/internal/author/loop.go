// Package author has the loop in which an agent edits a skill, and writes the prompt from which it does so.
package author

import (
	"encoding/json"

	"github.com/vernier-loops/vernier/loop/spec"
)

// Role is the author's role, and the id of its step.
const Role = "author"

// Loop has one step, which may change any file of its folder and runs no command.
func Loop(dir string) (*spec.Loop, error) {
	return spec.Build(spec.Definition{
		ID:    "improve",
		Dir:   dir,
		Input: json.RawMessage(`{"brief":"string"}`),
		Steps: []spec.StepDefinition{{
			ID:       Role,
			Executor: Role,
			Prompt:   "${{ input.brief }}",
			Skills:   []string{"improving-skills"},
			Writes:   []string{"**"},
			Attempts: 1,
		}},
	})
}

// Input returns the loop's input.
func Input(brief string) (json.RawMessage, error) {
	return json.Marshal(map[string]string{"brief": brief})
}
