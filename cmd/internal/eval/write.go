package eval

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/journal"
)

// table is part of a report as people read it. Its first row is its header.
type table [][]string

func (r Rate) fraction() string {
	if r.Of == 0 {
		return "-"
	}
	return fmt.Sprintf("%d/%d", r.Count, r.Of)
}

func (r Rate) share() string {
	if r.Of == 0 {
		return "-"
	}
	return r.fraction() + " (" + view.Percent(r.Rate) + ")"
}

func (r *Report) verdicts() table {
	t := table{{"variant", "passed", "95% interval", "difference, points", "verdict"}}
	for _, v := range r.Variants {
		interval, gap := "-", ""
		if v.Trials > 0 {
			interval = view.Percent(v.PassRate.Low) + " to " + view.Percent(v.PassRate.High)
		}
		if d := v.Difference; d != nil {
			gap = fmt.Sprintf("%s (%s to %s)", view.Points(d.Estimate), view.Points(d.Low), view.Points(d.High))
		}
		t = append(t, []string{v.Label(), v.PassRate.share(), interval, gap, string(v.Verdict)})
	}
	return t
}

// named lists the checks or cases of all variants, each once.
func (r *Report) named(of func(Variant) []NamedRate) (names []string) {
	for _, v := range r.Variants {
		for _, rate := range of(v) {
			if !slices.Contains(names, rate.Name) {
				names = append(names, rate.Name)
			}
		}
	}
	return names
}

func checksOf(v Variant) []NamedRate { return v.Checks }
func casesOf(v Variant) []NamedRate  { return v.Cases }

func rateNamed(list []NamedRate, name string) Rate {
	if i := slices.IndexFunc(list, func(r NamedRate) bool { return r.Name == name }); i >= 0 {
		return list[i].Rate
	}
	return Rate{}
}

// details has a column for each variant, and leaves out the rows that say nothing.
func (r *Report) details() (t table) {
	add := func(name string, cell func(Variant) string) {
		row := []string{name}
		for _, v := range r.Variants {
			row = append(row, cell(v))
		}
		if len(t) == 0 || slices.ContainsFunc(row[1:], func(text string) bool { return text != "-" && text != "0" }) {
			t = append(t, row)
		}
	}
	mean := func(name string, cell func(Usage) string) {
		add(name, func(v Variant) string {
			if v.Trials == 0 {
				return "-"
			}
			return cell(v.Mean)
		})
	}
	add("", Variant.Label)
	add("loaded a skill", func(v Variant) string { return v.Loaded.share() })
	add("loaded the right skill", func(v Variant) string { return v.LoadedRight.share() })
	add("loaded on a control", func(v Variant) string { return v.LoadedOnControl.share() })
	if slices.ContainsFunc(r.Variants, func(v Variant) bool { return v.Finished != v.Passed }) {
		add("passed in the end", func(v Variant) string { return fmt.Sprintf("%d/%d", v.Finished, v.Trials) })
	}
	for _, name := range r.named(casesOf) {
		add("case "+name, func(v Variant) string { return rateNamed(v.Cases, name).share() })
	}
	for _, name := range r.named(checksOf) {
		add("check "+name, func(v Variant) string { return rateNamed(v.Checks, name).share() })
	}
	add("outages", func(v Variant) string { return strconv.Itoa(v.Outages) })
	add("trials not scored", func(v Variant) string { return strconv.Itoa(v.Unscored) })
	mean("tokens per trial", func(u Usage) string { return view.Tokens(u.Tokens) })
	mean("cost per trial", func(u Usage) string { return view.Cost(u.CostUSD, u.Unpriced) })
	mean("time per trial", func(u Usage) string { return view.Duration(millis(u.TimeMs)) })
	return t
}

