package replay

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// diffLines returns the hunks of a unified diff. An empty line of context
// loses its space, which editors would trim and YAML would have to quote.
func diffLines(was, now string) string {
	lines := strings.SplitAfter(udiff.Unified("a", "b", was, now), "\n")
	lines = lines[min(2, len(lines)):]
	for i, line := range lines {
		if line == " \n" {
			lines[i] = "\n"
		}
	}
	return strings.Join(lines, "")
}

// applyPatch applies hunks, each at the nearest place to its line that has its old text.
func applyPatch(was, patch string) (string, error) {
	lines := slices.Collect(strings.Lines(was))
	var out strings.Builder
	done := 0
	hunks := strings.Split("\n"+patch, "\n@@ ")
	if strings.TrimSpace(hunks[0]) != "" {
		return "", errors.New("its patch does not begin with @@")
	}
	for i, hunk := range hunks[1:] {
		if i < len(hunks)-2 {
			hunk += "\n"
		}
		head, body, _ := strings.Cut(hunk, "\n")
		var line int
		if _, err := fmt.Sscanf(head, "-%d", &line); err != nil {
			return "", fmt.Errorf("%q is not the head of a hunk", "@@ "+head)
		}
		old, added, err := sidesOf(body)
		if err != nil {
			return "", err
		}
		at := -1
		for from := done; from+len(old) <= len(lines); from++ {
			if slices.Equal(lines[from:from+len(old)], old) && (at < 0 || from+1-line < line-at-1) {
				at = from
			}
		}
		if at < 0 {
			return "", fmt.Errorf("the file no longer has the lines that its patch changes near line %d", line)
		}
		out.WriteString(strings.Join(slices.Concat(lines[done:at], added), ""))
		done = at + len(old)
	}
	return out.String() + strings.Join(lines[done:], ""), nil
}

func sidesOf(hunk string) (old, added []string, err error) {
	lines := slices.Collect(strings.Lines(hunk))
	for i, line := range lines {
		if line == "\n" {
			line = " \n"
		}
		content := line[1:]
		if i+1 < len(lines) && lines[i+1][0] == '\\' {
			content = strings.TrimSuffix(content, "\n")
		}
		switch line[0] {
		case ' ':
			old, added = append(old, content), append(added, content)
		case '-':
			old = append(old, content)
		case '+':
			added = append(added, content)
		case '\\':
		default:
			return nil, nil, fmt.Errorf("%q is not a line of a patch", line)
		}
	}
	return old, added, nil
}
