package checkpoint

import (
	"strings"
	"unicode/utf8"
)

// A file's name is bytes, and a journal holds only text. So that a change to any
// file is still known after a resume, a byte that is not UTF-8 is written as the
// private-use code point standIn+byte, and so is each byte of such a code point.
const standIn = 0xEF00

func standsIn(r rune) bool { return r >= standIn+0x80 && r <= standIn+0xFF }

// NameAsText returns the path that a record gives for a name on disk.
func NameAsText(name string) string {
	if utf8.ValidString(name) && !strings.ContainsFunc(name, standsIn) {
		return name
	}
	var text strings.Builder
	for name != "" {
		r, size := utf8.DecodeRuneInString(name)
		if r == utf8.RuneError && size == 1 || standsIn(r) {
			r, size = standIn+rune(name[0]), 1
		}
		text.WriteRune(r)
		name = name[size:]
	}
	return text.String()
}

// NameAsBytes returns the name on disk of a path that a record gives.
func NameAsBytes(text string) string {
	if !strings.ContainsFunc(text, standsIn) {
		return text
	}
	var name []byte
	for _, r := range text {
		if standsIn(r) {
			name = append(name, byte(r-standIn))
		} else {
			name = utf8.AppendRune(name, r)
		}
	}
	return string(name)
}
