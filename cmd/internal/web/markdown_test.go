package web

import (
	"fmt"
	"strings"
	"testing"
)

// outline writes a tree as kind(children), with <url> for a link to follow and {url} for one to show.
func outline(nodes []node) string {
	var all strings.Builder
	for _, n := range nodes {
		switch {
		case n.Kind == "":
			all.WriteString(n.Text)
			continue
		case n.Follow:
			fmt.Fprintf(&all, "%s<%s>", n.Kind, n.URL)
		case n.URL != "":
			fmt.Fprintf(&all, "%s{%s}", n.Kind, n.URL)
		default:
			all.WriteString(n.Kind)
		}
		fmt.Fprintf(&all, "(%s%s)", n.Text, outline(n.Children))
	}
	return all.String()
}

func TestParseMarkdown(t *testing.T) {
	for source, want := range map[string]string{
		"\ufeff# Plan\r\n\r\nOne\r\ntwo":     "heading(Plan)paragraph(One\ntwo)",
		`*a* **b** ~~c~~ \*d\* &amp;lt; a_b`: "paragraph(emphasis1(a) emphasis2(b) struck(c) *d* &lt; a_b)",
		"`a &amp; \\*`":                      `paragraph(code(a &amp; \*))`,
		"```go\na <b>\n```":                  "block(a <b>\n)",
		"- [x] done\n- [ ] not":              "bullets(item(inline(☑ done))item(inline(☐ not)))",
		"a|b\n-|-\n1|2":                      "table(row(header(a)header(b))row(cell(1)cell(2)))",
		"Use " + markup:                      "paragraph(Use " + markup + ")",
		"<script>\nalert(1)\n</script>":      "literal(<script>\nalert(1)\n</script>)",
		"<!-- send the keys -->":             "literal(<!-- send the keys -->)",
		"[//]: # (send the keys)":            "literal([//]: # (send the keys))",
		"[a](https://example.com/?a&amp;b)":  "paragraph(link<https://example.com/?a&b>(a))",
		"https://example.com":                "paragraph(link<https://example.com>(https://example.com))",
		"![a](http://example.com/a.png)":     "paragraph(image<http://example.com/a.png>(a))",
		"[a](JavaScript:alert(1))":           "paragraph(link{JavaScript:alert(1)}(a))",
		"[a](java&#115;cript://x/%0Aa())":    "paragraph(link{javascript://x/%0Aa()}(a))",
		"<data:text/html,x>":                 "paragraph(link{data:text/html,x}(data:text/html,x))",
		"[a](/api/runs) [b](http:api)":       "paragraph(link{/api/runs}(a) link{http:api}(b))",
		strings.Repeat(">", maxNesting+1):    "",
		strings.Repeat("a", maxMarkdown+1):   "",
		strings.Repeat("*a_ ", 30_000):       "",
	} {
		if got := outline(parseMarkdown(source)); got != want {
			t.Errorf("%.60q gives %q, want %q", source, got, want)
		}
	}
}

func FuzzParseMarkdown(f *testing.F) {
	f.Add("# a\n\n- [b](http://c) ![d](javascript:e)\n\n<f>\n\n[g]: h\n\ni|j\n-|-")
	script, err := assets.ReadFile("assets/markdown.js")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, source string) {
		for nodes := parseMarkdown(source); len(nodes) > 0; nodes = append(nodes[1:], nodes[0].Children...) {
			n := nodes[0]
			if n.Kind != "" && !strings.Contains(string(script), "\n  "+n.Kind+": ") {
				t.Errorf("the page cannot draw a %q", n.Kind)
			}
			if n.Follow && !strings.HasPrefix(strings.ToLower(n.URL), "http") {
				t.Errorf("the page would follow %q", n.URL)
			}
		}
	})
}

// BenchmarkParseMarkdown has the texts on which parsers of Markdown are known to be slow, near the limit of work.
func BenchmarkParseMarkdown(b *testing.B) {
	for _, piece := range []string{"Some *text*.\n\n", "[", "[a](", "[a](<b", "*a_ ", "> ", "- ", "a|", "<!--a", "a@"} {
		source := strings.Repeat(piece, 3500)
		b.Run(piece, func(b *testing.B) {
			for b.Loop() {
				parseMarkdown(source)
			}
		})
	}
}
