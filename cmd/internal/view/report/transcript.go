package report

import (
	"cmp"
	"io"
	"os"
	"strings"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/internal/transcript"
)

// PartTranscript asks for an agent's turn as a person reads it, and for any other attempt's log.
const PartTranscript = "transcript"

// The most lines of a prompt and of a tool's result that a transcript gives.
const (
	promptLines = 20
	resultLines = 6
)

// conversation is how far an attempt's transcript has been written.
type conversation struct {
	prompted bool
	// last is the latest entry. If it is a piece of a streamed text, its line has not been ended.
	last transcript.Entry
	// calls has the text of each call that waits for its result. Some agents report a call twice.
	calls map[string]string
}

// isConversation reports whether the log is to be written as a transcript.
func (l *Log) isConversation() bool {
	return l.part == PartTranscript && l.attempt.IsAgent() && l.pathOf(stored.RoleEvents) != ""
}

// writePrompt begins an agent's transcript with what it was asked.
func (s *Logs) writePrompt(w io.Writer, l *Log) error {
	path := l.pathOf(stored.RolePrompt)
	if l.part != PartTranscript || l.told.prompted || path == "" {
		return nil
	}
	prompt, err := os.ReadFile(path)
	if err != nil || len(prompt) == 0 {
		return err
	}
	l.told.prompted = true
	return s.say(w, l, paintLines(s.Color, view.Cyan, "> ", view.Excerpt(string(prompt), promptLines))+"\n")
}

// converse writes the entries that an agent's events have gained. If whole, no more are to come.
func (s *Logs) converse(w io.Writer, l *Log, whole bool) error {
	events, err := os.Open(l.pathOf(stored.RoleEvents))
	if err != nil {
		return err
	}
	defer events.Close()
	info, err := events.Stat()
	for more := true; more && err == nil; {
		var page *transcript.Page
		if page, err = transcript.Read(events, info.Size(), l.offset); err != nil {
			break
		}
		var text strings.Builder
		for _, e := range page.Entries {
			text.WriteString(l.told.next(e, s.Color))
		}
		if l.offset, more = page.Next, page.More; whole && !more {
			text.WriteString(l.told.next(transcript.Entry{}, s.Color))
		}
		err = s.say(w, l, text.String())
	}
	return err
}

// next returns the lines of an entry. An entry of no kind only ends a streamed text.
func (c *conversation) next(e transcript.Entry, color bool) string {
	before := c.last
	c.last = e
	style := view.Plain
	if e.Kind == transcript.Thinking {
		style = view.Dim
	}
	if e.Part && before.Part && e.Kind == before.Kind {
		return style.Paint(color, view.Safe(e.Text))
	}
	text := ""
	if before.Part && !strings.HasSuffix(before.Text, "\n") {
		text = "\n"
	}
	switch e.Kind {
	case transcript.Text, transcript.Thinking:
		if e.Part {
			return text + style.Paint(color, view.Safe(e.Text))
		}
		text += paintLines(color, style, "", e.Text)
	case transcript.Call:
		text += c.call(e, color)
	case transcript.Result:
		delete(c.calls, e.ID)
		text += resultText(e, color)
	case transcript.Error:
		text += paintLines(color, view.Red, "✗ ", view.Excerpt(e.Text, resultLines))
	case "":
	default:
		text += paintLines(color, view.Dim, "· ", view.Excerpt(e.Text, resultLines))
	}
	return text
}

func (c *conversation) call(e transcript.Entry, color bool) string {
	text := strings.TrimSpace(e.Tool + " " + cmp.Or(e.Subject, transcript.Brief(e.Text)))
	if e.ID != "" && c.calls[e.ID] == text {
		return ""
	}
	if c.calls == nil {
		c.calls = map[string]string{}
	}
	c.calls[e.ID] = text
	return view.Styled{}.Add(view.Bold, "▸ "+text).Paint(color) + "\n"
}

func resultText(e transcript.Entry, color bool) string {
	text := view.Excerpt(e.Text, resultLines)
	if e.Failed {
		return paintLines(color, view.Red, "  ✗ ", cmp.Or(text, "it failed"))
	}
	return paintLines(color, view.Dim, "  │ ", text)
}

func paintLines(color bool, style view.Style, prefix, text string) string {
	var b strings.Builder
	for line := range strings.Lines(view.Indent(prefix, text)) {
		b.WriteString(style.Paint(color, strings.TrimSuffix(line, "\n")) + "\n")
	}
	return b.String()
}
