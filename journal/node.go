package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// decodeNode reads a record of the Node.js tool, and puts what it says where this format would.
func (r *Record) decodeNode(line []byte, runID string) error {
	if err := r.decode(line, unmarshalLoosely); err != nil {
		return err
	}
	if r.Type == "" {
		return errors.New("no type")
	}
	if r.StepID != "" {
		r.Address = fmt.Sprintf("%s#%d", r.StepID, r.Attempt)
		if r.Iteration > 1 {
			r.Address = fmt.Sprintf("loop[%d]/%s", r.Iteration, r.Address)
		}
	}
	var more struct {
		Output   struct{ Text, Error string }
		Decision struct{ Classification string }
	}
	if err := unmarshalLoosely(line, &more); err != nil {
		return err
	}
	d := r.Decision
	if d != nil && d.Kind != Continue && d.Kind != Iterate && more.Decision.Classification != "success" {
		d.Cause = CauseFailed
	}
	result := r.Result
	if result == nil {
		return nil
	}
	result.Text = more.Output.Text
	if result.Status != AttemptCompleted {
		result.Error = more.Output.Error
	}
	// Tokens that cost nothing are tokens whose cost was not reported.
	if u := &result.Usage; u.CostUSD != nil && *u.CostUSD == 0 && u.InputTokens+u.OutputTokens > 0 {
		u.CostUSD = nil
	}
	for i := range result.Evidence {
		e := &result.Evidence[i]
		e.Role = strings.TrimPrefix(e.Role, "worker-")
		if _, inside, ok := strings.Cut(e.Path, "/"+runID+"/"); ok {
			e.Path = inside
		}
	}
	return nil
}

// unmarshalLoosely leaves out a field whose value has another type than it has here.
func unmarshalLoosely(data []byte, into any) error {
	err := json.Unmarshal(data, into)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); mistyped {
		return nil
	}
	return err
}
