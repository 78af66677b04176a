package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
)

// Result writes how a run was left and why, its output, and what to type next.
func Result(w io.Writer, color bool, r *loop.Result) {
	spent := view.Spent(r.Spent, r.Budget)
	if r.Changed > 0 {
		spent = spent.Item(view.Plain, view.Count(r.Changed, "file")+" changed")
	}
	writeHeadline(w, color, headline(r.Status, r.Failures, r.RunID), spent)
	switch {
	case r.Decision.End != nil:
		fmt.Fprint(w, "\n", view.Indent("", r.Decision.Summary))
		writeFields(w, color, "", r.Output)
	case r.Status == journal.Done:
		writeFields(w, color, "", r.Output)
	case r.Status == journal.Running:
	case r.Status != journal.NeedsHuman || len(r.Gates) == 0:
		fmt.Fprint(w, "\n", view.Indent("", r.Decision.Summary))
	}
	writeResultArtifacts(w, color, r)
	var more commands
	escalated := slices.ContainsFunc(r.Gates, func(g loop.Gate) bool { return g.Cause != "" })
	if r.Status == journal.Stopped || escalated || r.Failed > 0 {
		more.add("what happened", "vernier", "show", r.RunID)
	}
	writeNext(w, color, r, more)
}

// Answered writes what the process that runs a run has done with an answer, and where the run stands now.
func Answered(w io.Writer, color bool, verdict journal.Verdict, receipt loop.Receipt, r *loop.Result) {
	done := map[journal.Verdict]string{
		journal.Approve: "approved", journal.Reject: "rejected", journal.TryAgain: "granted another try to",
		journal.Recheck: "checking again:",
	}
	fmt.Fprintln(w, done[verdict], view.Line(view.Some(receipt.Answered, 10)))
	if receipt.Stopping && r.Status == journal.Running {
		fmt.Fprintln(w, "The run stops once its running attempts have finished.")
	}
	fmt.Fprintln(w)
	Result(w, color, r)
}

// writeHeadline puts what was spent on a line of its own, unless both fit the narrowest common window.
func writeHeadline(w io.Writer, color bool, head, spent view.Styled) {
	gap := "  "
	if head.Width()+len(gap)+spent.Width() >= 80 {
		gap = "\n  "
	}
	fmt.Fprint(w, head.Paint(color), gap, spent.Paint(color), "\n")
}

func headline(status journal.Status, failures history.Failures, runID string) view.Styled {
	word, mark := view.RunStatus(status, failures), "✗ "
	switch status {
	case journal.Done:
		mark = "✓ "
	case journal.Running:
		mark = "▸ "
	case journal.NeedsHuman:
		mark = "! "
	case journal.Interrupted:
		mark = "‖ "
	}
	return view.Styled{{Text: mark, Style: word.Style}, word}.Add(view.Bold, "  "+runID)
}

// writeFields writes a JSON object as "name: value" lines, in its own order.
func writeFields(w io.Writer, color bool, indent string, object json.RawMessage) {
	if len(object) == 0 || string(object) == "null" {
		return
	}
	d := json.NewDecoder(bytes.NewReader(object))
	if open, _ := d.Token(); open != json.Delim('{') {
		fmt.Fprint(w, view.Indent(indent, valueText(object)))
		return
	}
	for d.More() {
		var value json.RawMessage
		name, err := d.Token()
		if err != nil || d.Decode(&value) != nil {
			return
		}
		label := indent + view.Dim.Paint(color, view.Line(fmt.Sprint(name))+":")
		text := strings.TrimRight(valueText(value), "\r\n")
		if strings.Contains(text, "\n") {
			fmt.Fprint(w, label, "\n", view.Indent(indent+"  ", text))
		} else {
			fmt.Fprintln(w, label, view.Safe(view.Uncolored(text)))
		}
	}
}

// valueText returns a JSON string's text, and any other value as it is.
func valueText(value json.RawMessage) string {
	var text string
	if string(value) == "null" || json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}
