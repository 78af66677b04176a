package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"

	"github.com/vernier-loops/vernier/internal/source"
)

// parseJSON reads JSON, with comments and trailing commas.
// The YAML parser cannot do that: it refuses surrogate pairs and accepts what is not JSON.
func (d *Document) parseJSON(format Format) (*Node, *source.Fault) {
	if hujson.Extra(d.Text + "\n").IsValid() {
		return nil, nil
	}
	standard, tooDeep := blankExtras(d.Text, format.MaxDepth)
	if tooDeep >= 0 {
		return nil, tooDeepAt(source.At(d.File, d.Text, tooDeep), format.MaxDepth)
	}
	if !json.Valid(standard) {
		return nil, jsonFault(d.File, d.Text)
	}
	return (&jsonTree{doc: d, text: string(standard), last: cursor{line: 1, col: 1}}).value(), nil
}

// Standardize returns text as standard JSON. Comments and trailing commas become spaces, so every offset holds.
// A fault's message begins with "not valid JSON", and quotes at most one character of the text.
func Standardize(file, text string) ([]byte, *source.Fault) {
	// This is the limit of encoding/json, which reads the result.
	const maxDepth = 10_000
	standard, tooDeep := blankExtras(text, maxDepth)
	if tooDeep >= 0 {
		return nil, source.At(file, text, tooDeep).
			Faultf("not valid JSON: it nests deeper than the limit of %d", maxDepth)
	}
	if !json.Valid(standard) {
		return nil, jsonFault(file, text)
	}
	return standard, nil
}

// DuplicateKey is the error of an object that has a key twice. Offset is in the second.
type DuplicateKey struct {
	Key    string
	Offset int
}

func (e *DuplicateKey) Error() string { return fmt.Sprintf("it has the key %.80q twice", e.Key) }

// Fields splits an object, which must be standard JSON. It refuses a key's second value,
// which would silently replace the first.
func Fields(raw []byte) (map[string]json.RawMessage, error) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return nil, errors.New("it is not a JSON object")
	}
	fields := map[string]json.RawMessage{}
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		key, _ := token.(string)
		if fields[key] != nil {
			return nil, &DuplicateKey{key, int(decoder.InputOffset()) - 1}
		}
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		fields[key] = value
	}
	return fields, nil
}

// jsonFault says why text is not JSON, even with comments and trailing commas.
func jsonFault(file, text string) *source.Fault {
	// The parser needs a line comment to end with a newline.
	ended := text + "\n"
	_, err := hujson.Parse([]byte(ended))
	if err == nil {
		return source.Pos{File: file}.Faultf("not valid JSON")
	}
	// It gives the position only in its message.
	line, column := 1, 1
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column)
	offset := 0
	for range line - 1 {
		offset += strings.IndexByte(ended[offset:], '\n') + 1
	}
	offset = min(offset+max(column-1, 0), len(strings.TrimRight(text, " \t\n")))
	cause := errors.Unwrap(err).Error()
	if strings.HasPrefix(cause, invalidLiteral) {
		// The rest quotes the text, which may be long or hold a password.
		cause = invalidLiteral
	}
	hint := jsonHint(text[offset:], cause)
	return source.At(file, text, offset).Faultf("not valid JSON: %s", cause).Hintf("%s", hint)
}

const (
	invalidLiteral = "invalid literal"
	fenceHint      = "remove the lines of the Markdown code fence"
)

// jsonHint guesses at the mistake from the text at which the parser stopped.
func jsonHint(rest, cause string) string {
	first, _ := utf8.DecodeRuneInString(rest)
	switch {
	case strings.HasPrefix(rest, "<<<<<<<"):
		return "resolve the merge conflict"
	case strings.HasPrefix(rest, "```"):
		return fenceHint
	case first == '#':
		return "a comment starts with //"
	case strings.ContainsRune("'“”‘’", first):
		return `text goes in plain double quotes: "..."`
	case strings.ContainsRune("\u00a0\u200b\ufeff", first):
		return "that is an invisible character, not a space; delete it"
	case strings.Contains(cause, "EOF"):
		return "a quote, a bracket or a comment is not closed"
	case strings.Contains(cause, "expecting ','"):
		return "is a comma missing before this?"
	case cause == invalidLiteral && first == '"':
		return `text stays on one line, and a backslash in it is written \\`
	case cause == invalidLiteral:
		return "keys and text go in double quotes"
	}
	return ""
}
