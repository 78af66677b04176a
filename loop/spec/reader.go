package spec

import (
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/expr-lang/expr/checker/nature"
	"github.com/expr-lang/expr/conf"
	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/internal/suggest"
)

// reader turns the tree of one loop file into a Loop. Its methods take nil for an absent key,
// and after a fault return a zero value and go on, so that all faults are found at once.
type reader struct {
	*loading
	name   string
	doc    *document
	cursor cursor

	input  nature.Nature
	draft  bool
	places map[string]*place
	clock  int
	size   int
	depth  int
	// later holds the checks that need every step to be known, in the order in which they must run.
	later  []func()
	config *conf.Config
}

func (s *loading) reader(name, text string) *reader {
	return &reader{loading: s, name: name, doc: newDocument(s.show(name), text), places: map[string]*place{}}
}

// reported is a fault that is already on record, and can still be given a hint.
type reported struct{ fault *source.Fault }

func (r reported) Hintf(format string, args ...any) { _ = r.fault.Hintf(format, args...) }

// faultf reports a fault at n, unless n already has one.
func (r *reader) faultf(n *yaml.Node, format string, args ...any) reported {
	f := r.doc.pos(n).Faultf(format, args...)
	if n.Tag != spoilt {
		r.fail(f)
	}
	return reported{f}
}

// beside resolves a path that this file names.
func (r *reader) beside(ref string) string {
	if path.IsAbs(ref) {
		return path.Clean(ref)
	}
	return path.Join(path.Dir(r.name), ref)
}

func describe(n *yaml.Node) string {
	switch {
	case n.Kind == yaml.MappingNode:
		return "a map"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case isNull(n):
		return "empty"
	}
	return strconv.Quote(clip(n.Value, 60))
}

func (r *reader) isMap(n *yaml.Node, what string) bool {
	if n != nil && n.Kind != yaml.MappingNode {
		r.faultf(n, "%s must be a map of keys and values, but is %s", what, describe(n))
	}
	return n != nil && n.Kind == yaml.MappingNode
}

// only reports each key of n that is not known.
func (r *reader) only(n *yaml.Node, what string, known []string) {
	for key := range pairs(n) {
		if !r.full() && !slices.Contains(known, key.Value) {
			r.unknownKey(key, what, known)
		}
	}
}

func (r *reader) unknownKey(key *yaml.Node, what string, known []string) {
	r.faultf(
		key, "unknown key %q in %s", clip(key.Value, 60), what,
	).Hintf(
		"%s",
		choices(key.Value, "the keys are", known),
	)
}

// choices suggests the nearest name, or else lists the names.
func choices(word, lead string, names []string) string {
	if hint := suggest.DidYouMean(word, names); hint != "" || len(names) == 0 {
		return hint
	}
	if len(names) > 24 {
		names = append(names[:24:24], "…")
	}
	return lead + " " + strings.Join(names, ", ")
}

// isText reports whether n is a scalar with a value. Any scalar is text, as it was written.
func (r *reader) isText(n *yaml.Node, key string) bool {
	switch {
	case n == nil || n.Tag == spoilt:
	case isNull(n):
		f := r.faultf(n, "`%s` has no value", key)
		if comment := strings.TrimSpace(passage{r.doc, n}.comment(&r.cursor)); comment != "" && n.Value == "" {
			f.Hintf("# starts a comment; if it is the value, put it in quotes: %s", quote(comment))
		}
	case n.Kind != yaml.ScalarNode:
		f := r.faultf(n, "`%s` must be text, but is %s", key, describe(n))
		if !r.doc.json {
			f.Hintf(`put it in quotes if it starts with [ or {, or holds ": "`)
		}
	default:
		return true
	}
	return false
}

func (r *reader) text(n *yaml.Node, key string) string {
	if !r.isText(n, key) {
		return ""
	}
	if strings.TrimSpace(n.Value) == "" {
		r.faultf(n, "`%s` is empty", key)
		return ""
	}
	return n.Value
}

// fixed reads text that is needed before the run, and so cannot hold an expression.
func (r *reader) fixed(n *yaml.Node, key string) string {
	text := r.text(n, key)
	if strings.Contains(text, "${{") {
		r.faultf(n, "`%s` is fixed when the loop is loaded, so it cannot hold ${{ }}", key)
		return ""
	}
	return text
}

// list returns the items of a list. A lone text stands for a list of one.
func (r *reader) list(n *yaml.Node, key string) []*yaml.Node {
	switch {
	case n == nil:
		return nil
	case n.Kind == yaml.SequenceNode:
		return n.Content
	case n.Kind == yaml.MappingNode:
		r.faultf(n, "`%s` must be a list, but is a map", key)
		return nil
	}
	return []*yaml.Node{n}
}

func (r *reader) flag(n *yaml.Node, key string) bool {
	if n != nil && n.Tag != "!!bool" {
		f := r.faultf(n, "`%s` must be true or false, but is %s", key, describe(n))
		if n.Value == "true" || n.Value == "false" {
			f.Hintf("remove the quotes")
		}
	}
	return n != nil && strings.EqualFold(n.Value, "true")
}

func (r *reader) oneOf(n *yaml.Node, key string, options ...string) string {
	text := r.text(n, key)
	if slices.Contains(options, text) {
		return text
	}
	if text != "" {
		r.faultf(
			n, "`%s` must be %s, but is %s", key, strings.Join(options, " or "), describe(n),
		).Hintf(
			"%s",
			suggest.DidYouMean(text, options),
		)
	}
	return options[0]
}

// number reads a number above zero, in decimal whatever its leading zeros.
func (r *reader) number(n *yaml.Node, key string, whole bool) float64 {
	if n == nil {
		return 0
	}
	f, err := strconv.ParseFloat(strings.ReplaceAll(n.Value, "_", ""), 64)
	isNumber := err == nil && (n.Tag == "!!int" || n.Tag == "!!float")
	if isNumber && f > 0 && f <= 1<<53 && (!whole || f == math.Trunc(f)) {
		return f
	}
	want := "a number above 0"
	if whole {
		want = "a whole number, 1 or more"
	}
	fault := r.faultf(n, "`%s` must be %s, but is %s", key, want, describe(n))
	if err == nil && n.Style != 0 {
		fault.Hintf("remove the quotes")
	}
	return 0
}

func (r *reader) count(n *yaml.Node, key string) int { return int(r.number(n, key, true)) }

func (r *reader) duration(n *yaml.Node, key string) time.Duration {
	if n == nil {
		return 0
	}
	d, err := time.ParseDuration(n.Value)
	if err != nil || d <= 0 {
		r.faultf(
			n, "`%s` must be a length of time above zero, but is %s", key, describe(n),
		).Hintf(
			"write a number and a unit, such as 90s, 30m or 1h30m",
		)
		return 0
	}
	return d
}

// idFault says what is wrong with the id of a loop or a step. Ids become parts of file names.
func idFault(id string) string {
	const most = 100
	switch {
	case id == "" || strings.ContainsFunc(id, func(c rune) bool { return !isWord(c) && c != '-' }):
		return "may hold only letters, digits, _ and -"
	case len(id) > most:
		return fmt.Sprintf("has %d characters, over the limit of %d", len(id), most)
	}
	return ""
}

func isWord(c rune) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '_'
}

func isIdentifier(name string) bool {
	return name != "" && (name[0] < '0' || name[0] > '9') &&
		!strings.ContainsFunc(name, func(c rune) bool { return !isWord(c) })
}
