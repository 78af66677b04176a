package spec

import (
	"fmt"
	"regexp"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/vernier-loops/vernier/internal/source"
)

// syntaxFault explains an error of the YAML parser, which names no column and often
// only the line on which the enclosing block starts.
func (d *document) syntaxFault(err error) *source.Fault {
	line := 1
	_, _ = fmt.Sscanf(err.Error(), "yaml: line %d:", &line)
	cause := strings.TrimPrefix(strings.TrimPrefix(err.Error(), "yaml: "), fmt.Sprintf("line %d: ", line))
	if strings.Contains(cause, "exceeded max depth") {
		return source.Pos{
			File: d.file,
			Line: line,
		}.Faultf("lists and maps nest deeper than the limit of %d",
			maxNesting)
	}
	line = min(line, len(d.lines))
	if len(d.text) <= 256<<10 {
		// The culprit is the first line with which the text fails in the same way.
		from := max(line-1, 1)
		line = from + sort.Search(len(d.lines)-from, func(i int) bool {
			_, shorter := decodeYAML(d.text[:d.lines[from+i]])
			return shorter != nil && shorter.Error() == err.Error()
		})
	}
	// A list or map in brackets fails from its first line on, so the culprit may come later.
	inFlow := strings.Contains(cause, "expected ','")
	for n := line; n == line || inFlow && n <= min(line+40, len(d.lines)); n++ {
		if f := d.diagnose(n, inFlow); f != nil {
			return f
		}
	}
	text := d.line(line)
	f := d.within(line, len(text)-len(strings.TrimLeft(text, " "))).Faultf("not valid YAML: %s", cause)
	switch {
	case inFlow:
		return f.Hintf("close the bracket, and put text that holds any of , [ ] { } ? in quotes")
	case strings.Contains(cause, "end of stream"):
		return f.Hintf("a quote is not closed")
	case strings.Contains(cause, "escape"):
		return f.Hintf("a backslash starts an escape in double quotes; use single quotes")
	case strings.Contains(cause, "control characters"):
		return f.Hintf("remove the control character")
	}
	return f.Hintf("check the indentation: the keys of one step line up, and so do the dashes of one list")
}

func (d *document) within(line, offset int) source.Pos {
	text := d.line(line)
	return source.Pos{File: d.file, Line: line, Col: utf8.RuneCountInString(text[:offset]) + 1, Snippet: text}
}

// diagnose looks on one line for the mistakes that are common in loop files.
func (d *document) diagnose(line int, inFlow bool) *source.Fault {
	text := d.line(line)
	if tab := strings.IndexByte(text[:len(text)-len(strings.TrimLeft(text, " \t-"))], '\t'); tab >= 0 && !inFlow {
		return d.within(line, tab).Faultf("a tab indents this line").Hintf("YAML is indented with spaces only")
	}
	start := len(regexp.MustCompile(`^\s*(- +)*([\w$-]+: +)?`).FindString(text))
	value := strings.TrimSpace(text[start:])
	if value == "" {
		return nil
	}
	needsQuotes := func(at int, item, why string) *source.Fault {
		return d.within(line, at).Faultf("%s", why).Hintf("put it in quotes: %s", quote(clip(item, 400)))
	}
	if inFlow || strings.IndexAny(value, "[{") == 0 && strings.ContainsAny(value[len(value)-1:], "]}") {
		items := regexp.MustCompile(
			`"(?:[^"\\]|\\.)*"|'[^']*'|[\w$-]+: |((?:\$\{\{.*?\}\}|\w\[\]|[^\s,\[\]{}"'])(?:\$\{\{.*?\}\}|\w\[\]|[^,\[\]{}])*)`,
		)
		for _, m := range items.FindAllStringSubmatchIndex(text[start:], 1000) {
			if m[2] < 0 {
				continue
			}
			at, item := start+m[2], strings.TrimSpace(text[start+m[2]:start+m[3]])
			switch {
			case strings.Contains(item, "${{"):
				return needsQuotes(at, item, "inside [ ] or { }, YAML takes the braces of ${{ }} for its own")
			case strings.Contains(item, "[]"):
				return needsQuotes(at, item, "inside [ ] or { }, YAML takes [] for a list of its own")
			case strings.IndexAny(item, "!*&@`%") == 0:
				return needsQuotes(at, item, fmt.Sprintf("YAML gives a leading %q a meaning of its own", item[:1]))
			}
		}
		if inFlow {
			return nil
		}
	}
	if _, err := decodeYAML("key: " + value); err == nil {
		return nil
	}
	switch {
	case strings.IndexAny(value, "!*&@`%|>") == 0:
		return needsQuotes(start, value, fmt.Sprintf("YAML gives a leading %q a meaning of its own", value[:1]))
	case strings.IndexAny(value, "[{") == 0,
		strings.IndexAny(value, `"'`) == 0 && strings.Contains(value[1:max(len(value)-1, 1)], value[:1]):
		return needsQuotes(start, value,
			fmt.Sprintf("YAML ends a value that starts with %s where that closes, and more text follows", value[:1]))
	case strings.IndexAny(value, `"'`) != 0 && strings.Contains(value+" ", ": ") && strings.Contains(text[:start], ":"):
		return needsQuotes(start+strings.Index(value+" ", ": "), value,
			`YAML reads ": " in unquoted text as the end of a key`)
	}
	return nil
}
