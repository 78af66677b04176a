// Package fence marks a text as code in Markdown, in a way that the text cannot end.
package fence

import "strings"

// For returns a run of at least so many backticks that is longer than any in text.
func For(text string, least int) string {
	run := 0
	for _, c := range text {
		run++
		if c != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}
