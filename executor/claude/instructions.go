package claude

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/scope"
)

// The program loads the instructions of the step's tree by itself, nested ones too. This file gathers those that it
// would miss:
//   - those in the home folder, which it would load only with the user's skills and allow rules;
//   - those that a worktree lacks, because git ignores them or they lie above the repository;
//   - imports from elsewhere in the repository, when the step starts in a subfolder.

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
		m.add(instructionFile{path: path, limit: "/"})
	}
	// In a project below the home folder, the program would take these for a parent folder's.
	merged["claudeMdExcludes"] = append(excludes, own, rules+"/**")
	if a.Source != a.Workdir {
		m.addMissing()
	}
	m.addImports()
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
		inRepository := disk.Within(dir, top)
		if !inRepository && disk.Within(a.Dir, dir) {
			continue
		}
		// A repository's file must not pull in what lies outside it, for which the program would ask first.
		limit := "/"
		if inRepository {
			limit = adapter.Real(top)
		}
		for _, path := range instructionsIn(dir) {
			name, _ := filepath.Rel(a.Source, path)
			if !inRepository || !adapter.Exists(a.Workdir, name) {
				m.add(instructionFile{path: path, limit: limit})
			}
		}
	}
}

// addImports adds what the step's own tree imports from outside the folder where the agent starts.
func (m *instructions) addImports() {
	a := m.attempt
	top := cmp.Or(git.Root(a.Workdir), a.Workdir)
	if top == a.Dir {
		return
	}
	for _, dir := range adapter.Descent(top, a.Dir) {
		for _, path := range instructionsIn(dir) {
			m.add(instructionFile{path: path, limit: adapter.Real(top), loaded: true})
		}
	}
}

func instructionsIn(dir string) []string {
	paths := []string{filepath.Join(dir, "CLAUDE.md"), filepath.Join(dir, ".claude", "CLAUDE.md")}
	paths = append(paths, markdownFiles(filepath.Join(dir, ".claude", "rules"))...)
	return append(paths, filepath.Join(dir, "CLAUDE.local.md"))
}

type instructionFile struct {
	// limit is the folder that it and its imports must lie in.
	path, limit string
	depth       int
	// loaded says that the program loads it by itself.
	loaded bool
}

// add appends a file and the files that it imports, but for those that the program loads.
func (m *instructions) add(f instructionFile) {
	info, err := os.Stat(f.path)
	if err != nil || !info.Mode().IsRegular() || f.depth > maxImportDepth || m.excluded.Allows(f.path[1:]) {
		return
	}
	resolved := adapter.Real(f.path)
	if m.seen[resolved] || !disk.Within(resolved, f.limit) {
		return
	}
	m.seen[resolved] = true
	text, err := adapter.ReadText(f.path)
	m.err = cmp.Or(m.err, err)
	text, imports := readInstructions(text)
	if !f.loaded && strings.TrimSpace(text) != "" {
		fmt.Fprintf(m, "\nContents of %s:\n\n%s\n", f.path, text)
	}
	for _, name := range imports {
		path := m.attempt.expand(name, filepath.Dir(f.path))
		loaded := f.loaded && disk.Within(path, m.attempt.Dir)
		m.add(instructionFile{path: path, limit: f.limit, depth: f.depth + 1, loaded: loaded})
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
