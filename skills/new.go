package skills

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/vernier-loops/vernier/internal/disk"
)

const template = `---
name: %q
description: Say here what this skill does. Use when the task is of the kind that you name here.
---

# %s

1. Give the steps in order, with the exact commands. Leave out what a capable agent does anyway.
2. Say how to check the result.

Say what the answer must contain.
`

// New makes a skill to fill in, in a new folder under parent, and returns the path of its SKILL.md.
func New(parent, name string) (string, error) {
	if err := checkName(name); err != nil {
		return "", err
	}
	dir := filepath.Join(parent, name)
	for _, taken := range []string{dir, dir + ".md"} {
		if _, err := os.Lstat(taken); err == nil {
			return "", fmt.Errorf("%s exists already; edit it, or choose another name", taken)
		}
	}
	// The folder appears whole, as an empty one would count as taken.
	scratch, err := disk.NewScratch(parent, ".vernier-new-")
	if err != nil {
		return "", err
	}
	defer scratch.Close()
	fresh := filepath.Join(scratch.Dir, name)
	if err := os.Mkdir(fresh, 0o755); err != nil {
		return "", err
	}
	text := fmt.Appendf(nil, template, name, name)
	if err := disk.WriteFile(filepath.Join(fresh, skillFile), text, 0o644); err != nil {
		return "", err
	}
	return filepath.Join(dir, skillFile), os.Rename(fresh, dir)
}
