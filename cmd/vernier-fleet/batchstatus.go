package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/vernier-loops/vernier/cmd/internal/fleet"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/journal"
)

const (
	// maxRunsShown is the largest batch whose runs are listed unasked.
	maxRunsShown = 50
	// maxCausesShown is how many causes of one status are counted apart.
	maxCausesShown = 8
)

// showBatch prints where a batch stands. With wait, that is once each run has ended or parked.
// listed, unless nil, picks the runs of the list. The counts are always of all.
func (s *invocation) showBatch(
	ctx context.Context, pool *fleet.Pool, b *fleet.Batch, wait bool, listed func(*fleet.Run) bool,
) error {
	runs, err := b.Runs(ctx)
	if err != nil {
		return err
	}
	if wait {
		known := slices.DeleteFunc(runs, func(r *fleet.Run) bool { return r.Status == fleet.Missing })
		if err := s.waitForAll(ctx, pool, known); err != nil {
			return s.leftRunning(err, "`vernier-fleet status --batch "+b.Name+" --wait` follows its runs")
		}
		if runs, err = b.Runs(ctx); err != nil {
			return err
		}
	}
	report := batchReport{Batch: b, runs: runs, listed: runs, color: s.Color(), width: s.Width()}
	report.poolFlags = s.poolFlags()
	if listed != nil {
		report.listed = slices.DeleteFunc(slices.Clone(runs), func(r *fleet.Run) bool { return !listed(r) })
	}
	if report.budget, err = b.Budget(ctx); err != nil {
		return err
	}
	if report.cost, err = b.Cost(ctx); err != nil {
		return err
	}
	if err := s.Emit(report.listed, report.write); err != nil || !wait {
		return err
	}
	return exitUnlessDone(runs)
}

// A runGroup is the runs of a batch that have one status for one cause.
type runGroup struct {
	status journal.Status
	cause  string
	runs   []*fleet.Run
}

// statusOrder puts last what needs a person, which is then nearest to the prompt.
var statusOrder = []journal.Status{
	fleet.Queued, journal.Running, fleet.Waiting, journal.Done, journal.Stopped, fleet.Missing,
	journal.Interrupted, journal.NeedsHuman,
}

// groupRuns returns the groups by status, and within one the largest first.
func groupRuns(runs []*fleet.Run) (groups []runGroup) {
	index := map[[2]string]int{}
	for _, r := range runs {
		key := [2]string{string(r.Status), r.Cause}
		if _, known := index[key]; !known {
			index[key], groups = len(groups), append(groups, runGroup{status: r.Status, cause: r.Cause})
		}
		groups[index[key]].runs = append(groups[index[key]].runs, r)
	}
	slices.SortStableFunc(groups, func(a, b runGroup) int {
		return cmp.Or(slices.Index(statusOrder, a.status)-slices.Index(statusOrder, b.status), len(b.runs)-len(a.runs))
	})
	return groups
}

type batchReport struct {
	*fleet.Batch
	runs, listed []*fleet.Run
	budget       journal.Budget
	cost         fleet.Cost
	color        bool
	width        int
	poolFlags    string
}

func (b batchReport) write(w io.Writer) {
	isLong := len(b.listed) == len(b.runs) && len(b.runs) > maxRunsShown
	if len(b.listed) > 0 && !isLong {
		b.writeRuns(w)
		fmt.Fprintln(w)
	}
	fmt.Fprintf(w, "%s: %s of %s · %s\n", view.Bold.Paint(b.color, "batch "+b.Name),
		view.Count(len(b.runs), "run"), view.Line(b.Loop), costInWords(b.cost, b.budget))
	b.writeCounts(w)
	next := view.Table{Indent: "  "}
	add := func(purpose string, words ...string) {
		for i, word := range words {
			words[i] = view.Quote(word)
		}
		line := "vernier-fleet " + strings.Join(words, " ") + b.poolFlags
		next.Add(view.Cell{Text: line, Style: view.Cyan}, view.Cell{Text: "# " + purpose, Style: view.Dim})
	}
	if b.advise(add) {
		fmt.Fprintln(w)
		next.Write(w, b.color)
	}
}

func (b batchReport) writeRuns(w io.Writer) {
	header := []string{"RUN", "STATUS", "COST", "REPOSITORY", "CAUSE"}
	table := view.Table{Header: header, Right: []int{2}, Width: b.width}
	for _, r := range b.listed {
		cost, cause := "-", r.Cause
		if r.Result != nil && (r.Spent.USD > 0 || r.Spent.Unpriced > 0) {
			cost = view.Cost(r.Spent.USD, r.Spent.Unpriced)
		}
		if r.Push != nil && r.Push.Error == "" {
			cause += " as " + r.Push.Branch
		}
		row := []view.Cell{{Text: r.RunID}, statusCell(r.Status)}
		table.Add(append(row, view.Cells(cost, r.Repository.URL, cause)...)...)
	}
	table.Write(w, b.color)
}

