// Package suggest finds what a misspelt name was meant to be.
package suggest

import (
	"fmt"
	"strings"
)

// Nearest returns the name closest to word, or "" when none is close.
func Nearest(word string, names []string) string {
	typed := []rune(strings.ToLower(word))
	best, limit := "", min(len(typed)/3+1, 4)
	for _, name := range names {
		known := []rune(strings.ToLower(name))
		if name == word || len(known) > len(typed)+limit || len(typed) > len(known)+limit {
			continue
		}
		if d := distance(typed, known); d < len(typed) && (d < limit || d == limit && (best == "" || name < best)) {
			best, limit = name, d
		}
	}
	return best
}

// DidYouMean returns a question that names the nearest name, or "".
func DidYouMean(word string, names []string) string {
	if name := Nearest(word, names); name != "" {
		return fmt.Sprintf("did you mean %q?", name)
	}
	return ""
}

// distance counts insertions, deletions, replacements and swaps of neighbours.
func distance(a, b []rune) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range old {
		old[j] = j
	}
	for i := range a {
		row[0] = i + 1
		for j := range b {
			replace := old[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, old[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
		older, old, row = old, row, older
	}
	return old[len(b)]
}

// Choices returns a question that names the nearest name or, if none is close, lead and a list of the names.
func Choices(word, lead string, names []string) string {
	const most = 32
	if question := DidYouMean(word, names); question != "" || len(names) == 0 {
		return question
	}
	if len(names) > most {
		names = append(names[:most:most], "…")
	}
	return lead + " " + strings.Join(names, ", ")
}
