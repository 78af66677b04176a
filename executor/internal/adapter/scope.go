package adapter

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/scope"
)

// InWorkdir returns a path as the agent wrote it, relative to the workdir and with every link resolved.
// It begins with .. if it lies outside.
func (t *Turn) InWorkdir(written string) string {
	name, err := filepath.Rel(Real(t.Workdir), Real(t.Abs(written)))
	if err != nil {
		return ".."
	}
	return name
}

// InScope reports whether the step's `writes` allow a path.
func (t *Turn) InScope(written string) bool { return scope.New(t.Writes).Allows(t.InWorkdir(written)) }

// Names reports whether a glob of the step's `writes` not only covers a path but spells it out: its first part that
// begins with a dot or, if it has none, its last. That is asked of a file which runs later, such as .husky/pre-commit.
func (t *Turn) Names(written string) bool {
	name := t.InWorkdir(written)
	parts := strings.Split(name, "/")
	telling := parts[len(parts)-1]
	if i := slices.IndexFunc(parts, func(part string) bool { return strings.HasPrefix(part, ".") }); i >= 0 {
		telling = parts[i]
	}
	spells := func(pattern string) bool {
		matches, _ := path.Match(pattern, telling)
		return matches && strings.IndexAny(strings.TrimPrefix(pattern, "."), "*?[") != 0
	}
	return t.InScope(written) && slices.ContainsFunc(Rules(t.Writes), func(rule Rule) bool {
		covers := !rule.Exclude && scope.New([]string{rule.Glob}).Allows(name)
		return covers && slices.ContainsFunc(strings.Split(rule.Glob, "/"), spells)
	})
}
