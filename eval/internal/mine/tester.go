package mine

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/eval/internal/suite"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/hidden"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

// A tester runs a candidate's check exactly as a trial would, in runs that are not kept.
type tester struct {
	scratch *disk.Scratch
	// project keeps its runs in scratch.
	project *loop.Project
	// idle is a loop that changes nothing.
	idle *spec.Loop
}

func newTester(project *loop.Project) (*tester, error) {
	idle, err := spec.Build(spec.Definition{ID: "cases", Steps: []spec.StepDefinition{{ID: "no-agent", Run: "true"}}})
	if err != nil {
		return nil, err
	}
	trees, err := project.MakeTreesRoot()
	if err != nil {
		return nil, err
	}
	scratch, err := disk.NewScratch(runfolder.Root(trees).Cases(), "tests-")
	if err != nil {
		return nil, err
	}
	apart := *project
	apart.Home, apart.Trees.Dir = scratch.Dir, ""
	return &tester{scratch: scratch, project: &apart, idle: idle}, nil
}

func (t *tester) close() error { return t.scratch.Close() }

// test runs the check twice on the parent, and twice with the commit's other changes applied to that.
// Each run has a fresh tree. The order keeps a test that merely alternates from passing for a good one.
func (t *tester) test(ctx context.Context, c candidate) (v verdict, err error) {
	root := t.project.Root()
	start, solution := filepath.Join(root, "start"), filepath.Join(root, "solution")
	defer func() { err = errors.Join(err, disk.RemoveAll(start), disk.RemoveAll(solution)) }()
	from := suite.Start{Folder: t.project.Dir, Commit: c.Commit, Hidden: c.Hidden}
	if err := from.Store(t.project, start); err != nil {
		return v, err
	}
	if err := hidden.Store(solution, t.project.Dir, c.id, c.solution); err != nil {
		return v, err
	}
	origin, err := loop.OpenOrigin(start)
	if err != nil {
		return v, err
	}
	checked, err := c.WithCheck(t.idle)
	if err != nil {
		return v, err
	}
	// Every commit gets the same path, by which compilers key their caches.
	tree := &loop.Copy{Origin: origin, Dir: filepath.Join(root, "copy"), Setup: c.Setup}
	defer func() { err = errors.Join(err, tree.Remove()) }()
	unsolved, solved := hidden.Project(t.project, start), hidden.Project(t.project, solution, start)
	for _, round := range []struct {
		project   *loop.Project
		passes    bool
		otherwise Reason
	}{
		{unsolved, false, passesOnParent},
		{solved, true, failsOnCommit},
		{solved, true, flaky},
		{unsolved, false, flaky},
	} {
		got, err := check(ctx, round.project, checked, tree)
		switch {
		case err != nil:
			return v, err
		case got.setupFailed:
			return verdict{Reason: setupFailed, Output: lastLines(got.output)}, nil
		case got.passed != round.passes:
			return verdict{Reason: round.otherwise, Output: lastLines(got.output)}, nil
		}
	}
	return v, nil
}

type checkResult struct {
	passed, setupFailed bool
	output              string
}

// check makes one run. Whatever keeps its command from giving an answer is an error.
func check(ctx context.Context, project *loop.Project, l *spec.Loop, tree *loop.Copy) (got checkResult, err error) {
	plan, err := project.Plan(l, loop.Options{NoPark: true})
	if err != nil {
		return got, err
	}
	run, err := plan.StartIn(ctx, tree)
	if errors.Is(err, loop.ErrSetupCommand) && !disk.MachineFault(err) {
		return checkResult{setupFailed: true, output: err.Error()}, nil
	}
	if err != nil {
		return got, err
	}
	folder := runfolder.Root(project.Root()).Run(run.ID())
	defer func() { err = errors.Join(err, disk.RemoveAll(string(folder))) }()
	result, err := run.Drive(ctx, loop.Drive{})
	if ctx.Err() != nil {
		return got, context.Cause(ctx)
	}
	if err != nil {
		return got, err
	}
	records, err := journal.Read(folder.Journal())
	if err != nil {
		return got, err
	}
	for _, r := range records {
		if r.Decision != nil && r.StepID == suite.HiddenStep && r.Decision.Cause != "" {
			break
		}
		if r.Result != nil && r.StepID == suite.CheckStep && r.Result.Status != journal.AttemptInterrupted {
			return checkResult{passed: r.Result.Status == journal.AttemptCompleted, output: r.Result.Error}, nil
		}
	}
	return got, fmt.Errorf("the tests could not run: %s", result.Decision.Summary)
}

// lastLines keeps the end of a command's output, where test runners sum up.
func lastLines(text string) string {
	const most = 20
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(len(lines)-most, 0):], "\n")
}
