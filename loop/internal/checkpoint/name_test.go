package checkpoint

import (
	"testing"
	"unicode/utf8"
)

func TestNamesAsText(t *testing.T) {
	for _, name := range []string{"plain é", "\xff", "\uefff", "\xee\xbf", "\ufffd\xc3"} {
		if text := NameAsText(name); !utf8.ValidString(text) || NameAsBytes(text) != name {
			t.Errorf("%q is written as %q, and read back as %q", name, text, NameAsBytes(text))
		}
	}
}
