package evalcmd

import (
	"fmt"
	"io"
	"strconv"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/eval"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// writeSearchPlan says what a search may come to, before it spends anything.
func writeSearchPlan(w io.Writer, r *eval.ImprovementReport) {
	what := "skill " + r.Skill
	if r.Trigger {
		what = "the trigger of " + what
	}
	fmt.Fprintf(w, "improving %s on %s\n", view.Line(what), view.Line(r.Subject))
	calls := view.Count(r.Calls.Once, "agent call")
	fmt.Fprintf(w, "  at most %s and %s, %d of them the author's%s\n",
		view.Count(r.MostTrials, "trial"), calls, r.AuthorCalls, furtherCalls(r.Calls))
	test := r.Split.Test
	fmt.Fprintf(w, "  %s to train on, %d to validate on and %d to test on, with %s reserved for the test\n",
		view.Count(len(r.Split.Training.Cases), "case"), len(r.Split.Validation.Cases), len(test.Cases),
		view.Count(2*len(test.Cases)*test.Rounds, "trial"))
	if r.Trials > 0 {
		fmt.Fprintf(w, "  %d of the trials ran before\n", r.Trials)
	}
}

// writeSearch writes a search's report for a terminal.
func writeSearch(w io.Writer, r *eval.ImprovementReport, color bool) {
	writeHeading(w, color, r.Status, r.ID, view.Count(r.Trials, "trial")+" · "+totals(r.Seed, r.Spent))
	summary := view.Uncolored(r.Summary)
	if r.Verdict != eval.NoData {
		summary = string(r.Verdict) + ": " + summary
	}
	fmt.Fprint(w, view.Indent("  ", summary))
	candidates(r).write(w, color, nil)
	testResult(r).write(w, color, nil)
	writeParagraph(w, searchFindings(r))
	if r.Patch != "" {
		fmt.Fprintln(w)
		view.Patch(w, color, r.Patch)
	}
	writeParagraph(w, afterSearch(r))
}

func candidates(r *eval.ImprovementReport) table {
	t := table{{"version", "validation", "fate", "what it was"}}
	if len(r.Candidates) > 0 {
		t = append(t, []string{"today", share(r.Today), "", ""})
	}
	for _, c := range r.Candidates {
		fate, words := string(c.Fate), c.Words
		if r.Test != nil && r.Test.Candidate == c.Number {
			fate = "winner"
		}
		if c.Fate == eval.Refused {
			words = c.Why
		}
		t = append(t, []string{"edit " + strconv.Itoa(c.Number), share(c.Validation), fate, firstLine(words)})
	}
	return t
}

// testResult sets the winner beside today's skill.
func testResult(r *eval.ImprovementReport) table {
	if r.Test == nil {
		return nil
	}
	was, is := r.Test.Today, r.Test.Winner
	t := table{{"test", "today", "edit " + strconv.Itoa(r.Test.Candidate), "change"}}
	passed := []string{"passed", share(was.PassRate), share(is.PassRate)}
	t = append(t, append(passed, view.Points(is.PassRate.Rate-was.PassRate.Rate)+" points"))
	if r.Trigger {
		t[1][0] = "loaded as it should"
		finished := func(s eval.TestedSide) string { return fmt.Sprintf("%d/%d", s.Finished, s.PassRate.Of) }
		t = append(t, []string{"finished the task", finished(was), finished(is), ""})
	}
	a, b := was.Mean, is.Mean
	cost := []string{"cost per trial", view.Cost(a.CostUSD, a.Unpriced), view.Cost(b.CostUSD, b.Unpriced), "unknown"}
	if a.Unpriced+b.Unpriced == 0 {
		cost[3] = change(a.CostUSD, b.CostUSD)
	}
	t = append(t, cost)
	if a.Tokens+b.Tokens > 0 {
		tokens := []string{"tokens per trial", tokenCount(a), tokenCount(b), "unknown"}
		if a.Uncounted+b.Uncounted == 0 {
			tokens[3] = change(float64(a.Tokens), float64(b.Tokens))
		}
		t = append(t, tokens)
	}
	took := func(u eval.Usage) string { return view.Duration(view.Millis(u.TimeMs)) }
	return append(t, []string{"time per trial", took(a), took(b), change(float64(a.TimeMs), float64(b.TimeMs))})
}

func change(from, to float64) string {
	if from == 0 {
		return ""
	}
	return view.Points(to/from-1) + "%"
}

// searchFindings says the test's result in words, and what a reader must know to weigh it.
func searchFindings(r *eval.ImprovementReport) (lines []string) {
	if t := r.Test; t != nil {
		lines = append(lines, fmt.Sprintf("Of %s that the search had not seen, it improved %d and worsened %d (%s).",
			view.Count(t.Cases, "case"), t.Better, t.Worse, pValue(t.P)))
		if r.JudgedBefore > 0 {
			const line = "Some of them have judged this skill before, in %s; p does not allow for that."
			lines = append(lines, fmt.Sprintf(line, view.Count(r.JudgedBefore, "earlier test")))
		}
		if t.Unscored > 0 {
			lines = append(lines, view.Count(t.Unscored, "trial")+" could not be scored, and counted neither way.")
		}
	}
	if r.Closed != "" && len(r.Candidates) > 0 {
		lines = append(lines, "There were no more edits: "+r.Closed+".")
	}
	if r.ModelGraded {
		lines = append(lines, "These results are model-graded: the judge role decided assertions.")
	}
	return lines
}

// afterSearch says what became of the user's files, and what to type next.
func afterSearch(r *eval.ImprovementReport) []string {
	const untouched = "Your files are unchanged."
	switch {
	case r.Applied:
		return []string{"The patch is applied. It is also in " + r.PatchFile}
	case r.Status == journal.Running:
		return []string{"It is running."}
	case r.Verdict == eval.Better && r.Status != journal.Done:
		return []string{"The patch is in " + r.PatchFile, resumeSearchCommand(r) + "  # apply it"}
	case r.Verdict == eval.Better:
		apply := "vernier improve --resume " + view.Quote(r.ID) + " --apply"
		return []string{untouched + " The patch is in " + r.PatchFile, apply}
	case r.Status != journal.Done:
		return []string{untouched, resumeSearchCommand(r) + "  # go on; --budget raises a limit"}
	case r.Patch != "":
		return []string{"This patch has not been shown to help. " + untouched}
	}
	return []string{untouched}
}

func resumeSearchCommand(r *eval.ImprovementReport) string {
	return program(r.OnPool) + " improve --resume " + view.Quote(r.ID)
}

func listSearches(app *cli.App, project *loop.Project) error {
	reports, err := eval.ListImprovements(project)
	if err != nil {
		return cli.Failure(err)
	}
	return app.Emit(reports, func(w io.Writer) {
		if len(reports) == 0 {
			fmt.Fprintln(w, "There are no searches yet; `vernier improve SKILL` starts one.")
			return
		}
		table := view.Table{Header: []string{"SEARCH", "STATUS", "TRIALS", "VERDICT"}}
		for _, r := range reports {
			verdict := view.Cell{Text: string(r.Verdict), Style: verdictStyles[r.Verdict]}
			if r.Applied {
				verdict.Text += ", applied"
			}
			table.Add(view.Cell{Text: r.ID}, view.Status(r.Status), view.Cell{Text: strconv.Itoa(r.Trials)}, verdict)
		}
		table.Write(w, app.Color())
	})
}
