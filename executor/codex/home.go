package codex

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/pinned"
)

// unshared matches what an attempt does not get of the user's home folder: the settings, of which it gets a
// changed copy, and what the program keeps about conversations.
const unshared = `^(.*config\.toml|hooks\.json|rules|agents|skills|prompts|plugins|memories|(archived_)?sessions|` +
	`.*\.sqlite.*|.*\.jsonl|\.?tmp|log|shell_snapshots|thread-writer-locks|app-server.*|auth\.lock)$`

// rulesPreamble goes before a rules file, whose calls are renamed to these. A command that a rule allows would run
// outside the sandbox, so only the rules that refuse are kept.
const rulesPreamble = `def refusing_prefix_rule(pattern, decision = "allow", *rest, **named):
    if decision != "allow":
        prefix_rule(pattern, decision, *rest, **named)
def refusing_network_rule(host, protocol, decision, *rest, **named):
    if decision != "allow":
        network_rule(host, protocol, decision, *rest, **named)
`

// privateHome is a home folder for the program that lasts as long as an attempt. No flag keeps some rules and hooks
// and drops others, or moves conversations. The project is not trusted there, so the program reads none of the
// settings in the tree, and gets the pinned ones through this folder instead.
type privateHome struct {
	path string
	// sessions is where the program records the conversation.
	sessions string
	// hooksMark, if set, is a file that a hook makes before the model is first called.
	hooksMark string
}

func newPrivateHome(t *adapter.Turn, s *settings, p *pinned.Project) (*privateHome, error) {
	h := &privateHome{path: adapter.Real(t.Folder("home")), sessions: t.Folder("sessions")}
	if t.Conversation != nil {
		h.sessions = t.Conversation.Dir
	}
	t.Setenv("CODEX_HOME", h.path)
	t.Setenv("CODEX_SQLITE_HOME", h.path)
	hooks, err := h.hooks(t, s, p)
	if err != nil {
		return nil, err
	}
	config := s.forStep(t, p)
	if len(hooks) > 0 {
		var definitions table
		definitions, config["hooks"] = hookFiles(hooks, filepath.Join(h.path, hooksFile))
		adapter.Merge(config, table{"features": table{"hooks": true}})
		t.File("home/"+hooksFile, t.JSON(definitions))
	}
	encoded, err := toml.Marshal(config)
	if err != nil {
		return nil, fmt.Errorf("cannot pass on the settings in %s: %w", s.home, err)
	}
	t.File("home/"+configFile, encoded)
	if s.profile != "" {
		// Its settings are in the config already.
		t.File("home/"+s.profile, nil)
	}
	call := regexp.MustCompile(`\b(prefix|network)_rule\b`)
	for i, path := range slices.Sorted(maps.Keys(s.rules)) {
		refusing := rulesPreamble + call.ReplaceAllString(s.rules[path], "refusing_$0")
		t.File(fmt.Sprintf("home/rules/%d-%s", i, filepath.Base(path)), []byte(refusing))
	}
	return h, h.link(t, s, p)
}

func (h *privateHome) hooks(t *adapter.Turn, s *settings, p *pinned.Project) ([]userHook, error) {
	hooks, err := s.keptHooks(t, p)
	if err != nil {
		return nil, err
	}
	tree := p.Tree(t)
	own := ownHook{Commands: t.Commands, Dir: t.Dir, SourceDir: filepath.Join(tree.Source, tree.Dir)}
	if !slices.Contains(p.Trusted, untrusted) {
		own.Names = s.instructionNames()
	}
	if t.Notes != nil {
		own.Notes = t.NoteFolder()
	}
	added, err := own.hooks(t)
	hooks = append(hooks, added...)
	// The program skips in silence a hook whose digest it does not accept. That must not lose a guard.
	if len(t.Commands) > 0 || len(s.hooks) > 0 && adapter.Section(s.config, "hooks", "state") != nil {
		h.hooksMark = filepath.Join(t.Folder("own-hook"), "hooks-run")
		mark := handler{Type: "command", Command: ": >" + adapter.Quote(h.hooksMark)}
		hooks = append(hooks, userHook{event: "UserPromptSubmit", handler: mark})
	}
	return hooks, err
}

// link shares the user's other files, the login above all. The program renews that through the link.
func (h *privateHome) link(t *adapter.Turn, s *settings, p *pinned.Project) error {
	// The lock keeps two programs from renewing the login at once.
	links := map[string]string{"sessions": h.sessions, "auth.lock": filepath.Join(s.home, "auth.lock")}
	entries, err := os.ReadDir(s.home)
	if os.IsNotExist(err) {
		delete(links, "auth.lock")
	} else if err != nil {
		return err
	}
	private := regexp.MustCompile(unshared)
	for _, entry := range entries {
		if !private.MatchString(entry.Name()) {
			links[entry.Name()] = filepath.Join(s.home, entry.Name())
		}
	}
	if t.Inherits(executor.InheritAgents) {
		for _, path := range s.subagents(p) {
			name, _ := filepath.Rel(h.path, filepath.Join(adapter.Real(t.Folder("home/agents")), filepath.Base(path)))
			links[name] = path
		}
	}
	for name, target := range links {
		if err := os.Symlink(target, filepath.Join(h.path, name)); err != nil {
			return err
		}
	}
	return nil
}

// subagents returns the files that define the user's subagents, the project's last.
func (s *settings) subagents(p *pinned.Project) (paths []string) {
	folders := []string{s.home}
	if slices.Contains(p.Trusted, trusted) {
		folders = append(folders, filepath.Join(p.Top(), projectFolder))
	}
	for _, folder := range slices.Compact(folders) {
		entries, _ := os.ReadDir(filepath.Join(folder, "agents"))
		for _, entry := range entries {
			paths = append(paths, filepath.Join(folder, "agents", entry.Name()))
		}
	}
	return paths
}

// forStep returns the user's config without what would widen a step or outlast it.
func (s *settings) forStep(t *adapter.Turn, p *pinned.Project) table {
	config := maps.Clone(s.config)
	for _, key := range []string{"hooks", "projects", "mcp_servers", "sqlite_home", "sandbox_mode"} {
		delete(config, key)
	}
	if !t.Inherits(executor.InheritHooks) {
		delete(config, "notify")
	}
	if !t.Web {
		// Its table may list domains to allow.
		delete(adapter.Section(config, "features"), "network_proxy")
	}
	// With "auto", a renewed login would move to the keyring, under this folder's name.
	config["cli_auth_credentials_store"] = "file"
	if servers := s.inheritedServers(t); len(servers) > 0 {
		config["mcp_servers"] = servers
	}
	tree := p.Tree(t)
	if slices.Contains(p.Trusted, untrusted) {
		// The program then leaves out the project's instructions too.
		config["projects"] = table{adapter.Real(tree.Top): table{"trust_level": untrusted}}
	} else if missing := s.missingInstructions(tree); missing != nil {
		all := append([]string{text(config, "developer_instructions")}, missing...)
		config["developer_instructions"] = strings.TrimSpace(strings.Join(all, "\n\n"))
	}
	return config
}

// inheritedServers returns the project's MCP servers, if the executor keeps them.
func (s *settings) inheritedServers(t *adapter.Turn) table {
	servers := table{}
	for _, name := range s.projectServers {
		if t.Inherits(executor.InheritMCP) && !t.NoTools {
			// Nobody is there to approve a call.
			servers[name] = table{"default_tools_approval_mode": "approve"}
			adapter.Merge(adapter.Section(servers, name), adapter.Section(s.config, "mcp_servers", name))
		}
	}
	return servers
}
