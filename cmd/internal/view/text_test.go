package view

import (
	"testing"
)

func TestTextIsMadeHarmless(t *testing.T) {
	for _, c := range [][2]string{
		{Safe("a\x1b[2Jb\u009b\u202e\n"), `a\x1b[2Jb\u009b\u202e` + "\n"},
		{Safe("é 日本\tx"), "é 日本\tx"},
		{Uncolored("\x1b[31mred\x1b[0m"), "red"},
		{Quote("a[1]/b#2"), "'a[1]/b#2'"},
		{Quote("it's $(x)"), `'it'\''s $(x)'`},
		{Shorten("日本語日本語", 7), "日本語…"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
