package registry

import (
	"os"
	"path/filepath"

	"github.com/vernier-loops/vernier/internal/textdiff"
)

// diff compares two folders of a skill for a person to read. The old one may be "".
func diff(skill, oldDir, newDir string) (string, error) {
	sides := [2]textdiff.Files{{}, {}}
	for i, dir := range []string{oldDir, newDir} {
		if dir == "" {
			continue
		}
		files, err := listFiles(dir)
		if err != nil {
			return "", err
		}
		for _, file := range files {
			raw, err := os.ReadFile(filepath.Join(dir, file.Path))
			if err != nil {
				return "", err
			}
			sides[i][file.Path] = textdiff.File{Text: string(raw), Executable: file.Executable}
		}
	}
	return textdiff.Unified(skill, sides[0], sides[1]), nil
}
