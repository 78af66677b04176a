package gemini

import (
	"os"
	"path/filepath"
	"strings"
	"unicode"
)

// Past these, an @ is escaped without a look at the disk.
const (
	mostMentions   = 2000
	longestMention = 255
)

// escapeMentions puts a backslash before each @ that may name a path in one of the folders. The program would send
// that file with the prompt, whatever the user's rules and hooks say, and a prompt may quote anyone's text.
// The backslash reaches the model, so every other @ is left as it is.
func escapeMentions(prompt string, folders []string) string {
	var b strings.Builder
	for n := 0; ; n++ {
		before, after, found := strings.Cut(prompt, "@")
		b.WriteString(before)
		if !found {
			return b.String()
		}
		if !strings.HasSuffix(before, `\`) && (n >= mostMentions || mayNamePath(after, folders)) {
			b.WriteString(`\`)
		}
		b.WriteString("@")
		prompt = after
	}
}

// mayNamePath reports whether the word that opens text, up to any punctuation in it, is a path.
func mayNamePath(text string, folders []string) bool {
	word := text[:min(len(text), longestMention)]
	if end := strings.IndexFunc(word, unicode.IsSpace); end >= 0 {
		word = word[:end]
	}
	if word == "" {
		return false
	}
	// The program takes quotes and escapes off, and looks for a path inside what is left.
	if len(word) == longestMention || strings.ContainsAny(word[:1], "/~\"'`([<") || strings.Contains(word, `\`) {
		return true
	}
	for end, r := range word + " " {
		if end == 0 || unicode.IsLetter(r) || unicode.IsDigit(r) {
			continue
		}
		for _, folder := range folders {
			if _, err := os.Lstat(filepath.Join(folder, word[:end])); err == nil {
				return true
			}
		}
	}
	return false
}
