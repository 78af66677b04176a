package web

import (
	"bufio"
	"html"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	gfm "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	goldhtml "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
)

// Past any of these limits, the page shows a text as it was written.
const (
	maxMarkdown  = 256 << 10
	maxNesting   = 40
	maxParseWork = 100_000_000
)

// node is a piece of parsed Markdown: a text, or an element with its children.
// The page builds its elements from these, so that it never parses markup.
type node struct {
	Text string `json:"text,omitempty"`
	// Kind is one of MARKDOWN_ELEMENTS in assets/markdown.js. A plain text has none.
	Kind string `json:"kind,omitempty"`
	// URL is the target of a link or an image, and Follow says that it is safe to make a link of it.
	URL    string `json:"url,omitempty"`
	Follow bool   `json:"follow,omitempty"`
	// Number is a heading's level, or the first number of a list.
	Number   int    `json:"number,omitempty"`
	Align    string `json:"align,omitempty"`
	Children []node `json:"children,omitempty"`
}

var markdownParser = sync.OnceValue(func() parser.Parser {
	return goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser()
})

// parseMarkdown returns the tree that the page's `markdown` draws. It is nil for a text past the limits.
func parseMarkdown(source string) []node {
	source = strings.ReplaceAll(strings.TrimPrefix(source, "\ufeff"), "\r\n", "\n")
	if len(source) > maxMarkdown || parseWork(source) > maxParseWork {
		return nil
	}
	m := &markdown{source: []byte(source)}
	tree := m.children(markdownParser().Parse(text.NewReader(m.source)), 0)
	if m.tooDeep {
		return nil
	}
	return tree
}

// parseWork bounds the bytes that the parser reads. A mark that is never closed has it read the whole paragraph.
func parseWork(source string) (work int64) {
	for paragraph := range strings.SplitSeq(source, "\n\n") {
		for _, mark := range []string{"[", "*", "_", "~", "`", "<", ">"} {
			work += int64(strings.Count(paragraph, mark)) * int64(len(paragraph))
		}
	}
	return work
}

// markdown turns the parser's tree of one text into nodes.
type markdown struct {
	source  []byte
	tooDeep bool
}

func (m *markdown) children(parent ast.Node, depth int) []node {
	if depth > maxNesting {
		m.tooDeep = true
		return nil
	}
	var nodes []node
	// The parser cuts a text at every character that might have begun something. The pieces are joined here.
	var plain strings.Builder
	flush := func() {
		if plain.Len() > 0 {
			nodes = append(nodes, node{Text: plain.String()})
			plain.Reset()
		}
	}
	for child := parent.FirstChild(); child != nil; child = child.NextSibling() {
		n := m.node(child)
		if n.Kind == "" {
			plain.WriteString(n.Text)
			continue
		}
		flush()
		n.Children = m.children(child, depth+1)
		nodes = append(nodes, n)
	}
	flush()
	return nodes
}

var markdownKinds = map[ast.NodeKind]string{
	ast.KindParagraph:     "paragraph",
	ast.KindBlockquote:    "quote",
	ast.KindListItem:      "item",
	ast.KindThematicBreak: "rule",
	ast.KindCodeSpan:      "code",
	gfm.KindStrikethrough: "struck",
	gfm.KindTable:         "table",
	gfm.KindTableHeader:   "row",
	gfm.KindTableRow:      "row",
	ast.KindTextBlock:     "inline",
}

func (m *markdown) node(n ast.Node) node {
	if kind, ok := markdownKinds[n.Kind()]; ok {
		return node{Kind: kind}
	}
	switch n := n.(type) {
	case *ast.Text:
		return node{Text: m.text(n)}
	case *ast.String:
		return node{Text: string(n.Value)}
	case *ast.RawHTML:
		return node{Text: string(n.Segments.Value(m.source))}
	case *ast.Heading:
		return node{Kind: "heading", Number: n.Level}
	case *ast.Emphasis:
		return node{Kind: "emphasis" + strconv.Itoa(n.Level)}
	case *ast.List:
		if n.IsOrdered() {
			return node{Kind: "numbers", Number: n.Start}
		}
		return node{Kind: "bullets"}
	case *ast.Link:
		return linkTo("link", unescaped(n.Destination))
	case *ast.Image:
		return linkTo("image", unescaped(n.Destination))
	case *ast.AutoLink:
		link := linkTo("link", string(n.URL(m.source)))
		link.Text = string(n.Label(m.source))
		return link
	case *gfm.TableCell:
		if n.Parent().Kind() == gfm.KindTableHeader {
			return node{Kind: "header", Align: n.Alignment.String()}
		}
		return node{Kind: "cell", Align: n.Alignment.String()}
	case *gfm.TaskCheckBox:
		if n.IsChecked {
			return node{Text: "☑ "}
		}
		return node{Text: "☐ "}
	case *ast.HTMLBlock:
		lines := string(n.Lines().Value(m.source))
		if n.HasClosure() {
			lines += string(n.ClosureLine.Value(m.source))
		}
		return node{Kind: "literal", Text: lines}
	case *ast.CodeBlock, *ast.FencedCodeBlock:
		return node{Kind: "block", Text: string(n.Lines().Value(m.source))}
	}
	// A model reads all of a text, so what a renderer would hide, such as a link's definition, is shown as it is.
	return node{Kind: "literal", Text: string(n.Lines().Value(m.source))}
}

func (m *markdown) text(n *ast.Text) string {
	value := n.Value(m.source)
	if n.IsRaw() {
		return strings.ReplaceAll(string(value), "\n", " ")
	}
	if n.SoftLineBreak() || n.HardLineBreak() {
		return unescaped(value) + "\n"
	}
	return unescaped(value)
}

// unescaped resolves backslashes and entities. The library does that only as it writes HTML.
func unescaped(raw []byte) string {
	var escaped strings.Builder
	w := bufio.NewWriterSize(&escaped, len(raw)+1)
	goldhtml.DefaultWriter.Write(w, raw)
	// A Builder does not fail.
	_ = w.Flush()
	return html.UnescapeString(escaped.String())
}

// linkTo lets the page follow only a whole web address. Any other would run a script, or lead into the page's server.
func linkTo(kind, target string) node {
	u, err := url.Parse(target)
	web := err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
	return node{Kind: kind, URL: target, Follow: web}
}
