package journal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	fastjson "github.com/segmentio/encoding/json"
)

// UnmarshalJSON reads the flat form. It ignores unknown fields, and keeps a
// record of an unknown type so that it is written again as it was.
func (r *Record) UnmarshalJSON(data []byte) error { return r.decode(data, json.Unmarshal) }

// unmarshal is much faster than encoding/json, which would use up most of a long run's resume.
func unmarshal(data []byte, into any) error {
	rest, err := fastjson.Parse(data, into, fastjson.DontMatchCaseInsensitiveStructFields)
	if err == nil && len(rest) > 0 {
		return fmt.Errorf("text follows the record: %.20q", rest)
	}
	return err
}

// envelope is a line without its payload.
type envelope struct {
	header
	Sum string `json:"sum"`
}

func (e *envelope) open(r *Record) error {
	*r = Record{Type: e.Type, Seq: e.Seq, Place: e.Place, Reused: e.Reused, Message: e.Message, Sum: e.Sum}
	r.Masks = e.Masks
	if e.At == "" {
		return nil
	}
	at, err := time.Parse(time.RFC3339, e.At)
	r.At = at.UTC()
	return err
}

// decode reads a line in two passes: for its type, and then for its payload.
func (r *Record) decode(data []byte, unmarshal func([]byte, any) error) error {
	var e envelope
	if err := unmarshal(data, &e); err != nil {
		return err
	}
	if err := e.open(r); err != nil {
		return err
	}
	value, _ := r.payload()
	switch {
	case r.Contract != nil:
		return unmarshal(data, &struct {
			Result *Contract `json:"result"`
		}{r.Contract})
	case r.Decision != nil:
		return unmarshal(data, &struct {
			Decision *Decision `json:"decision"`
		}{r.Decision})
	case value != nil:
		return unmarshal(data, value)
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil || fields == nil {
		return err
	}
	header := []string{
		"type", "seq", "at", "stepId", "address", "iteration", "attempt", "reused", "messageId", "masks", "sum",
	}
	for _, known := range header {
		delete(fields, known)
	}
	foreign, err := json.Marshal(fields)
	r.foreign = string(foreign)
	return err
}

// decoder reads the four records of every attempt in one pass, since a line begins with its type.
type decoder struct {
	started struct {
		envelope
		Started
	}
	result struct {
		envelope
		Result
	}
	effects struct {
		envelope
		Effects
	}
	decision struct {
		envelope
		Decision Decision `json:"decision"`
	}
}

func (d *decoder) decode(line []byte, r *Record) error {
	kind, _, _ := bytes.Cut(bytes.TrimPrefix(line, []byte(`{"type":"`)), []byte(`"`))
	switch Type(kind) {
	case TypeStepStarted:
		if onePass(line, &d.started, &d.started.envelope, r, TypeStepStarted) {
			r.Started = new(d.started.Started)
			return nil
		}
	case TypeStepResult:
		if onePass(line, &d.result, &d.result.envelope, r, TypeStepResult) {
			r.Result = new(d.result.Result)
			return nil
		}
	case TypeEffects:
		if onePass(line, &d.effects, &d.effects.envelope, r, TypeEffects) {
			r.Effects = new(d.effects.Effects)
			return nil
		}
	case TypeDecision:
		if onePass(line, &d.decision, &d.decision.envelope, r, TypeDecision) {
			r.Decision = new(d.decision.Decision)
			return nil
		}
	}
	return r.decode(line, unmarshal)
}

// onePass fills whole, of which e is a part, and then r but for its payload.
func onePass[T any](line []byte, whole *T, e *envelope, r *Record, kind Type) bool {
	var empty T
	*whole = empty
	return unmarshal(line, whole) == nil && e.Type == kind && e.open(r) == nil
}
