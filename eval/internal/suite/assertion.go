package suite

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/document"
)

// An assertion is graded by the judge, or else checked by code.
type assertion struct {
	label string
	// judged is all of the assertion as it was written, if the judge grades it.
	judged json.RawMessage

	// patterns are looked for in the answer, or in file. With none, the file must exist.
	patterns []string
	file     string
	// any says that one pattern is enough, and negated that none may match.
	any, negated bool
}

func statement(text string) assertion {
	raw, _ := document.Encode(text, "") // Text always has a JSON form.
	return assertion{label: text, judged: raw}
}

var (
	labelKeys   = []string{"text", "description", "criterion", "statement", "assertion", "label", "name", "id"}
	patternKeys = []string{"pattern", "regex", "patterns"}
	valueKeys   = []string{"value", "values", "substring", "substrings", "keywords"}

	// The words of a `type` that code can check, such as must_not, contains_any or fileExists.
	negativeWords = []string{"not", "no", "none", "never", "absent", "exclude", "excludes", "forbidden"}
	regexWords    = []string{"regex", "regexp", "pattern", "match", "matches"}
	literalWords  = []string{"contain", "contains", "icontains", "include", "includes", "substring", "keyword"}
	equalWords    = []string{"equal", "equals", "exact"}
	otherWords    = []string{
		"content", "must", "should", "does", "output", "response", "answer", "text", "present",
		"any", "all", "of", "file", "exist", "exists", "string",
	}
	answerNames = []string{"", "output", "response", "answer", "text", "stdout"}
)

// assertions reads a list, one assertion, or a map from names to assertions.
func (r *skillReader) assertions(n *document.Node) (all []assertion) {
	switch {
	case n == nil || n.Kind == yaml.ScalarNode && n.Value == "":
		return nil
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			all = append(all, r.assertion(item))
		}
		return all
	case n.Kind == yaml.ScalarNode || objectOf(n).take(slices.Concat(patternKeys, []string{"type", "text"})...) != nil:
		return []assertion{r.assertion(n)}
	}
	for name, value := range document.Pairs(n) {
		if value.Kind == yaml.MappingNode {
			all = append(all, r.assertion(value))
		} else {
			all = append(all, statement(name.Value+": "+asText(value)))
		}
	}
	return all
}

func (r *skillReader) assertion(n *document.Node) assertion {
	if n.Kind == yaml.ScalarNode && !document.IsNull(n) && strings.TrimSpace(n.Value) != "" {
		return statement(strings.TrimSpace(n.Value))
	}
	if n.Kind != yaml.MappingNode || len(n.Content) == 0 {
		r.Faultf(n, "an assertion must be text, or an object with a `text` or a `pattern`")
		return assertion{}
	}
	o := objectOf(n)
	label := cmp.Or(strings.TrimSpace(asText(o.take(labelKeys...))), asText(n))
	if a, ok := r.byCode(o); ok {
		o.skip(labelKeys...)
		r.warnOfUnread(o, "an assertion")
		a.label = label
		return a
	}
	return assertion{label: label, judged: document.AppendJSON(nil, n)}
}

// words splits a name such as not_contains or fileExists.
type words []string

func wordsOf(name string) words {
	var spaced strings.Builder
	last := ' '
	for _, c := range name {
		if unicode.IsUpper(c) && unicode.IsLower(last) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(c))
		last = c
	}
	return strings.FieldsFunc(spaced.String(), func(c rune) bool { return strings.ContainsRune(" _-.", c) })
}

func (w words) has(some ...string) bool {
	return slices.ContainsFunc(w, func(word string) bool { return slices.Contains(some, word) })
}

