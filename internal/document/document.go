// Package document reads the YAML and JSON files that users write: loops, schemas, the config, suites and inputs.
//
// Parse gives a tree whose nodes know their positions. A Reader takes values from that tree, and collects a fault
// for each that is wrong. Standardize and Fields read large JSON without building a tree.
package document

import (
	"strings"
	"unicode/utf8"

	"github.com/vernier-loops/vernier/internal/source"
)

// Document is the text of one file, indexed so that a node's position is found in constant time.
type Document struct {
	// File names it in messages.
	File, Text string
	IsJSON     bool
	// lines holds the offset at which each line starts.
	lines []int
}

// New returns a document that is JSON if the file's name ends in .json, and otherwise YAML.
func New(file, text string) *Document {
	return index(&Document{File: file, Text: text, IsJSON: strings.HasSuffix(strings.ToLower(file), ".json")})
}

// NewJSON returns a document that is JSON whatever its name. It may have comments and trailing commas.
func NewJSON(file, text string) *Document {
	return index(&Document{File: file, Text: text, IsJSON: true})
}

func index(d *Document) *Document {
	d.lines = []int{0}
	for i, r := range d.Text {
		if r == '\n' || !d.IsJSON && endsYAMLLine(r) {
			d.lines = append(d.lines, i+utf8.RuneLen(r))
		}
	}
	return d
}

func endsYAMLLine(r rune) bool { return r == '\r' || r == '\u0085' || r == '\u2028' || r == '\u2029' }

// line returns the text of a line, counted from 1, without its end.
func (d *Document) line(n int) string {
	switch {
	case n < 1 || n > len(d.lines):
		return ""
	case n == len(d.lines):
		return d.Text[d.lines[n-1]:]
	}
	line := d.Text[d.lines[n-1]:d.lines[n]]
	_, size := utf8.DecodeLastRuneInString(line)
	return line[:len(line)-size]
}

// Pos returns the position of a node.
func (d *Document) Pos(n *Node) source.Pos {
	return source.Pos{File: d.File, Line: n.Line, Col: int(n.column), Snippet: d.line(n.Line)}
}

// cursor turns positions into offsets. It moves on from the last position, since a whole file may be one line.
type cursor struct{ line, col, offset int }

func (c *cursor) seek(d *Document, line, column int) int {
	if line < 1 || line > len(d.lines) {
		return len(d.Text)
	}
	if c.line != line {
		*c = cursor{line, 1, d.lines[line-1]}
	}
	for ; c.col < column && c.offset < len(d.Text); c.col++ {
		_, size := utf8.DecodeRuneInString(d.Text[c.offset:])
		c.offset += size
	}
	for ; c.col > column && c.offset > 0; c.col-- {
		_, size := utf8.DecodeLastRuneInString(d.Text[:c.offset])
		c.offset -= size
	}
	return c.offset
}
