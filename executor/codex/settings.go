package codex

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
	"github.com/vernier-loops/vernier/internal/git"
)

type table = map[string]any

const (
	systemFolder  = "/etc/codex"
	projectFolder = ".codex"
	configFile    = "config.toml"
	hooksFile     = "hooks.json"
	// hooksFolder is where a project usually keeps its hooks' scripts, which may call each other.
	hooksFolder = ".codex/hooks"
)

// userOnlyKeys are those that the program ignores in a project's config, since they say where a login is sent.
var userOnlyKeys = []string{
	"model_provider", "model_providers", "openai_base_url", "chatgpt_base_url", "notify", "otel", "profile",
	"profiles", "projects", "cli_auth_credentials_store",
}

// pathKeys hold a path that starts at the folder of their file.
var pathKeys = []string{"model_instructions_file", "model_catalog_json", "experimental_compact_prompt_file"}

// settings are the user's own for the program: those of their home folder, and over them those of the project.
type settings struct {
	home string
	// profile is the file that the executor's arguments name with --profile, if any.
	profile string
	config  table
	hooks   []userHook
	// rules holds the text of each rules file, by its path.
	rules map[string]string
	// projectServers names the MCP servers that the project defines.
	projectServers []string
	// denied are paths that a config below the run's folder denies.
	denied []string
}

// readHome reads the settings that hold in every project.
func readHome(home string, args []string) (*settings, error) {
	s := &settings{home: home, profile: profileFile(args), config: table{}, rules: map[string]string{}}
	paths := []string{filepath.Join(systemFolder, configFile), filepath.Join(home, configFile)}
	if s.profile != "" {
		paths = append(paths, filepath.Join(home, s.profile))
	}
	for _, path := range append(paths, filepath.Join(home, hooksFile)) {
		var config table
		if err := adapter.ReadSettings(path, &config); err != nil {
			return nil, err
		}
		// The program runs an administrator's hooks by itself.
		if !disk.Within(path, systemFolder) {
			s.hooks = append(s.hooks, hooksIn(config, path)...)
		}
		if filepath.Base(path) != hooksFile {
			s.layer(config, filepath.Dir(path))
		}
	}
	for i, h := range s.hooks {
		s.hooks[i].trusted = s.trustsHook(h, h.file) || s.trustsHook(h, adapter.Real(h.file))
	}
	for _, path := range rulesFiles(home) {
		text, err := adapter.ReadText(path)
		if err != nil {
			return nil, err
		}
		s.rules[path] = text
	}
	return s, nil
}

func profileFile(args []string) string {
	for i, arg := range args {
		if name, joined := strings.CutPrefix(arg, "--profile="); joined {
			return name + "." + configFile
		}
		if (arg == "--profile" || arg == "-p") && i+1 < len(args) {
			return args[i+1] + "." + configFile
		}
	}
	return ""
}

func rulesFiles(folder string) (paths []string) {
	entries, _ := os.ReadDir(filepath.Join(folder, "rules"))
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".rules") {
			paths = append(paths, filepath.Join(folder, "rules", entry.Name()))
		}
	}
	return paths
}

// layer puts the config of a file in folder over what has been read.
func (s *settings) layer(config table, folder string) {
	anchor := func(t table, key string) {
		if path, ok := t[key].(string); ok && strings.IndexAny(path, "/~") != 0 {
			t[key] = filepath.Join(folder, path)
		}
	}
	for _, key := range pathKeys {
		anchor(config, key)
	}
	for name := range adapter.Section(config, "agents") {
		anchor(adapter.Section(config, "agents", name), "config_file")
	}
	adapter.Merge(s.config, config)
}

// text returns the string under a key, or "".
func text(t table, key string) string {
	value, _ := t[key].(string)
	return value
}

// trust returns the user's verdict on a project: "trusted", "untrusted" or none.
func (s *settings) trust(p *pinned.Project) string {
	for _, dir := range []string{filepath.Join(p.Top(), p.Dir), p.Top(), mainCheckout(p.Top())} {
		for _, spelling := range adapter.Spellings(dir) {
			if level := text(adapter.Section(s.config, "projects", spelling), "trust_level"); level != "" {
				return level
			}
		}
	}
	return ""
}

