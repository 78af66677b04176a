package history

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"github.com/vernier-loops/vernier/internal/transcript"
	"github.com/vernier-loops/vernier/journal"
)

// About says in a few words what the run is about, from its input. It is empty for a run without one.
func (t *Timeline) About() string {
	if t.Meta == nil {
		return ""
	}
	var parts []string
	fields := json.NewDecoder(bytes.NewReader(t.Meta.Inputs))
	if open, _ := fields.Token(); open != json.Delim('{') {
		return ""
	}
	for fields.More() {
		var value json.RawMessage
		key, err := fields.Token()
		if err != nil || fields.Decode(&value) != nil {
			break
		}
		name, _ := key.(string)
		if text := nameOfValue(value); text != "" {
			parts = append(parts, name+": "+text)
		}
	}
	return transcript.Brief(strings.Join(parts, ", "))
}

// Needs says what the run waits for a person to do: the first open question or escalation. It is empty if none is.
func (t *Timeline) Needs() string {
	switch {
	case t.Outcome != nil && t.Outcome.Status.Finished():
		return ""
	case len(t.gates) > 0 && t.gates[0].Kind == KindAsk:
		return transcript.Brief(t.gates[0].Title() + " asks: " + t.gates[0].Note)
	case len(t.gates) > 0 && t.gates[0].Kind == KindRun:
		return transcript.Brief(t.gates[0].Note)
	case len(t.gates) > 0:
		return transcript.Brief(t.gates[0].Title() + ": " + t.gates[0].Note)
	case t.Outcome != nil && (t.Outcome.Status == journal.NeedsHuman || t.Outcome.SetupFailed):
		return transcript.Brief(t.Outcome.Summary)
	}
	return ""
}

// Title names a row for a person, as in "Add a login › implement". It begins at the outermost item of an `each`,
// gives items by their value, and leaves out the numbers of passes and attempts.
func (row *Row) Title() string {
	var names []string
	fromItem := 0
	for part := row; part.Parent != nil; part = part.Parent {
		switch item := part.item(); {
		case item != "":
			names = append(names, item)
			fromItem = len(names)
		case part.Kind != KindPass && part.Kind != KindBranch:
			names = append(names, part.Name)
		}
	}
	title := ""
	for _, name := range names[:cmp.Or(fromItem, len(names))] {
		title = strings.TrimSuffix(name+" › "+title, " › ")
	}
	return title
}

// item returns the name of the item that a branch of an `each` is for, and "" for any other row.
func (row *Row) item() string {
	if row.Kind != KindBranch || row.itemIndex < 0 || row.itemIndex >= len(row.Parent.Items) {
		return ""
	}
	return cmp.Or(nameOfValue(row.Parent.Items[row.itemIndex]), `""`)
}

// namingKeys are the fields that can stand for an object, the most telling first.
var namingKeys = []string{"title", "name", "task", "summary", "text", "path", "file", "id"}

// nameOfValue gives a string by its text, an object by its title or the like, and anything else by its JSON.
func nameOfValue(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return transcript.Brief(text)
	}
	var object map[string]json.RawMessage
	_ = json.Unmarshal(value, &object)
	for _, key := range namingKeys {
		if field, has := object[key]; has {
			if name := nameOfValue(field); name != "" {
				return name
			}
		}
	}
	return transcript.Brief(string(value))
}
