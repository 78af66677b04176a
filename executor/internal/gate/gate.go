// Package gate judges an agent's tool calls by the step's grants, for programs that have no such rules of their own.
//
// A program that cannot ask vernier directly is given a command that starts this executable again.
package gate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/scope"
)

const argument = "--run-as-vernier-gate"

// Grants are what a step may do. Each method returns the reason for a refusal, in words for the agent.
type Grants struct {
	Workdir, Dir               string
	Writes, Readable, Commands []string
	Shell, Web, NoTools        bool
	Artifacts                  []string `json:",omitempty"`
	// DeniedURLs are the user's own: URLs or domains that no command may name. "*." stands for any subdomain.
	DeniedURLs []string `json:",omitempty"`
}

// Of returns an attempt's grants.
func Of(t *adapter.Turn) Grants {
	return Grants{
		Workdir: t.Workdir, Dir: t.Dir, Writes: t.Writes, Readable: append(t.Outside(), t.Dir),
		Commands: t.Commands, Shell: t.Shell, Web: t.Web, NoTools: t.NoTools, Artifacts: t.Artifacts,
	}
}

// Read judges the reading of a file or a folder. A step that may run any command may read anything.
func (g Grants) Read(path string) error {
	resolved := g.Resolve(path)
	holds := func(folder string) bool { return disk.Within(resolved, adapter.Real(folder)) }
	switch {
	case g.NoTools:
		return errors.New("this step may not read files")
	case g.Shell && len(g.Commands) == 0, slices.ContainsFunc(g.Readable, holds):
		return nil
	}
	return fmt.Errorf("%s is outside what this step may read", path)
}

// Write judges the change of a file.
func (g Grants) Write(path string) error {
	// After a link, .. does not lead where the text of the path says.
	climbs := slices.Contains(strings.Split(strings.TrimLeft(path, "./"), "/"), "..")
	name, err := filepath.Rel(adapter.Real(g.Workdir), g.Resolve(path))
	inScope := err == nil && scope.New(g.Writes).Allows(name)
	if climbs || !inScope && !adapter.Among(g.Artifacts, g.Resolve(path)) {
		return fmt.Errorf("%s is outside what this step may change: %s",
			path, cmp.Or(strings.Join(slices.Concat(g.Writes, g.Artifacts), ", "), "nothing"))
	}
	return nil
}

// Run judges shell text.
func (g Grants) Run(command string) error {
	switch {
	case !g.Shell:
		return errors.New("this step may not run commands")
	case len(g.Commands) > 0 && (strings.TrimSpace(command) == "" || !adapter.Listed(g.Commands, command, nil)):
		return fmt.Errorf("this step may run only these commands, with no substitution or redirection to a file: %s",
			strings.Join(g.Commands, ", "))
	}
	for _, denied := range g.DeniedURLs {
		address := regexp.MustCompile(`^(\w+://)?(\*\.)?|/?\*?$`).ReplaceAllString(denied, "")
		if named, _ := regexp.MatchString(`(?i)://(\S*[.@])?`+regexp.QuoteMeta(address), command); named {
			return fmt.Errorf("the user's settings deny %s", denied)
		}
	}
	return nil
}

// Fetch judges a use of the web.
func (g Grants) Fetch() error {
	if !g.Web {
		return errors.New("this step may not use the web")
	}
	return nil
}

// Resolve returns the file that a path leads to.
func (g Grants) Resolve(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(g.Dir, path)
	}
	return adapter.Real(filepath.Clean(path))
}

// Command returns the words that start the gate which [Serve] set up under that name.
// It reads a question on stdin, and prints the answer.
func (g Grants) Command(t *adapter.Turn, name string) ([]string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("cannot hold the agent to the step's grants: %w", err)
	}
	return []string{self, argument, name, t.File("grants.json", t.JSON(g))}, nil
}

// Serve must be called from an init function. If the executable was started as the gate of that name,
// it answers one question, in JSON, and exits.
func Serve[Question, Answer any](name string, judge func(Grants, Question) Answer) {
	if len(os.Args) != 4 || os.Args[1] != argument || os.Args[2] != name {
		return
	}
	var grants Grants
	var question Question
	stored, err := os.ReadFile(os.Args[3])
	asked, _ := io.ReadAll(os.Stdin)
	err = cmp.Or(err, json.Unmarshal(stored, &grants), json.Unmarshal(asked, &question))
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(judge(grants, question))
	}
	// os.Exit would run the exit hooks of a test binary.
	if err != nil {
		fmt.Fprintln(os.Stderr, "vernier cannot judge the call:", err)
		syscall.Exit(2)
	}
	syscall.Exit(0)
}
