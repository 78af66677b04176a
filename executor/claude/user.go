package claude

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// The flag that hides the user's skills and allow rules hides all their other
// settings and their CLAUDE.md too. This file hands back what they expect to hold.

// handBack returns the attempt's settings: the step's rules, and from the user's
// files whatever restricts the agent or says how to reach the model.
func handBack(t *adapter.Turn, home string, granted rules) (map[string]any, error) {
	kept := []string{
		"apiKeyHelper",
		"awsAuthRefresh",
		"awsCredentialExport",
		"gcpAuthRefresh",
		"otelHeadersHelper",
		"forceLoginMethod",
		"forceLoginOrgUUID",
		"model",
		"modelOverrides",
		"effortLevel",
		"alwaysThinkingEnabled",
		"language",
		"attribution",
		"includeCoAuthoredBy",
		"sandbox",
	}
	type file struct{ path, root string }
	files := []file{{filepath.Join(home, "settings.json"), home}}
	for _, dir := range adapter.Descent(projectTop(t), t.Dir) {
		files = append(files, file{filepath.Join(dir, ".claude", "settings.json"), dir},
			file{filepath.Join(dir, ".claude", "settings.local.json"), dir})
	}
	// A skill's frontmatter may hold hooks, which are commands.
	settings, env := map[string]any{"disableAllHooks": true}, map[string]any{}
	for _, f := range files {
		var all map[string]json.RawMessage
		var theirs struct {
			Env         map[string]any
			Permissions struct{ Ask, Deny []string }
		}
		if err := cmp.Or(adapter.ReadSettings(f.path, &all), adapter.ReadSettings(f.path, &theirs)); err != nil {
			return nil, err
		}
		for _, key := range kept {
			if value, ok := all[key]; ok {
				settings[key] = value
			}
		}
		for name, value := range theirs.Env {
			if !t.Given(name) {
				env[name] = value
				t.Conceal(name, fmt.Sprint(value))
			}
		}
		granted.Ask = append(granted.Ask, rebase(theirs.Permissions.Ask, f.root, f.root != home)...)
		granted.Deny = append(granted.Deny, rebase(theirs.Permissions.Deny, f.root, f.root != home)...)
	}
	settings["env"], settings["permissions"] = env, granted
	return settings, nil
}

func projectTop(t *adapter.Turn) string { return cmp.Or(adapter.Repository(t.Workdir), t.Workdir) }

// rebase keeps the meaning of rules that leave their file: /path starts at the
// file's root, and a project's ./path at the project, wherever the agent starts.
func rebase(theirs []string, root string, project bool) (all []string) {
	for _, rule := range theirs {
		all = append(all, rule)
		tool, pattern, _ := strings.Cut(rule, "(")
		switch {
		case !slices.Contains([]string{"Read", "Edit", "Write"}, tool) || pattern == "" || strings.HasPrefix(pattern, "//") || pattern[0] == '~':
		case pattern[0] == '/':
			all = append(all, tool+"("+anchor(root)+pattern)
		case project && !strings.Contains(pattern, "/"):
			all = append(all, tool+"("+anchor(root)+"/**/"+pattern)
		case project:
			all = append(all, tool+"("+anchor(root)+"/"+strings.TrimPrefix(pattern, "./"))
		}
	}
	return all
}

// memory gathers instruction files.
type memory struct {
	strings.Builder
	home string
	seen map[string]bool
	err  error
}

// instructions returns the files that the program would have read at its start.
func instructions(t *adapter.Turn, home string) (string, error) {
	m := &memory{home: t.Getenv("HOME"), seen: map[string]bool{}}
	m.add(filepath.Join(home, "CLAUDE.md"), "/", 0)
	m.addRules(filepath.Join(home, "rules"), "/")
	top := projectTop(t)
	for _, dir := range adapter.Descent("/", t.Dir) {
		// A repository's file must not pull in what lies outside it, for which the program would ask first.
		limit := "/"
		if adapter.Within(dir, top) {
			limit = adapter.Real(top)
		}
		before := m.Len()
		m.add(filepath.Join(dir, "CLAUDE.md"), limit, 0)
		m.add(filepath.Join(dir, ".claude", "CLAUDE.md"), limit, 0)
		if m.Len() == before {
			m.add(filepath.Join(dir, "AGENTS.md"), limit, 0)
		}
		m.addRules(filepath.Join(dir, ".claude", "rules"), limit)
		m.add(filepath.Join(dir, "CLAUDE.local.md"), limit, 0)
	}
	if m.Len() == 0 {
		return "", m.err
	}
	return "Follow these instructions from the user and their project. A file whose frontmatter has `paths` applies only to those paths. " +
		"Before you work in a subfolder, read its CLAUDE.md if it has one.\n" + m.String(), m.err
}

func (m *memory) addRules(dir, limit string) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(name, ".md") {
			m.add(filepath.Join(dir, name), limit, 0)
		}
		return nil
	})
}

// add appends a file, and the files that it imports with @path outside code.
func (m *memory) add(path, limit string, depth int) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || depth > 5 {
		return
	}
	resolved := adapter.Real(path)
	if m.seen[resolved] || !adapter.Within(resolved, limit) {
		return
	}
	m.seen[resolved] = true
	text, err := adapter.ReadText(path)
	if m.err = cmp.Or(m.err, err); strings.TrimSpace(text) == "" {
		return
	}
	fmt.Fprintf(m, "\nContents of %s:\n\n%s\n", path, text)
	for i, part := range strings.Split(text, "`") {
		for word := range strings.FieldsSeq(part) {
			name, imports := strings.CutPrefix(word, "@")
			if !imports || i%2 == 1 {
				continue
			}
			if rest, ok := strings.CutPrefix(name, "~/"); ok {
				name = filepath.Join(m.home, rest)
			} else if !filepath.IsAbs(name) {
				name = filepath.Join(filepath.Dir(path), name)
			}
			m.add(strings.TrimRight(name, ".,;:)"), limit, depth+1)
		}
	}
}
