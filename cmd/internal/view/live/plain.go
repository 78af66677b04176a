package live

import (
	"fmt"
	"io"
	"strings"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
)

// plain writes one line per event, for a pipe or a CI log.
type plain struct {
	w        io.Writer
	color    bool
	timeline history.Timeline
	// resuming is set from a resume's record until the first attempt after it.
	resuming bool
}

func (p *plain) say(style view.Style, text string) {
	if text != "" {
		_, _ = io.WriteString(p.w, style.Paint(p.color, view.Line(view.Uncolored(text)))+"\n")
	}
}

func (p *plain) record(r *journal.Record) {
	row := p.timeline.Add(r)
	p.resuming = r.Resumed != nil || p.resuming && r.Started == nil
	switch {
	case r.Answer != nil && p.resuming:
		// The command that gave this answer has already warned of the files that it left unchecked.
	case r.Meta != nil:
		p.say(view.Bold, fmt.Sprintf("run %s started in %s", r.Meta.RunID, r.Meta.Workdir))
	case r.Resumed != nil:
		p.say(view.Bold, fmt.Sprintf("run %s resumed", p.timeline.Meta.RunID))
	case r.Reused && r.Started != nil:
		p.say(view.Dim, r.Address+" is reused from the parent run")
	case r.Reused, r.Redo != nil:
		// The command that started a redo has listed its work first.
	case r.Started != nil:
		p.say(view.Plain, r.Address+" started"+assignment(r.Started))
	case r.Decision != nil:
		p.say(view.DecisionStyle(r.Decision), r.Decision.Summary+outcome(row))
	default:
		p.say(view.Event(r, row))
	}
}

func (p *plain) progress(address string, news executor.Progress) {
	if news.Tool != "" {
		p.say(view.Dim, address+" > "+view.Shorten(view.Line(news.Tool), 200))
	}
	if news.Loaded != "" {
		p.say(view.Dim, address+" loaded skill "+news.Loaded)
	}
}

func assignment(s *journal.Started) (text string) {
	if s.ExecutorID != journal.ScriptExecutor && s.ExecutorID != journal.MemoryExecutor {
		text = " on " + view.Executor(s)
	}
	if s.Skills != nil && len(s.Skills.Resolved) > 0 {
		text += fmt.Sprintf(" with %s (%s delivery)", view.SkillNames(s.Skills.Resolved), s.Skills.Delivery)
	}
	if s.Skills != nil && len(s.Skills.Offered) > 0 {
		text += ", offered " + view.SkillNames(s.Skills.Offered)
	}
	return text
}

// outcome adds to the summary of a row's latest decision what the attempt took, and what comes next.
func outcome(row *history.Row) string {
	var parts []string
	if row.Result != nil && row.Decision == row.Judged {
		parts = append(parts, view.Duration(view.Millis(row.Result.Usage.DurationMs)))
		if row.Spent.Tokens > 0 {
			parts = append(parts, view.Tokens(row.Spent.Tokens)+" tokens")
		}
		if cost := view.CostInWords(row.Spent); cost != "" {
			parts = append(parts, cost)
		}
		if row.Result.Login != "" {
			parts = append(parts, "billed to "+row.Result.Login)
		}
		if refused := len(row.Result.Refusals); refused > 0 {
			parts = append(parts, view.Count(refused, "call")+" refused")
		}
		for _, s := range row.Result.Skills {
			if view.Loaded(s) {
				parts = append(parts, s.Name+" "+s.Evidence)
			}
		}
	}
	if d := row.Decision; d.Kind == journal.Retry && d.Cause == journal.CauseFailed {
		parts = append(parts, "trying again")
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}
