package codex

import (
	"cmp"
	"path/filepath"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// inKeyring reports whether the login is in the system's keyring, which files it under the path of the home folder.
func (s *settings) inKeyring(getenv func(string) string) bool {
	inFile := adapter.Exists(s.home, "auth.json")
	store := text(s.config, "cli_auth_credentials_store")
	return (store == "keyring" || store == "auto" && !inFile) && s.keyVariable(getenv) == "" && s.needsLogin()
}

func (s *settings) providerName() string { return cmp.Or(text(s.config, "model_provider"), "openai") }

func (s *settings) provider() table {
	return adapter.Section(s.config, "model_providers", s.providerName())
}

func (s *settings) needsLogin() bool {
	return s.providerName() == "openai" || s.provider()["requires_openai_auth"] == true
}

// keyVariable returns the variable whose key wins over a stored login, if there is one.
func (s *settings) keyVariable(getenv func(string) string) string {
	if name := text(s.provider(), "env_key"); name != "" || !s.needsLogin() {
		return name
	}
	for _, name := range []string{"CODEX_API_KEY", "CODEX_ACCESS_TOKEN"} {
		if getenv(name) != "" {
			return name
		}
	}
	return ""
}

// login says what is billed, or returns "" if the user has not logged in.
func (s *settings) login(getenv func(string) string) string {
	var stored struct {
		Mode   string `json:"auth_mode"`
		Key    string `json:"OPENAI_API_KEY"`
		Tokens *struct{}
	}
	// The program reports a file that it cannot read.
	_ = adapter.ReadSettings(filepath.Join(s.home, "auth.json"), &stored)
	switch {
	case s.keyVariable(getenv) != "":
		return s.keyVariable(getenv)
	case !s.needsLogin():
		return "the provider " + s.providerName()
	case s.inKeyring(getenv):
		return "the login in the system's keyring"
	case stored.Key != "" && stored.Mode != "chatgpt":
		return "the API key from `codex login`"
	case stored.Tokens != nil:
		return "subscription"
	}
	return stored.Mode
}
