package opencodeconfig

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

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

// ReadProject reads the project's settings and plugins, and the scripts that those name.
func ReadProject(source string) (*pinned.Project, error) {
	project := pinned.New(source)
	for _, name := range configFiles(project.Folders()) {
		if err := project.Add(name); err != nil {
			return nil, err
		}
	}
	var code []string
	for _, dir := range project.Folders() {
		for _, name := range pluginFolders {
			code = append(code, path.Join(dir, ".opencode", name))
		}
	}
	return project, project.AddCode(code...)
}

// Pin stores what ReadProject reads.
func Pin(source, into string) error {
	project, err := ReadProject(source)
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
	for _, file := range append(inFolder(global, append([]string{"config.json"}, configNames...)), getenv(fileVariable)) {
		if err := s.addFile(file); err != nil {
			return nil, err
		}
	}
	s.addPluginFolder(global)
	if err := s.addProject(); err != nil {
		return nil, err
	}
	if extra := getenv(folderVariable); extra != "" {
		for _, file := range inFolder(extra, configNames) {
			if err := s.addFile(file); err != nil {
				return nil, err
			}
		}
		s.addPluginFolder(extra)
	}
	dir := filepath.Join(project.Top(), project.Dir)
	if _, err := s.add("$"+contentVariable, dir, getenv(contentVariable)); err != nil {
		return nil, err
	}
	if rules := getenv(rulesVariable); rules != "" {
		s.files = append(s.files, fileRules{toolRules: toolRules{Permission: []byte(rules)}, origin: "$" + rulesVariable})
	}
	return s, nil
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
		s.projectServers = slices.AppendSeq(s.projectServers, maps.Keys(section(values, "mcp")))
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
	if err := cmp.Or(adapter.ParseSettings(origin, text, &values), adapter.ParseSettings(origin, text, &rules)); err != nil {
		return nil, err
	}
	s.files = append(s.files, rules)
	specs, _ := values["plugin"].([]any)
	for _, spec := range specs {
		s.addPluginSpec(dir, spec)
	}
	if added, ok := values["instructions"].([]any); ok {
		earlier, _ := s.values["instructions"].([]any)
		values["instructions"] = slices.Concat(earlier, added)
	}
	merge(s.values, values)
	return values, nil
}

// merge copies values into settings. Objects are merged, and any other value is replaced.
func merge(settings, values object) {
	for key, value := range values {
		if inner, ok := value.(object); ok {
			merged := object{}
			maps.Copy(merged, section(settings, key))
			merge(merged, inner)
			value = merged
		}
		settings[key] = value
	}
}

// section returns the object under a key, or nil.
func section(values object, key string) object {
	inner, _ := values[key].(object)
	return inner
}

func (s *setup) defaultAgent() string {
	name, _ := s.values["default_agent"].(string)
	return cmp.Or(name, "build")
}

// instructions returns the project's instructions, which the program looks for only along with the project's
// settings. Where the step's tree lacks a file, as a worktree lacks an ignored one, the user's own tree supplies it.
func (s *setup) instructions(t *adapter.Turn) []string {
	tree := s.project.Tree(t)
	find := func(pattern string) (files []string) {
		for _, dir := range adapter.Descent("/", filepath.Join("/", tree.Dir)) {
			for _, top := range []string{tree.Top, tree.Source} {
				base := filepath.Join(top, dir)
				if names, _ := doublestar.Glob(os.DirFS(base), path.Clean(pattern)); len(names) > 0 {
					files = append(files, inFolder(base, names)...)
					break
				}
			}
		}
		return files
	}
	files := []string{}
	for _, name := range []string{"AGENTS.md", "CLAUDE.md", "CONTEXT.md"} {
		ignored := name == "CLAUDE.md" && t.Getenv("OPENCODE_DISABLE_CLAUDE_CODE")+t.Getenv("OPENCODE_DISABLE_CLAUDE_CODE_PROMPT") != ""
		if len(files) == 0 && !ignored {
			files = append(files, find(name)...)
		}
	}
	named, _ := s.values["instructions"].([]any)
	for _, value := range named {
		if pattern, _ := value.(string); strings.IndexAny(pattern, "/~") == 0 || strings.Contains(pattern, "://") {
			files = append(files, pattern)
		} else {
			files = append(files, find(pattern)...)
		}
	}
	return files
}
