package skills

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// frontmatter is what vernier uses of a SKILL.md's header. Other keys, allowed-tools among them, mean nothing to it.
type frontmatter struct {
	name, description string
	metadata          map[string]string
	manual            bool
	warnings          []string
}

func isFence(line string) bool { return strings.TrimRight(line, " \t\n") == "---" }

// split parts a SKILL.md at its first two fences.
func split(text string) (head, body string, err error) {
	first, rest, _ := strings.Cut(text, "\n")
	if strings.HasPrefix(first, "---\r") {
		return "", "", errors.New("has lines that end in a lone CR; save it with LF or CRLF line ends")
	}
	if !isFence(first) {
		return "", "", errors.New("has no frontmatter: the first line must be ---, " +
			"followed by name, description and another ---")
	}
	end := 0
	for line := range strings.Lines(rest) {
		if isFence(line) {
			return rest[:end], rest[end+len(line):], nil
		}
		end += len(line)
	}
	return "", "", errors.New("the frontmatter has no closing --- line")
}

// parseFrontmatter never fails: agents load skills whose header is not quite YAML, so vernier does too.
func parseFrontmatter(head string) frontmatter {
	if f, ok := parsePlain(head); ok {
		return f
	}
	return parseYAML(head)
}

// parsePlain reads the usual header, one unsurprising `key: value` to a line, several times faster
// than the YAML parser. Where it says ok, it must agree with parseYAML.
func parsePlain(head string) (f frontmatter, ok bool) {
	for line := range strings.Lines(head) {
		key, value, found := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		value = strings.Trim(value, " ")
		if !found || !isKey(key) || value == "" || key == "metadata" ||
			strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsPrint(r) }) {
			return f, false
		}
		switch first, last := value[0], value[len(value)-1]; {
		case (first == '"' || first == '\'') && len(value) > 1 && last == first:
			value = value[1 : len(value)-1]
			if strings.IndexByte(value, first) >= 0 || strings.Contains(value, `\`) {
				return f, false
			}
		case strings.IndexByte("-?:,[]{}#&*!|>'\"%@`~", first) >= 0, last == ':', strings.EqualFold(value, "null"),
			strings.Contains(value, ": "), strings.Contains(value, " #"):
			return f, false
		}
		f.set(key, value)
	}
	return f, true
}

func isKey(key string) bool {
	return key != "" && len(key) <= maxName && !strings.ContainsFunc(key, func(r rune) bool {
		return r != '-' && r != '_' && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
	})
}

func (f *frontmatter) set(key, value string) {
	value = strings.TrimSpace(value)
	switch key {
	case "name":
		f.name = value
	case "description":
		f.description = value
	case "disable-model-invocation":
		f.manual = strings.EqualFold(value, "true") || strings.EqualFold(value, "yes")
	}
}

func parseYAML(head string) (f frontmatter) {
	lines := strings.Split(head, "\n")
	if f.take(lines, 0) {
		return f
	}
	// One bad entry must not cost the others, so each is read alone.
	for start := 0; start < len(lines); {
		end := start + 1
		for end < len(lines) && !startsEntry(lines[end]) {
			end++
		}
		if !f.take(lines[start:end], start) {
			f.takeAsText(lines[start:end], start)
		}
		start = end
	}
	return f
}

func startsEntry(line string) bool {
	key, rest, found := strings.Cut(line, ":")
	return found && isKey(key) && !strings.HasPrefix(rest, "//")
}

// take reads lines, which begin at the given index in the header, if they are a YAML mapping.
func (f *frontmatter) take(lines []string, offset int) bool {
	var doc yaml.Node
	if yaml.Unmarshal([]byte(strings.Join(lines, "\n")), &doc) != nil {
		return false
	}
	if len(doc.Content) == 0 {
		return true
	}
	if doc.Content[0].Kind != yaml.MappingNode {
		return false
	}
	pairs := doc.Content[0].Content
	// Only a key's last value counts, so repeating a key with a large alias multiplies no work.
	last := map[string]int{}
	for i := 0; i < len(pairs); i += 2 {
		last[pairs[i].Value] = i
	}
	for i := 0; i < len(pairs); i += 2 {
		key, value := pairs[i], pairs[i+1]
		if last[key.Value] != i {
			continue
		}
		if value.Alias != nil {
			value = value.Alias
		}
		// YAML counts more kinds of line end than we do.
		start, end := min(key.Line, len(lines))-1, len(lines)
		if i+2 < len(pairs) {
			end = max(min(pairs[i+2].Line-1, end), start+1)
		}
		isText := value.Kind == yaml.ScalarNode && (value.Style&yaml.TaggedStyle == 0 || value.Tag == "!!str")
		switch {
		case key.Value == "metadata":
			f.metadata = nil
			f.flatten("", value)
		case key.Value == "description" && !isText:
			f.takeAsText(lines[start:end], offset+start)
		case value.Tag == "!!null":
			f.set(key.Value, "")
		default:
			f.set(key.Value, value.Value)
		}
		if key.Value == "description" && isText && value.Style == 0 {
			f.warnOfComment(lines[start:end], offset+start)
		}
	}
	return true
}

func (f *frontmatter) warnOfComment(lines []string, offset int) {
	for i, line := range lines {
		line = strings.TrimSpace(line)
		if !strings.HasPrefix(line, "#") && (strings.Contains(line, " #") || strings.Contains(line, "\t#")) {
			f.warn(offset+i, `YAML ends the description at " #"; put it in quotes to keep the rest`)
			return
		}
	}
}

// takeAsText gives a key everything after its colon.
func (f *frontmatter) takeAsText(lines []string, offset int) {
	if !startsEntry(lines[0]) {
		f.warn(offset, "this is not `key: value`, and was skipped")
		return
	}
	key, value, _ := strings.Cut(strings.Join(lines, " "), ":")
	f.set(key, strings.Join(strings.Fields(value), " "))
	f.warn(offset, key+" is not valid YAML text, and was taken whole as typed; put it in quotes")
}

func (f *frontmatter) warn(index int, message string) {
	const most, firstLine = 10, 2
	if len(f.warnings) < most {
		f.warnings = append(f.warnings, fmt.Sprintf("line %d: %s", index+firstLine, message))
	}
}

// flatten keeps the text of metadata. It follows no alias and drops very long keys,
// so that its result cannot be much larger than its input.
func (f *frontmatter) flatten(path string, node *yaml.Node) {
	const longestKey = 256
	switch {
	case len(path) > longestKey:
	case node.Kind == yaml.MappingNode:
		for i := 0; i < len(node.Content); i += 2 {
			f.flatten(path+"."+node.Content[i].Value, node.Content[i+1])
		}
	case node.Kind == yaml.SequenceNode:
		for i, item := range node.Content {
			f.flatten(fmt.Sprintf("%s.%d", path, i), item)
		}
	case node.Kind == yaml.ScalarNode && path != "":
		if f.metadata == nil {
			f.metadata = map[string]string{}
		}
		f.metadata[path[1:]] = node.Value
	}
}
