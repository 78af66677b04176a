package hook

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// StandIn is for code that a program loads into itself, such as a plugin. It fills an empty folder with the scripts
// as they were pinned, and links to the rest of the tree.
//
// Such code runs other scripts by their path from t.Dir. Where one of those has changed, or is missing from the
// step's tree, the path in the code is replaced by one that leads to the pinned copy.
func (s Scripts) StandIn(t Tree, into string) error {
	if err := s.restore(t, into); err != nil {
		return err
	}
	changed := map[string][]byte{}
	for name, script := range s {
		if script.intact(t.Top, name) {
			continue
		}
		written, _ := filepath.Rel(filepath.Join(".", t.Dir), name)
		// The code may put the path after any folder of the tree, so the new one first climbs to the root.
		pinned := strings.Repeat("../", 64) + filepath.Join(into, name)[1:]
		mention := regexp.MustCompile("([\"'`\\s]|[}\"]/)(?:\\./)?" + regexp.QuoteMeta(written) + "([\"'`\\s])")
		for other, code := range s {
			text, begun := changed[other]
			if !begun {
				text = code.Text
			}
			if mention.Match(text) {
				changed[other] = mention.ReplaceAll(text, []byte("${1}"+strings.ReplaceAll(pinned, "$", "$$")+"${2}"))
			}
		}
	}
	for name, text := range changed {
		if err := os.WriteFile(filepath.Join(into, name), text, 0o700); err != nil {
			return err
		}
	}
	return nil
}
