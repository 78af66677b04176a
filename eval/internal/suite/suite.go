// Package suite reads the files that give an eval its cases: a suite's, and a skill's evals/evals.json.
package suite

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/internal/suggest"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

const (
	// MaxFile limits a suite's file, and its inputs once their aliases are expanded.
	MaxFile = 4 << 20
	// MaxCases limits its cases.
	MaxCases = 5_000
)

// OfferPrefix marks a skill of a variant as one that is only offered.
const OfferPrefix = "offer:"

// Source is a file of either kind. Name is how messages show its Path.
type Source struct{ Path, Name, Text string }

// Suite is what a suite's file says.
type Suite struct {
	Trials    int
	Variants  []Variant
	Executors []string
	Cases     []Case
}

// Variant is a named set of skills.
type Variant struct {
	Name   string
	Skills []string
}

// Case is one task, with the file's defaults filled in.
type Case struct {
	Pos                         source.Pos
	ID, Loop, Step, Tree, Setup string
	Input                       json.RawMessage
	// Skill should load. On a Control, none should.
	Skill   string
	Control bool
	// Commit is the starting tree, if that is not the folder as it is now.
	Commit string
	Hidden Hidden
	// Check is shell text that decides a trial once its loop has ended.
	Check string
	// CheckTimeout is no key of the file. Zero means the default of a step.
	CheckTimeout time.Duration
}

// Hidden names the files that are put in place only for a case's check. Paths are globs, as in `writes`.
type Hidden struct {
	Commit string
	Paths  []string
}

// LoopRef returns the id of the case's loop, or its path. A relative path starts at dir.
func (c Case) LoopRef(dir string) string {
	isFile := slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(c.Loop))
	if filepath.IsAbs(c.Loop) || !isFile && !strings.Contains(c.Loop, "/") {
		return c.Loop
	}
	return filepath.Join(dir, c.Loop)
}

// Folder returns the case's starting tree, which by default is the project's. A relative path starts at dir.
func (c Case) Folder(dir, project string) (string, error) {
	if c.Tree == "" {
		return project, nil
	}
	tree := c.Tree
	if !filepath.IsAbs(tree) {
		tree = filepath.Join(dir, tree)
	}
	if info, err := os.Stat(tree); err != nil || !info.IsDir() {
		return tree, c.Pos.Faultf("the `tree` of case %q, %s, is not a folder", c.ID, tree).
			Hintf("a path is relative to the suite's file")
	}
	return tree, nil
}

// TestedSteps returns the ids of the steps that variants bind: those that `step` names, else the
// loop's first agent step. redone are those of them whose nearest `repeat` has an `until`.
func (c Case) TestedSteps(plan *loop.Plan) (tested, redone []string, err error) {
	var keys []string
	var blocks []*spec.Step
	for _, s := range plan.Steps {
		blocks = append(blocks[:s.Depth], s.Spec)
		if s.Kind != spec.Agent {
			continue
		}
		keys = append(keys, s.Keys()...)
		isDefault := c.Step == "" && len(tested) == 0
		if !isDefault && !slices.Contains(s.Keys(), c.Step) {
			continue
		}
		tested = append(tested, s.StepID)
		if repeatsUntil(blocks) {
			redone = append(redone, s.StepID)
		}
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)
	switch {
	case len(keys) == 0:
		err = c.Pos.Faultf("loop %q of case %q has no agent step, so no skill can change it", plan.Loop.ID, c.ID)
	case len(tested) == 0:
		err = c.Pos.Faultf("loop %q of case %q has no agent step or role %q", plan.Loop.ID, c.ID, c.Step).
			Hintf("%s it has: %s", suggest.DidYouMean(c.Step, keys), strings.Join(keys, ", "))
	}
	return tested, redone, err
}

// repeatsUntil reports whether the innermost `repeat` among nested blocks has an `until`.
func repeatsUntil(blocks []*spec.Step) bool {
	for _, block := range slices.Backward(blocks) {
		if block.Kind == spec.Repeat {
			return block.Until != nil
		}
	}
	return false
}
