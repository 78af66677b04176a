package edit

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/skills"
)

// A small edit adds and removes at most MostLines together, and adds at most mostBytes.
const (
	MostLines = 60
	mostBytes = 8 << 10
)

const toolsFile = "tools.yaml"

// Rules say what an author may change. Its edit runs in trials, and may be applied with nobody
// reading it, so it may not give an agent a permission or a command that the skill did not.
type Rules struct {
	// Dir holds the skill before the edit.
	Dir string
	// OneFile says that the user's skill is a single file, and OnlyDescription that its trigger is what is measured.
	OneFile, OnlyDescription bool
}

// Read returns the edit that leads from the skill to some changed files, and says if it gets no trials.
// file gives one of those, or an fs.ErrNotExist. Permissions are no part of an edit.
func (r Rules) Read(
	changed []string, file func(name string) ([]byte, fs.FileMode, error),
) (e Edit, refused string, err error) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(changed))) {
		if why := r.refuseName(name); why != "" {
			return nil, why, nil
		}
		c := Change{Name: name}
		content, mode, err := file(name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, "", err
		case !mode.IsRegular():
			return nil, fmt.Sprintf("it makes %s a link, and a skill holds only files", name), nil
		default:
			c.After = append([]byte{}, content...)
		}
		c.Before, err = Read(filepath.Join(r.Dir, name))
		switch {
		case errors.Is(err, syscall.EISDIR) || errors.Is(err, syscall.ENOTDIR):
			return nil, fmt.Sprintf("it swaps a file and a folder at %s", name), nil
		case err != nil:
			return nil, "", err
		case !isText(c.Before) || !isText(c.After):
			return nil, fmt.Sprintf("it changes %s, which is not UTF-8 text", name), nil
		}
		e = e.with(c)
	}
	return e, r.refuse(e), nil
}

// refuseName says why a file is not the author's to change, or returns "".
func (r Rules) refuseName(name string) string {
	_, err := os.Stat(filepath.Join(r.Dir, toolsFile))
	hasTools := err == nil
	top, _, _ := strings.Cut(strings.ToLower(name), "/")
	isHidden := strings.Contains("/"+name, "/.")
	switch {
	case name == skillFile:
		return ""
	case !filepath.IsLocal(name) || isHidden || strings.ContainsFunc(name, needsQuotes):
		return fmt.Sprintf("it writes %q, which is a hidden file or has an unusual name", name)
	case r.OnlyDescription:
		return fmt.Sprintf("it changes %s, and only the description may change", name)
	case r.OneFile:
		return fmt.Sprintf("it adds %s, and the skill is a single file", name)
	case strings.EqualFold(path.Base(name), skillFile):
		return fmt.Sprintf("it writes %s, which an agent could load as another skill", name)
	case top == "evals":
		return fmt.Sprintf("it writes %s, and the skill's evals are not the author's", name)
	case top == toolsFile || hasTools && path.Ext(name) != ".md":
		return fmt.Sprintf("it changes %s, and so may change what a granted tool runs", name)
	}
	return ""
}

func needsQuotes(c rune) bool { return !unicode.IsPrint(c) || c == '"' || c == '\\' }

// refuse says why an edit of allowed files gets no trials, or returns "".
func (r Rules) refuse(e Edit) string {
	if len(e) == 0 {
		return "it changes nothing"
	}
	for _, c := range e {
		if c.Name != skillFile {
			continue
		}
		if why := r.refuseSkillFile(c); why != "" {
			return why
		}
	}
	lines, added := e.size()
	switch {
	case lines > MostLines:
		return fmt.Sprintf("it adds and removes %d lines, and a small edit has at most %d", lines, MostLines)
	case added > mostBytes:
		return fmt.Sprintf("it adds %d bytes, and a small edit adds at most %d", added, mostBytes)
	}
	return ""
}

func isText(content []byte) bool { return utf8.Valid(content) && !bytes.Contains(content, []byte{0}) }

