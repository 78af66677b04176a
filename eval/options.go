package eval

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/eval/internal/suite"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

// Options shape an eval. What they set wins over a suite's file.
type Options struct {
	// Variants are compared with the first of them, which is the baseline.
	Variants []Variant
	// Executors are each tried on the tested steps.
	Executors []string
	// Bindings binds other step ids and roles to executors.
	Bindings map[string]string
	// Trials is the number for each case, variant and executor. The default is 10.
	Trials int
	// Seed fixes the order of the trials.
	Seed uint64
	// StopEarly takes the verdicts from a sequential test, and ends a variant's trials once it has one.
	StopEarly bool
	// Setup is a shell command that prepares the ignored files of each copy of the tree.
	Setup string
	// Shell lets the agent run commands in a skill's own evals.
	Shell bool
	Limits

	// Dir is where relative paths start. The default is the project's folder.
	Dir string
	// LoadLoop loads a loop that a suite names by id or by path. The default is spec.Load, which takes only a path.
	LoadLoop func(ref string) (*spec.Loop, error)
}

// Limits are the options that can be changed when an eval is resumed. What they leave unset stays as it was.
type Limits struct {
	// Budget covers all trials. Once it is spent no trial starts, and those that are running finish.
	Budget loop.Budget
	// Concurrency is the number of trials at a time. The default is 1.
	Concurrency int
}

// Variant is a set of skills that the tested steps get in place of their own.
type Variant struct {
	Name string
	// Skills are names or paths. One that begins with "offer:" is only offered.
	// The single word "recorded" leaves the steps their own skills.
	Skills []string
}

// recorded stands for the skills that a step has of its own.
const recorded = "recorded"

func (v Variant) isRecorded() bool { return slices.Contains(v.Skills, recorded) }

// bindings returns the skills that a step must use, and those that it may. Relative paths start at dir.
func (v Variant) bindings(dir string) (bound, offered []string) {
	for _, ref := range v.Skills {
		ref, isOffer := strings.CutPrefix(ref, suite.OfferPrefix)
		ref = strings.TrimSpace(ref)
		isRelativePath := strings.Contains(ref, "/") && !filepath.IsAbs(ref) && ref[0] != '~'
		if isRelativePath || ref == "." || ref == ".." {
			ref = filepath.Join(dir, ref)
		}
		if isOffer {
			offered = append(offered, ref)
		} else {
			bound = append(bound, ref)
		}
	}
	return bound, offered
}
