package suite

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/hidden"
	"github.com/vernier-loops/vernier/loop/spec"
)

// The steps that WithCheck adds to a loop.
const (
	checkBlock = "case-check"
	HiddenStep = checkBlock + ".hidden-files"
	CheckStep  = checkBlock + ".check-command"
)

// IsCheckStep reports whether WithCheck added the step with this id.
func IsCheckStep(id string) bool { return id == checkBlock || id == HiddenStep || id == CheckStep }

// TaskLoop is the loop of a case that names none.
func TaskLoop(dir string) (*spec.Loop, error) {
	return spec.Build(spec.Definition{
		ID:    "task",
		Dir:   dir,
		Input: json.RawMessage(`{"task":"string"}`),
		Steps: []spec.StepDefinition{
			{ID: TaskStep, Prompt: "${{ input.task }}", Writes: []string{"**"}, Shell: true, Attempts: 1},
		},
	})
}

// WithCheck returns a loop whose last `finally` steps put the case's hidden files in place and run its check.
// They are in a used loop of their own, so the loop's `defaults` do not reach them.
func (c Case) WithCheck(l *spec.Loop) (*spec.Loop, error) {
	anything := []string{"**", ".git/config", ".git/hooks/**"}
	steps := []spec.StepDefinition{{ID: "check-command", Run: c.Check, Timeout: c.CheckTimeout, Writes: anything}}
	if c.Hidden.Commit != "" {
		put := []spec.CheckDefinition{{Check: hidden.Check}}
		steps = slices.Insert(steps, 0,
			spec.StepDefinition{ID: "hidden-files", Run: "true", Contract: put, Writes: anything})
	}
	text, err := document.Encode(spec.Definition{ID: checkBlock, Steps: steps}, "")
	if err != nil {
		return nil, err
	}
	const file = checkBlock + ".loop.json"
	b := l.Bundle()
	b.Files[filepath.Join(filepath.Dir(b.Main), file)], b.Inline = string(text), true
	b.Files[b.Main], err = appendFinally(b.Main, b.Files[b.Main], spec.StepDefinition{ID: checkBlock, Uses: file})
	if err != nil {
		return nil, err
	}
	checked, err := b.Load()
	if err != nil {
		return nil, fmt.Errorf("the `check` of case %q cannot be added to loop %q: %w", c.ID, l.ID, err)
	}
	return checked, nil
}

// appendFinally returns the text of a loop file with one more `finally` step.
func appendFinally(file, text string, step spec.StepDefinition) (string, error) {
	r := document.Reader{Doc: document.New(file, text), Faults: &document.Faults{Most: 1}}
	root := r.Parse(document.Format{MaxBytes: MaxFile, MaxDepth: 128})
	if root == nil {
		return "", r.Err(file)
	}
	added := &document.Node{Kind: yaml.MappingNode}
	for _, word := range []string{"id", step.ID, "uses", step.Uses} {
		added.Content = append(added.Content, &document.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: word})
	}
	finally := &document.Node{Kind: yaml.SequenceNode}
	loop := &document.Node{Kind: yaml.MappingNode}
	for key, value := range document.Pairs(root) {
		if key.Value == "finally" {
			finally.Content = slices.Clone(value.Content)
		} else {
			loop.Content = append(loop.Content, key, value)
		}
	}
	finally.Content = append(finally.Content, added)
	loop.Content = append(loop.Content, &document.Node{Kind: yaml.ScalarNode, Value: "finally"}, finally)
	if r.Doc.IsJSON {
		return string(document.AppendJSON(nil, loop)), nil
	}
	raw, err := yaml.Marshal(bare(loop))
	return string(raw), err
}

// bare copies a tree without its anchors and comments. Text is in double quotes, which keep every character.
func bare(n *document.Node) *yaml.Node {
	plain := &yaml.Node{Kind: n.Kind, Tag: n.Tag, Value: n.Value}
	if n.Kind == yaml.ScalarNode && n.Tag == "!!str" {
		plain.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range n.Content {
		plain.Content = append(plain.Content, bare(child))
	}
	return plain
}
