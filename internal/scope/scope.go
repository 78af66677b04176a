// Package scope decides which paths the globs of a step's `writes` allow.
package scope

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Scope is a list of globs in which the last match wins. The zero value allows nothing.
type Scope struct{ rules []rule }

// A rule is one alternative of a glob, free of braces.
type rule struct {
	glob    string // as written
	pattern string
	fixed   string // the leading folders that hold no wildcard, unescaped
	exclude bool
}

// New returns the scope of globs that have passed Check. A leading `!` excludes,
// and a glob that ends in a slash or has no wildcard also covers what is below it.
func New(globs []string) Scope {
	var s Scope
	for _, glob := range globs {
		body, exclude := strings.CutPrefix(glob, "!")
		for _, text := range alternatives(body) {
			if text == "" {
				continue
			}
			pattern := path.Clean(text)
			below := strings.HasSuffix(text, "/")
			for strings.HasSuffix(pattern, "/**") {
				pattern, below = strings.TrimSuffix(pattern, "/**"), true
			}
			fixed, plain := fixedPart(pattern)
			switch {
			case pattern == ".":
				pattern = "**"
			case plain:
				pattern += "/**"
			case below:
				pattern += "/**/*"
			}
			s.rules = append(s.rules, rule{glob, pattern, fixed, exclude})
		}
	}
	return s
}

// Allows reports whether a slash path, relative to the workdir, may change.
// Nothing above the workdir may, and what is in .git only if a glob names it.
func (s Scope) Allows(name string) bool {
	return s.allowedBy(name) != nil
}

func (s Scope) allowedBy(name string) *rule {
	if within(name, "..") || path.IsAbs(name) {
		return nil
	}
	guarded := within(name, ".git")
	for i := len(s.rules) - 1; i >= 0; i-- {
		r := &s.rules[i]
		if guarded && !r.exclude && !within(r.fixed, ".git") || !doublestar.MatchUnvalidated(r.pattern, name) {
			continue
		}
		if r.exclude {
			return nil
		}
		return r
	}
	return nil
}

// Reaches reports whether the scope may allow something below a folder.
func (s Scope) Reaches(folder string) bool {
	names := strings.Split(folder, "/")
	return slices.ContainsFunc(s.rules, func(r rule) bool {
		for i, part := range strings.Split(r.pattern, "/") {
			if part == "**" || i == len(names) {
				return !r.exclude
			}
			if !doublestar.MatchUnvalidated(part, names[i]) {
				break
			}
		}
		return false
	})
}

// Folders returns the fewest fixed paths that hold all that the scope allows,
// sorted, with "." for the workdir. A glob with no wildcard may name a file.
func (s Scope) Folders() []string {
	var all, fewest []string
	for _, r := range s.rules {
		if r.exclude {
			continue
		}
		if r.fixed == "." {
			return []string{"."}
		}
		all = append(all, r.fixed+"/")
	}
	slices.Sort(all)
	for _, folder := range all {
		if len(fewest) == 0 || !within(folder, fewest[len(fewest)-1]) {
			fewest = append(fewest, strings.TrimSuffix(folder, "/"))
		}
	}
	slices.Sort(fewest)
	return fewest
}

func within(name, folder string) bool {
	rest, ok := strings.CutPrefix(name, folder)
	return ok && (rest == "" || rest[0] == '/')
}
