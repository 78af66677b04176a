// Package opencodeconfig holds OpenCode to a step, whether it is run directly or over ACP.
package opencodeconfig

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// Login says how to log in.
const Login = "run `opencode auth login`, or correct the provider's API key"

const contentVariable = "OPENCODE_CONFIG_CONTENT"

type object = map[string]any

// theirs is what matters here of one of the user's config files.
type theirs struct {
	Permission json.RawMessage
	MCP        map[string]json.RawMessage
}

// Prepare configures the program for the step. With ask, it asks its ACP client
// before each edit and command, and gets its MCP servers from there.
func Prepare(t *adapter.Turn, ask bool) (adapter.Launch, error) {
	files, err := readTheirs(t)
	if err != nil {
		return adapter.Launch{}, err
	}
	config := object{}
	if content := t.Getenv(contentVariable); content != "" {
		var file theirs
		if err := cmp.Or(adapter.DecodeSettings(content, &config),
			adapter.DecodeSettings(content, &file)); err != nil ||
			config == nil {
			return adapter.Launch{}, fmt.Errorf("$%s is not a JSON object; correct or unset it", contentVariable)
		}
		files = append(files, file)
	}
	section := func(key string) object {
		if _, ok := config[key].(object); !ok {
			config[key] = object{}
		}
		return config[key].(object)
	}
	for _, file := range files {
		for name := range file.MCP {
			section("mcp")[name] = object{"enabled": false}
		}
	}
	for _, server := range t.Servers {
		switch {
		case ask:
		case server.URL == "":
			section("mcp")[server.Name] = object{"enabled": true, "type": "local", "command": t.Starter(server)}
		default:
			entry := object{"enabled": true, "type": "remote", "url": server.URL}
			if len(server.Headers) > 0 {
				entry["headers"] = server.Headers
			}
			section("mcp")[server.Name] = entry
		}
	}
	// An agent's rules come after the user's, and so win. Rules at the top would be merged into theirs, in their order.
	section("agent")["vernier"] = object{"mode": "primary", "permission": permissions(t, files, ask)}
	section("agent")["title"] = object{"disable": true}
	section("experimental")["continue_loop_on_deny"] = true
	config["default_agent"], config["snapshot"] = "vernier", false
	if t.Model != "" {
		config["model"] = t.Model
	}
	t.Setenv(contentVariable, string(t.JSON(config)))

	l := adapter.Launch{Args: []string{"--pure", "--print-logs", "--log-level", "ERROR"}, Log: retries(t)}
	for variable, folder := range map[string]string{
		"XDG_CONFIG_HOME": ".config", "XDG_CACHE_HOME": ".cache", "XDG_DATA_HOME": ".local/share", "XDG_STATE_HOME": ".local/state",
	} {
		l.State = append(l.State, filepath.Join(t.Home(variable, folder), "opencode"))
	}
	return l, nil
}

func readTheirs(t *adapter.Turn) (files []theirs, err error) {
	global := filepath.Join(t.Home("XDG_CONFIG_HOME", ".config"), "opencode")
	paths, folders := []string{filepath.Join(global, "config.json"), t.Getenv("OPENCODE_CONFIG")}, []string{global}
	for _, dir := range adapter.Descent(cmp.Or(adapter.Repository(t.Dir), "/"), t.Dir) {
		folders = append(folders, dir, filepath.Join(dir, ".opencode"))
	}
	if dir := t.Getenv("OPENCODE_CONFIG_DIR"); dir != "" {
		folders = append(folders, dir)
	}
	for _, folder := range folders {
		paths = append(paths, filepath.Join(folder, "opencode.json"), filepath.Join(folder, "opencode.jsonc"))
	}
	for _, path := range paths {
		var file theirs
		if err := adapter.ReadSettings(path, &file); err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return append(files, theirs{Permission: json.RawMessage(t.Getenv("OPENCODE_PERMISSION"))}), nil
}

func permissions(t *adapter.Turn, files []theirs, ask bool) *ordered {
	yes := "allow"
	if ask {
		yes = "ask"
	}
	all := &ordered{}
	all.set("*", "deny")
	grant := func(tool string, rules *ordered) {
		for _, file := range files {
			rules.restrict(file.Permission, tool)
		}
		all.set(tool, rules)
	}
	every := func(action string) *ordered { return &ordered{{"*", action}} }
	// The program would ask before it reads these.
	grant("read", &ordered{{"*", "allow"}, {"*.env", "deny"}, {"*.env.*", "deny"}, {"*.env.example", "allow"}})
	grant("glob", every("allow"))
	grant("grep", every("allow"))
	all.set("todowrite", "allow")

	outside := every("deny")
	if t.Shell {
		grant("bash", every(yes))
		outside = every("allow")
	}
	for _, readable := range t.Outside() {
		if info, err := os.Stat(readable); err == nil && !info.IsDir() {
			readable = filepath.Dir(readable)
		}
		for _, path := range adapter.Spellings(readable) {
			outside.set(filepath.Join(path, "*"), "allow")
		}
	}
	all.set("external_directory", outside)
	if writes := adapter.Rules(t.Writes); len(writes) > 0 && ask {
		grant("edit", every("ask"))
	} else if len(writes) > 0 {
		// Its patterns start at the top of the repository, or at the root if there is none.
		workdir := adapter.Real(t.Workdir)
		prefix, _ := filepath.Rel(cmp.Or(adapter.Repository(adapter.Real(t.Dir)), "/"), workdir)
		grant("edit", edits(strings.TrimPrefix(prefix+"/", "./"), writes))
	}
	if t.Web {
		all.set("webfetch", "allow")
		all.set("websearch", "allow")
	}
	for _, server := range t.Servers {
		all.set(strings.NewReplacer(".", "_", " ", "_", ":", "_", "/", "_").Replace(server.Name)+"_*", "allow")
	}
	return all
}

// retries hears of failed calls, which the program repeats with no event, and logs with no status.
func retries(t *adapter.Turn) func([]byte) {
	return func(line []byte) {
		if !bytes.Contains(line, []byte(`message="stream error"`)) || bytes.Contains(line, []byte(" small=true ")) {
			return
		}
		_, cause, _ := strings.Cut(string(line), " error.error")
		_, cause, _ = strings.Cut(cause, "=")
		if quoted, err := strconv.QuotedPrefix(cause); err == nil {
			cause, _ = strconv.Unquote(quoted)
		}
		t.Retrying(adapter.Transient(0, strings.TrimPrefix(cause, "AI_APICallError: ")))
	}
}
