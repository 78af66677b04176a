package view

import (
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
)

// Ago says how long before now something was: "just now", "5m ago", and a date after a month.
func Ago(then, now time.Time) string {
	switch d := now.Sub(then); {
	case then.Unix() <= 0:
		return "unknown"
	case d < -time.Minute || d > 30*24*time.Hour:
		return then.Local().Format(time.DateOnly)
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		return fmt.Sprintf("%dm ago", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh ago", d/time.Hour)
	default:
		return fmt.Sprintf("%dd ago", d/(24*time.Hour))
	}
}

// TotalCost is Cost for the totals of runs. "~" leads one that is partly estimated, and "-" is work that is free.
func TotalCost(t history.Totals) string {
	var usd float64
	if t.CostUSD != nil {
		usd = *t.CostUSD
	}
	switch {
	case usd == 0 && t.UnknownCostAttempts == 0:
		return "-"
	case t.EstimatedUSD > 0:
		return "~" + Cost(usd, t.UnknownCostAttempts)
	}
	return Cost(usd, t.UnknownCostAttempts)
}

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
			loopStats(w, color, l)
		}
	}
	total := cells{}.item(Plain, Count(r.Runs, "run")).item(Plain, Count(r.Totals.Attempts, "attempt"))
	if tokens := r.Totals.InputTokens + r.Totals.OutputTokens; tokens > 0 {
		total = total.item(Plain, Tokens(tokens)+" tokens")
	}
	if cost := TotalCost(r.Totals); cost != "-" {
		total = total.item(Plain, cost)
	}
	fmt.Fprintf(w, "\n%s\n", total.paint(color))
	if r.Totals.EstimatedUSD > 0 {
		fmt.Fprintf(w, "~ includes %s estimated from your prices\n", USD(r.Totals.EstimatedUSD))
	}
	if n := r.Totals.UnknownCostAttempts; n > 0 {
		fmt.Fprintf(w, "? is %s of unknown cost; --price-in and --price-out price reported tokens\n",
			Count(n, "attempt"))
	}
}

func shortSum(digest string) string { return digest[min(len(digest), 7):min(len(digest), 15)] }

func loopStats(w io.Writer, color bool, l history.LoopStats) {
	facts := cells{}.item(Plain,
		fmt.Sprintf("%d of %s done (%s)", l.Succeeded, Count(l.Runs, "run"), percent(l.SuccessRate)))
	for _, status := range history.Statuses() {
		if n := l.Statuses[status]; n > 0 && status != journal.Done {
			facts = facts.item(Status(status).Style, fmt.Sprintf("%d %s", n, status))
		}
	}
	if l.MeanIterations > 1 {
		facts = facts.item(Plain, fmt.Sprintf("%.1f passes a run", l.MeanIterations))
	}
	fmt.Fprintln(w, append(cells{}.add(Bold, l.LoopID+"  "), facts...).paint(color))
	t := outcomeTable("STEP")
	t.Indent = "  "
	for _, s := range l.Steps {
		t.Add(outcomeRow(s.Outcomes, s.StepID)...)
	}
	t.Write(w, color)
}

// percent never rounds a failure away, nor a success.
func percent(rate float64) string {
	if rate > 0 && rate < 1 {
		rate = min(max(rate, 0.01), 0.99)
	}
	return fmt.Sprintf("%.0f%%", 100*rate)
}

func outcomeTable(lead ...string) *Table {
	t := &Table{Header: append(lead, "ATTEMPTS", "FAILED", "FIRST TRY", "MEAN TIME", "TOKENS", "COST")}
	for i := len(lead); i < len(t.Header); i++ {
		t.Right = append(t.Right, i)
	}
	return t
}

func outcomeRow(o history.Outcomes, lead ...string) []Cell {
	first, mean, tokens := "-", "-", "-"
	if o.FirstPassRate != nil {
		first = percent(*o.FirstPassRate)
	}
	if o.Attempts > 0 {
		mean = Duration(millis(o.DurationMs / int64(o.Attempts)))
	}
	if n := o.InputTokens + o.OutputTokens; n > 0 {
		tokens = Tokens(n)
	}
	return Cells(
		append(lead, strconv.Itoa(o.Attempts), strconv.Itoa(o.Failed), first, mean, tokens, TotalCost(o.Totals))...)
}