// mainCheckout returns the tree that a linked worktree belongs to, and any other tree as it is.
func mainCheckout(top string) string {
	if own, common := git.Dirs(top); own != common {
		return filepath.Dir(common)
	}
	return top
}

// The words of pinned.Project.Trusted. Its other entries are the keys of hooks.
const (
	trusted   = "trusted"
	untrusted = "untrusted"
)

// readProject reads the settings of the project in source, if the user has told the program to trust it.
func (s *settings) readProject(source string) (*pinned.Project, error) {
	p := pinned.New(source)
	if verdict := s.trust(p); verdict != "" {
		p.Trusted = []string{verdict}
	}
	hooks, err := s.pinFolders(p, adapter.Descent(p.Top(), source))
	for _, h := range slices.Concat(s.hooks, hooks) {
		if err == nil && h.trusted {
			err = p.AddScripts(h.Command, hooksFolder)
		}
	}
	return p, err
}

// pinFolders adds the settings in some folders of a project, and returns their hooks.
func (s *settings) pinFolders(p *pinned.Project, dirs []string) (hooks []userHook, err error) {
	for _, dir := range dirs {
		folder := filepath.Join(dir, projectFolder)
		if !slices.Contains(p.Trusted, trusted) || adapter.Real(folder) == adapter.Real(s.home) {
			continue
		}
		paths := append(rulesFiles(folder), filepath.Join(folder, configFile), filepath.Join(folder, hooksFile))
		for _, path := range paths {
			name, _ := filepath.Rel(p.Top(), path)
			if err := p.Add(name); err != nil {
				return nil, err
			}
			config, err := decodeConfig(p, name)
			if err != nil {
				return nil, err
			}
			for _, h := range hooksIn(config, name) {
				inMain := filepath.Join(mainCheckout(p.Top()), name)
				h.trusted = s.trustsHook(h, path) || s.trustsHook(h, adapter.Real(path)) || s.trustsHook(h, inMain)
				if h.trusted {
					p.Trusted = append(p.Trusted, h.key(name))
				}
				hooks = append(hooks, h)
			}
		}
	}
	return hooks, nil
}

// decodeConfig returns nil for a rules file.
func decodeConfig(p *pinned.Project, name string) (config table, err error) {
	if !strings.HasSuffix(name, ".rules") {
		err = p.Decode(name, &config)
	}
	return config, err
}

// addProject puts a project's settings over those of the home folder.
func (s *settings) addProject(p *pinned.Project) error {
	byDepth := func(a, b string) int {
		return cmp.Or(strings.Count(a, "/")-strings.Count(b, "/"), strings.Compare(a, b))
	}
	for _, name := range slices.SortedFunc(maps.Keys(p.Files), byDepth) {
		config, err := decodeConfig(p, name)
		if err != nil {
			return err
		}
		for _, h := range hooksIn(config, name) {
			h.trusted = slices.Contains(p.Trusted, h.key(name))
			s.hooks = append(s.hooks, h)
		}
		switch filepath.Base(name) {
		case hooksFile:
		case configFile:
			s.addProjectConfig(p, name, config)
		default:
			if s.rules[name], err = p.Text(name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *settings) addProjectConfig(p *pinned.Project, name string, config table) {
	folder := filepath.Join(p.Top(), filepath.Dir(name))
	if !disk.Within(filepath.Join(p.Top(), p.Dir), filepath.Dir(folder)) {
		// A folder below the run's was not pinned, so an earlier step may have written this.
		s.addRefusals(config)
		return
	}
	for _, key := range userOnlyKeys {
		delete(config, key)
	}
	s.projectServers = slices.AppendSeq(s.projectServers, maps.Keys(adapter.Section(config, "mcp_servers")))
	s.layer(config, folder)
}

// readFor returns the settings that an attempt runs under.
func readFor(t *adapter.Turn, args []string) (*settings, *pinned.Project, error) {
	s, err := readHome(t.Home("CODEX_HOME", ".codex"), args)
	if err != nil {
		return nil, nil, err
	}
	p, err := pinned.Load(t, s.readProject)
	if err != nil {
		return nil, nil, err
	}
	// The run could not know in which folders its steps would start.
	stepDir := filepath.Join(p.Top(), p.Tree(t).Dir)
	if _, err := s.pinFolders(p, adapter.Descent(t.Source, stepDir)[1:]); err != nil {
		return nil, nil, err
	}
	return s, p, s.addProject(p)
}
