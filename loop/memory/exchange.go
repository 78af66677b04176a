package memory

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/internal/suggest"
)

const (
	maxImport = 256 << 20
	maxFaults = 10
)

// Export writes every rule as one line of JSON, oldest first.
func (s *Store) Export(w io.Writer) error {
	rules, err := s.List()
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for _, r := range slices.Backward(rules) {
		if err := encoder.Encode(r); err != nil {
			return err
		}
	}
	return out.Flush()
}

// Imported counts the rules that were new, and those that the store had already.
type Imported struct {
	Added int `json:"added"`
	Known int `json:"known"`
}

// Import adds the rules that Export wrote, all or none. A line needs only
// "topic" and "rule". Faults are *source.Fault, and name is their file.
func (s *Store) Import(name string, from io.Reader) (Imported, error) {
	raw, err := io.ReadAll(io.LimitReader(from, maxImport+1))
	if err != nil {
		return Imported{}, fmt.Errorf("cannot read %s: %w", name, err)
	}
	if len(raw) > maxImport {
		return Imported{}, source.Pos{File: name}.Faultf("the file is over the limit of %s", source.Size(maxImport))
	}
	incoming, err := parse(name, source.Decode(raw))
	if err != nil {
		return Imported{}, err
	}
	var counted Imported
	err = s.update(func(rules []Rule) (add, _ []Rule, _ error) {
		known := map[string]bool{}
		for _, r := range rules {
			known[r.ID] = true
		}
		for _, r := range incoming {
			if !known[r.ID] {
				known[r.ID], add = true, append(add, r)
			}
		}
		// Keys out of order take bbolt quadratic time.
		slices.SortFunc(add, func(a, b Rule) int { return cmp.Compare(a.ID, b.ID) })
		counted = Imported{len(add), len(incoming) - len(add)}
		return add, nil, nil
	})
	if err != nil {
		return Imported{}, err
	}
	return counted, nil
}

func parse(name, text string) (rules []Rule, err error) {
	var faults []error
	pos := source.Pos{File: name}
	for line := range strings.Lines(text) {
		pos.Line++
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		r, fault := parseLine(pos, line)
		if fault == nil {
			rules = append(rules, r)
			continue
		}
		faults = append(faults, fault)
		if len(faults) == maxFaults {
			break
		}
	}
	return rules, errors.Join(faults...)
}

func parseLine(pos source.Pos, line string) (Rule, *source.Fault) {
	var r Rule
	var given map[string]json.RawMessage
	if json.Unmarshal([]byte(line), &given) != nil || given == nil {
		return r, pos.Faultf("the line is not a JSON object").
			Hintf(`write one rule on each line: {"topic": "...", "rule": "..."}`)
	}
	fields := map[string]any{
		"id":       &r.ID,
		"topic":    &r.Topic,
		"rule":     &r.Rule,
		"evidence": &r.Evidence,
		"runId":    &r.RunID,
		"at":       &r.At,
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		switch field := fields[key]; {
		case field == nil:
			names := slices.Sorted(maps.Keys(fields))
			return r, pos.Faultf("a rule has no field %q", key).
				Hintf("%s", suggest.Choices(key, "its fields are", names))
		case json.Unmarshal(given[key], field) == nil:
		case key == "at":
			return r, pos.Faultf(`"at" must be a time such as "2026-01-31T12:00:00Z"`)
		default:
			return r, pos.Faultf("%q must be a string", key)
		}
	}
	r, err := r.complete()
	if err != nil {
		return r, pos.Faultf("%v", err)
	}
	return r, nil
}
