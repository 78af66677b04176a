package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// lineReader reads a line only when one is wanted, and can be left waiting.
type lineReader struct {
	in *bufio.Reader
	// pending is the read under way. It is closed without a line at the end of the input.
	pending chan string
	// withdrawn says that the last prompt ended unanswered, so what is being typed may be meant for it.
	withdrawn bool
}

// Prompt asks on stderr and returns a line of stdin. It gives false at the end of the input, or of ctx.
func (a *App) Prompt(ctx context.Context, prompt string) (string, bool) {
	if a.lines == nil {
		a.lines = &lineReader{in: bufio.NewReader(a.In)}
	}
	r := a.lines
	fmt.Fprint(a.Err, view.Safe(prompt))
	if r.pending == nil {
		pending := make(chan string, 1)
		r.pending = pending
		go func() {
			if line, err := r.in.ReadString('\n'); err == nil {
				pending <- line
			}
			close(pending)
		}()
	}
	select {
	case line, ok := <-r.pending:
		r.pending, r.withdrawn = nil, false
		if ok {
			return strings.TrimSpace(line), true
		}
	case <-ctx.Done():
		r.withdrawn = true
	}
	fmt.Fprintln(a.Err)
	return "", false
}

// ask puts a step's question to the person at the terminal. With no answer, the run parks.
func (a *App) ask(ctx context.Context, runDir string, g loop.Gate, refused error) *journal.Answer {
	if a.lines != nil && a.lines.withdrawn {
		// A "y" that was half typed for the last question must not approve this one.
		if _, ok := a.Prompt(ctx, "The run has moved on since that question. Press Enter for the next. "); !ok {
			return nil
		}
	}
	if refused != nil {
		fmt.Fprintln(a.Err, view.Safe(refused.Error()))
	}
	fmt.Fprintf(a.Err, "\n%s asks:\n%s\n", view.Safe(g.Address), view.Safe(g.Summary))
	prompt := "Approve? [y]es, [n]o, or [l]ater: "
	if g.Edit != "" {
		fmt.Fprintln(a.Err, view.Line(artifactOf(runDir, g)))
		prompt = "Approve? [y]es, [n]o, [e]dit " + g.Edit + ", or [l]ater: "
	}
	answer := &journal.Answer{}
	// There is no default: a stray Enter, typed while the run worked, must decide nothing.
	for answer.Verdict == "" {
		word, ok := a.Prompt(ctx, prompt)
		switch word = strings.ToLower(word); {
		case !ok || word == "l" || word == "later":
			return nil
		case word == "y" || word == "yes":
			answer.Verdict = journal.Approve
		case word == "n" || word == "no":
			answer.Verdict = journal.Reject
		case g.Edit != "" && (word == "e" || word == "edit"):
			if err := a.Edit(artifactOf(runDir, g)); err != nil {
				fmt.Fprintln(a.Err, view.Safe(err.Error()))
			}
		}
	}
	var ok bool
	if answer.Verdict == journal.Approve && g.Schema != nil {
		answer.Output, ok = a.askFields(ctx, g.Schema)
	} else {
		answer.Note, ok = a.Prompt(ctx, "Note (Enter for none): ")
	}
	if !ok {
		return nil
	}
	return answer
}

// field is a property of an object's schema.
type field struct {
	name        string
	required    bool
	Type        json.RawMessage
	Description string
	Enum        json.RawMessage
	Default     json.RawMessage
}

// fieldsOf returns the properties of a compiled schema, in the order in which they were written.
func fieldsOf(schema json.RawMessage) (fields []field) {
	var object struct {
		Required   []string
		Properties json.RawMessage
	}
	_ = json.Unmarshal(schema, &object) // A schema that is `true` has no fields.
	tree, _ := hujson.Parse(object.Properties)
	properties, ok := tree.Value.(*hujson.Object)
	if !ok {
		return nil
	}
	for _, m := range properties.Members {
		f := field{name: m.Name.Value.(hujson.Literal).String()}
		_ = json.Unmarshal(m.Value.Pack(), &f) // Nor has a field that is `true` a type.
		f.required = f.Default == nil && slices.Contains(object.Required, f.name)
		fields = append(fields, f)
	}
	return fields
}

// String describes what the field takes.
func (f field) String() string {
	var parts []string
	if f.Description != "" {
		parts = append(parts, f.Description)
	}
	if f.Enum != nil {
		parts = append(parts, "one of "+string(f.Enum))
	} else if f.Type != nil {
		parts = append(parts, strings.ReplaceAll(string(f.Type), `"`, ""))
	}
	if f.Default != nil {
		parts = append(parts, "default "+string(f.Default))
	} else if !f.required {
		parts = append(parts, "optional")
	}
	return strings.Join(parts, "; ")
}

func (a *App) askFields(ctx context.Context, doc json.RawMessage) (json.RawMessage, bool) {
	fields := fieldsOf(doc)
	schema, err := contract.Compile("output.json", doc, nil)
	if err != nil || len(fields) == 0 {
		text, ok := a.Prompt(ctx, "The answer, as JSON: ")
		return json.RawMessage(text), ok
	}
	values := map[string]json.RawMessage{}
	for _, f := range fields {
		for values[f.name] == nil {
			text, ok := a.Prompt(ctx, fmt.Sprintf("%s (%s): ", f.name, f))
			if !ok {
				return nil, false
			}
			if text == "" && !f.required {
				break
			}
			if value, err := schema.WithContext(ctx).FromText(f.name, text); err != nil {
				fmt.Fprintln(a.Err, view.Safe(err.Error()))
			} else {
				values[f.name] = value
			}
		}
	}
	raw, err := json.Marshal(values)
	return raw, err == nil
}
