package scope

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	special         = `*?[]{},\!`
	maxAlternatives = 1024
)

// Check says why a glob cannot be part of a scope.
func Check(glob string) error {
	body := strings.TrimPrefix(glob, "!")
	if body == "" {
		return errors.New(`the glob is empty; name a path, or write "**" for the whole workdir`)
	}
	for i := 0; i < len(body); i++ {
		if body[i] != '\\' {
			continue
		}
		i++
		if i == len(body) || !strings.Contains(special, body[i:i+1]) || strings.HasPrefix(body[i:], "**") {
			return fmt.Errorf("glob `%s` has a backslash; separate folders with /, as in `%s`",
				glob, strings.ReplaceAll(glob, `\`, "/"))
		}
	}
	if !doublestar.ValidatePattern(body) {
		return fmt.Errorf("glob `%s` has an unmatched bracket or brace; close it, or put a backslash before it", glob)
	}
	texts := alternatives(body)
	if len(texts) > maxAlternatives {
		return fmt.Errorf("glob `%s` has more than %d alternatives; use a wildcard", glob, maxAlternatives)
	}
	for _, text := range texts {
		if strings.HasPrefix(text, "/") || strings.HasPrefix(text, "~/") {
			return fmt.Errorf("glob `%s` is absolute; write it relative to the workdir", glob)
		}
		if slices.Contains(strings.Split(text, "/"), "..") {
			return fmt.Errorf("glob `%s` has `..`; a step may only write inside the workdir", glob)
		}
	}
	return nil
}

// Literal returns the glob that matches only name and what is below it.
func Literal(name string) string {
	var b strings.Builder
	for i := range len(name) {
		if c := name[i]; strings.IndexByte(special, c) >= 0 && (c != '!' || i == 0) {
			b.WriteByte('\\')
		}
		b.WriteByte(name[i])
	}
	return b.String()
}

// alternatives expands braces. It gives up just past maxAlternatives.
func alternatives(glob string) []string {
	var cuts []int
	depth := 0
	for i := 0; i < len(glob); i++ {
		switch c := glob[i]; {
		case c == '\\':
			i++
		case c == '[':
			i = classEnd(glob, i)
		case c == '{':
			depth++
			if depth == 1 {
				cuts = append(cuts, i)
			}
		case c == ',' && depth == 1:
			cuts = append(cuts, i)
		case c == '}' && depth > 1:
			depth--
		case c == '}' && depth == 1:
			cuts = append(cuts, i)
			var all []string
			for n := 1; n < len(cuts) && len(all) <= maxAlternatives; n++ {
				all = append(all, alternatives(glob[:cuts[0]]+glob[cuts[n-1]+1:cuts[n]]+glob[i+1:])...)
			}
			return all
		}
	}
	return []string{glob}
}

// classEnd returns the index of the bracket that closes the class at i.
func classEnd(glob string, i int) int {
	for i++; i < len(glob) && glob[i] != ']'; i++ {
		if glob[i] == '\\' {
			i++
		}
	}
	return min(i, len(glob)-1)
}

// fixedPart returns the leading path without wildcards, and whether that is all of it.
func fixedPart(pattern string) (fixed string, plain bool) {
	var text []byte
	fixed = "."
	for i := 0; i < len(pattern); i++ {
		switch pattern[i] {
		case '*', '?', '[':
			return fixed, false
		case '/':
			fixed = string(text)
		case '\\':
			i = min(i+1, len(pattern)-1)
		}
		text = append(text, pattern[i])
	}
	return string(text), true
}
