package document

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/source"
)

func (d *Document) parseYAML(format Format) (*Node, *source.Fault) {
	docs, err := decodeYAML(d.Text)
	switch {
	case len(docs) > 0 && format.Lenient:
	case err != nil:
		return nil, d.yamlFault(err, format)
	case len(docs) == 0:
		return nil, nil
	case len(docs) > 1:
		return nil, d.Pos(fromYAML(docs[1], map[*yaml.Node]*Node{})).Faultf("a second YAML document starts here").
			Hintf("a file holds one; remove the `---` line or move this to its own file")
	}
	return fromYAML(docs[0], map[*yaml.Node]*Node{}), nil
}

// fromYAML converts the library's tree, and takes it apart to free its memory.
// The content of an alias is the node that it names.
func fromYAML(y *yaml.Node, anchors map[*yaml.Node]*Node) *Node {
	n := &Node{Kind: y.Kind, Style: y.Style, Tag: y.Tag, Value: y.Value, Line: y.Line, column: int32(y.Column)}
	if y.Kind == yaml.AliasNode {
		n.Content = []*Node{anchors[y.Alias]}
		return n
	}
	if y.Anchor != "" {
		anchors[y], n.anchored = n, true
	}
	n.Content = make([]*Node, len(y.Content))
	for i, inner := range y.Content {
		y.Content[i] = nil
		n.Content[i] = fromYAML(inner, anchors)
	}
	return n
}

// decodeYAML returns the first documents that are not empty, two at most.
func decodeYAML(text string) (docs []*yaml.Node, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for len(docs) < 2 {
		var doc yaml.Node
		err := decoder.Decode(&doc)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return docs, err
		}
		if len(doc.Content) > 0 && (doc.Content[0].Kind != yaml.ScalarNode || doc.Content[0].Tag != "!!null") {
			docs = append(docs, doc.Content[0])
		}
	}
	return docs, nil
}

// yamlFault explains an error of the YAML parser, which names no column and often
// only the line on which the enclosing block starts.
func (d *Document) yamlFault(err error, format Format) *source.Fault {
	line := 1
	_, _ = fmt.Sscanf(err.Error(), "yaml: line %d:", &line)
	cause := strings.TrimPrefix(strings.TrimPrefix(err.Error(), "yaml: "), fmt.Sprintf("line %d: ", line))
	if strings.Contains(cause, "exceeded max depth") {
		return tooDeepAt(source.Pos{File: d.File, Line: line}, format.MaxDepth)
	}
	line = min(line, len(d.lines))
	if len(d.Text) <= 256<<10 {
		// The mistake is on the first line with which the text fails in the same way.
		from := max(line-1, 1)
		line = from + sort.Search(len(d.lines)-from, func(i int) bool {
			_, shorter := decodeYAML(d.Text[:d.lines[from+i]])
			return shorter != nil && shorter.Error() == err.Error()
		})
	}
	// A key with no real space after it is read as text, which fails on its own line or on the next.
	for n := max(line-1, 1); n <= line; n++ {
		if colon := strings.Index(d.line(n), ":\u00a0"); colon >= 0 {
			return d.within(n, colon+1).Faultf("a no-break space follows this colon").Hintf("replace it with a space")
		}
	}
	// A list or map in brackets fails from its first line on, so the mistake may come later.
	inBrackets := strings.Contains(cause, "expected ','")
	last := line
	if inBrackets {
		last = min(line+40, len(d.lines))
	}
	for n := line; n <= last; n++ {
		if f := d.diagnose(n, inBrackets); f != nil {
			return f
		}
	}
	text := d.line(line)
	f := d.within(line, len(text)-len(strings.TrimLeft(text, " "))).Faultf("not valid YAML: %s", cause)
	switch {
	case inBrackets:
		return f.Hintf("close the bracket, and put text that holds any of , [ ] { } ? in quotes")
	case strings.Contains(cause, "end of stream"):
		return f.Hintf("a quote is not closed")
	case strings.Contains(cause, "escape"):
		return f.Hintf("a backslash starts an escape in double quotes; use single quotes")
	case strings.Contains(cause, "control characters"):
		return f.Hintf("remove the control character")
	}
	return f.Hintf("check the indentation: the keys of one map line up, and so do the dashes of one list")
}

