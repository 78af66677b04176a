package geminiconfig

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/pinned"
	"github.com/vernier-loops/vernier/internal/disk"
)

type object = map[string]any

const (
	folderName   = ".gemini"
	settingsFile = ".gemini/settings.json"
	ignoreFile   = ".geminiignore"
	trustFile    = "trustedFolders.json"
	// trusted is the entry of pinned.Project.Trusted for a project that the user has told the program to trust.
	trusted = "trusted"
)

// addedUp names the lists that a project's settings add to. Any other list of the project replaces the user's.
var addedUp = []string{"exclude", "excluded", "disabled", "includeDirectories", "policyPaths", "customOverrides"}

// An environment is the variables that the program gets.
type environment interface {
	Getenv(name string) string
	Home(variable string, below ...string) string
}

// settings are the user's own for the program: those of their home folder, and over them those of the project.
type settings struct {
	env environment
	// folder is the user's .gemini.
	folder  string
	values  object
	hooks   []userHook
	project *pinned.Project
	// projectServers are the MCP servers that the project defines.
	projectServers object
}

func readHome(env environment) (*settings, error) {
	s := &settings{env: env, folder: filepath.Join(env.Home("GEMINI_CLI_HOME"), folderName), values: object{}}
	var values object
	path := filepath.Join(s.folder, "settings.json")
	err := adapter.ReadSettings(path, &values)
	s.layer(values, path)
	return s, err
}

func (s *settings) layer(values object, file string) {
	s.hooks = append(s.hooks, hooksIn(values, file)...)
	delete(values, "hooks")
	adapter.Merge(s.values, values, addedUp...)
}

// section returns the object at a path of keys, and makes it if it is absent.
func section(parent object, keys ...string) object {
	for _, key := range keys {
		if _, ok := parent[key].(object); !ok {
			parent[key] = object{}
		}
		parent = parent[key].(object)
	}
	return parent
}

func list(parent object, key string) []any {
	items, _ := parent[key].([]any)
	return items
}

// texts returns a setting that is a string or a list of them.
func texts(parent object, key string) (all []string) {
	for _, item := range append(list(parent, key), parent[key]) {
		if text, ok := item.(string); ok {
			all = append(all, text)
		}
	}
	return all
}

// trusts reports whether the user has told the program to trust a folder. The longest path that holds it decides.
func (s *settings) trusts(dir string) (bool, error) {
	if given := s.env.Getenv("GEMINI_CLI_TRUST_WORKSPACE"); given == "true" || given == "false" {
		return given == "true", nil
	}
	if section(s.values, "security", "folderTrust")["enabled"] == false {
		return true, nil
	}
	var levels map[string]string
	file := cmp.Or(s.env.Getenv("GEMINI_CLI_TRUSTED_FOLDERS_PATH"), filepath.Join(s.folder, trustFile))
	err := adapter.ReadSettings(file, &levels)
	verdict := false
	for _, path := range slices.SortedFunc(maps.Keys(levels), func(a, b string) int { return len(a) - len(b) }) {
		covered := path
		if levels[path] == "TRUST_PARENT" {
			covered = filepath.Dir(path)
		}
		if disk.Within(adapter.Real(dir), adapter.Real(covered)) {
			verdict = levels[path] != "DO_NOT_TRUST"
		}
	}
	return verdict, err
}

// readProject reads the settings of the project in source.
func (s *settings) readProject(source string) (*pinned.Project, error) {
	p := pinned.New(source)
	names := []string{ignoreFile}
	trusts, err := s.trusts(source)
	if err != nil {
		return nil, err
	}
	if trusts && filepath.Join(source, folderName) != s.folder {
		p.Trusted, names = []string{trusted}, append(names, settingsFile)
	}
	for _, name := range names {
		if err := p.Add(filepath.Join(p.Dir, name)); err != nil {
			return nil, err
		}
	}
	var values object
	if err := p.Decode(filepath.Join(p.Dir, settingsFile), &values); err != nil {
		return nil, err
	}
	for _, h := range slices.Concat(s.hooks, hooksIn(values, "")) {
		if err := p.AddScripts(h.command(), filepath.Join(p.Dir, hooksFolder)); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// addProject puts a project's settings over those of the home folder.
func (s *settings) addProject(p *pinned.Project) error {
	values, name := object{}, filepath.Join(p.Dir, settingsFile)
	if err := p.Decode(name, &values); err != nil {
		return err
	}
	s.project = p
	s.projectServers, _ = values["mcpServers"].(object)
	s.layer(values, name)
	return nil
}

// Pin stores the settings of the project in source, and the scripts that hooks name.
func Pin(program adapter.Program, source, into string) error {
	s, err := readHome(program)
	if err != nil {
		return err
	}
	p, err := s.readProject(source)
	if err != nil {
		return err
	}
	return p.Save(into)
}

// policyFiles returns the files that hold the user's own rules.
func (s *settings) policyFiles() (files []string) {
	for _, path := range append(texts(s.values, "policyPaths"), filepath.Join(s.folder, "policies")) {
		if disk.Within(path, "~") {
			path = s.env.Getenv("HOME") + path[1:]
		} else if !filepath.IsAbs(path) {
			path = filepath.Join(s.project.Top(), s.project.Dir, path)
		}
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			files = append(files, filepath.Join(path, entry.Name()))
		}
		files = append(files, path)
	}
	return slices.DeleteFunc(files, func(path string) bool { return !strings.HasSuffix(path, ".toml") })
}

// instructionNames returns the files that hold instructions in each folder.
func (s *settings) instructionNames() []string {
	if names := texts(section(s.values, "context"), "fileName"); names != nil {
		return names
	}
	return []string{"GEMINI.md"}
}

const googleLogin = "Google login"

// login says what is billed, or returns "" if the user has chosen nothing.
func (s *settings) login() string {
	chosen, _ := section(s.values, "security", "auth")["selectedType"].(string)
	unchosenWith := func(variable string) bool { return chosen == "" && s.env.Getenv(variable) == "true" }
	switch {
	case chosen == "oauth-personal", unchosenWith("GOOGLE_GENAI_USE_GCA"):
		return googleLogin
	case chosen == "vertex-ai", unchosenWith("GOOGLE_GENAI_USE_VERTEXAI"):
		return "Vertex AI"
	case chosen == "gemini-api-key", chosen == "" && s.env.Getenv("GEMINI_API_KEY") != "":
		return "GEMINI_API_KEY"
	}
	return chosen
}
