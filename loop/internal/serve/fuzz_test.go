package serve

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vernier-loops/vernier/skills"
)

// FuzzCalls makes a call with any arguments. It must get a result, which holds no file from outside the skills.
// A skill's tool may run only if it is granted, its skill is active and its input fits.
func FuzzCalls(f *testing.F) {
	tools := []string{skills.ToolList, skills.ToolGet, skills.ToolRead, skills.ToolDeactivate, "echo", "fail"}
	f.Add(uint8(1), false, []byte(`{"name": "db", "reason": "tables"}`))
	f.Add(uint8(2), false, []byte(`{"name": "db", "path": "bin/../../secret.txt"}`))
	f.Add(uint8(2), false, []byte(`{"name": "db", "path": ".git/config"}`))
	f.Add(uint8(2), false, []byte(`{"name": "note", "path": "SKILL.md", "offset": -1}`))
	f.Add(uint8(4), false, []byte(`{"word": "locked"}`))
	f.Add(uint8(4), true, []byte(`{"word": "a", "times": 2}`))
	f.Add(uint8(4), true, []byte(`[1e999]`))
	f.Fuzz(func(t *testing.T, which uint8, active bool, raw []byte) {
		// The protocol's library refuses what is no JSON, and a refusal may quote the arguments.
		if !json.Valid(raw) || strings.Contains(string(raw), "SECRET") {
			return
		}
		s := newFixture(t)
		if active {
			s.Active = []string{"db"}
		}
		s.RunTool = func(_ context.Context, _ *skills.Skill, argv []string, stdin []byte) (string, string, int, error) {
			var input map[string]any
			err := json.Unmarshal(stdin, &input)
			if _, hasWord := input["word"].(string); !active || strings.HasSuffix(argv[0], "echo.sh") && !hasWord {
				t.Errorf("%v ran with %s (%v), and its skill's being active is %v", argv, stdin, err, active)
			}
			return "ran", "", 0, nil
		}
		call := &mcp.CallToolParams{Name: tools[int(which)%len(tools)], Arguments: json.RawMessage(raw)}
		result, err := s.serve().CallTool(t.Context(), call)
		try(t, err)
		text := result.Content[0].(*mcp.TextContent).Text
		if strings.Contains(text, "SECRET") {
			t.Errorf("%s gave %q", call.Name, text)
		}
		var refused refusal
		if result.IsError && (json.Unmarshal([]byte(text), &refused) != nil || refused.Code == "") {
			t.Errorf("%s was refused with no code: %q", call.Name, text)
		}
	})
}
