// Package view has what all of vernier's terminal output is made of: harmless text, styles, tables,
// amounts, the words for a record, and a screen that is redrawn. Package live draws a run with
// them as it goes, and package report tells of stored runs.
package view

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"
	"github.com/vernier-loops/vernier/internal/amount"
)

// Safe spells out, as \x1b or \u202e, whatever could steer a terminal, reorder
// a line or hide in it. Newlines and tabs stay, and CRLF becomes a newline.
func Safe(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r == utf8.RuneError || harmful(r) }) {
		return text
	}
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case strings.HasPrefix(text, "\r\n"):
		case size == 1 && (r == utf8.RuneError || harmful(r)):
			fmt.Fprintf(&b, `\x%02x`, text[0])
		case !harmful(r):
			b.WriteString(text[:size])
		case r > 0xffff:
			fmt.Fprintf(&b, `\U%08x`, r)
		default:
			fmt.Fprintf(&b, `\u%04x`, r)
		}
		text = text[size:]
	}
	return b.String()
}

func harmful(r rune) bool {
	if r < 0x2028 {
		return unicode.IsControl(r) && r != '\n' && r != '\t'
	}
	// Line separators, direction overrides, direction isolates, and the invisible tags.
	return r <= 0x202e || r >= 0x2066 && r <= 0x2069 || r >= 0xe0000 && r <= 0xe007f
}

// Line is Safe for text that must stay on one line.
func Line(text string) string {
	text = Safe(text)
	if !strings.ContainsAny(text, "\n\t") {
		return text
	}
	return strings.Join(strings.Fields(text), " ")
}

var colorCodes = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\x1b\\[[0-9;:]*[mK]") })

// Uncolored drops the colour codes of what a program printed, which would be noise once spelt out.
func Uncolored(text string) string {
	if !strings.Contains(text, "\x1b") {
		return text
	}
	return colorCodes().ReplaceAllString(text, "")
}

// Quote returns word as a shell reads it back.
func Quote(word string) string {
	plain := func(r rune) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_-./=:,@+", r)
	}
	if word != "" && !strings.ContainsFunc(word, func(r rune) bool { return !plain(r) }) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Indent returns text, harmless, with prefix before each of its lines.
func Indent(prefix, text string) string {
	var b strings.Builder
	for line := range strings.Lines(Safe(strings.TrimRight(Uncolored(text), " \r\n"))) {
		b.WriteString(strings.TrimRight(prefix+line, " \n") + "\n")
	}
	return b.String()
}

// Excerpt keeps the first and last lines of a long text: tools put their verdict at either end.
func Excerpt(text string, most int) string {
	lines := strings.Split(strings.TrimSpace(Uncolored(text)), "\n")
	if len(lines) > most+1 {
		head := most / 2
		gap := fmt.Sprintf("… %d more lines", len(lines)-most)
		lines = append(append(lines[:head:head], gap), lines[len(lines)-(most-head):]...)
	}
	for i, line := range lines {
		lines[i] = Shorten(line, 400)
	}
	return strings.Join(lines, "\n")
}

// Shorten cuts text to width columns.
func Shorten(text string, width int) string { return displaywidth.TruncateString(text, width, "…") }

// Some lists the first few of names.
func Some(names []string, most int) string { return amount.Some(names, most) }
