package source

import (
	"fmt"
	"strings"
)

// Pos is a position in a file. Line and Col count from 1, Col in code points; zero means unknown.
type Pos struct {
	File      string
	Line, Col int
	// Snippet is the text of the line.
	Snippet string
}

// At returns the position of a byte offset in text.
func At(file, text string, offset int) Pos {
	offset = min(max(offset, 0), len(text))
	start := strings.LastIndexByte(text[:offset], '\n') + 1
	line, _, _ := strings.Cut(text[start:], "\n")
	return Pos{
		File:    file,
		Line:    strings.Count(text[:start], "\n") + 1,
		Col:     len([]rune(text[start:offset])) + 1,
		Snippet: line,
	}
}

func (p Pos) String() string {
	switch {
	case p.Line == 0:
		return p.File
	case p.Col == 0:
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Col)
}

// Fault is a mistake in what a user wrote: where, why and what to do.
type Fault struct {
	Pos
	Message string
	Hint    string
}

// Faultf returns a fault at p.
func (p Pos) Faultf(format string, args ...any) *Fault {
	return &Fault{Pos: p, Message: fmt.Sprintf(format, args...)}
}

// Hintf says what to do about the fault.
func (f *Fault) Hintf(format string, args ...any) *Fault {
	f.Hint = strings.TrimSpace(fmt.Sprintf(format, args...))
	return f
}

func (f *Fault) Error() string {
	var b strings.Builder
	if f.File != "" {
		b.WriteString(f.String() + ": ")
	}
	b.WriteString(f.Message)
	if strings.TrimSpace(f.Snippet) != "" {
		gutter := fmt.Sprintf("%4d | ", f.Line)
		line, col := window([]rune(strings.ReplaceAll(f.Snippet, "\t", " ")), f.Col)
		b.WriteString("\n" + gutter + line)
		if col > 0 {
			b.WriteString("\n" + strings.Repeat(" ", len(gutter)+col-1) + "^")
		}
	}
	if f.Hint != "" {
		b.WriteString("\n" + f.Hint)
	}
	return b.String()
}

// window cuts a long line down to the part around col.
func window(line []rune, col int) (string, int) {
	const width = 140
	col = min(col, len(line)+1)
	if cut := col - width/2; len(line) > width && cut > 0 {
		line, col = append([]rune("…"), line[cut:]...), col-cut+1
	}
	if len(line) > width {
		line = append(line[:width:width], '…')
	}
	return string(line), col
}
