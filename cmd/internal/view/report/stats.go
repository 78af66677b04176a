package report

import (
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
)

// Stats writes a report with a row for each step, skill or executor, as by says.
func Stats(w io.Writer, color bool, r *history.Report, by string) {
	switch by {
	case history.BySkill:
		t := outcomeTable("SKILL", "DIGEST", "LOADED")
		t.Right = append(t.Right, 2)
		for _, s := range r.Skills {
			t.Add(outcomeRow(s.Outcomes, s.Name, shortSum(s.Digest), strconv.Itoa(s.Loaded))...)
		}
		t.Write(w, color)
		fmt.Fprintf(w, "\n%s\n", r.Note)
	case history.ByExecutor:
		t := outcomeTable("EXECUTOR")
		for _, e := range r.Executors {
			t.Add(outcomeRow(e.Outcomes, e.ExecutorID)...)
		}
		t.Write(w, color)
	default:
		for i, l := range r.Loops {
			if i > 0 {
				fmt.Fprintln(w)
			}
			writeLoopStats(w, color, l)
		}
	}
	total := view.Styled{}.Item(view.Plain, view.Count(r.Runs, "run"))
	total = total.Item(view.Plain, view.Count(r.Totals.Attempts, "attempt"))
	if tokens := r.Totals.InputTokens + r.Totals.OutputTokens; tokens > 0 {
		total = total.Item(view.Plain, view.Tokens(tokens)+" tokens")
	}
	if cost := view.TotalCost(r.Totals); cost != "-" {
		total = total.Item(view.Plain, cost)
	}
	fmt.Fprintf(w, "\n%s\n", total.Paint(color))
	if r.Totals.EstimatedUSD > 0 {
		fmt.Fprintf(w, "~ includes %s estimated from your prices\n", view.USD(r.Totals.EstimatedUSD))
	}
	if n := r.Totals.UnknownCostAttempts; n > 0 {
		fmt.Fprintf(w, "? is %s of unknown cost; --price-in and --price-out price reported tokens\n",
			view.Count(n, "attempt"))
	}
}

func shortSum(digest string) string { return digest[min(len(digest), 7):min(len(digest), 15)] }

func writeLoopStats(w io.Writer, color bool, l history.LoopStats) {
	done := fmt.Sprintf("%d of %s done (%s)", l.Succeeded, view.Count(l.Runs, "run"), view.Percent(l.SuccessRate))
	facts := view.Styled{}.Item(view.Plain, done)
	for _, status := range history.Statuses() {
		if n := l.Statuses[status]; n > 0 && status != journal.Done {
			facts = facts.Item(view.Status(status).Style, fmt.Sprintf("%d %s", n, status))
		}
	}
	if l.MeanIterations > 1 {
		facts = facts.Item(view.Plain, fmt.Sprintf("%.1f passes a run", math.Round(10*l.MeanIterations)/10))
	}
	fmt.Fprintln(w, append(view.Styled{}.Add(view.Bold, l.LoopID+"  "), facts...).Paint(color))
	t := outcomeTable("STEP")
	t.Indent = "  "
	for _, s := range l.Steps {
		t.Add(outcomeRow(s.Outcomes, s.StepID)...)
	}
	t.Write(w, color)
}

func outcomeTable(lead ...string) *view.Table {
	t := &view.Table{Header: append(lead, "ATTEMPTS", "FAILED", "FIRST TRY", "MEAN TIME", "TOKENS", "COST")}
	for i := len(lead); i < len(t.Header); i++ {
		t.Right = append(t.Right, i)
	}
	return t
}

func outcomeRow(o history.Outcomes, lead ...string) []view.Cell {
	first, mean, tokens := "-", "-", "-"
	if o.FirstPassRate != nil {
		first = view.Percent(*o.FirstPassRate)
	}
	if o.Attempts > 0 {
		mean = view.Duration(view.Millis(o.DurationMs / int64(o.Attempts)))
	}
	if n := o.InputTokens + o.OutputTokens; n > 0 {
		tokens = view.Tokens(n)
	}
	attempts, failed := strconv.Itoa(o.Attempts), strconv.Itoa(o.Failed)
	return view.Cells(append(lead, attempts, failed, first, mean, tokens, view.TotalCost(o.Totals))...)
}