// findings says each verdict in words, and what a reader must know to weigh it.
func (r *Report) findings() (lines []string) {
	for _, v := range r.Variants {
		d := v.Difference
		if d == nil {
			continue
		}
		p := fmt.Sprintf("p = %.2g", d.AdjustedP)
		if d.AdjustedP < 0.001 {
			p = "p < 0.001"
		}
		how := map[Verdict]string{Better: "better than", Worse: "worse than", WithinNoise: "within noise of"}[v.Verdict]
		line := fmt.Sprintf("%s is %s %s (%s).", v.Label(), how, r.Variants[0].Name, p)
		if d.TrialsNeeded > 0 {
			line += fmt.Sprintf("\nTo find a gap of this size, plan on about %d trials of each.", d.TrialsNeeded)
		}
		lines = append(lines, line)
	}
	if r.ModelGraded {
		lines = append(lines, "These results are model-graded: the judge role, not a contract, decided each assertion.")
	}
	if i := slices.IndexFunc(r.Trials,
		func(o Outcome) bool { return o.Result == Broken || o.Result == Outage }); i >= 0 &&
		r.Status == journal.Done &&
		slices.ContainsFunc(r.Variants, func(v Variant) bool { return v.Unscored > 0 }) {
		lines = append(
			lines,
			fmt.Sprintf("Trials that were not scored count neither way. The first was %s: %s",
				r.Trials[i].Label(), firstLine(r.Trials[i].Why)),
		)
	}
	return lines
}

func (r *Report) totals() string {
	cost := view.Cost(r.Spent.CostUSD, r.Spent.Unpriced)
	if r.Spent.Unpriced > 0 && r.Spent.CostUSD == 0 {
		cost = "cost unknown"
	}
	return fmt.Sprintf("seed %d · %s tokens · %s", r.Seed, view.Tokens(r.Spent.Tokens), cost)
}

// WriteText writes the report for a terminal.
func (r *Report) WriteText(w io.Writer, color bool) {
	status := view.Status(r.Status)
	fmt.Fprintf(
		w,
		"%s  %s  %s\n",
		status.Style.Paint(color, status.Text),
		view.Bold.Paint(color, view.Line(r.EvalID)),
		view.Dim.Paint(color, r.totals()),
	)
	fmt.Fprint(w, view.Indent("  ", r.Subject+": "+view.Uncolored(r.Summary)))
	for n, t := range []table{r.verdicts(), r.details()} {
		out := view.Table{Header: t[0], Indent: "  "}
		for i, row := range t[1:] {
			cells := view.Cells(row...)
			if cells[0].Text = view.Shorten(cells[0].Text, 60); n == 0 {
				cells[len(cells)-1].Style = map[Verdict]view.Style{Better: view.Green, Worse: view.Red, Baseline: view.Dim}[r.Variants[i].Verdict]
			}
			out.Add(cells...)
		}
		if len(t) > 1 {
			fmt.Fprintln(w)
			out.Write(w, color)
		}
	}
	if lines := r.findings(); len(lines) > 0 {
		fmt.Fprint(w, "\n", view.Indent("  ", strings.Join(lines, "\n")))
	}
	var next []string
	if i := slices.IndexFunc(
		r.Trials, func(o Outcome) bool { return o.Result != Passed && o.Result != Interrupted },
	); i >= 0 {
		next = append(next, "vernier show "+view.Quote(r.Trials[i].RunID)+"  # a trial that did not pass")
	}
	if r.Status != journal.Running &&
		(r.Status != journal.Done || slices.ContainsFunc(r.Variants, func(v Variant) bool { return v.Unscored > 0 })) {
		program := "vernier"
		if r.OnPool {
			program = "vernier-fleet"
		}
		next = append(next, program+" eval --resume "+view.Quote(r.EvalID)+"  # run the rest; --budget raises a limit")
	}
	if len(next) > 0 {
		fmt.Fprint(w, "\n", view.Indent("  ", strings.Join(next, "\n")))
	}
}

// markdown keeps a user's text from being read as markup, a mention or a link.
func markdown(text string) string {
	var b strings.Builder
	for _, c := range view.Line(text) {
		if strings.ContainsRune("\\`*_[]<>|~&#@!$", c) {
			b.WriteByte('\\')
		}
		b.WriteRune(c)
	}
	return b.String()
}

