package view

import (
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/clipperhouse/displaywidth"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
)

// Table lines up rows of text, by the columns that they take on a screen.
type Table struct {
	// Header may be empty. Right lists the columns that hold numbers.
	Header []string
	Right  []int
	Indent string
	// Width, if set, is the screen's. The last cell of a row is then cut to fit, on a line of its own if need be.
	Width int
	rows  []Styled
}

// Add appends a row.
func (t *Table) Add(row ...Cell) { t.rows = append(t.rows, onOneLine(row)) }

func onOneLine(row []Cell) Styled {
	for i := range row {
		row[i].Text = Line(row[i].Text)
	}
	return row
}

// Cells returns texts with no style.
func Cells(texts ...string) []Cell {
	row := make([]Cell, len(texts))
	for i, text := range texts {
		row[i].Text = text
	}
	return row
}

// Write writes the table, a line at a time.
func (t *Table) Write(w io.Writer, color bool) {
	rows := t.rows
	if len(t.Header) > 0 {
		var header Styled
		for _, text := range t.Header {
			header = header.Add(Dim, text)
		}
		rows = append([]Styled{header}, rows...)
	}
	t.write(w, color, slices.All(rows))
}

// WriteRows writes a table of many rows, with no header, and keeps none of them. It asks for each row twice.
func (t *Table) WriteRows(w io.Writer, color bool, count int, row func(int) []Cell) {
	t.write(w, color, func(yield func(int, Styled) bool) {
		for n := range count {
			if !yield(n, onOneLine(row(n))) {
				return
			}
		}
	})
}

func (t *Table) write(w io.Writer, color bool, rows iter.Seq2[int, Styled]) {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], displaywidth.String(cell.Text))
		}
	}
	var line Styled
	for n, row := range rows {
		line = append(line[:0], Cell{Text: t.Indent})
		for i, cell := range row {
			if t.Width > 0 && i == len(row)-1 {
				line = t.endLine(w, color, line, cell, n == 0 && len(t.Header) > 0)
				break
			}
			gap := Cell{Text: spaces(widths[i] - displaywidth.String(cell.Text))}
			if slices.Contains(t.Right, i) {
				cell, gap = gap, cell
			}
			line = append(line, cell, gap, Cell{Text: "  "})
		}
		_, _ = io.WriteString(w, line.Paint(color)+"\n")
	}
}

// narrowestCell is the fewest columns to which a cell is cut beside the others.
const narrowestCell = 30

// endLine adds a row's last cell to its line. If too little of it would fit, it writes the line and begins another.
func (t *Table) endLine(w io.Writer, color bool, line Styled, last Cell, header bool) Styled {
	switch room := t.Width - line.Width(); {
	case room >= narrowestCell:
	case header || last.Text == "":
		return line
	default:
		_, _ = io.WriteString(w, line.Paint(color)+"\n")
		line, last.Style = Styled{}.PadTo(len(t.Indent)+2), Dim
	}
	return append(line, last).Cut(t.Width)
}

// About says what a run is about, and why it waits if it does.
func About(r history.Run) string {
	why := r.Needs
	if r.Waiting != nil && r.Status == journal.Running {
		why = Waiting(r.Waiting)
	}
	about := r.About
	if why != "" {
		about = Shorten(about, 40)
	}
	return Styled{}.Item(Plain, about).Item(Plain, why).Paint(false)
}

// Status returns a run's status in its colour.
func Status(s journal.Status) Cell {
	style := Red
	switch s {
	case journal.Done:
		style = Green
	case journal.Running:
		style = Cyan
	case journal.NeedsHuman, journal.Interrupted:
		style = Yellow
	}
	return Cell{Line(string(s)), style}
}

// RunStatus is Status with the failures that the run was allowed to go on from, as in "done, 3 of 40 failed".
func RunStatus(status journal.Status, f history.Failures) Cell {
	cell := Status(status)
	switch {
	case f.Failed == 0:
		return cell
	case f.FailedOf > 0:
		cell.Text += fmt.Sprintf(", %d of %d failed", f.Failed, f.FailedOf)
	default:
		cell.Text += fmt.Sprintf(", %d failed", f.Failed)
	}
	if status == journal.Done {
		cell.Style = Yellow
	}
	return cell
}
