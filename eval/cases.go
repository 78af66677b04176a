package eval

import (
	"github.com/vernier-loops/vernier/eval/internal/mine"
	"github.com/vernier-loops/vernier/loop"
)

type (
	// CasesOptions say which commits PlanCases tries, and how. File and Test are required.
	CasesOptions = mine.Options
	// CasesPlan is a search for cases that has been checked. Its Run tries the commits and writes the suite.
	CasesPlan = mine.Mining
	// CasesResult is the JSON of `vernier cases --json`.
	CasesResult = mine.Result
	// CasesCommit is one commit, and the case that it gave or the reason why it gave none.
	CasesCommit = mine.Commit
)

// PlanCases plans a suite from the project's git history. It has a case for each commit whose tests
// fail on the commit's parent and pass on the commit. Planning writes nothing.
func PlanCases(project *loop.Project, o CasesOptions) (*CasesPlan, error) {
	return mine.Plan(project, o)
}