// WriteMarkdown writes the report for a pull request or a job summary.
func (r *Report) WriteMarkdown(w io.Writer) error {
	var b strings.Builder
	fmt.Fprintf(&b, "### Eval of %s\n", markdown(r.Subject))
	for _, t := range []table{r.verdicts(), r.details()} {
		b.WriteString("\n")
		for i, row := range t {
			for _, cell := range row {
				b.WriteString("| " + markdown(cell) + " ")
			}
			if b.WriteString("|\n"); i == 0 {
				b.WriteString(strings.Repeat("|---", len(row)) + "|\n")
			}
		}
	}
	b.WriteString("\n")
	for _, line := range append(r.findings(), fmt.Sprintf("%s is %s: %s · %s", r.EvalID, r.Status, firstLine(r.Summary), r.totals())) {
		b.WriteString("- " + markdown(strings.ReplaceAll(line, "\n", " ")) + "\n")
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// csvText keeps a spreadsheet from taking a user's text for a formula.
func csvText(text string) string {
	text = view.Line(text)
	if lead := strings.TrimLeft(text, " "); lead != "" && strings.ContainsAny(lead[:1], "=+-@") {
		return "'" + text
	}
	return text
}

// WriteCSV writes a row for each variant. A figure that is not known is left empty.
func (r *Report) WriteCSV(w io.Writer) error {
	out, checks, cases := csv.NewWriter(w), r.named(checksOf), r.named(casesOf)
	for i, v := range r.Variants {
		var header, row []string
		text := func(name, value string) { header, row = append(header, name), append(row, csvText(value)) }
		number := func(name string, value float64, known bool) {
			if header, row = append(header, name), append(row, ""); known {
				row[len(row)-1] = strconv.FormatFloat(math.Round(value*1e6)/1e6+0, 'f', -1, 64)
			}
		}
		rate := func(name string, r Rate) { number(name, r.Rate, r.Of > 0) }
		var d Difference
		if v.Difference != nil {
			d = *v.Difference
		}
		text("variant", v.Name)
		text("executor", v.Executor)
		number("trials", float64(v.Trials), true)
		number("passed", float64(v.Passed), true)
		rate("pass_rate", v.PassRate)
		number("pass_rate_low", v.PassRate.Low, v.Trials > 0)
		number("pass_rate_high", v.PassRate.High, v.Trials > 0)
		text("verdict", string(v.Verdict))
		number("difference", d.Estimate, v.Difference != nil)
		number("difference_low", d.Low, v.Difference != nil)
		number("difference_high", d.High, v.Difference != nil)
		number("p", d.P, v.Difference != nil)
		number("p_adjusted", d.AdjustedP, v.Difference != nil)
		number("trials_needed", float64(d.TrialsNeeded), d.TrialsNeeded > 0)
		number("outages", float64(v.Outages), true)
		number("unscored", float64(v.Unscored), true)
		rate("loaded", v.Loaded)
		rate("loaded_right", v.LoadedRight)
		rate("loaded_on_control", v.LoadedOnControl)
		number("mean_tokens", float64(v.Mean.Tokens), v.Trials > 0)
		number("mean_cost_usd", v.Mean.CostUSD, v.Trials > 0 && v.Mean.Unpriced == 0)
		number("mean_time_ms", float64(v.Mean.TimeMs), v.Trials > 0)
		text("model_graded", strconv.FormatBool(r.ModelGraded))
		for _, name := range cases {
			rate("case "+view.Line(name), rateNamed(v.Cases, name))
		}
		for _, name := range checks {
			rate("check "+view.Line(name), rateNamed(v.Checks, name))
		}
		// A failure to write sticks, and is reported at the end.
		if i == 0 {
			_ = out.Write(header)
		}
		_ = out.Write(row)
	}
	out.Flush()
	return out.Error()
}
