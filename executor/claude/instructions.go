package claude

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/internal/scope"
)

// The program loads the instructions of the step's tree by itself, nested ones too. This file gathers the two kinds
// that it cannot: those in the home folder, which it would load only with the user's skills and allow rules,
// and those that a worktree lacks because git ignores them or they lie above the repository.

// maxImportDepth is how far the program follows @path from file to file.
const maxImportDepth = 5

type instructions struct {
	strings.Builder
	attempt  *attempt
	excluded scope.Scope
	seen     map[string]bool
	err      error
}

// instructions returns the text to add to the system prompt. It keeps the program from loading any of it again.
func (a *attempt) instructions(merged settings) (string, error) {
	excludes, _ := merged["claudeMdExcludes"].([]any)
	var globs []string
	for _, pattern := range excludes {
		if glob := strings.TrimPrefix(fmt.Sprint(pattern), "/"); scope.Check(glob) == nil {
			globs = append(globs, glob)
		}
	}
	m := &instructions{attempt: a, excluded: scope.New(globs), seen: map[string]bool{}}
	own, rules := filepath.Join(a.in.home, "CLAUDE.md"), filepath.Join(a.in.home, "rules")
	for _, path := range append([]string{own}, markdownFiles(rules)...) {
		m.add(path, "/", 0)
	}
	// In a project below the home folder, the program would take these for a parent folder's.
	merged["claudeMdExcludes"] = append(excludes, own, rules+"/**")
	if a.Source != a.Workdir {
		m.addMissing()
	}
	if m.Len() == 0 {
		return "", m.err
	}
	const opening = "Follow these instructions from the user and their project. " +
		"A file whose frontmatter has `paths` applies only to those paths.\n"
	return opening + m.String(), m.err
}

// addMissing adds the files on the way to the step's folder that the user's own tree has, and the step's has not.
func (m *instructions) addMissing() {
	a := m.attempt
	top := a.in.top()
	for _, dir := range adapter.Descent("/", filepath.Join(a.Source, strings.TrimPrefix(a.Dir, a.Workdir))) {
		inRepository := adapter.Within(dir, top)
		if !inRepository && adapter.Within(a.Dir, dir) {
			continue
		}
		// A repository's file must not pull in what lies outside it, for which the program would ask first.
		limit := "/"
		if inRepository {
			limit = adapter.Real(top)
		}
		paths := markdownFiles(filepath.Join(dir, ".claude", "rules"))
		for _, name := range []string{"CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"} {
			paths = append(paths, filepath.Join(dir, name))
		}
		for _, path := range paths {
			name, _ := filepath.Rel(a.Source, path)
			if _, err := os.Stat(filepath.Join(a.Workdir, name)); err != nil || !inRepository {
				m.add(path, limit, 0)
			}
		}
	}
}

// add appends a file that lies within limit, and the files that it imports.
func (m *instructions) add(path, limit string, depth int) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || depth > maxImportDepth || m.excluded.Allows(path[1:]) {
		return
	}
	resolved := adapter.Real(path)
	if m.seen[resolved] || !adapter.Within(resolved, limit) {
		return
	}
	m.seen[resolved] = true
	text, err := adapter.ReadText(path)
	m.err = cmp.Or(m.err, err)
	text, imports := readInstructions(text)
	if strings.TrimSpace(text) == "" {
		return
	}
	fmt.Fprintf(m, "\nContents of %s:\n\n%s\n", path, text)
	for _, name := range imports {
		m.add(m.attempt.expand(name, filepath.Dir(path)), limit, depth+1)
	}
}

// readInstructions takes the comments out of a file, and finds its imports. Code has neither.
func readInstructions(text string) (kept string, imports []string) {
	const (
		code    = "(?s:```.*?```)|`[^`\n]*`"
		comment = `(?ms:^<!--.*?-->)`
		mention = `(?:^|\s)@(?:\\ |\S)+`
	)
	kept = regexp.MustCompile(code+"|"+comment+"|"+mention).ReplaceAllStringFunc(text, func(found string) string {
		if strings.HasPrefix(found, "<!--") {
			return ""
		}
		if name, ok := strings.CutPrefix(strings.TrimSpace(found), "@"); ok {
			name, _, _ = strings.Cut(strings.ReplaceAll(name, `\ `, " "), "#")
			imports = append(imports, strings.TrimRight(name, ".,;:)"))
		}
		return found
	})
	return kept, imports
}
