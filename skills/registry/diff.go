package registry

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
)

// version is one side of a file's diff.
type version struct {
	label, text string
	executable  bool
}

const absent = "/dev/null"

// diff compares two folders of a skill for a person to read. The old one may be "".
func diff(skill, oldDir, newDir string) (string, error) {
	var paths []string
	sides := [2]map[string]File{{}, {}}
	dirs := [2]string{oldDir, newDir}
	for i, dir := range dirs {
		if dir == "" {
			continue
		}
		files, err := listFiles(dir)
		if err != nil {
			return "", err
		}
		for _, file := range files {
			sides[i][file.Path], paths = file, append(paths, file.Path)
		}
	}
	slices.Sort(paths)
	var b strings.Builder
	for _, path := range slices.Compact(paths) {
		versions := [2]version{{label: absent}, {label: absent}}
		for i, prefix := range []string{"a/", "b/"} {
			if file, ok := sides[i][path]; ok {
				raw, err := os.ReadFile(filepath.Join(dirs[i], path))
				if err != nil {
					return "", err
				}
				versions[i] = version{prefix + skill + "/" + path, string(raw), file.Executable}
			}
		}
		b.WriteString(diffFile(skill+"/"+path, versions[0], versions[1]))
	}
	return visible(b.String()), nil
}

func diffFile(name string, old, next version) (text string) {
	if next.executable && !old.executable {
		text = name + " becomes executable\n"
	} else if old.executable && !next.executable && next.label != absent {
		text = name + " is no longer executable\n"
	}
	switch {
	case old.text == next.text && (old.label == absent || next.label == absent):
		return text + fmt.Sprintf("--- %s\n+++ %s\n", old.label, next.label)
	case old.text == next.text:
		return text
	case !old.readable() || !next.readable():
		return text + fmt.Sprintf("--- %s\n+++ %s\nbinary or very large: %d bytes become %d\n",
			old.label, next.label, len(old.text), len(next.text))
	}
	return text + udiff.Unified(old.label, next.label, old.text, next.text)
}

// readable passes text with a stray NUL or bad byte: one such byte must not hide a change to instructions.
func (v version) readable() bool {
	const largest = 2 << 20
	odd := 0
	for _, r := range v.text {
		if r == utf8.RuneError || r < '\t' {
			odd++
		}
	}
	return len(v.text) <= largest && (odd*10 <= len(v.text) || strings.HasSuffix(v.label, ".md"))
}

// visible writes out what a terminal would act on or hide, as a reviewer must see all that a model will.
func visible(text string) string {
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
