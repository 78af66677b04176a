package view

import (
	"strings"

	"github.com/clipperhouse/displaywidth"
)

// Style is a colour or a weight.
type Style string

// The styles. They are the terminal's own colours, so they suit its theme.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Paint returns text in this style if color is set, and as it is otherwise.
func (s Style) Paint(color bool, text string) string {
	if !color || s == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// Cell is text in one style. Whatever draws it makes it harmless.
type Cell struct {
	Text  string
	Style Style
}

// Styled is one line of cells. Its text is harmless already.
type Styled []Cell

// Add appends text, and makes it harmless.
func (c Styled) Add(style Style, text string) Styled { return append(c, Cell{Line(text), style}) }

// Item adds to a list whose parts stand between dots.
func (c Styled) Item(style Style, text string) Styled {
	if text == "" {
		return c
	}
	if len(c) > 0 {
		c = append(c, Cell{" · ", Dim})
	}
	return c.Add(style, text)
}

// Width returns the columns that the line takes on a screen.
func (c Styled) Width() (n int) {
	for _, cell := range c {
		n += displaywidth.String(cell.Text)
	}
	return n
}

// PadTo appends spaces up to a width.
func (c Styled) PadTo(width int) Styled { return append(c, Cell{Text: spaces(width - c.Width())}) }

// Cut returns the line in at most width columns.
func (c Styled) Cut(width int) (kept Styled) {
	if c.Width() <= width {
		return c
	}
	if width < 1 {
		return nil
	}
	room := width - 1
	for _, cell := range c {
		text := displaywidth.TruncateString(cell.Text, room, "")
		kept = append(kept, Cell{text, cell.Style})
		room -= displaywidth.String(text)
		if text != cell.Text {
			break
		}
	}
	return append(kept, Cell{"…", Dim})
}

// Paint returns the line as text, in its styles if color is set.
func (c Styled) Paint(color bool) string {
	var b strings.Builder
	for _, cell := range c {
		b.WriteString(cell.Style.Paint(color, cell.Text))
	}
	return strings.TrimRight(b.String(), " ")
}

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }
