package evalcmd

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/eval"
	"github.com/vernier-loops/vernier/journal"
)

// table is part of a report as people read it. Its first row is its header.
type table [][]string

func share(r eval.Rate) string {
	if r.Of == 0 {
		return "-"
	}
	return fmt.Sprintf("%d/%d (%s)", r.Count, r.Of, view.Percent(r.Rate))
}

func verdicts(r *eval.Report) table {
	t := table{{"variant", "passed", "95% interval", "difference, points", "verdict"}}
	for _, v := range r.Variants {
		interval, gap := "-", ""
		if v.Trials > 0 {
			interval = view.Percent(v.PassRate.Low) + " to " + view.Percent(v.PassRate.High)
		}
		if d := v.Difference; d != nil {
			gap = fmt.Sprintf("%s (%s to %s)", view.Points(d.Estimate), view.Points(d.Low), view.Points(d.High))
		}
		t = append(t, []string{v.Label(), share(v.PassRate), interval, gap, verdict(v)})
	}
	return t
}

func verdict(v eval.VariantResult) string {
	if v.Provisional {
		return string(v.Verdict) + ", provisional"
	}
	return string(v.Verdict)
}

func pValue(p float64) string {
	if p < 0.001 {
		return "p < 0.001"
	}
	return fmt.Sprintf("p = %.2g", p)
}

// named lists the checks or cases of all variants, each once.
func named(r *eval.Report, of func(eval.VariantResult) []eval.NamedRate) (names []string) {
	for _, v := range r.Variants {
		for _, rate := range of(v) {
			if !slices.Contains(names, rate.Name) {
				names = append(names, rate.Name)
			}
		}
	}
	return names
}

func checksOf(v eval.VariantResult) []eval.NamedRate { return v.Checks }
func casesOf(v eval.VariantResult) []eval.NamedRate  { return v.Cases }

func rateNamed(list []eval.NamedRate, name string) eval.Rate {
	if i := slices.IndexFunc(list, func(r eval.NamedRate) bool { return r.Name == name }); i >= 0 {
		return list[i].Rate
	}
	return eval.Rate{}
}

// details has a column for each variant, and leaves out the rows that say nothing.
func details(r *eval.Report) (t table) {
	add := func(name string, cell func(eval.VariantResult) string) {
		row := []string{name}
		for _, v := range r.Variants {
			row = append(row, cell(v))
		}
		if len(t) == 0 || slices.ContainsFunc(row[1:], func(text string) bool { return text != "-" && text != "0" }) {
			t = append(t, row)
		}
	}
	mean := func(name string, cell func(eval.Usage) string) {
		add(name, func(v eval.VariantResult) string {
			if v.Trials == 0 {
				return "-"
			}
			return cell(v.Mean)
		})
	}
	add("", eval.VariantResult.Label)
	add("loaded a skill", func(v eval.VariantResult) string { return share(v.Loaded) })
	add("loaded the right skill", func(v eval.VariantResult) string { return share(v.LoadedRight) })
	add("loaded on a control", func(v eval.VariantResult) string { return share(v.LoadedOnControl) })
	if slices.ContainsFunc(r.Variants, func(v eval.VariantResult) bool { return v.Finished != v.Passed }) {
		add("passed in the end", func(v eval.VariantResult) string {
			return fmt.Sprintf("%d/%d", v.Finished, v.Trials)
		})
	}
	for _, name := range named(r, casesOf) {
		add("case "+name, func(v eval.VariantResult) string { return share(rateNamed(v.Cases, name)) })
	}
	for _, name := range named(r, checksOf) {
		add("check "+name, func(v eval.VariantResult) string { return share(rateNamed(v.Checks, name)) })
	}
	add("outages", func(v eval.VariantResult) string { return strconv.Itoa(v.Outages) })
	add("trials not scored", func(v eval.VariantResult) string { return strconv.Itoa(v.Unscored) })
	mean("tokens per trial", tokenCount)
	mean("cost per trial", func(u eval.Usage) string { return view.Cost(u.CostUSD, u.Unpriced) })
	mean("time per trial", func(u eval.Usage) string { return view.Duration(view.Millis(u.TimeMs)) })
	return t
}

// findings says each verdict in words, and what a reader must know to weigh it.
func findings(r *eval.Report) (lines []string) {
	for _, v := range r.Variants {
		d := v.Difference
		if d == nil {
			continue
		}
		p := pValue(d.AdjustedP)
		if n := d.Pairs; n != nil {
			p += fmt.Sprintf("; it won %s and lost %d, E = %.1f", view.Count(n.Wins, "pair"), n.Losses, n.E)
		}
		comparison := string(v.Verdict) + " than"
		if v.Verdict == eval.WithinNoise {
			comparison = "within noise of"
		}
		line := fmt.Sprintf("%s is %s %s (%s).", v.Label(), comparison, r.Variants[0].Name, p)
		if v.Provisional {
			line += " That is provisional: trials are left."
		}
		if d.TrialsNeeded > 0 && (d.Pairs == nil || v.Verdict == eval.WithinNoise) {
			line += fmt.Sprintf("\nTo find a gap of this size, plan on about %d trials of each.", d.TrialsNeeded)
		}
		lines = append(lines, line)
	}
	if r.ModelGraded {
		lines = append(lines, "These results are model-graded: the judge role, not a contract, decided each assertion.")
	}
	i := slices.IndexFunc(r.Trials, func(o eval.Outcome) bool {
		return o.Result == eval.Broken || o.Result == eval.Outage
	})
	if i >= 0 && r.Status == journal.Done && hasUnscored(r) {
		const line = "Trials that were not scored count neither way. The first was %s: %s"
		lines = append(lines, fmt.Sprintf(line, r.Trials[i].Label(), firstLine(r.Trials[i].Why)))
	}
	return lines
}

func hasUnscored(r *eval.Report) bool {
	return slices.ContainsFunc(r.Variants, func(v eval.VariantResult) bool { return v.Unscored > 0 })
}

func totals(seed uint64, spent eval.Usage) string {
	cost := view.Cost(spent.CostUSD, spent.Unpriced)
	if spent.Unpriced > 0 && spent.CostUSD == 0 {
		cost = "cost unknown"
	}
	return fmt.Sprintf("seed %d · %s tokens · %s", seed, tokenCount(spent), cost)
}

// tokenCount marks a count that lacks the attempts which reported none, as view.Cost marks a cost.
func tokenCount(u eval.Usage) string {
	switch {
	case u.Uncounted == 0:
		return view.Tokens(u.Tokens)
	case u.Tokens == 0:
		return "?"
	}
	return view.Tokens(u.Tokens) + "+?"
}

// writeText writes the report for a terminal.
func writeText(w io.Writer, r *eval.Report, color bool) {
	writeHeading(w, color, r.Status, r.EvalID, totals(r.Seed, r.Spent))
	fmt.Fprint(w, view.Indent("  ", r.Subject+": "+view.Uncolored(r.Summary)))
	for n, t := range []table{verdicts(r), details(r)} {
		t.write(w, color, func(row int, cells []view.Cell) {
			cells[0].Text = view.Shorten(cells[0].Text, 60)
			if n == 0 {
				cells[len(cells)-1].Style = verdictStyles[r.Variants[row].Verdict]
			}
		})
	}
	writeParagraph(w, findings(r))
	writeParagraph(w, nextCommands(r))
}

func writeHeading(w io.Writer, color bool, status journal.Status, id, totals string) {
	cell := view.Status(status)
	fmt.Fprintf(w, "%s  %s  %s\n",
		cell.Style.Paint(color, cell.Text), view.Bold.Paint(color, view.Line(id)), view.Dim.Paint(color, totals))
}

// write writes the table for a terminal, if it has any row. adjust, unless it is nil, may change each row's cells.
func (t table) write(w io.Writer, color bool, adjust func(row int, cells []view.Cell)) {
	if len(t) < 2 {
		return
	}
	out := view.Table{Header: t[0], Indent: "  "}
	for i, row := range t[1:] {
		cells := view.Cells(row...)
		if adjust != nil {
			adjust(i, cells)
		}
		out.Add(cells...)
	}
	fmt.Fprintln(w)
	out.Write(w, color)
}

func writeParagraph(w io.Writer, lines []string) {
	if len(lines) > 0 {
		fmt.Fprint(w, "\n", view.Indent("  ", strings.Join(lines, "\n")))
	}
}

var verdictStyles = map[eval.Verdict]view.Style{eval.Better: view.Green, eval.Worse: view.Red, eval.Baseline: view.Dim}

// nextCommands lists what a reader of the report may want to type.
func nextCommands(r *eval.Report) (lines []string) {
	i := slices.IndexFunc(r.Trials, func(o eval.Outcome) bool {
		return o.Result != eval.Passed && o.Result != eval.Interrupted
	})
	if i >= 0 {
		lines = append(lines, "vernier show "+view.Quote(r.Trials[i].RunID)+"  # a trial that did not pass")
	}
	if r.Status != journal.Running && (r.Status != journal.Done || hasUnscored(r)) {
		lines = append(lines, resumeCommand(r)+"  # run the rest; --budget raises a limit")
	}
	return lines
}

func resumeCommand(r *eval.Report) string {
	return program(r.OnPool) + " eval --resume " + view.Quote(r.EvalID)
}

func program(onPool bool) string {
	if onPool {
		return "vernier-fleet"
	}
	return "vernier"
}
