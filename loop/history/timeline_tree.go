package history

import (
	"encoding/json"
	"strconv"

	"github.com/vernier-loops/vernier/internal/address"
)

// rowAt returns the row of an address, and makes it and those around it if they are new.
func (t *Timeline) rowAt(at address.Address) *Row {
	if at == "" {
		return t.Run()
	}
	if row := t.byAddress[at.String()]; row != nil {
		return row
	}
	return t.newRow(at)
}

func (t *Timeline) newRow(at address.Address) *Row {
	step, last := at.Step(), at.Last()
	row := &Row{
		Kind: KindStep, State: Running, Address: at.String(), Step: step.String(), Name: last.ID,
		StartMs: t.meter.TimeMs,
	}
	if last.Indexed && t.Legacy {
		// The Node.js tool repeats the whole loop, so its passes have no block.
		row.Parent = t.Run()
	} else {
		row.Parent = t.rowAt(step.Parent())
	}
	switch around := row.Parent; {
	case !last.Indexed:
		row.Previous, t.byStep[row.Step] = t.byStep[row.Step], row
		if row.Previous != nil {
			row.Previous.supersede(t.Rev)
		}
		around.inside = append(around.inside, row)
	case around.Kind == KindRepeat || around.Kind == KindRun:
		row.Kind, row.Number, row.Name = KindPass, last.Index, "pass "+strconv.Itoa(last.Index)
		t.letGo(around.pass)
		around.pass = row
	default:
		row.Kind, row.Number, row.Name = KindBranch, last.Index, branchName(around.Items, last.Index)
		row.itemIndex = last.Index
		around.inside = append(around.inside, row)
	}
	if last.Indexed {
		t.failures.addPart(row)
	}
	t.register(row)
	return row
}

// branchName names the branch of an `each` by its item: a string by its text, and anything else by its JSON.
func branchName(items []json.RawMessage, index int) string {
	if index < 0 || index >= len(items) {
		return "branch " + strconv.Itoa(index)
	}
	text := string(items[index])
	_ = json.Unmarshal(items[index], &text)
	return "[" + strconv.Itoa(index) + "] " + text
}

func (t *Timeline) register(row *Row) {
	row.Index = t.made
	t.made++
	t.byAddress[row.Address] = row
	if t.Keep {
		t.Rows = append(t.Rows, row)
	}
}

// letGo forgets a row that no record is to be about any more, unless the timeline keeps all.
func (t *Timeline) letGo(row *Row) {
	if row != nil && !t.Keep {
		delete(t.byAddress, row.Address)
		delete(t.byStep, row.Step)
		t.letGoInside(row)
	}
}

func (t *Timeline) letGoInside(row *Row) {
	t.letGo(row.pass)
	for _, inside := range row.inside {
		t.letGo(inside)
	}
	row.inside = nil
}