func (b batchReport) writeCounts(w io.Writer) {
	table := view.Table{Indent: "  ", Right: []int{0}, Width: b.width}
	add := func(n int, status journal.Status, cause string) {
		table.Add(view.Cell{Text: strconv.Itoa(n)}, statusCell(status), view.Cell{Text: cause})
	}
	groups := groupRuns(b.runs)
	shown, others := 0, 0
	for i, g := range groups {
		shown++
		if shown <= maxCausesShown {
			add(len(g.runs), g.status, g.cause)
		} else {
			others += len(g.runs)
		}
		if i+1 < len(groups) && groups[i+1].status == g.status {
			continue
		}
		if others > 0 {
			add(others, g.status, "other causes")
		}
		shown, others = 0, 0
	}
	table.Write(w, b.color)
}

// advise gives add the commands that take the batch on, and reports whether there are any.
func (b batchReport) advise(add func(purpose string, words ...string)) (advised bool) {
	given := map[string]bool{}
	once := func(kind, purpose string, words ...string) {
		if !given[kind] && len(given) < 2*maxCausesShown {
			given[kind] = true
			add(purpose, words...)
		}
	}
	for _, g := range groupRuns(b.runs) {
		first := g.runs[0]
		switch {
		case g.status == fleet.Missing || first.Pruned:
		case first.LacksWorker():
			once("why "+g.cause, "see one that no worker can take", "status", first.RunID)
		case !first.EndedOrParked():
			once("wait", "follow it", "status", "--batch", b.Name, "--wait")
		case first.Held() && b.cost.Over(b.budget) != "":
			once("budget", "raise its budget and go on",
				"resume", "--batch", b.Name, "--batch-budget", b.raisedBudget())
		case g.status == journal.Interrupted:
			once("why "+g.cause, "see one that is interrupted", "status", first.RunID)
			once("resume", "send those back, once that is put right", "resume", "--batch", b.Name)
		case g.status == journal.Stopped:
			once("stopped", "see one that has stopped", "status", first.RunID)
		case g.status == journal.Done && !first.ToPush():
			once("pull", "bring the runs here", "pull", "--batch", b.Name)
		}
		for _, gate := range first.OpenGates("") {
			step := gate.StepID
			if !isEscalation(gate) {
				once("read "+step, "read one question of "+step, "status", first.RunID)
				once("approve "+step, "say yes to each", "approve", "--batch", b.Name, "--step", step)
				continue
			}
			once("why "+g.cause, "see one escalation of "+cmp.Or(step, "a run"), "status", first.RunID)
			if step != "" && gate.Takes(journal.TryAgain) {
				once("retry "+step, "grant each another attempt",
					"resume", "--batch", b.Name, "--step", step, "--retry")
			}
		}
		if len(b.runs) > maxRunsShown && g.status != journal.Done && first.EndedOrParked() {
			once("list "+string(g.status), "list those", "status", "--batch", b.Name, "--status", string(g.status))
		}
	}
	return len(given) > 0
}

// raisedBudget suggests twice what is spent, of the limit that is reached.
func (b batchReport) raisedBudget() string {
	if b.cost.Over(journal.Budget{USD: b.budget.USD}) == "" {
		return fmt.Sprintf("tokens=%d", 2*b.cost.Tokens)
	}
	// That is 0, which lifts the limit, if no cost is known.
	return fmt.Sprintf("usd=%g", math.Ceil(2*b.cost.ChargedUSD()))
}

// costInWords sets a batch's cost beside its budget.
func costInWords(c fleet.Cost, b journal.Budget) string {
	text := view.USD(c.USD)
	if b.USD > 0 {
		text += " of " + view.USD(b.USD)
	}
	if c.Unpriced > 0 {
		text += ", and " + view.Count(c.Unpriced, "attempt") + " of unknown cost"
	}
	if b.Tokens > 0 {
		text += " · " + view.Tokens(c.Tokens) + " of " + view.Tokens(b.Tokens) + " tokens"
	} else if c.Tokens > 0 {
		text += " · " + view.Tokens(c.Tokens) + " tokens"
	}
	return text
}

func limitsInWords(b journal.Budget) string {
	var limits []string
	if b.USD > 0 {
		limits = append(limits, view.USD(b.USD))
	}
	if b.Tokens > 0 {
		limits = append(limits, view.Tokens(b.Tokens)+" tokens")
	}
	return strings.Join(limits, " or ")
}
