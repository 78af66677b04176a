package skills

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/source"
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
type toolReader struct {
	file   string
	lines  []string
	faults []error
	// budget is how many more bytes the file may expand to through aliases.
	budget int
}

func parseTools(file, text string) ([]Tool, error) {
	r := &toolReader{file: file, lines: strings.Split(text, "\n"), budget: maxSkillFile}
	var doc yaml.Node
	if err := yaml.Unmarshal([]byte(text), &doc); err != nil {
		message, at := strings.TrimPrefix(err.Error(), "yaml: "), &yaml.Node{}
		if number, rest, ok := strings.Cut(strings.TrimPrefix(message, "line "), ": "); ok {
			if at.Line, err = strconv.Atoi(number); err == nil {
				message = rest
			}
		}
		return nil, r.pos(at).Faultf("not valid YAML: %s", message)
	}
	if len(doc.Content) == 0 {
		return nil, nil
	}
	root := doc.Content[0]
	if !r.expand(root, 0) {
		return nil, r.pos(
			root,
		).Faultf("nests too deep, or its aliases expand past the limit of %s",
			source.Size(maxSkillFile))
	}
	if root.Kind != yaml.SequenceNode {
		return nil, r.pos(root).Faultf("must be a list of tools").Hintf("start each with `- name: ...`")
	}
	var tools []Tool
	taken := map[string]bool{}
	for _, node := range root.Content {
		tool := r.tool(node)
		if tool.Name != "" && taken[tool.Name] {
			r.fault(node, "a second tool is named %q", tool.Name)
		}
		tools, taken[tool.Name] = append(tools, tool), true
	}
	if len(r.faults) > 0 {
		return nil, errors.Join(r.faults...)
	}
	return tools, nil
}

// expand puts each alias's target in its place, within the budget.
func (r *toolReader) expand(node *yaml.Node, depth int) bool {
	const deepest = 64
	if r.budget -= len(node.Value) + 1; r.budget < 0 || depth > deepest {
		return false
	}
	for i, child := range node.Content {
		if child.Alias != nil {
			node.Content[i] = child.Alias
		}
		if !r.expand(node.Content[i], depth+1) {
			return false
		}
	}
	return true
}

func (r *toolReader) pos(at *yaml.Node) source.Pos {
	pos := source.Pos{File: r.file, Line: at.Line, Col: at.Column}
	if at.Line > 0 && at.Line <= len(r.lines) {
		pos.Snippet = r.lines[at.Line-1]
	}
	return pos
}

func (r *toolReader) fault(at *yaml.Node, format string, args ...any) {
	r.faults = append(r.faults, r.pos(at).Faultf(format, args...))
}

func (r *toolReader) tool(node *yaml.Node) Tool {
	tool := Tool{Input: json.RawMessage(`{"type":"object","properties":{}}`)}
	if node.Kind != yaml.MappingNode {
		r.fault(node, "a tool is a map with name, description, input and run")
		return tool
	}
	seen := map[string]bool{}
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		if seen[key.Value] {
			r.fault(key, "%q is given twice", key.Value)
		}
		switch seen[key.Value] = true; key.Value {
		case "name":
			if tool.Name = value.Value; !isKey(tool.Name) {
				r.fault(value, "a tool's name is 1-%d letters, digits, _ and -", maxName)
			} else if slices.Contains([]string{ToolList, ToolGet, ToolRead, ToolDeactivate, "web"}, tool.Name) {
				r.faults = append(
					r.faults,
					r.pos(
						value,
					).Faultf(
						"the name %q is taken by vernier's own tool", tool.Name,
					).Hintf(
						"rename this one",
					),
				)
			}
		case "description":
			if tool.Description = strings.TrimSpace(value.Value); tool.Description == "" {
				r.fault(value, "description must be text that says what the tool does")
			}
		case "input":
			tool.Input = r.input(value)
		case "run":
			tool.Run = r.argv(value)
		default:
			r.faults = append(
				r.faults,
				r.pos(
					key,
				).Faultf(
					"unknown key %q", key.Value,
				).Hintf(
					"%s",
					suggest.DidYouMean(key.Value, []string{"name", "description", "input", "run"}),
				),
			)
		}
	}
	for _, key := range []string{"name", "description", "run"} {
		if !seen[key] {
			r.fault(node, "this tool has no %s", key)
		}
	}
	return tool
}

func (r *toolReader) argv(node *yaml.Node) (argv []string) {
	if node.Kind != yaml.SequenceNode || len(node.Content) == 0 {
		r.faults = append(
			r.faults,
			r.pos(
				node,
			).Faultf(
				"run must be a list: the program, then its arguments",
			).Hintf(
				"for example, run: [./scripts/check.sh, --quiet]",
			),
		)
		return nil
	}
	for _, word := range node.Content {
		if word.Kind != yaml.ScalarNode {
			r.faults = append(r.faults, r.pos(word).Faultf("each word of run must be text").Hintf("put it in quotes"))
		}
		argv = append(argv, word.Value)
	}
	if !filepath.IsAbs(argv[0]) && !filepath.IsLocal(argv[0]) {
		r.fault(node.Content[0], "the program must be a name on PATH, or a path inside the skill")
	}
	return argv
}

// input takes a JSON Schema of an object, or the short form of loop files: a map from field to type name or schema.
func (r *toolReader) input(node *yaml.Node) json.RawMessage {
	if node.Kind != yaml.MappingNode {
		r.fault(node, "input must be a map from field to type, or a JSON Schema with `type: object`")
		return nil
	}
	schema, _ := r.value(node).(map[string]any)
	if schema["type"] != "object" {
		fields, required := schema, []string{}
		for i := 0; i < len(node.Content); i += 2 {
			name := node.Content[i].Value
			field, isSchema := fields[name].(map[string]any)
			if !isSchema {
				fields[name] = r.namedType(node.Content[i+1])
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
		r.fault(node, "input is not JSON: %v", err)
	}
	return raw
}

func (r *toolReader) namedType(node *yaml.Node) map[string]any {
	types := []string{"string", "integer", "number", "boolean"}
	name, many := strings.CutSuffix(node.Value, "[]")
	if !slices.Contains(types, name) {
		r.faults = append(
			r.faults,
			r.pos(
				node,
			).Faultf(
				"unknown type %q", node.Value,
			).Hintf(
				"%s A field is %s, one of those with [], or a JSON Schema.",
				suggest.DidYouMean(name, types),
				strings.Join(types, ", "),
			),
		)
	}
	if many {
		return map[string]any{"type": "array", "items": map[string]any{"type": name}}
	}
	return map[string]any{"type": name}
}

// value turns YAML into JSON's values. What JSON has no type for, such as a date, stays as typed.
func (r *toolReader) value(node *yaml.Node) any {
	switch node.Kind {
	case yaml.MappingNode:
		object := map[string]any{}
		for i := 0; i < len(node.Content); i += 2 {
			object[node.Content[i].Value] = r.value(node.Content[i+1])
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
	if slices.Contains([]string{"!!int", "!!float", "!!bool", "!!null"}, node.Tag) && node.Decode(&value) == nil {
		return value
	}
	return node.Value
}
