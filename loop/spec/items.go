package spec

import (
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/language"
)

// items reads the `in` of an each: an expression, or a list that is written out.
func (r *reader) items(n *document.Node, at site) *Expr {
	if n == nil || n.Kind != yaml.SequenceNode {
		return r.expr(n, "in", collection, at)
	}
	for _, item := range n.Content {
		looksLikeExpression := strings.HasPrefix(item.Value, "input.") || strings.HasPrefix(item.Value, "steps.")
		if r.vetting() && item.Style == 0 && looksLikeExpression {
			r.Faultf(item, "a YAML list under `in` holds plain values, so this would be text").
				Hintf("put the whole list in quotes to make it an expression, or this item to keep it as text")
		}
	}
	code := document.AppendJSON(nil, r.asWritten(n))
	for range document.Consume(n) { // The nodes make room for the values.
	}
	value, err := contract.Decode(code)
	if err != nil {
		r.Faultf(n, "`in`: %v", err)
		return nil
	}
	if r.vetting() && strings.Contains(string(code), "${{") {
		r.Faultf(n, "a YAML list under `in` holds plain values, without ${{ }}").
			Hintf(`write an expression in quotes, such as "[input.a, input.b]"`)
	}
	list, _ := value.([]any)
	return &Expr{code: string(code), from: r.Passage(n), list: list, nature: listOf(commonNature(list))}
}

// asWritten returns the list with text in place of each number that would not be written back the same,
// such as 3.10. The numbers at the same key of the other items become text too, so that all have one type.
func (r *reader) asWritten(list *document.Node) *document.Node {
	if rules := r.bundle.Language; !rules.Has(language.ItemsAsWritten) || rules.NumericItems {
		return list
	}
	asText := map[string]bool{}
	findChanging(list, "", asText)
	if len(asText) == 0 {
		return list
	}
	r.itemsAsText = true
	return withText(list, "", asText)
}

// keysOf adds to the keys that lead to a list or a map the one that leads to its content at i.
func keysOf(keys string, n *document.Node, i int) string {
	if n.Kind == yaml.SequenceNode {
		return keys + "[]"
	}
	return keys + "." + n.Content[i-i%2].Value
}

// findChanging notes the keys that lead to each number that would not be written back the same.
func findChanging(n *document.Node, keys string, found map[string]bool) {
	if !found[keys] && document.IsNumber(n) && changesAsNumber(n) {
		found[keys] = true
	}
	for i, inner := range n.Content {
		if n.Kind == yaml.SequenceNode || i%2 == 1 {
			findChanging(inner, keysOf(keys, n, i), found)
		}
	}
}

// withText copies a tree, whose nodes an alias may share, with text in place of the numbers at some keys.
func withText(n *document.Node, keys string, asText map[string]bool) *document.Node {
	out := *n
	if asText[keys] && document.IsNumber(n) {
		out.Tag = "!!str"
	}
	out.Content = make([]*document.Node, len(n.Content))
	for i, inner := range document.Consume(n) {
		out.Content[i] = inner
		if n.Kind == yaml.SequenceNode || i%2 == 1 {
			out.Content[i] = withText(inner, keysOf(keys, &out, i), asText)
		}
	}
	return &out
}

func changesAsNumber(n *document.Node) bool {
	if whole, err := strconv.Atoi(n.Value); err == nil {
		return strconv.Itoa(whole) != n.Value
	}
	value, err := contract.Decode([]byte(n.Value))
	if err != nil {
		return true
	}
	text, _ := document.Encode(value, "") // It was just decoded.
	return string(text) != n.Value
}
