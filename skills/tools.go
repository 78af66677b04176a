package skills

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/suggest"
)

const toolsFile = "tools.yaml"

// Tool is a command that a skill declares in tools.yaml. It exists for an agent only where it is granted.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Input is the JSON Schema of the arguments, which are always an object.
	Input json.RawMessage `json:"input"`
	// Run is the argv. A program given as a relative path is in the skill's folder.
	Run []string `json:"run"`
}

// Tools returns the tools that the skill declares. The error joins every *source.Fault in the file.
func (s *Skill) Tools() ([]Tool, error) {
	text, err := s.text(toolsFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return parseTools(filepath.Join(s.Dir, toolsFile), text)
}

// toolReader gathers the faults of one tools.yaml.
type toolReader struct{ document.Reader }

func parseTools(file, text string) ([]Tool, error) {
	r := &toolReader{document.Reader{Doc: document.New(file, text), Faults: &document.Faults{Most: 100}}}
	root := r.Parse(document.Format{MaxBytes: maxSkillFile, MaxDepth: 64, MayBeEmpty: true, Lenient: true})
	if root == nil {
		return nil, r.Err(file)
	}
	if root.Kind != yaml.SequenceNode {
		return nil, r.Doc.Pos(root).Faultf("must be a list of tools").Hintf("start each with `- name: ...`")
	}
	var tools []Tool
	taken := map[string]bool{}
	for _, node := range root.Content {
		tool := r.tool(node)
		if tool.Name != "" && taken[tool.Name] {
			r.Faultf(node, "a second tool is named %q", tool.Name)
		}
		tools, taken[tool.Name] = append(tools, tool), true
	}
	if err := r.Err(file); err != nil {
		return nil, err
	}
	return tools, nil
}

func (r *toolReader) tool(node *document.Node) Tool {
	tool := Tool{Input: json.RawMessage(`{"type":"object","properties":{}}`)}
	if node.Kind != yaml.MappingNode {
		r.Faultf(node, "a tool is a map with name, description, input and run")
		return tool
	}
	r.Only(node, "a tool", []string{"name", "description", "input", "run"})
	for key, value := range document.Pairs(node) {
		switch key.Value {
		case "name":
			tool.Name = value.Value
			if !isKey(tool.Name) {
				r.Faultf(value, "a tool's name is 1-%d letters, digits, _ and -", maxName)
			} else if slices.Contains([]string{ToolList, ToolGet, ToolRead, ToolDeactivate, "web"}, tool.Name) {
				r.Faultf(value, "the name %q is taken by vernier's own tool", tool.Name).
					Hintf("rename this one")
			}
		case "description":
			tool.Description = strings.TrimSpace(value.Value)
			if tool.Description == "" {
				r.Faultf(value, "description must be text that says what the tool does")
			}
		case "input":
			tool.Input = r.input(value)
		case "run":
			tool.Run = r.argv(value)
		}
	}
	for _, key := range []string{"name", "description", "run"} {
		if document.Get(node, key) == nil {
			r.Faultf(node, "this tool has no %s", key)
		}
	}
	return tool
}

func (r *toolReader) argv(node *document.Node) (argv []string) {
	if node.Kind != yaml.SequenceNode || len(node.Content) == 0 {
		r.Faultf(node, "run must be a list: the program, then its arguments").
			Hintf("for example, run: [./scripts/check.sh, --quiet]")
		return nil
	}
	for _, word := range node.Content {
		if word.Kind != yaml.ScalarNode {
			r.Faultf(word, "each word of run must be text").Hintf("put it in quotes")
		}
		argv = append(argv, word.Value)
	}
	if !filepath.IsAbs(argv[0]) && !filepath.IsLocal(argv[0]) {
		r.Faultf(node.Content[0], "the program must be a name on PATH, or a path inside the skill")
	}
	return argv
}

// input takes a JSON Schema of an object, or the short form of loop files: a map from field to type name or schema.
func (r *toolReader) input(node *document.Node) json.RawMessage {
	if node.Kind != yaml.MappingNode {
		r.Faultf(node, "input must be a map from field to type, or a JSON Schema with `type: object`")
		return nil
	}
	schema, _ := r.value(node).(map[string]any)
	if schema["type"] != "object" {
		fields, required := schema, []string{}
		for key, value := range document.Pairs(node) {
			name := key.Value
			field, isSchema := fields[name].(map[string]any)
			if !isSchema {
				fields[name] = r.namedType(value)
			}
			if _, optional := field["default"]; !optional {
				required = append(required, name)
			}
		}
		schema = map[string]any{
			"type":                 "object",
			"properties":           fields,
			"required":             required,
			"additionalProperties": false,
		}
	}
	raw, err := json.Marshal(schema)
	if err != nil {
		r.Faultf(node, "input is not JSON: %v", err)
	}
	return raw
}

func (r *toolReader) namedType(node *document.Node) map[string]any {
	types := []string{"string", "integer", "number", "boolean"}
	name, many := strings.CutSuffix(node.Value, "[]")
	if !slices.Contains(types, name) {
		r.Faultf(node, "unknown type %q", node.Value).
			Hintf("%s A field is %s, one of those with [], or a JSON Schema.",
				suggest.DidYouMean(name, types),
				strings.Join(types, ", "))
	}
	if many {
		return map[string]any{"type": "array", "items": map[string]any{"type": name}}
	}
	return map[string]any{"type": name}
}

// value turns YAML into JSON's values. What JSON has no type for, such as a date, stays as typed.
func (r *toolReader) value(node *document.Node) any {
	switch node.Kind {
	case yaml.MappingNode:
		object := map[string]any{}
		for key, value := range document.Pairs(node) {
			object[key.Value] = r.value(value)
		}
		return object
	case yaml.SequenceNode:
		items := []any{}
		for _, item := range node.Content {
			items = append(items, r.value(item))
		}
		return items
	}
	var value any
	scalar := yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value}
	if slices.Contains([]string{"!!int", "!!float", "!!bool", "!!null"}, node.Tag) && scalar.Decode(&value) == nil {
		return value
	}
	return node.Value
}
