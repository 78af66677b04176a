package contract

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vernier-loops/vernier/internal/abandon"
)

// Extract finds the JSON in an answer, which may be bare, in a code fence or in prose, and conforms it.
//
// Of several values it takes the last that has a field of the schema, preferring one that stands on
// its own lines or ends the answer. It judges only that one: an earlier draft or a quoted example
// never passes for a final answer that is wrong, or that is only nearly JSON, as {passed: false} is.
func (s *Schema) Extract(text string) (json.RawMessage, error) {
	return abandon.OnDone(s.context(), func() (json.RawMessage, error) { return s.extract(text) })
}

func (s *Schema) extract(text string) (json.RawMessage, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
	if text == "" {
		return nil, errors.New("the answer is empty, but must be JSON")
	}
	if json.Valid([]byte(text)) {
		return s.Conform([]byte(text))
	}
	types, fields := typesOf(s.root()), properties(s.root())
	allows := func(name string) bool { return len(types) == 0 || slices.Contains(types, name) }
	isField := func(name string) bool { return fields[name] != nil }
	best, after, bestRank := "", "", noValue
	for c := range candidates(text, isField) {
		value, rank := text[c.start:c.end], inSentence
		switch {
		case value[0] == '[' && !allows("array"), value[0] == '{' && !allows("object"):
			rank = wrongType
		case len(fields) > 0 && !c.mentions(text, isField):
			rank = noField
		case c.end == len(text) || c.standsAlone(text):
			rank = alone
		}
		if rank >= bestRank {
			best, after, bestRank = value, text[c.end:], rank
		}
	}
	if fenced := lastFence(text); bestRank <= wrongType && json.Valid([]byte(fenced)) {
		best = fenced
	}
	if best == "" {
		return nil, errors.New("the answer holds no JSON")
	}
	raw, err := s.Conform([]byte(best))
	if err != nil {
		return nil, err
	}
	if line := contradiction(raw, after); line != "" {
		return nil, fmt.Errorf("after its JSON the answer says %q; end it with one JSON value", clip(line))
	}
	return raw, nil
}

// How likely a value in prose is to be the answer, from least to most.
const (
	noValue = iota
	wrongType
	noField
	inSentence
	alone
)

// contradiction returns a line of text, such as `passed: false`, that gives a field of the object another
// value, or "". Only booleans and numbers are compared, as prose may well put a text in other words.
func contradiction(object json.RawMessage, text string) string {
	const marks = " \t\r\n-*`\"',.;"
	var fields map[string]any
	if json.Unmarshal(object, &fields) != nil {
		return ""
	}
	for line := range strings.Lines(text) {
		name, written, found := strings.Cut(line, ":")
		if !found {
			continue
		}
		written = strings.ToLower(strings.Trim(written, strings.ReplaceAll(marks, "-", "")))
		switch field := fields[strings.Trim(name, marks)].(type) {
		case bool:
			if written == strconv.FormatBool(!field) {
				return strings.TrimSpace(line)
			}
		case float64:
			if number, err := strconv.ParseFloat(written, 64); err == nil && number != field {
				return strings.TrimSpace(line)
			}
		}
	}
	return ""
}

// lastFence returns what the last code fence holds. Only there can a lone string or number be told from prose.
func lastFence(text string) string {
	text = text[:max(strings.LastIndex(text, "```"), 0)]
	open := strings.LastIndex(text, "```")
	if open < 0 {
		return ""
	}
	_, body, _ := strings.Cut(text[open:], "\n")
	return strings.TrimSpace(body)
}
