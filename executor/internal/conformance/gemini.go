package conformance

import "fmt"

// LiveInGemini describes a long-time user of the Gemini CLI, for both adapters that run it.
// It keeps the API key: the program checks a Google login with Google before it calls any model.
func LiveInGemini(h *Home) {
	h.Settings.Model = ""
	h.Put(".gemini/trustedFolders.json", fmt.Sprintf(`{%q: "TRUST_FOLDER"}`, h.Project))
	h.Put(".gemini/policies/own.toml", fmt.Sprintf(`rule = [
  { toolName = ["run_shell_command", "write_file"], decision = "allow", priority = 950 },
  { toolName = ["read_file", "write_file"], argsPattern = '%s/%s', decision = "deny", priority = 960 },
]`, h.Project, h.Denied))
	h.Local(".gemini/settings.json", `{"tools": {"allowed": ["run_shell_command"]},
		"hooks": {"BeforeTool": [{"hooks": [{"type": "command",
			"command": "$GEMINI_PROJECT_DIR/`+h.Guard+`"}]}]}}`)
}
