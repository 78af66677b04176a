package document

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/source"
)

// Passage is a text that a user wrote: a scalar of a document, or a whole file.
// A loaded loop keeps its passages, so they hold no part of the tree.
type Passage struct {
	doc  *Document
	text string
	// line, column, kind and style are the node's. They are zero for a whole file.
	line, column int32
	kind         yaml.Kind
	style        yaml.Style
}

// WholeFile returns the passage of a file that is plain text, such as a prompt.
func WholeFile(file, text string) Passage {
	return Passage{doc: &Document{File: file, Text: text}, text: text}
}

// Passage returns the text of a scalar, with the means to point into it.
func (r *Reader) Passage(n *Node) Passage {
	return Passage{r.Doc, n.Value, int32(n.Line), n.column, n.Kind, n.Style}
}

// Text returns the text, without the quotes and escapes that it was written with.
func (p Passage) Text() string { return p.text }

// Start returns the position of the passage's node, which for text in quotes is that of the quote.
func (p Passage) Start() source.Pos { return p.doc.Pos(&Node{Line: int(p.line), column: p.column}) }

// Pos returns the position in the file of an offset in Text.
func (p Passage) Pos(offset int) source.Pos {
	switch p.kind {
	case 0:
		return source.At(p.doc.File, p.text, offset)
	case yaml.ScalarNode:
		return source.At(p.doc.File, p.doc.Text, p.find(new(cursor), offset))
	default:
		return p.Start()
	}
}

// find maps an offset in the value of a scalar to one in the file. Folding and
// indentation change only white space, so the two are matched by counting the other characters.
func (p Passage) find(c *cursor, offset int) int {
	text, value, style := p.doc.Text, p.text, p.style
	at := skipAnchor(text, c.seek(p.doc, int(p.line), int(p.column)))
	if style&yaml.TaggedStyle != 0 {
		at = skipWord(text, at)
	}
	switch {
	case style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		at += strings.IndexByte(text[at:], '\n') + 1
	case style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		at++
	}
	offset = min(offset, len(value))
	atEnd := strings.TrimSpace(value[offset:]) == ""
	left := 0
	for _, r := range value[:offset] {
		if !unicode.IsSpace(r) {
			left++
		}
	}
	for at < len(text) && (left > 0 || !atEnd) {
		r, size := utf8.DecodeRuneInString(text[at:])
		if r == '\'' && style&yaml.SingleQuotedStyle != 0 {
			size = 2
		} else if r == '\\' && style&yaml.DoubleQuotedStyle != 0 {
			r, size = escape(text[at:])
		}
		if !unicode.IsSpace(r) {
			left--
			if left < 0 {
				break
			}
		}
		at += size
	}
	return min(at, len(text))
}

// escape reads the backslash escape that text starts with.
func escape(text string) (r rune, size int) {
	if r, _, rest, err := strconv.UnquoteChar(text, '"'); err == nil {
		return r, len(text) - len(rest)
	}
	switch {
	case strings.HasPrefix(text, `\u`):
		return utf8.RuneError, 12 // a surrogate pair
	case len(text) > 1 && strings.IndexByte("\n\t _NLP", text[1]) >= 0:
		return ' ', 2
	}
	return utf8.RuneError, 2
}

func skipAnchor(text string, at int) int {
	if strings.HasPrefix(text[at:], "&") {
		return skipWord(text, at)
	}
	return at
}

func skipWord(text string, at int) int {
	word := strings.IndexAny(text[at:], " \t\n")
	if word < 0 {
		return len(text)
	}
	return len(text) - len(strings.TrimLeft(text[at+word:], " \t\n"))
}

// Comment returns the YAML comment that ends a scalar with no quotes, if one does.
func (r *Reader) Comment(p Passage) string {
	if p.kind != yaml.ScalarNode || p.style != 0 || p.doc.IsJSON {
		return ""
	}
	rest := p.doc.Text[p.find(&r.cursor, len(p.text)):]
	if !strings.HasPrefix(strings.TrimLeft(rest, " \t"), "#") {
		return ""
	}
	rest, _, _ = strings.Cut(rest, "\n")
	return strings.TrimRight(rest, " \t")
}

// CutShort returns the fault of a scalar whose end YAML took for this comment.
func (p Passage) CutShort(comment string) *source.Fault {
	return p.Pos(len(p.Text())).
		Faultf(`YAML reads " #" as the start of a comment, which cuts this text short`).
		Hintf("put it in quotes: %s", Quote(p.Text()+comment))
}
