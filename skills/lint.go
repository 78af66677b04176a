package skills

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/vernier-loops/vernier/internal/source"
)

const longBody = 500

// Finding is something to fix in a skill.
type Finding struct {
	Skill string `json:"skill,omitempty"`
	File  string `json:"file"`
	Line  int    `json:"line,omitempty"`
	// Level is "error" for a broken rule, and "warning" for advice.
	Level string `json:"level"`
	// Rule is spec, template, frontmatter, encoding, trigger, length, link, claude-only, tools or discovery.
	Rule    string `json:"rule"`
	Message string `json:"message"`
}

func (f Finding) String() string {
	return fmt.Sprintf("%s: %s: %s [%s]", source.Pos{File: f.File, Line: f.Line}, f.Level, f.Message, f.Rule)
}

// Lint checks the skills at path, which is a SKILL.md, a skill or a parent of skills, under the strict rules.
// It returns the skills that it checked, and fails if there are none.
func Lint(path string) (checked []*Skill, findings []Finding, err error) {
	if _, err := os.Stat(path); err != nil {
		return nil, nil, err
	}
	l := Open(Sources{Config: []string{path}})
	found, warnings, err := l.gather(l.tiers[:1], func(string) bool { return true })
	if len(found) == 0 {
		return nil, nil, cmp.Or(err, fmt.Errorf("no skill is at or under %s: "+
			"a skill is a folder with a SKILL.md, or a name.md with frontmatter", path))
	}
	for _, warning := range warnings {
		findings = append(findings, Finding{File: path, Level: "warning", Rule: "discovery", Message: warning})
	}
	for _, s := range l.checkAll(found) {
		if s.Shadowed {
			const message = "an earlier skill here has the same name"
			findings = append(findings,
				Finding{Skill: s.Name, File: s.Path(), Level: "error", Rule: "discovery", Message: message})
		}
		findings = append(findings, s.Lint()...)
	}
	return found, findings, nil
}

// Lint returns what to fix in the skill.
func (s *Skill) Lint() []Finding {
	l := linter{skill: s}
	if !s.OK {
		l.findings = append(l.findings,
			Finding{Skill: s.Name, File: s.Path(), Level: "error", Rule: "spec", Message: s.Reason})
	}
	for _, warning := range s.Warnings {
		var line int
		if _, err := fmt.Sscanf(warning, "line %d:", &line); err == nil {
			_, warning, _ = strings.Cut(warning, ": ")
		}
		l.warn(line, "frontmatter", "%s", warning)
	}
	if s.Description == "" {
		return l.findings
	}
	if _, use := triggerParts(s.Description); use == "" && !s.manual {
		l.warn(0, "trigger", `the description has no trigger; add a sentence that starts "Use when", `+
			"so that an agent knows when to load it")
	}
	l.body()
	l.tools()
	return l.findings
}

type linter struct {
	skill    *Skill
	findings []Finding
}

func (l *linter) warn(line int, rule, format string, args ...any) {
	l.findings = append(l.findings, Finding{
		Skill:   l.skill.Name,
		File:    l.skill.Path(),
		Line:    line,
		Level:   "warning",
		Rule:    rule,
		Message: fmt.Sprintf(format, args...),
	})
}

var markdown = sync.OnceValue(func() (m struct{ link, code, claude *regexp.Regexp }) {
	m.link = regexp.MustCompile(`(?:\]\(\s*|^ {0,3}\[[^\]^]+\]:\s+)(<[^>]+>|(?:[^\s()]|\([^\s()]*\))+)`)
	m.code = regexp.MustCompile("``.+?``|`[^`]*`")
	m.claude = regexp.MustCompile(
		"\\$\\{(?:ARGUMENTS|CLAUDE_\\w+)\\}|\\$(?:ARGUMENTS|CLAUDE_\\w+)\\b|(?:^|\\s)!`[^`]+`")
	return m
})

