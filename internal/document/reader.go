package document

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/suggest"
)

// Reader takes values from the tree of one document. Its methods take nil for a key that is absent.
// After a fault they return a zero value and go on, so that all faults are found at once.
type Reader struct {
	Doc *Document
	*Faults
	cursor cursor
}

// Faultf reports a fault at n, unless parsing has reported one there.
func (r *Reader) Faultf(n *Node, format string, args ...any) Reported {
	fault := r.Doc.Pos(n).Faultf(format, args...)
	if n.Tag != faultyTag {
		r.Fail(fault)
	}
	return Reported{fault}
}

// IsMap reports whether n is there and is a map. what names it in the fault.
func (r *Reader) IsMap(n *Node, what string) bool {
	if n != nil && n.Kind != yaml.MappingNode {
		r.Faultf(n, "%s must be a map of keys and values, but is %s", what, Describe(n))
	}
	return n != nil && n.Kind == yaml.MappingNode
}

// Only reports each key of n that is not known.
func (r *Reader) Only(n *Node, what string, known []string) {
	for key := range Pairs(n) {
		if !r.Full() && !slices.Contains(known, key.Value) {
			r.UnknownKey(key, what, known)
		}
	}
}

// UnknownKey reports a key, and suggests the known one that was meant.
func (r *Reader) UnknownKey(key *Node, what string, known []string) {
	r.Faultf(key, "unknown key %q in %s", Clip(key.Value, 60), what).
		Hintf("%s", suggest.Choices(key.Value, "the keys are", known))
}

// Needs reports each of the keys that n lacks. n is the value of the key `what`.
func (r *Reader) Needs(n *Node, what string, keys ...string) {
	for _, key := range keys {
		if Get(n, key) == nil {
			r.Faultf(n, "`%s` needs `%s`", what, key)
		}
	}
}

// IsText reports whether n is a scalar with a value. Any scalar is text, as it was written.
func (r *Reader) IsText(n *Node, key string) bool {
	switch {
	case n == nil || n.Tag == faultyTag:
	case IsNull(n):
		f := r.Faultf(n, "`%s` has no value", key)
		if comment := strings.TrimSpace(r.Comment(r.Passage(n))); comment != "" && n.Value == "" {
			f.Hintf("# starts a comment; if it is the value, put it in quotes: %s", Quote(comment))
		}
	case n.Kind != yaml.ScalarNode:
		f := r.Faultf(n, "`%s` must be text, but is %s", key, Describe(n))
		if !r.Doc.IsJSON {
			f.Hintf(`put it in quotes if it starts with [ or {, or holds ": "`)
		}
	default:
		return true
	}
	return false
}

// Text reads text that may not be blank.
func (r *Reader) Text(n *Node, key string) string {
	if !r.IsText(n, key) {
		return ""
	}
	if strings.TrimSpace(n.Value) == "" {
		r.Faultf(n, "`%s` is empty", key)
		return ""
	}
	return n.Value
}

// List returns the items of a list. A lone scalar stands for a list of one.
func (r *Reader) List(n *Node, key string) []*Node {
	switch {
	case n == nil:
		return nil
	case n.Kind == yaml.SequenceNode:
		return n.Content
	case n.Kind == yaml.MappingNode:
		r.Faultf(n, "`%s` must be a list, but is a map", key)
		return nil
	}
	return []*Node{n}
}

// Flag reads true or false.
func (r *Reader) Flag(n *Node, key string) bool {
	if n != nil && n.Tag != "!!bool" {
		f := r.Faultf(n, "`%s` must be true or false, but is %s", key, Describe(n))
		if n.Value == "true" || n.Value == "false" {
			f.Hintf("remove the quotes")
		}
	}
	return n != nil && strings.EqualFold(n.Value, "true")
}

// OneOf reads one of the options. The first is the default.
func (r *Reader) OneOf(n *Node, key string, options ...string) string {
	text := r.Text(n, key)
	if slices.Contains(options, text) {
		return text
	}
	if text != "" {
		r.Faultf(n, "`%s` must be %s, but is %s", key, strings.Join(options, " or "), Describe(n)).
			Hintf("%s", suggest.DidYouMean(text, options))
	}
	return options[0]
}

// Number reads a number above zero, in decimal whatever its leading zeros.
func (r *Reader) Number(n *Node, key string) float64 { return r.number(n, key, false) }

// Count reads a whole number above zero.
func (r *Reader) Count(n *Node, key string) int { return int(r.number(n, key, true)) }

func (r *Reader) number(n *Node, key string, whole bool) float64 {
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
	fault := r.Faultf(n, "`%s` must be %s, but is %s", key, want, Describe(n))
	if err == nil && n.Style != 0 {
		fault.Hintf("remove the quotes")
	}
	return 0
}

// Duration reads a length of time above zero.
func (r *Reader) Duration(n *Node, key string) time.Duration {
	if n == nil {
		return 0
	}
	d, err := time.ParseDuration(n.Value)
	if err != nil || d <= 0 {
		r.Faultf(n, "`%s` must be a length of time above zero, but is %s", key, Describe(n)).
			Hintf("write a number and a unit, such as 90s, 30m or 1h30m")
		return 0
	}
	return d
}
