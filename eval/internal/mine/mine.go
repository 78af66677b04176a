// Package mine makes a suite from a repository's history: a case for each commit whose tests
// fail on its parent and pass on the commit itself.
package mine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/eval/internal/suite"
	"github.com/vernier-loops/vernier/internal/scope"
	"github.com/vernier-loops/vernier/loop"
)

// defaultTimeout limits one run of the tests.
const defaultTimeout = 10 * time.Minute

// Options say which commits to try, and how.
type Options struct {
	// File is where the suite is written.
	File string
	// Test is shell text that runs the tests, and Setup shell text that prepares a tree for them.
	Test, Setup string
	// TestFiles are the globs of the files that are tests. The default covers the usual names.
	TestFiles []string
	// Since leaves out the commits that it reaches. Limit, unless it is 0, is the most cases to keep.
	Since string
	Limit int
	// Timeout limits one run of the tests.
	Timeout time.Duration
	// Author is the executor that rewrites each message as a task. The default is that of the role `author`, if any.
	Author string
	// Again runs the tests also of the commits that an earlier call has tried.
	Again bool
	// OnCommit, if set, hears that a commit's tests are about to run, and OnEnd what came of that commit.
	// Number counts from the newest commit, and of is the number of all.
	OnCommit func(c Commit, number, of int)
	OnEnd    func(Commit)
}

// Result is what came of the commits that were looked at, newest first.
type Result struct {
	// File is empty if no commit gave a case.
	File     string   `json:"file"`
	Cases    []Commit `json:"cases"`
	Rejected []Commit `json:"rejected"`
	// Reused counts the commits whose tests an earlier call ran.
	Reused int `json:"reused"`
	// Author is the executor that wrote the tasks, and AuthorRuns are the runs in which this call had it do so.
	Author     string   `json:"author,omitempty"`
	AuthorRuns []string `json:"authorRuns,omitempty"`
}

// Commit is one commit, and what came of it.
type Commit struct {
	Commit  string `json:"commit"`
	Subject string `json:"subject"`
	// ID and Task are those of its case, if it gave one.
	ID   string `json:"id,omitempty"`
	Task string `json:"task,omitempty"`
	// Reason is set if it gave none. Why says that in words, and Output is the end of what the tests printed.
	Reason Reason `json:"reason,omitempty"`
	Why    string `json:"why,omitempty"`
	Output string `json:"output,omitempty"`
}

// Reason is why a commit gave no case.
type Reason string

// The reasons. Those from passesOnParent on take a run of the tests.
const (
	merge          Reason = "merge"
	noParent       Reason = "no_parent"
	noTests        Reason = "no_tests"
	noSource       Reason = "no_source"
	revert         Reason = "revert"
	noTask         Reason = "no_task"
	passesOnParent Reason = "passes_on_parent"
	failsOnCommit  Reason = "fails_on_commit"
	flaky          Reason = "flaky"
	setupFailed    Reason = "setup_failed"
)

var reasonTexts = map[Reason]string{
	merge:          "it is a merge",
	noParent:       "it has no parent here",
	noTests:        "it adds or changes no test",
	noSource:       "it changes only tests and docs",
	revert:         "it is a revert, so its history holds the solution",
	noTask:         "its message or the author gave no task",
	passesOnParent: "its tests already pass on its parent",
	failsOnCommit:  "its tests fail on the commit itself",
	flaky:          "its tests are flaky: two runs on the same tree disagreed",
	setupFailed:    "the setup failed on its parent",
}

// Mining is a search for cases that has been checked, and of which nothing is written yet.
type Mining struct {
	options  Options
	commits  []commit
	project  *loop.Project
	progress *progress
	tester   *tester
	// author is nil if the tasks are the commits' messages.
	author *author
	result Result
	cases  []suite.Case
}

// Plan checks the options and lists the commits.
func Plan(project *loop.Project, o Options) (_ *Mining, err error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	o.Timeout = cmp.Or(o.Timeout, defaultTimeout)
	if len(o.TestFiles) == 0 {
		o.TestFiles = usualTests
	}
	m := &Mining{options: o, project: project, progress: progressOf(project, o)}
	if m.commits, err = history(project.Dir, o.Since); err != nil {
		return nil, err
	}
	if err := m.progress.mayReplace(o.File); err != nil {
		return nil, err
	}
	m.author, err = findAuthor(project, o.Author)
	return m, err
}

