// Package textdiff compares sets of files for a person to read before they take the new ones.
package textdiff

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
)

// File is one side of a file's diff.
type File struct {
	Text       string
	Executable bool
}

// Files are by path.
type Files map[string]File

// Differing returns the paths that only one side has, or that have changed.
func Differing(old, next Files) []string {
	all := maps.Clone(old)
	if all == nil {
		all = Files{}
	}
	maps.Copy(all, next)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool {
		was, had := old[name]
		now, has := next[name]
		return had == has && was == now
	})
}

// Unified returns the diff of two sets of files, whose paths it shows below folder.
func Unified(folder string, old, next Files) string {
	var b strings.Builder
	for _, name := range Differing(old, next) {
		shown := path.Join(folder, name)
		b.WriteString(diffFile(shown, old.version("a/"+shown, name), next.version("b/"+shown, name)))
	}
	return Visible(b.String())
}

type version struct {
	label string
	File
}

const absent = "/dev/null"

func (f Files) version(label, name string) version {
	if file, ok := f[name]; ok {
		return version{label, file}
	}
	return version{label: absent}
}

func diffFile(name string, old, next version) (text string) {
	if next.Executable && !old.Executable {
		text = name + " becomes executable\n"
	} else if old.Executable && !next.Executable && next.label != absent {
		text = name + " is no longer executable\n"
	}
	switch {
	case old.Text == next.Text && (old.label == absent || next.label == absent):
		return text + fmt.Sprintf("--- %s\n+++ %s\n", old.label, next.label)
	case old.Text == next.Text:
		return text
	case !old.readable() || !next.readable():
		return text + fmt.Sprintf("--- %s\n+++ %s\nbinary or very large: %d bytes become %d\n",
			old.label, next.label, len(old.Text), len(next.Text))
	}
	return text + udiff.Unified(old.label, next.label, old.Text, next.Text)
}

// readable passes text with a stray NUL or bad byte: one such byte must not hide a change to instructions.
func (v version) readable() bool {
	const largest = 2 << 20
	odd := 0
	for _, r := range v.Text {
		if r == utf8.RuneError || r < '\t' {
			odd++
		}
	}
	return len(v.Text) <= largest && (odd*10 <= len(v.Text) || strings.HasSuffix(v.label, ".md"))
}

// Visible writes out what a terminal would act on or hide, as a reviewer must see all that a model will.
func Visible(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}
