package mine

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/vernier-loops/vernier/eval/internal/suite"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/scope"
)

// usualTests are the names that test runners look for, and the folders of their data.
// A folder named spec counts only at the top, as further down it is often source.
var usualTests = []string{
	"**/test/**", "**/tests/**", "**/__tests__/**", "**/testdata/**", "**/__snapshots__/**", "spec/**", "t/**",
	"**/*_test.*", "**/*.test.*", "**/*-test.*", "**/*.spec.*", "**/*_spec.{rb,lua}", "**/*.bats", "**/conftest.py",
	"**/test[_-]*.{py,sh,rb,js,c,cc,cpp,lua,R}", "**/{test,tests}.{py,sh,js,mjs,cjs,ts,rs}",
	"**/*{Test,Tests}.{java,kt,scala,groovy,cs,php,swift}",
}

var docs = scope.New([]string{"**/*.{md,rst,adoc}", "{doc,docs}/**", "{LICENSE,LICENCE,CHANGELOG,CHANGES,NEWS}*"})

// mostNamed is how many changed tests a case lists by name. Its globs cover them in any case.
const mostNamed = 20

type commit struct {
	id, message string
	parents     []string
}

func (c commit) subject() string {
	subject, _, _ := strings.Cut(c.message, "\n")
	return subject
}

// history lists the commits of HEAD that since does not reach, newest first.
func history(dir, since string) (commits []commit, err error) {
	head, err := git.Commit(dir, "HEAD")
	if err != nil {
		return nil, fmt.Errorf("cases come from a repository's history, but %w", err)
	}
	if err := git.CheckHistory(dir, head); err != nil {
		return nil, err
	}
	args := []string{"log", "-z", "--no-show-signature", "--encoding=UTF-8", "--format=%H %P%n%B", head}
	if since != "" {
		oldest, err := git.Commit(dir, since)
		if err != nil {
			return nil, fmt.Errorf("--since takes a commit, a branch or a tag, but %w", err)
		}
		args = append(args, "^"+oldest)
	}
	out, err := git.Run(dir, nil, append(args, "--")...)
	for _, entry := range git.Lines(out) {
		header, message, _ := strings.Cut(entry, "\n")
		ids := strings.Fields(header)
		message = strings.ToValidUTF8(strings.ReplaceAll(message, "\r\n", "\n"), "\uFFFD")
		commits = append(commits, commit{id: ids[0], parents: ids[1:], message: strings.TrimSpace(message)})
	}
	return commits, err
}

// A candidate is a commit that changes source and tests, and the case that it would give.
type candidate struct {
	commit
	suite.Case
	// tests are the test files that it adds or changes, and solution the globs of all its other changes.
	tests, solution []string
}

var revertNote = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^This reverts commit [0-9a-f]{7,}`)
})

// candidate sorts the commit's changes below dir, or says why its tests are not worth running.
func (c commit) candidate(dir string, o Options) (next candidate, reason Reason, err error) {
	switch {
	case len(c.parents) > 1:
		return next, merge, nil
	case len(c.parents) == 0:
		return next, noParent, nil
	}
	out, err := git.Run(dir, nil,
		"diff-tree", "-r", "-z", "--no-renames", "--name-status", "--relative", c.parents[0], c.id)
	if err != nil {
		return next, "", err
	}
	next.commit = c
	isTest := scope.New(o.TestFiles).Allows
	var changed []string
	hasSource := false
	for change := range slices.Chunk(git.Lines(out), 2) {
		status, name := change[0], change[1]
		changed = append(changed, name)
		switch {
		case !isTest(name):
			next.solution = append(next.solution, scope.Literal(name))
			hasSource = hasSource || !docs.Allows(name)
		case status != "D":
			next.tests = append(next.tests, name)
		}
	}
	switch {
	case len(next.tests) == 0:
		return next, noTests, nil
	case !hasSource:
		return next, noSource, nil
	case revertNote().MatchString(c.message):
		return next, revert, nil
	case c.message == "":
		return next, noTask, nil
	}
	paths, err := next.hiddenPaths(dir, changed, o)
	next.Case = suite.Case{
		ID:           c.id[:12],
		Commit:       c.parents[0],
		Hidden:       suite.Hidden{Commit: c.id, Paths: paths},
		Setup:        o.Setup,
		Check:        withTests(o.Test, next.tests),
		CheckTimeout: o.Timeout,
	}
	return next, "", err
}

// hiddenPaths covers all that an agent could change to get past the check without solving the task:
// every test, and each file that the test command names and the commit leaves alone.
func (c candidate) hiddenPaths(dir string, changed []string, o Options) (paths []string, err error) {
	out, err := git.Run(dir, nil, "ls-tree", "-r", "-z", "--name-only", c.id)
	if err != nil {
		return nil, err
	}
	files := git.Lines(out)
	if len(c.tests) <= mostNamed {
		for _, name := range c.tests {
			paths = append(paths, scope.Literal(name))
		}
	}
	known := slices.Concat(changed, files)
	for _, glob := range o.TestFiles {
		if slices.ContainsFunc(known, scope.New([]string{strings.TrimPrefix(glob, "!")}).Allows) {
			paths = append(paths, glob)
		}
	}
	isSeparator := func(c rune) bool { return strings.ContainsRune(" \t\n;&|()<>'\"=", c) }
	for _, word := range strings.FieldsFunc(o.Test, isSeparator) {
		name := path.Clean(word)
		if slices.Contains(files, name) && !slices.Contains(changed, name) && !scope.New(paths).Allows(name) {
			paths = append(paths, scope.Literal(name))
		}
	}
	return paths, nil
}

// testsVariable gives a test command the test files that the commit adds or changes, one on a line.
const testsVariable = "VERNIER_TESTS"

func withTests(command string, tests []string) string {
	if !strings.Contains(command, testsVariable) {
		return command
	}
	// The second keeps a file's name from reading as an expression.
	quoted := strings.NewReplacer("'", `'\''`, "${{", "$''{{").Replace(strings.Join(tests, "\n"))
	return fmt.Sprintf("export %s='%s'\n%s", testsVariable, quoted, command)
}
