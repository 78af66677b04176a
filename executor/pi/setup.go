package pi

import (
	"cmp"
	"encoding/json"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/pinned"
)

// settings is what matters here of a settings.json.
type settings struct {
	sources
	DefaultProvider, DefaultModel, DefaultThinkingLevel, DefaultProjectTrust string
}

// sources say where extensions come from.
type sources struct {
	Packages   []json.RawMessage `json:"packages,omitempty"`
	Extensions []string          `json:"extensions,omitempty"`
}

// setup is the user's own set-up. The home folder's part is read afresh for each attempt.
type setup struct {
	home    string
	project *pinned.Project
	// own are the settings in the home folder, and shared those of the project.
	own, shared settings
}

func (e *Executor) home() string { return e.program.Home(homeVariable, ".pi", "agent") }

// Pin stores the project's settings and extensions as they are now.
func (e *Executor) Pin(source, into string) error {
	project, err := e.readProject(source)
	if err != nil {
		return err
	}
	return project.Save(into)
}

// readProject reads nothing of a project that the user has not told the program to trust.
func (e *Executor) readProject(source string) (*pinned.Project, error) {
	project := pinned.New(source)
	trusted, err := trusts(e.home(), source)
	if !trusted {
		return project, err
	}
	for _, name := range []string{"settings.json", "mcp.json", "SYSTEM.md", "APPEND_SYSTEM.md"} {
		if name == "mcp.json" && !e.program.Inherits(executor.InheritMCP) {
			continue
		}
		if err := project.Add(inProject(project, name)); err != nil {
			return nil, err
		}
	}
	return project, project.AddCode(inProject(project, "extensions"))
}

func inProject(project *pinned.Project, name string) string {
	return path.Join(project.Dir, ".pi", name)
}

// trusts returns the user's decision for the closest folder, or else their default.
func trusts(home, source string) (bool, error) {
	var decisions map[string]*bool
	if err := adapter.ReadSettings(filepath.Join(home, "trust.json"), &decisions); err != nil {
		return false, err
	}
	for _, folder := range slices.Backward(adapter.Descent("/", adapter.Real(source))) {
		if decision := decisions[folder]; decision != nil {
			return *decision, nil
		}
	}
	var own settings
	err := adapter.ReadSettings(filepath.Join(home, "settings.json"), &own)
	return own.DefaultProjectTrust == "always", err
}

func (e *Executor) loadSetup(t *adapter.Turn) (*setup, error) {
	project, err := pinned.Load(t, e.readProject)
	if err != nil {
		return nil, err
	}
	return readSetup(t.Home(homeVariable, ".pi", "agent"), project)
}

func readSetup(home string, project *pinned.Project) (*setup, error) {
	s := &setup{home: home, project: project}
	if err := adapter.ReadSettings(filepath.Join(home, "settings.json"), &s.own); err != nil {
		return nil, err
	}
	return s, project.Decode(inProject(project, "settings.json"), &s.shared)
}

// provider returns the provider of a model, or of the default one, as far as that is written down.
func (s *setup) provider(model string) string {
	if provider, _, named := strings.Cut(model, "/"); named {
		return provider
	}
	return cmp.Or(s.shared.DefaultProvider, s.own.DefaultProvider)
}

// choices returns the arguments for the model, the effort and the project's system prompts.
func (s *setup) choices(t *adapter.Turn) (args []string, err error) {
	model := t.Model
	if model == "" && s.shared.DefaultModel != "" {
		model = path.Join(s.provider(""), s.shared.DefaultModel)
	}
	if model != "" {
		args = append(args, "--model", model)
	}
	// This provider is a built-in extension, and --no-extensions turns those off too.
	if s.provider(model) == "llama.cpp" {
		args = append(args, "--extension", "builtin:llama.cpp")
	}
	if effort := cmp.Or(t.Effort, s.shared.DefaultThinkingLevel); effort != "" {
		args = append(args, "--thinking", effort)
	}
	for _, prompt := range []struct{ flag, file string }{
		{"--system-prompt", "SYSTEM.md"},
		{"--append-system-prompt", "APPEND_SYSTEM.md"},
	} {
		text, err := s.project.Text(inProject(s.project, prompt.file))
		if err != nil {
			return nil, err
		}
		if text != "" {
			args = append(args, prompt.flag, t.File(prompt.file, []byte(text)))
		}
	}
	return args, nil
}
