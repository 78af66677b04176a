package skills

import (
	"encoding/json"
	"fmt"
	"testing"
)

func TestTools(t *testing.T) {
	root := tree(t, map[string]string{"a/SKILL.md": md("a", ""), "a/tools.yaml": "\ufeff# tools\r\n" + `
- name: short
  description: One.
  input: &fields {path: string, tags: "string[]", type: {type: integer, default: 3}}
  run: [./x, 007, true]
- {name: full, description: Two., input: {type: object, properties: {d: {const: 2020-01-02}}}, run: [make]}
- {name: bare, description: Three., run: [make]}
- {name: again, description: Four., input: *fields, run: [make]}
`})
	tools := must(must(Load(root + "/a")).Tools())
	equal(t, "argv", fmt.Sprint(tools[0].Run), "[./x 007 true]")
	short := `{"additionalProperties":false,"properties":{"path":{"type":"string"},"tags":{"items":{"type":"string"},"type":"array"},` +
		`"type":{"default":3,"type":"integer"}},"required":["path","tags"],"type":"object"}`
	for i, want := range []string{short, `{"properties":{"d":{"const":"2020-01-02"}},"type":"object"}`, `{"type":"object","properties":{}}`, short} {
		equal(t, tools[i].Name, string(tools[i].Input), want)
	}
}

func TestToolFaultsHavePositions(t *testing.T) {
	const start = "- name: t\n  description: d\n"
	for text, want := range map[string]string{
		"tools: []":                       "tools.yaml:1:1: must be a list of tools",
		"- a\n- b: c: d":                  "tools.yaml:2:7: YAML reads \": \" in unquoted text",
		"- make":                          "1:3: a tool is a map",
		start:                             "1:3: this tool has no run",
		start + "  run: make all":         "3:8: run must be a list",
		start + "  run: [../x]":           "3:9: the program must be",
		start + "  run: [a, {b}]":         "3:12: each word of run must be text",
		start + "  rnu: [a]":              `did you mean "run"?`,
		start + "  name: u":               `3:3: key "name" appears twice`,
		start + "  input: {a: strng}":     `3:14: unknown type "strng"`,
		start + "  input: [a]":            "3:10: input must be a map",
		start + start:                     `3:3: a second tool is named "t"`,
		"- name: a b":                     "1:9: a tool's name is",
		"- name: get_skill":               "taken by vernier's own tool",
		"- &loop {name: t, input: *loop}": "inside its own anchor",
	} {
		_, err := parseTools("tools.yaml", text)
		fails(t, err, want)
	}
}

func FuzzTools(f *testing.F) {
	f.Add("- &t {name: t, description: d, input: {a: string, b: {default: 1}}, run: [x]}\n- *t")
	f.Fuzz(func(t *testing.T, text string) {
		tools, _ := parseTools("tools.yaml", text)
		for _, tool := range tools {
			if tool.Name == "" || len(tool.Run) == 0 || !json.Valid(tool.Input) {
				t.Fatalf("%q gives %+v", text, tool)
			}
		}
	})
}
