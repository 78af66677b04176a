package web

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/secret"
	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/skills"
)

// skillCopy is one version of a skill, whose files can be read.
type skillCopy struct {
	skill *skills.Skill
	names []string
	// secrets are those of the run that holds the copy. The user's own folder has none.
	secrets *secret.Set
}

// copyOf returns a version from the folder of a run that had it or, with no digest, the skill as it is now.
func (f *foundSkill) copyOf(digest string) (*skillCopy, error) {
	if digest == "" && f.skill != nil {
		names, err := f.skill.Files()
		return &skillCopy{skill: f.skill, names: names, secrets: &secret.Set{}}, err
	}
	project := f.server.project
	for _, version := range f.versions {
		if digest != "" && version.Skill.Digest != digest {
			continue
		}
		for _, run := range version.Runs {
			master := runfolder.Root(project.Root()).Run(run.RunID).PinnedSkill(version.Skill.Digest, f.name)
			skill, err := skills.Load(master)
			if err != nil {
				continue
			}
			c := &skillCopy{skill: skill}
			if c.names, err = skill.Files(); err == nil {
				c.secrets, err = project.SecretsOf(run.RunID)
			}
			return c, err
		}
	}
	return nil, notFound(fmt.Errorf("no run that is left has the files of version %.19s", digest))
}

// skillFile is one file of a skill. A binary one has no text, and a long one only its start.
type skillFile struct {
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	Binary bool   `json:"binary,omitempty"`
	Cut    bool   `json:"cut,omitempty"`
	Text   string `json:"text"`
	// Tree is set for Markdown.
	Tree []node `json:"tree,omitempty"`

	executable bool
}

// read returns nil for a file that the skill lacks, so that no name can lead out of it.
func (c *skillCopy) read(name string) (*skillFile, error) {
	if !slices.Contains(c.names, name) {
		return nil, nil
	}
	file, err := c.skill.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	raw, err := io.ReadAll(io.LimitReader(file, maxText))
	read := &skillFile{Name: name, Size: info.Size(), Cut: info.Size() > maxText, executable: info.Mode()&0o100 != 0}
	read.Text = string(raw)
	if read.Cut {
		// With the mark of a cut beside it, a piece of a secret is masked too.
		read.Text += "…"
	}
	return read, err
}

func isMarkdownFile(name string) bool { return strings.EqualFold(path.Ext(name), ".md") }

// isBinary is never true of Markdown: one stray byte must not hide instructions.
func (f *skillFile) isBinary() bool {
	return !isMarkdownFile(f.Name) && (strings.Contains(f.Text, "\x00") || !f.Cut && !utf8.ValidString(f.Text))
}

func showSkillFile(f *foundSkill, r *http.Request) (any, error) {
	c, err := f.copyOf(r.URL.Query().Get("version"))
	if err != nil {
		return nil, err
	}
	name := cmp.Or(r.URL.Query().Get("file"), "SKILL.md")
	file, err := c.read(name)
	if err != nil {
		return nil, err
	}
	switch {
	case file == nil:
	case file.isBinary():
		file.Binary, file.Text = true, ""
	default:
		file.Text = c.secrets.Mask(source.Decode([]byte(file.Text)))
		if isMarkdownFile(name) {
			file.Tree = parseDocument(file.Text)
		}
	}
	return struct {
		Files []string `json:"files"`
		// File is nil if this version lacks it.
		File *skillFile `json:"file"`
	}{c.names, file}, nil
}

// parseDocument is parseMarkdown for a file, whose frontmatter it shows as code.
func parseDocument(text string) []node {
	front := regexp.MustCompile(`(?s)\A---[ \t]*\r?\n(.*?)\r?\n---[ \t]*(?:\r?\n|\z)`).FindStringSubmatch(text)
	if front == nil {
		return parseMarkdown(text)
	}
	body := text[len(front[0]):]
	tree := parseMarkdown(body)
	if tree == nil && strings.TrimSpace(body) != "" {
		return nil
	}
	return append([]node{{Kind: "block", Text: front[1]}}, tree...)
}

// showSkillDiff compares the version "base" with "version". Where either is not given, it is the skill as it is now.
func showSkillDiff(f *foundSkill, r *http.Request) (any, error) {
	from, fromErr := f.copyOf(r.URL.Query().Get("base"))
	to, toErr := f.copyOf(r.URL.Query().Get("version"))
	if err := cmp.Or(fromErr, toErr); err != nil {
		return nil, err
	}
	var patch strings.Builder
	var unshown []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(from.names, to.names)))) {
		before, beforeErr := from.read(name)
		after, afterErr := to.read(name)
		if err := cmp.Or(beforeErr, afterErr); err != nil {
			return nil, err
		}
		switch {
		case before != nil && before.Cut, after != nil && after.Cut, patch.Len() > maxText:
			unshown = append(unshown, name)
		default:
			patch.WriteString(diffSkillFile(before, after))
		}
	}
	return struct {
		Text string `json:"text"`
		// NotCompared names the files that are too large, or that came after a diff that was.
		NotCompared []string `json:"notCompared,omitempty"`
	}{to.secrets.Mask(from.secrets.Mask(patch.String())), unshown}, nil
}

// diffSkillFile writes the diff of a file as git would. A side that lacks the file is nil.
func diffSkillFile(before, after *skillFile) string {
	before, after = cmp.Or(before, &skillFile{}), cmp.Or(after, &skillFile{})
	header := gitHeader(before.Name, after.Name)
	sameText, inBoth := before.Text == after.Text, before.Name == after.Name
	switch {
	case inBoth && after.executable && !before.executable:
		header += "new mode 100755\n"
	case inBoth && before.executable && !after.executable:
		header += "new mode 100644\n"
	case inBoth && sameText:
		return ""
	}
	if !sameText && (before.isBinary() || after.isBinary()) {
		return header + "Binary files differ\n"
	}
	return header + udiff.Unified(before.label("a/"), after.label("b/"), before.Text, after.Text)
}

func (f *skillFile) label(side string) string {
	if f.Name == "" {
		return "/dev/null"
	}
	return side + strings.ReplaceAll(f.Name, "\n", `\n`)
}
