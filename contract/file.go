package contract

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/source"
)

// maxFile bounds a file whose content is checked.
const maxFile = 16 << 20

// File is what a file must be like. The zero File asks only that it exists.
type File struct {
	// Contains holds texts that must all occur.
	Contains []string
	// Matches holds patterns that must all match.
	Matches []*regexp.Regexp
	// Headings holds Markdown headings, in any case. "Risks" may be at any level; "## Risks" names one.
	Headings []string
	// MaxLines is the most lines allowed, if it is not zero.
	MaxLines int
	// Schema, if set, is what the file must fit as JSON.
	Schema *Schema
}

// Check judges the file at path, which is absolute or relative to dir. The detail names all that is wrong.
func (f File) Check(dir, path string) (passed bool, detail string) {
	full := path
	if !filepath.IsAbs(path) {
		full = filepath.Join(dir, path)
	}
	info, err := os.Stat(full)
	switch {
	case path == "":
		return false, "the file's path is empty"
	case errors.Is(err, fs.ErrNotExist):
		return false, path + " does not exist"
	case err != nil:
		return false, err.Error()
	case !info.Mode().IsRegular():
		return false, path + " is not a regular file"
	case len(f.Contains)+len(f.Matches)+len(f.Headings)+f.MaxLines == 0 && f.Schema == nil:
		return true, ""
	}
	text, err := source.Read(full, maxFile)
	if err != nil {
		return false, err.Error()
	}
	if wrong := f.judge(text); len(wrong) > 0 {
		return false, path + " " + strings.Join(wrong, "; ")
	}
	return true, ""
}

func (f File) judge(text string) (wrong []string) {
	for _, want := range f.Contains {
		if !strings.Contains(text, strings.ReplaceAll(want, "\r\n", "\n")) {
			wrong = append(wrong, fmt.Sprintf("does not contain %q", want))
		}
	}
	for _, pattern := range f.Matches {
		if !pattern.MatchString(text) {
			wrong = append(wrong, fmt.Sprintf("does not match /%s/", strings.TrimPrefix(pattern.String(), "(?m)")))
		}
	}
	if len(f.Headings) > 0 {
		found := headings(text)
		for _, name := range f.Headings {
			want := atx(name)
			if want.level == 0 {
				want.title = strings.TrimSpace(name)
			}
			if !slices.ContainsFunc(found, func(h heading) bool {
				return strings.EqualFold(h.title, want.title) && (want.level == 0 || h.level == want.level)
			}) {
				wrong = append(wrong, fmt.Sprintf("has no heading %q", name))
			}
		}
	}
	if lines := strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1; f.MaxLines > 0 && lines > f.MaxLines {
		wrong = append(wrong, fmt.Sprintf("has %d lines, over the limit of %d", lines, f.MaxLines))
	}
	if f.Schema != nil {
		if _, err := f.Schema.Conform([]byte(text)); err != nil {
			wrong = append(wrong, "does not fit its schema: "+err.Error())
		}
	}
	return wrong
}

type heading struct {
	level int
	title string
}

// headings returns the Markdown headings of text, leaving out front matter and code.
func headings(text string) (found []heading) {
	if rest, ok := strings.CutPrefix(text, "---\n"); ok {
		if _, body, ok := strings.Cut(rest, "\n---\n"); ok {
			text = body
		}
	}
	fence, previous := "", ""
	for line := range strings.Lines(text) {
		bare, above := strings.TrimSpace(line), previous
		previous = ""
		switch {
		case fence != "":
			if strings.HasPrefix(bare, fence) && strings.Trim(bare, fence[:1]) == "" {
				fence = ""
			}
		case bare == "" || strings.HasPrefix(line, "    ") || line[0] == '\t':
		case strings.HasPrefix(bare, "~~~"),
			strings.HasPrefix(bare, "```") && !strings.Contains(strings.TrimLeft(bare, "`"), "`"):
			fence = bare[:len(bare)-len(strings.TrimLeft(bare, bare[:1]))]
		case atx(bare).level > 0:
			found = append(found, atx(bare))
		case above != "" && strings.Trim(bare, "=") == "":
			found = append(found, heading{1, above})
		case above != "" && strings.Trim(bare, "-") == "":
			found = append(found, heading{2, above})
		default:
			previous = bare
		}
	}
	return found
}

// atx reads a heading such as "## Title ##". The level is zero if the line is none.
func atx(line string) heading {
	title := strings.TrimLeft(line, "#")
	level := len(line) - len(title)
	if level == 0 || level > 6 || title == "" || title[0] != ' ' && title[0] != '\t' {
		return heading{}
	}
	if open := strings.TrimRight(title, "#"); strings.HasSuffix(open, " ") {
		title = open
	}
	return heading{level, strings.TrimSpace(title)}
}
