// Package skills finds Agent Skills, checks them, takes snapshots of them and
// writes the text that delivers them to an agent. It runs nothing.
package skills

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/vernier-loops/vernier/internal/source"
)

const (
	skillFile = "SKILL.md"

	maxName        = 64
	maxDescription = 1024
	maxSkillFile   = 2 << 20
)

// MaxFiles and MaxBytes limit one skill.
const (
	MaxFiles = 10_000
	MaxBytes = 128 << 20
)

// Skill is a skill as it was found, valid or not.
type Skill struct {
	// Name is the name of the skill's folder or file. What the frontmatter says never becomes a path.
	Name string `json:"name"`
	// Origin is a tier (config, project, user, registry, builtin), plugin, or path.
	Origin string `json:"origin"`
	// Dir is the folder with links resolved, the file of a one-file skill, or "builtin:<name>".
	Dir         string `json:"dir"`
	Description string `json:"description"`
	OK          bool   `json:"ok"`
	// Reason is the rule that the skill breaks.
	Reason   string   `json:"reason,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Shadowed says that an earlier skill has the same name.
	Shadowed bool `json:"shadowed,omitempty"`
	// Metadata has the frontmatter's metadata as typed, with nested keys joined by dots.
	Metadata map[string]string `json:"metadata,omitempty"`

	form     form
	manual   bool
	declared string // the frontmatter's name
	plugin   string // the Claude Code plugin
	// pluginDir is where that plugin is installed.
	pluginDir string
	locked    string // the digest that vernier.lock demands
	// without lists the files and folders that a copy lacks.
	without []string
}

// form is how a skill is stored.
type form int

const (
	folder form = iota
	oneFile
	embedded
)

// Load reads a snapshot or a master copy. It is lenient, as the rules were applied before the copy was made.
func Load(dir string) (*Skill, error) {
	s, err := at(dir, "path")
	if err != nil {
		return nil, err
	}
	return s.check(true).valid()
}

// at returns the unchecked skill at a path: a folder, its SKILL.md, or a one-file skill.
func at(path, origin string) (*Skill, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if name := filepath.Base(path); err != nil || !info.IsDir() {
		if strings.EqualFold(name, skillFile) {
			return at(filepath.Dir(path), origin)
		}
		if err != nil {
			return nil, err
		}
		if !isMarkdown(name) {
			return nil, fmt.Errorf("%s is not a skill: "+
				"give a skill's folder, its SKILL.md, or a one-file skill's name.md", path)
		}
		parent, err := filepath.EvalSymlinks(filepath.Dir(path))
		return &Skill{Name: stem(name), Origin: origin, Dir: filepath.Join(parent, name), form: oneFile}, err
	}
	dir, err := filepath.EvalSymlinks(path)
	return &Skill{Name: filepath.Base(path), Origin: origin, Dir: dir}, err
}

func isMarkdown(name string) bool { return strings.EqualFold(filepath.Ext(name), ".md") }

func stem(name string) string { return strings.TrimSuffix(name, filepath.Ext(name)) }

// check examines the files of s and fills it in from its frontmatter.
func (s *Skill) check(lenient bool) *Skill {
	if err := s.examine(lenient); err != nil {
		s.Reason = err.Error()
	}
	s.OK = s.Reason == ""
	return s
}

// InvalidError says that a skill exists and breaks a rule.
type InvalidError struct{ Skill *Skill }

func (e *InvalidError) Error() string {
	return fmt.Sprintf("skill %q (%s) is invalid: %s", e.Skill.Name, e.Skill.Dir, e.Skill.Reason)
}

func (s *Skill) valid() (*Skill, error) {
	if !s.OK {
		return nil, &InvalidError{Skill: s}
	}
	return s, nil
}

func (s *Skill) examine(lenient bool) error {
	if s.locked != "" {
		if digest, _ := Digest(s.Dir); digest != s.locked {
			return s.unsynced()
		}
	}
	files, err := s.Files()
	if err != nil {
		return err
	}
	if !slices.Contains(files, skillFile) {
		if i := slices.IndexFunc(files, func(name string) bool { return strings.EqualFold(name, skillFile) }); i >= 0 {
			return fmt.Errorf("has %s but no SKILL.md; rename it to SKILL.md", files[i])
		}
		return errors.New("has no SKILL.md file")
	}
	raw, err := s.read(skillFile)
	if err != nil {
		return err
	}
	// Decoding every body would be a quarter of the cost of a listing.
	if end := bytes.Index(raw, []byte("\n---\n")); end >= 0 {
		raw = raw[:end+len("\n---")]
	}
	head, _, err := split(source.Decode(raw))
	if err != nil {
		return err
	}
	// Cloning keeps the skill from holding its whole file in memory.
	front := parseFrontmatter(strings.Clone(head))
	s.Description, s.Metadata, s.manual, s.Warnings = front.description, front.metadata, front.manual, front.warnings
	s.declared = front.name
	if s.Description == "" {
		return errors.New("the frontmatter's description is missing or empty; " +
			"say what the skill does and when to use it")
	}
	broken := s.brokenRules(front.name)
	if len(broken) > 0 && !lenient {
		return fmt.Errorf(`%s (it would load under "skillRules": "lenient")`, strings.Join(broken, "; "))
	}
	s.Warnings = append(s.Warnings, broken...)
	return nil
}

func (s *Skill) unsynced() error {
	if _, err := os.Lstat(s.Dir); errors.Is(err, fs.ErrNotExist) {
		return errors.New("it is in vernier.lock but not on this machine; run `vernier skills sync`")
	}
	return errors.New("its cached files do not match the digest in vernier.lock; run `vernier skills sync`")
}

// brokenRules lists what is wrong under the naming and length rules, which lenient waives.
func (s *Skill) brokenRules(name string) (broken []string) {
	if name == "" {
		broken = append(broken, fmt.Sprintf("the frontmatter has no name; add `name: %s`", s.Name))
	} else if err := checkName(name); err != nil {
		broken = append(broken, err.Error())
	} else if name != s.Name {
		holder := "folder"
		if s.form == oneFile {
			holder = "file"
		}
		broken = append(broken, fmt.Sprintf("name %q must equal the %s's name, %q", name, holder, s.Name))
	}
	if n := utf8.RuneCountInString(s.Description); n > maxDescription {
		broken = append(broken, fmt.Sprintf("description has %d characters, over the limit of %d", n, maxDescription))
	}
	return broken
}

func checkName(name string) error {
	if n := utf8.RuneCountInString(name); n > maxName {
		return fmt.Errorf("name has %d characters, over the limit of %d", n, maxName)
	}
	foreign := func(r rune) bool { return r != '-' && (r < 'a' || r > 'z') && (r < '0' || r > '9') }
	if name == "" || strings.ContainsFunc(name, foreign) || name[0] == '-' || name[len(name)-1] == '-' ||
		strings.Contains(name, "--") {
		return fmt.Errorf("name %q must be made of a-z, 0-9 and single inner hyphens", name)
	}
	return nil
}

// Path returns where the skill's SKILL.md is. A built-in skill has one only after Unpack.
func (s *Skill) Path() string {
	if s.form == oneFile {
		return s.Dir
	}
	return filepath.Join(s.Dir, skillFile)
}

// DeclaredName returns the name in the frontmatter if it keeps the naming rule, and "" otherwise.
func (s *Skill) DeclaredName() string {
	if checkName(s.declared) != nil {
		return ""
	}
	return s.declared
}

// Manual reports whether the skill sets disable-model-invocation, which keeps an agent from choosing it.
func (s *Skill) Manual() bool { return s.manual }

// Plugin returns the Claude Code plugin that the skill came from, or "".
func (s *Skill) Plugin() string { return s.plugin }

// Body returns SKILL.md without its frontmatter and the blank lines around the rest.
func (s *Skill) Body() (string, error) {
	text, err := s.text(skillFile)
	if err != nil {
		return "", err
	}
	_, body, err := split(text)
	if err != nil {
		return "", fmt.Errorf("%s: %w", s.Path(), err)
	}
	return strings.Trim(body, "\n"), nil
}

// text reads one of the files that vernier itself interprets.
func (s *Skill) text(name string) (string, error) {
	raw, err := s.read(name)
	return source.Decode(raw), err
}

func (s *Skill) read(name string) ([]byte, error) {
	switch {
	case s.form == embedded:
		return builtin.ReadFile(builtinPath(s.Name, name))
	case name == skillFile:
		return source.ReadBytes(s.Path(), maxSkillFile)
	case s.form == oneFile:
		return nil, fs.ErrNotExist
	}
	return source.ReadBytes(filepath.Join(s.Dir, name), maxSkillFile)
}
