package history

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/transcript"
)

// Failure is a step or an item that failed, where the run was allowed to go on.
type Failure struct {
	// Address is that of its latest failure, and Title its row's.
	Address string `json:"address"`
	Title   string `json:"title"`
	// Item is the value of the outermost item that it is in, if it is in one.
	Item string `json:"item,omitempty"`
	Why  string `json:"why"`
	// Said is the start of the last answer that an agent had given in the same pass, item or block.
	Said string `json:"said,omitempty"`
	// Times counts the failures that it stands for: those of the same step in other passes, and those that led to it.
	Times int `json:"times"`
	// Passed says that the same step passed in a later pass.
	Passed bool `json:"passed,omitempty"`
}

// failedRow is one allowed failure, with what its row and those around it said at the time.
type failedRow struct {
	row       *Row
	why, said string
}

// FailedParts lists the allowed failures as a person counts them: a failed item or block once, with its last cause.
// Those whose step passed in a later pass come last. The timeline must Keep its rows.
func (t *Timeline) FailedParts() []Failure {
	failed := map[*Row]bool{}
	for _, f := range t.failures.rows {
		failed[f.row] = true
	}
	lastPassed := map[stepOfItem]int{}
	for _, row := range t.Rows {
		if row.State == Passed && row.Kind != KindPass {
			lastPassed[stepOf(row)] = row.Index
		}
	}
	list, indexOf := []Failure{}, map[stepOfItem]int{}
	for _, f := range t.failures.rows {
		key := stepOf(outermostFailed(f.row, failed))
		i, seen := indexOf[key]
		if !seen {
			i, indexOf[key] = len(list), len(list)
			list = append(list, Failure{})
		}
		list[i] = Failure{
			Address: f.row.Address, Title: f.row.Title(), Item: outermostItem(f.row), Why: f.why, Said: f.said,
			Times: list[i].Times + 1, Passed: lastPassed[key] > f.row.Index,
		}
	}
	slices.SortStableFunc(list, func(a, b Failure) int { return cmp.Compare(a.rank(), b.rank()) })
	return list
}

func (f Failure) rank() int {
	if f.Passed {
		return 1
	}
	return 0
}

// stepOfItem is the same for a step in every pass, and differs between the items that it runs for.
type stepOfItem struct {
	title string
	// branch is the nearest branch around the step, or the step itself if it is one.
	branch *Row
}

func stepOf(row *Row) stepOfItem {
	branch := row
	for branch != nil && branch.Kind != KindBranch {
		branch = branch.Parent
	}
	return stepOfItem{row.Title(), branch}
}

// outermostFailed returns the outermost row that failed with this one: its item, or a block that failed in turn.
func outermostFailed(row *Row, failed map[*Row]bool) *Row {
	outermost := row
	for around := row.Parent; around != nil; around = around.Parent {
		if failed[around] || around.Kind == KindBranch && around.State == Failed {
			outermost = around
		}
	}
	return outermost
}

func outermostItem(row *Row) (item string) {
	for ; row != nil; row = row.Parent {
		item = cmp.Or(row.item(), item)
	}
	return item
}

// noteAnswer keeps the start of an agent's answer with the rows around its attempt.
func noteAnswer(attempt *Row) {
	if !attempt.IsAgent() {
		return
	}
	said := transcript.Brief(attempt.Result.Text)
	for row := attempt; row != nil; row = row.Parent {
		row.said = said
	}
}

// lastSaid returns the last answer of an agent in a failed row or beside it, unless the cause already has that.
func lastSaid(row *Row, why string) string {
	said := row.said
	if said == "" && row.Parent != nil && row.Kind != KindBranch {
		said = row.Parent.said
	}
	if strings.Contains(strings.Join(strings.Fields(why), " "), strings.TrimSuffix(said, "…")) {
		return ""
	}
	return said
}
