package spec

import (
	"slices"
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
	numbers := map[string][]*document.Node{}
	list = copyNumbers(list, "", numbers)
	for _, sameKey := range numbers {
		if !slices.ContainsFunc(sameKey, changesAsNumber) {
			continue
		}
		r.itemsAsText = true
		for _, n := range sameKey {
			n.Tag = "!!str"
		}
	}
	return list
}

// copyNumbers copies a tree, whose nodes an alias may share, and notes each copied number by the keys that lead to it.
func copyNumbers(n *document.Node, keys string, numbers map[string][]*document.Node) *document.Node {
	out := *n
	if document.IsNumber(n) {
		numbers[keys] = append(numbers[keys], &out)
	}
	out.Content = slices.Clone(n.Content)
	for i, inner := range n.Content {
		switch {
		case n.Kind == yaml.SequenceNode:
			out.Content[i] = copyNumbers(inner, keys+"[]", numbers)
		case i%2 == 1:
			out.Content[i] = copyNumbers(inner, keys+"."+n.Content[i-1].Value, numbers)
		}
	}
	return &out
}

func changesAsNumber(n *document.Node) bool {
	value, err := contract.Decode([]byte(n.Value))
	if err != nil {
		return true
	}
	text, _ := document.Encode(value, "") // It was just decoded.
	return string(text) != n.Value
}