func (l *linter) body() {
	// The skill's check has reported any error here.
	text, _ := l.skill.text(skillFile)
	_, body, _ := split(text)
	files, _ := l.skill.Files()
	if n := strings.Count(strings.Trim(body, "\n"), "\n") + 1; n > longBody {
		l.warn(0, "length", "the body has %d lines, over %d; move detail into files that it links to", n, longBody)
	}
	if i := strings.IndexRune(text, utf8.RuneError); i >= 0 {
		l.warn(source.At("", text, i).Line, "encoding",
			"a character here is not UTF-8, and is lost; save the file as UTF-8")
	}
	l.placeholders(text)
	number := strings.Count(text[:len(text)-len(body)], "\n")
	fence, seen := "", map[string]bool{}
	for line := range strings.Lines(body) {
		number++
		for _, match := range markdown().claude.FindAllString(line, -1) {
			match = strings.TrimSpace(match)
			if !seen[match] {
				seen[match] = true
				l.warn(number, "claude-only", "only Claude Code expands %s; other agents get it as written", match)
			}
		}
		switch trimmed := strings.TrimSpace(line); {
		case fence != "":
			if strings.HasPrefix(trimmed, fence) && strings.Trim(trimmed, fence[:1]) == "" {
				fence = ""
			}
		case strings.HasPrefix(trimmed, "```") || strings.HasPrefix(trimmed, "~~~"):
			fence = trimmed[:len(trimmed)-len(strings.TrimLeft(trimmed, trimmed[:1]))]
		default:
			prose := markdown().code.ReplaceAllString(line, "")
			for _, match := range markdown().link.FindAllStringSubmatch(prose, -1) {
				l.link(number, strings.Trim(match[1], "<>"), files)
			}
		}
	}
}

// placeholders are what the templates of `skills new` and of other skill makers leave to be filled in.
var placeholders = []string{
	"Say here what this skill does.",
	"Use when the task is of the kind that you name here.",
	"Give the steps in order, with the exact commands. Leave out",
	"Say what the answer must contain.",
	"Replace with description of the skill",
	"# Insert instructions below",
	"Complete and informative explanation of what the skill does",
}

// placeholders reports the first line that is still the template's. One in backticks is being written about.
func (l *linter) placeholders(text string) {
	number := 0
	for line := range strings.Lines(text) {
		number++
		plain := markdown().code.ReplaceAllString(line, "")
		if slices.ContainsFunc(placeholders, func(p string) bool { return strings.Contains(plain, p) }) {
			l.warn(number, "template", "this is still the template's text; replace it with the skill's own")
			return
		}
	}
}

// link compares with the list of files, as a disk that ignores case would hide a link that breaks elsewhere.
func (l *linter) link(line int, target string, files []string) {
	u, err := url.Parse(target)
	if err != nil || u.Scheme != "" || u.Host != "" || u.Path == "" || path.IsAbs(u.Path) ||
		strings.ContainsAny(target, "${") {
		return
	}
	name := path.Clean(u.Path)
	if filepath.IsLocal(name) {
		isTarget := func(file string) bool { return file == name || strings.HasPrefix(file, name+"/") }
		if name != "." && !slices.ContainsFunc(files, isTarget) {
			l.warn(line, "link", "the link to %s is broken: the skill has no such file", target)
		}
	} else if _, err := os.Stat(filepath.Join(l.skill.Dir, name)); err != nil {
		l.warn(line, "link", "the link to %s is broken: nothing is there", target)
	} else if strings.HasPrefix(name, "../../") {
		l.warn(line, "link", "the link to %s leaves the skill, and breaks in a run's snapshot", target)
	}
}

func (l *linter) tools() {
	_, err := l.skill.Tools()
	faults := []error{err}
	var joined interface{ Unwrap() []error }
	if errors.As(err, &joined) {
		faults = joined.Unwrap()
	}
	for _, err := range faults {
		if err == nil {
			continue
		}
		f := Finding{
			Skill:   l.skill.Name,
			File:    filepath.Join(l.skill.Dir, toolsFile),
			Level:   "error",
			Rule:    "tools",
			Message: err.Error(),
		}
		if fault, ok := errors.AsType[*source.Fault](err); ok {
			f.Line, f.Message = fault.Line, strings.TrimSuffix(fault.Message+"; "+fault.Hint, "; ")
		}
		l.findings = append(l.findings, f)
	}
}
