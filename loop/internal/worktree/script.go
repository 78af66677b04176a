package worktree

import (
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/git"
)

// A script runs git commands in one folder until the first of them fails.
type script struct {
	dir string
	// options come before each command.
	options []string
	err     error
}

// with runs git with more variables and an input.
func (s *script) with(env []string, input string, args ...string) (out string) {
	if s.err == nil {
		out, s.err = git.RunWith(env, s.dir, strings.NewReader(input), slices.Concat(s.options, args)...)
	}
	return out
}

func (s *script) feed(input string, args ...string) string { return s.with(nil, input, args...) }

func (s *script) git(args ...string) string { return s.feed("", args...) }
