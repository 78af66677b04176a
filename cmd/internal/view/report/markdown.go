package report

import (
	"fmt"
	"strings"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/internal/fence"
)

// markdownEntries is the most entries of a list, which keeps the whole within a pull request's 65,536 characters.
const markdownEntries = 30

// Markdown returns the summary for a pull request or a CI job. What users, steps and agents wrote stands only
// in code, where it can make no link, image or mention. The commands are left out, as they suit one machine.
func (s *Summary) Markdown() string {
	var b strings.Builder
	fmt.Fprintf(&b, "### %s\n\n", headline(s.Status, s.Failures, "").Paint(false))
	if s.Why != "" {
		fmt.Fprintf(&b, "%s\n\n", fenced(s.Why, ""))
	}
	if s.Waiting != nil {
		fmt.Fprintf(&b, "It %s\n\n", code(view.Waiting(s.Waiting)))
	}
	markdownList(&b, "Failed", len(s.FailedParts), func(i int) string {
		f := s.FailedParts[i]
		text := code(f.Title) + failureHistory(f)
		if !f.Passed {
			text += "\n\n" + fenced(f.Why, "  ")
		}
		if !f.Passed && f.Said != "" {
			text += "\n\n  The agent said: " + code(f.Said)
		}
		return text
	})
	markdownList(&b, "Waits for a person", len(s.Gates), func(i int) string { return code(s.gateText(i)) })
	markdownList(&b, "Warnings", len(s.Warnings), func(i int) string { return code(s.Warnings[i]) })
	markdownList(&b, "Commits", len(s.Commits), func(i int) string {
		return fmt.Sprintf("%.7s %s", s.Commits[i].ID, code(s.Commits[i].Subject))
	})
	fmt.Fprintf(&b, "#### Run\n\n- %s\n", code(s.RunID))
	if s.About != "" {
		fmt.Fprintf(&b, "- Input: %s\n", code(s.About))
	}
	// Two dollar signs on one line can begin and end a formula.
	spent := strings.ReplaceAll(view.Spent(s.Spent, s.Budget).Paint(false), "$", `\$`)
	fmt.Fprintf(&b, "- Spent: %s\n- Work: %s\n", spent, s.work(code(s.Branch)))
	return b.String()
}

func markdownList(b *strings.Builder, heading string, n int, entry func(i int) string) {
	if n == 0 {
		return
	}
	fmt.Fprintf(b, "#### %s\n\n", heading)
	for i := range min(n, markdownEntries) {
		fmt.Fprintf(b, "- %s\n", entry(i))
	}
	if n > markdownEntries {
		fmt.Fprintf(b, "- … and %d more\n", n-markdownEntries)
	}
	b.WriteString("\n")
}

// code returns the start of a text as a span of code.
func code(text string) string {
	text = view.Shorten(view.Line(view.Uncolored(text)), 200)
	ticks := fence.For(text, 1)
	if strings.Contains(text, "`") {
		text = " " + text + " "
	}
	return ticks + text + ticks
}

// fenced returns both ends of a text as a block of code.
func fenced(text, indent string) string {
	text = view.Safe(view.Excerpt(text, 8))
	if len(text) > 600 {
		text = strings.ToValidUTF8(text[:600], "") + "…"
	}
	ticks := fence.For(text, 3)
	return strings.TrimSuffix(view.Indent(indent, ticks+"text\n"+text+"\n"+ticks), "\n")
}
