package config

import (
	"os"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/secret"
)

// secrets adds a file's names to those of the files before it.
func (r *reader) secrets(v *document.Node) {
	for _, element := range r.elements(v, "`secrets`") {
		name := r.name(element, "a name in `secrets`")
		bare := strings.Trim(name, "${}")
		switch {
		case name == "":
		case secret.ValidName(name):
			if !slices.Contains(r.Project.Secrets, name) {
				r.Project.Secrets = append(r.Project.Secrets, name)
			}
			r.add("secrets." + name)
		case secret.ValidName(bare):
			r.Faultf(element, "`secrets` lists the names of variables, and not their values").Hintf("write %q", bare)
		default:
			// It may be the secret itself, so the message has no snippet.
			r.Fail(r.line(element).Faultf("an entry of `secrets` is not the name of one variable").
				Hintf(`list each name in full and with no value, as in ["DATABASE_URL", "SENTRY_DSN"]`))
		}
	}
}

// Secrets returns those of this process, and of the executors and servers that the config describes.
func (c *Config) Secrets() *secret.Set {
	return secret.New(c.Project.Secrets, slices.Concat(os.Environ(), c.Project.ExtraEnv))
}

// extraEnv returns the variables that the config gives to executors and MCP servers.
func (c *Config) extraEnv() (pairs []string) {
	add := func(env map[string]string) {
		for name, value := range env {
			// One whose variable is not set stays as it is written, and is no secret.
			if !strings.HasPrefix(value, "${") {
				pairs = append(pairs, name+"="+value)
			}
		}
	}
	for _, entry := range c.Entries {
		add(entry.Settings.Env)
	}
	for _, server := range c.Project.Servers {
		add(server.Env)
	}
	slices.Sort(pairs)
	return pairs
}
