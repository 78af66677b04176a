package doctor

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/internal/secret"
)

// Notify is one of the config's `notify` commands. Its arguments are left out, as they may hold a webhook's address.
type Notify struct {
	Program string   `json:"program"`
	On      []string `json:"on"`
	// From is the file and line that gave it.
	From string `json:"from"`
	OK   bool   `json:"ok"`
}

// examineNotify looks for each command's program, and runs none. A run goes on without one, so that is a warning.
func (r *Report) examineNotify(c *config.Config) {
	r.Notify = []Notify{}
	for _, n := range c.Notify {
		_, err := exec.LookPath(n.Run[0])
		if err != nil {
			r.Warnings = append(r.Warnings, fmt.Sprintf("%s: the `notify` command cannot start: %s",
				n.Pos, strings.TrimPrefix(err.Error(), "exec: ")))
		}
		r.Notify = append(r.Notify, Notify{filepath.Base(n.Run[0]), n.On, n.Pos.String(), err == nil})
	}
}

// examineSecrets lists the variables that a run would mask, and warns of a listed one that is too short for that.
func (r *Report) examineSecrets(c *config.Config) {
	r.Secrets = c.Secrets().Names()
	for _, name := range c.Project.Secrets {
		value := os.Getenv(name)
		if value != "" && utf8.RuneCountInString(value) < secret.MinLength && !slices.Contains(r.Secrets, name) {
			r.Warnings = append(r.Warnings, fmt.Sprintf(
				"`secrets` lists %s, but its value has fewer than %d characters, so it is not masked",
				name, secret.MinLength))
		}
	}
}