func (o Options) check() error {
	var faults []error
	if strings.TrimSpace(o.Test) == "" {
		faults = append(faults, errors.New("say how the tests run, as in --test 'go test ./...'"))
	}
	if strings.Contains(o.Test, "${{") {
		faults = append(faults, errors.New("--test is shell text, which cannot hold ${{ }}"))
	}
	if o.File == "" {
		faults = append(faults, errors.New("name the suite's file, as in -o history.eval.yaml"))
	}
	if o.Limit < 0 || o.Timeout < 0 {
		faults = append(faults, errors.New("--limit and --timeout cannot be negative"))
	}
	for _, glob := range o.TestFiles {
		if err := scope.Check(glob); err != nil {
			faults = append(faults, fmt.Errorf("--test-files: %w", err))
		}
	}
	return errors.Join(faults...)
}

// Author returns the executor that will write each task, or "".
func (m *Mining) Author() string {
	if m.author == nil {
		return ""
	}
	return m.author.executor
}

// Run tries the commits, newest first, and writes the suite. What it learns of each is stored at once,
// so a call with the same options goes on where a killed one ended.
func (m *Mining) Run(ctx context.Context) (_ *Result, err error) {
	m.result, m.cases = Result{Cases: []Commit{}, Rejected: []Commit{}, Author: m.Author()}, nil
	if err := m.progress.open(m.project, m.options.Again); err != nil {
		return nil, err
	}
	if m.tester, err = newTester(m.project); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, m.tester.close()) }()
	for i, c := range m.commits {
		if len(m.cases) == cmp.Or(min(m.options.Limit, suite.MaxCases), suite.MaxCases) {
			break
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err := m.look(ctx, c, i+1, len(m.commits)); err != nil {
			return nil, fmt.Errorf("commit %.12s: %w", c.id, err)
		}
	}
	if len(m.cases) == 0 {
		// The likely cause is a tool that is missing, and then no result is worth keeping.
		return &m.result, m.progress.forget()
	}
	m.result.File = m.options.File
	return &m.result, m.writeSuite()
}

// look adds a commit to the cases or to the rejected.
func (m *Mining) look(ctx context.Context, c commit, number, of int) error {
	found := Commit{Commit: c.id, Subject: c.subject()}
	next, reason, err := c.candidate(m.project.Dir, m.options)
	if err != nil {
		return err
	}
	if reason != "" {
		m.reject(found, verdict{Reason: reason})
		return nil
	}
	if m.options.OnCommit != nil {
		m.options.OnCommit(found, number, of)
	}
	v, err := m.verdictOf(ctx, next)
	if err != nil {
		return err
	}
	if v.Reason == "" {
		found = m.keep(found, next, v)
	} else {
		found = m.reject(found, v)
	}
	if m.options.OnEnd != nil {
		m.options.OnEnd(found)
	}
	return nil
}

// verdictOf runs a candidate's tests and gets its task, as far as no earlier call has.
func (m *Mining) verdictOf(ctx context.Context, c candidate) (v verdict, err error) {
	v, known := m.progress.read(c.id)
	if known {
		m.result.Reused++
	} else {
		// A setup can fail for a passing cause, such as the network, so that is not stored.
		if v, err = m.tester.test(ctx, c); err != nil || v.Reason == setupFailed {
			return v, err
		}
		if err := m.progress.write(c.id, v); err != nil {
			return v, err
		}
	}
	switch {
	case v.Reason != "":
		return v, nil
	case m.author == nil:
		return verdict{Task: c.message}, nil
	case v.Author == m.author.executor:
		return v, nil
	}
	runID, v, err := m.author.rewrite(ctx, c, m.tester.scratch.Dir)
	if runID != "" {
		m.result.AuthorRuns = append(m.result.AuthorRuns, runID)
	}
	if err != nil || v.Reason != "" {
		return v, err
	}
	return v, m.progress.write(c.id, v)
}

func (m *Mining) keep(found Commit, c candidate, v verdict) Commit {
	found.ID, found.Task = c.ID, v.Task
	m.result.Cases = append(m.result.Cases, found)
	m.cases = append(m.cases, c.Case)
	return found
}

func (m *Mining) reject(found Commit, v verdict) Commit {
	found.Reason, found.Why, found.Output = v.Reason, reasonTexts[v.Reason], v.Output
	m.result.Rejected = append(m.result.Rejected, found)
	return found
}
