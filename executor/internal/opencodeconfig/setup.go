package opencodeconfig

import (
	"encoding/json"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/pinned"
)

// The variables with which a user gives the program more settings.
const (
	fileVariable    = "OPENCODE_CONFIG"
	folderVariable  = "OPENCODE_CONFIG_DIR"
	contentVariable = "OPENCODE_CONFIG_CONTENT"
	rulesVariable   = "OPENCODE_PERMISSION"
)

var (
	configNames   = []string{"opencode.json", "opencode.jsonc"}
	pluginFolders = []string{"plugin", "plugins"}
)

// setup is the user's own set-up. What lies outside the project is read afresh for each attempt.
type setup struct {
	project *pinned.Project
	// values are all the settings, merged as the program merges them.
	values object
	// files are the permissions of each file, in the order in which they apply.
	files   []fileRules
	plugins []plugin
	// projectServers are the MCP servers that the project's files name.
	projectServers []string
	// alwaysRead are those in ~/.opencode, which the program reads whatever it is told.
	alwaysRead []string
}

// fileRules is the part of a settings file in which the order of keys matters.
type fileRules struct {
	toolRules
	Agent map[string]toolRules
	// origin names the file for a person.
	origin string
}

type toolRules struct {
	Permission json.RawMessage
	Tools      map[string]bool
}

// readProject reads the project's settings and plugins, and the scripts that those name.
func readProject(source string) (*pinned.Project, error) {
	project := pinned.New(source)
	for _, name := range configFiles(project.Folders()) {
		if err := project.Add(name); err != nil {
			return nil, err
		}
	}
	var code []string
	for _, dir := range project.Folders() {
		for _, name := range agentFiles(project.Top(), path.Join(dir, ".opencode")) {
			if err := project.Add(name); err != nil {
				return nil, err
			}
		}
		for _, name := range pluginFolders {
			code = append(code, path.Join(dir, ".opencode", name))
		}
	}
	return project, project.AddCode(code...)
}

// Pin stores what readProject reads.
func Pin(source, into string) error {
	project, err := readProject(source)
	if err != nil {
		return err
	}
	return project.Save(into)
}

// configFiles returns the settings files of these folders of a project, in the order in which they apply.
func configFiles(dirs []string) (names []string) {
	for _, below := range []string{".", ".opencode"} {
		for _, dir := range dirs {
			names = append(names, inFolder(path.Join(dir, below), configNames)...)
		}
	}
	return names
}

func inFolder(dir string, names []string) (paths []string) {
	for _, name := range names {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

func readSetup(getenv func(string) string, project *pinned.Project) (*setup, error) {
	s := &setup{project: project, values: object{}}
	global := folder(getenv, "config")
	for _, add := range []func() error{
		func() error { return s.addFile(filepath.Join(global, "config.json")) },
		func() error { return s.addFolder(global) },
		func() error { return s.addFile(getenv(fileVariable)) },
		s.addProject,
		func() error { return s.addAlwaysRead(filepath.Join(getenv("HOME"), ".opencode")) },
		func() error { return s.addFolder(getenv(folderVariable)) },
	} {
		if err := add(); err != nil {
			return nil, err
		}
	}
	dir := filepath.Join(project.Top(), project.Dir)
	if _, err := s.add("$"+contentVariable, dir, getenv(contentVariable)); err != nil {
		return nil, err
	}
	if rules := getenv(rulesVariable); rules != "" {
		given := toolRules{Permission: []byte(rules)}
		s.files = append(s.files, fileRules{toolRules: given, origin: "$" + rulesVariable})
	}
	return s, nil
}

// addFolder adds a settings folder outside the project, if one is named.
func (s *setup) addFolder(dir string) error {
	if dir == "" {
		return nil
	}
	for _, file := range inFolder(dir, configNames) {
		if err := s.addFile(file); err != nil {
			return err
		}
	}
	for _, file := range inFolder(dir, agentFiles(dir, ".")) {
		text, err := adapter.ReadText(file)
		if err != nil {
			return err
		}
		if err := s.addAgent(file, text); err != nil {
			return err
		}
	}
	s.addPluginFolder(dir)
	return nil
}

// addAlwaysRead notes the rules and the MCP servers of a folder that the program reads by itself.
func (s *setup) addAlwaysRead(dir string) error {
	for _, path := range inFolder(dir, configNames) {
		var file struct {
			fileRules
			MCP object
		}
		if err := adapter.ReadSettings(path, &file); err != nil {
			return err
		}
		file.origin = path
		s.files, s.alwaysRead = append(s.files, file.fileRules), slices.AppendSeq(s.alwaysRead, maps.Keys(file.MCP))
	}
	return nil
}

func (s *setup) addFile(file string) error {
	text, err := adapter.ReadText(file)
	if err == nil {
		_, err = s.add(file, filepath.Dir(file), text)
	}
	return err
}

func (s *setup) addProject() error {
	for _, name := range configFiles(s.project.Folders()) {
		text, err := s.project.Text(name)
		if err != nil {
			return err
		}
		values, err := s.add(name, filepath.Join(s.project.Top(), path.Dir(name)), text)
		if err != nil {
			return err
		}
		s.projectServers = slices.AppendSeq(s.projectServers, maps.Keys(adapter.Section(values, "mcp")))
	}
	for _, name := range slices.Sorted(maps.Keys(s.project.Files)) {
		if path.Ext(name) != ".md" {
			continue
		}
		text, err := s.project.Text(name)
		if err != nil {
			return err
		}
		if err := s.addAgent(name, text); err != nil {
			return err
		}
	}
	s.projectServers = slices.Compact(slices.Sorted(slices.Values(s.projectServers)))
	for _, name := range slices.Sorted(maps.Keys(s.project.Scripts)) {
		dir := path.Dir(name)
		if path.Base(path.Dir(dir)) == ".opencode" && slices.Contains(pluginFolders, path.Base(dir)) {
			s.addPluginFile(filepath.Join(s.project.Top(), name))
		}
	}
	return nil
}

// add applies the text of a settings file that lies in dir, and returns its values.
func (s *setup) add(origin, dir, text string) (values object, err error) {
	// The merged file lies elsewhere, so a relative {file:PATH} must be made absolute.
	quoted, _ := json.Marshal(dir + "/")
	replacement := "{file:" + strings.ReplaceAll(strings.Trim(string(quoted), `"`), "$", "$$") + "$1"
	text = regexp.MustCompile(`\{file:([^/~{])`).ReplaceAllString(text, replacement)

	rules := fileRules{origin: origin}
	for _, into := range []any{&values, &rules} {
		if err := adapter.ParseSettings(origin, text, into); err != nil {
			return nil, err
		}
	}
	s.files = append(s.files, rules)
	specs, _ := values["plugin"].([]any)
	for _, spec := range specs {
		s.addPluginSpec(dir, spec)
	}
	adapter.Merge(s.values, values, "instructions")
	return values, nil
}