// within returns the position of an offset in a line.
func (d *Document) within(line, offset int) source.Pos {
	text := d.line(line)
	return source.Pos{File: d.File, Line: line, Col: utf8.RuneCountInString(text[:offset]) + 1, Snippet: text}
}

const reservedStart = "YAML gives a leading %q a meaning of its own"

// diagnose looks on one line for the common mistakes.
func (d *Document) diagnose(line int, inBrackets bool) *source.Fault {
	text := d.line(line)
	indent := text[:len(text)-len(strings.TrimLeft(text, " \t-"))]
	if tab := strings.IndexByte(indent, '\t'); tab >= 0 && !inBrackets {
		return d.within(line, tab).Faultf("a tab indents this line").Hintf("YAML is indented with spaces only")
	}
	if strings.HasPrefix(text, "```") {
		return d.within(line, 0).Faultf("not valid YAML: this line starts with ```").Hintf(fenceHint)
	}
	start := len(regexp.MustCompile(`^\s*(- +)*([\w$-]+: +)?`).FindString(text))
	value := strings.TrimSpace(text[start:])
	if value == "" {
		return nil
	}
	first, last := value[:1], value[len(value)-1:]
	opensBracket, opensQuote := strings.Contains("[{", first), strings.Contains(`"'`, first)
	if inBrackets || opensBracket && strings.Contains("]}", last) {
		if f := d.diagnoseItems(line, start); f != nil || inBrackets {
			return f
		}
	}
	if _, err := decodeYAML("key: " + value); err == nil {
		return nil
	}
	colon := strings.Index(value+" ", ": ")
	switch {
	case strings.Contains("!*&@`%|>", first):
		return d.needsQuotes(line, start, value, fmt.Sprintf(reservedStart, first))
	case opensBracket, opensQuote && strings.Contains(value[1:max(len(value)-1, 1)], first):
		why := fmt.Sprintf("YAML ends a value that starts with %s where that closes, and more text follows", first)
		return d.needsQuotes(line, start, value, why)
	case !opensQuote && colon >= 0 && strings.Contains(text[:start], ":"):
		return d.needsQuotes(line, start+colon, value, `YAML reads ": " in unquoted text as the end of a key`)
	}
	return nil
}

// diagnoseItems looks at each item with no quotes in the brackets of one line, from an offset on.
func (d *Document) diagnoseItems(line, start int) *source.Fault {
	const (
		quotedOrKey = `"(?:[^"\\]|\\.)*"|'[^']*'|[\w$-]+: `
		bracketed   = `\$\{\{.*?\}\}|\w\[\]`
		unquoted    = `(?:` + bracketed + `|[^\s,\[\]{}"'])(?:` + bracketed + `|[^,\[\]{}])*`
	)
	text := d.line(line)[start:]
	for _, m := range regexp.MustCompile(quotedOrKey+`|(`+unquoted+`)`).FindAllStringSubmatchIndex(text, 1000) {
		if m[2] < 0 {
			continue
		}
		at, item := start+m[2], strings.TrimSpace(text[m[2]:m[3]])
		switch {
		case strings.Contains(item, "${{"):
			return d.needsQuotes(line, at, item, "inside [ ] or { }, YAML takes the braces of ${{ }} for its own")
		case strings.Contains(item, "[]"):
			return d.needsQuotes(line, at, item, "inside [ ] or { }, YAML takes [] for a list of its own")
		case strings.IndexAny(item, "!*&@`%") == 0:
			return d.needsQuotes(line, at, item, fmt.Sprintf(reservedStart, item[:1]))
		}
	}
	return nil
}

func (d *Document) needsQuotes(line, offset int, text, why string) *source.Fault {
	return d.within(line, offset).Faultf("%s", why).Hintf("put it in quotes: %s", Quote(Clip(text, 400)))
}