// byCode reads an assertion that code can check.
func (r *skillReader) byCode(o *object) (a assertion, ok bool) {
	name := asText(o.take("type", "kind"))
	kind, known := wordsOf(name), slices.Concat(negativeWords, regexWords, literalWords, equalWords, otherWords)
	patterns := o.take(patternKeys...)
	if slices.ContainsFunc(kind, func(word string) bool { return !slices.Contains(known, word) }) {
		if patterns != nil {
			r.warnf("an assertion of type %.80q has a pattern that code cannot check, so the judge grades it", name)
		}
		return a, false
	}
	isPattern, values := patterns != nil, patterns
	if !isPattern && len(kind) > 0 {
		values = o.take(valueKeys...)
	}
	// Under other types, `expected` is a sentence for the judge.
	expected := o.values["expected"]
	if values == nil && !isBool(expected) && kind.has(slices.Concat(regexWords, literalWords, equalWords)...) {
		values = o.take("expected")
	}
	if isBool(values) {
		return a, false
	}
	file := o.take("path", "file")
	// A `target` may also name a part of the transcript.
	target := asText(o.values["target"])
	isPath := kind.has("file") || strings.ContainsAny(target, "./")
	if file == nil && (isPath || slices.Contains(answerNames, target)) {
		file = o.take("target")
	}
	onlyExists := kind.has("file") && kind.has("exist", "exists", "present", "absent")
	if onlyExists && file == nil {
		file, values = values, nil
	}
	if !slices.Contains(answerNames, asText(file)) {
		a.file = asText(file)
	}
	if values == nil && !onlyExists || a.file == "" && kind.has("file") {
		if isPattern {
			r.warnf("an assertion of type %.80q names no `path`, so the judge grades it", name)
		}
		return a, false
	}
	if a.file != "" && !filepath.IsLocal(a.file) {
		r.Faultf(file, "the file %q lies outside the trial's files", a.file).Hintf("give a relative path with no `..`")
	}
	a.any = kind.has("any")
	a.negated = kind.has(negativeWords...) != isTrue(o.take("negate", "negated", "not", "invert"))
	if isBool(expected) {
		a.negated = a.negated == isTrue(o.take("expected"))
	}
	if values != nil {
		a.patterns = r.patterns(values, isPattern, kind, r.flags(o, kind))
	}
	return a, true
}

func isBool(n *document.Node) bool { return n != nil && n.Tag == "!!bool" }
func isTrue(n *document.Node) bool { return asText(n) == "true" }

// flags returns the RE2 flags of an assertion. As in a contract, ^ and $ match at every line.
func (r *skillReader) flags(o *object, kind words) string {
	flags := "m"
	insensitive := isTrue(o.take("ignore_case", "ignorecase", "case_insensitive", "caseinsensitive"))
	if asText(o.take("case_sensitive", "casesensitive")) == "false" || insensitive || kind.has("icontains") {
		flags += "i"
	}
	given := o.take("flags")
	if strings.Trim(asText(given), "imsgu") != "" {
		r.Faultf(given, "`flags` takes the letters i, m and s")
		return flags
	}
	// JavaScript's g and u change nothing here.
	return flags + strings.NewReplacer("g", "", "u", "").Replace(asText(given))
}

// patterns turns the values of an assertion into regular expressions.
func (r *skillReader) patterns(n *document.Node, isPattern bool, kind words, flags string) (patterns []string) {
	for _, item := range r.List(n, "pattern") {
		text := r.text(item, "pattern")
		pattern := regexp.QuoteMeta(text)
		_, err := regexp.Compile(text)
		saysLiteral := (kind.has(literalWords...) || kind.has("string")) && !kind.has("regex", "regexp", "pattern")
		switch {
		case text == "":
			r.Faultf(item, "an empty pattern matches every answer")
		case kind.has(equalWords...) && !isPattern:
			pattern = `\A\s*` + pattern + `\s*\z`
		case saysLiteral && !isPattern:
		case err != nil && (isPattern || kind.has(regexWords...)):
			r.Faultf(item, "the pattern cannot be checked: %v", err).
				Hintf(`the syntax is RE2, which has no lookaround or backreference; ` +
					`to forbid a text, add an assertion with "type": "must_not"`)
		case isPattern || kind.has(regexWords...):
			pattern = text
		case err == nil:
			// Some tools read such a value as text, and some as a pattern.
			pattern += "|" + text
		}
		patterns = append(patterns, "(?"+flags+")"+pattern)
	}
	if len(patterns) == 0 {
		r.Faultf(n, "an assertion needs something to look for")
	}
	return patterns
}
