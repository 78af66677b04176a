package evalcmd

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/eval"
)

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

// writeMarkdown writes the report for a pull request or a job summary.
func writeMarkdown(w io.Writer, r *eval.Report) error {
	var b strings.Builder
	fmt.Fprintf(&b, "### Eval of %s\n", markdown(r.Subject))
	for _, warning := range r.Warnings {
		fmt.Fprintf(&b, "\n> Warning: %s\n", markdown(warning))
	}
	for _, t := range []table{verdicts(r), details(r)} {
		b.WriteString("\n")
		for i, row := range t {
			for _, cell := range row {
				b.WriteString("| " + markdown(cell) + " ")
			}
			b.WriteString("|\n")
			if i == 0 {
				b.WriteString(strings.Repeat("|---", len(row)) + "|\n")
			}
		}
	}
	b.WriteString("\n")
	status := fmt.Sprintf("%s is %s: %s · %s", r.EvalID, r.Status, firstLine(r.Summary), totals(r.Seed, r.Spent))
	for _, line := range append(findings(r), status) {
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

// writeCSV writes a row for each variant. A figure that is not known is left empty.
func writeCSV(w io.Writer, r *eval.Report) error {
	out, checks, cases := csv.NewWriter(w), named(r, checksOf), named(r, casesOf)
	for i, v := range r.Variants {
		var header, row []string
		text := func(name, value string) { header, row = append(header, name), append(row, csvText(value)) }
		number := func(name string, value float64, known bool) {
			header, row = append(header, name), append(row, "")
			if known {
				row[len(row)-1] = strconv.FormatFloat(math.Round(value*1e6)/1e6+0, 'f', -1, 64)
			}
		}
		rate := func(name string, r eval.Rate) { number(name, r.Rate, r.Of > 0) }
		var d eval.Difference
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
		number("mean_tokens", float64(v.Mean.Tokens), v.Trials > 0 && v.Mean.Uncounted == 0)
		number("mean_cost_usd", v.Mean.CostUSD, v.Trials > 0 && v.Mean.Unpriced == 0)
		number("mean_time_ms", float64(v.Mean.TimeMs), v.Trials > 0)
		text("model_graded", strconv.FormatBool(r.ModelGraded))
		for _, name := range cases {
			rate("case "+view.Line(name), rateNamed(v.Cases, name))
		}
		for _, name := range checks {
			rate("check "+view.Line(name), rateNamed(v.Checks, name))
		}
		text("provisional", strconv.FormatBool(v.Provisional))
		// A failure to write sticks, and is reported at the end.
		if i == 0 {
			_ = out.Write(header)
		}
		_ = out.Write(row)
	}
	out.Flush()
	return out.Error()
}