func (e Edit) size() (lines, addedBytes int) {
	for _, c := range e {
		_, hunks, _ := strings.Cut(Edit{c}.Patch(Place{}), "\n@@")
		for line := range strings.Lines(hunks) {
			if line[0] == '+' {
				addedBytes += len(line)
			}
			if line[0] == '+' || line[0] == '-' {
				lines++
			}
		}
	}
	return lines, addedBytes
}

func (r Rules) refuseSkillFile(c Change) string {
	if c.After == nil {
		return "it deletes SKILL.md"
	}
	before, after := splitSkillFile(c.Before), splitSkillFile(c.After)
	// Claude Code runs these as it loads a skill.
	commands := regexp.MustCompile("!`[^`]+`|(?:```|~~~)!(?s:.*?)(?:```|~~~|$)")
	known := commands.FindAllString(before.body, -1)
	isNew := func(command string) bool { return !slices.Contains(known, command) }
	switch {
	case after.otherKeys != before.otherKeys:
		return "it changes the frontmatter, of which only the description may change"
	case after.description != before.description && !isOnlyDescription(after.description):
		return "its description could change how the rest of the frontmatter is read; " +
			"write it as YAML text with no ---, and in quotes if it has a colon"
	case r.OnlyDescription && strings.TrimSpace(after.body) != strings.TrimSpace(before.body):
		return "it changes the body, and only the description may change"
	case slices.ContainsFunc(commands.FindAllString(after.body, -1), isNew):
		return "it adds a command that runs as the skill loads"
	}
	return ""
}

// skillParts are the parts of a SKILL.md, each as it is written.
type skillParts struct {
	// otherKeys is the frontmatter, with only the key where the description stands.
	otherKeys, description, body string
}

func splitSkillFile(content []byte) skillParts {
	const key = "description:"
	text := source.Decode(content)
	var otherKeys, description strings.Builder
	fences, read, inDescription := 0, 0, false
	for line := range strings.Lines(text) {
		read += len(line)
		continues := strings.TrimSpace(line) == "" || line[0] == ' ' || line[0] == '\t'
		switch {
		case strings.HasPrefix(line, key):
			inDescription = true
			otherKeys.WriteString(key + "\n")
			description.WriteString(line)
		case inDescription && continues:
			description.WriteString(line)
		default:
			inDescription = false
			otherKeys.WriteString(line)
		}
		if strings.TrimRight(line, " \t\n") == "---" {
			fences++
		}
		if fences == 2 {
			break
		}
	}
	return skillParts{otherKeys.String(), description.String(), text[read:]}
}

// isOnlyDescription reports whether the lines of a description are that one key to every reader.
// YAML has more line ends than "\n", and a reader may end the frontmatter at a --- in mid-line.
func isOnlyDescription(lines string) bool {
	if strings.ContainsAny(lines, "\r\u0085\u2028\u2029") || strings.Contains(lines, "---") {
		return false
	}
	var keys map[string]yaml.Node
	err := yaml.Unmarshal([]byte(lines), &keys)
	value := keys["description"]
	return err == nil && len(keys) == 1 && value.Kind == yaml.ScalarNode && value.Anchor == ""
}

// RefuseLint says what `vernier skills lint` finds in the edited skill and not in the one before, or returns "".
func (r Rules) RefuseLint(edited string) (string, error) {
	_, known, err := skills.Lint(r.Dir)
	if err != nil {
		return "", err
	}
	_, findings, err := skills.Lint(edited)
	if err != nil {
		return "", err
	}
	// A body that was too long already has another number of lines now.
	numbers := regexp.MustCompile(`\d+`)
	kind := func(f skills.Finding) string { return f.Rule + numbers.ReplaceAllString(f.Message, "") }
	for _, f := range findings {
		if !slices.ContainsFunc(known, func(old skills.Finding) bool { return kind(old) == kind(f) }) {
			return "it fails lint: " + f.Message, nil
		}
	}
	return "", nil
}
