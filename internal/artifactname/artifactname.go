// Package artifactname says what an artifact may be called, and which names cannot be written at the same time.
package artifactname

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxPart is the longest name that file systems take.
const maxPart = 255

// unwatched matches what editors and file managers keep beside a file, and what vernier writes before it replaces one.
var unwatched = []string{".*.sw[a-p]", "*~", ".#*", "#*#", ".DS_Store", ".*.vernier-next", ".git", ".vernier"}

// Watched reports whether a file in the folder of artifacts counts as one.
func Watched(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		matches := func(pattern string) bool {
			ok, _ := path.Match(pattern, part) // The patterns are sound.
			return ok
		}
		if strings.ContainsAny(part[:min(len(part), 1)], ".#") || strings.HasSuffix(part, "~") {
			if slices.ContainsFunc(unwatched, matches) {
				return false
			}
		}
	}
	return true
}

// Clean returns the one spelling of a name, or says why no artifact can have it.
func Clean(name string) (string, error) {
	parts, clean := strings.Split(name, "/"), path.Clean(name)
	switch {
	case name == "":
		return "", errors.New("the name is empty")
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return "", fmt.Errorf("%.80q has a line break, or another character that is not text", name)
	case path.IsAbs(name) || parts[0] == "~" || slices.Contains(parts, ".."):
		return "", fmt.Errorf("%.80q leaves the folder of artifacts; give a name in it, such as plan.md", name)
	case strings.HasSuffix(name, "/") || clean == ".":
		return "", fmt.Errorf("%.80q is a folder; name each file", name)
	case slices.ContainsFunc(parts, func(part string) bool { return len(part) > maxPart }):
		return "", fmt.Errorf("%.80q... is longer than the %d bytes that a file's name can have", name, maxPart)
	case !Watched(clean):
		return "", fmt.Errorf("%.80q is a name that editors or git use for their own files; choose another", name)
	}
	return clean, nil
}

// Overlap returns a name of each list such that both are the same file, or one would be the other's folder.
// Case does not count, as it does not on some file systems.
func Overlap(these, those []string) (this, that string, found bool) {
	for _, this := range these {
		a := strings.ToLower(this) + "/"
		for _, that := range those {
			b := strings.ToLower(that) + "/"
			if strings.HasPrefix(a, b) || strings.HasPrefix(b, a) {
				return this, that, true
			}
		}
	}
	return "", "", false
}
