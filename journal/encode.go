package journal

import (
	"bytes"
	"encoding/json"
	"fmt"
)

const timeLayout = "2006-01-02T15:04:05.000Z"

// header is what every type of record has, but for the sum, which ends the line.
type header struct {
	Type Type   `json:"type"`
	Seq  int    `json:"seq"`
	At   string `json:"at"`
	Place
	Reused  bool   `json:"reused,omitempty"`
	Message string `json:"messageId,omitempty"`
	Masks   []Mask `json:"masks,omitempty"`
}

// payload returns the payload of r's type, or nil for an unknown type, and
// the key that it stands under, if any. A missing payload is made empty.
func (r *Record) payload() (value any, key string) {
	//exhaustive:enforce
	switch r.Type {
	case TypeMeta:
		value = present(&r.Meta)
	case TypeStepStarted:
		value = present(&r.Started)
	case TypeStepResult:
		value = present(&r.Result)
	case TypeEffects:
		value = present(&r.Effects)
	case TypeContract:
		value, key = present(&r.Contract), "result"
	case TypeDecision:
		value, key = present(&r.Decision), "decision"
	case TypeSkipped:
		value = present(&r.Skipped)
	case TypeBlockStarted:
		value = present(&r.Block)
	case TypeBlockEnded:
		value = present(&r.Ended)
	case TypeCheckpoint:
		value = present(&r.Checkpoint)
	case TypeMerge:
		value = present(&r.Merge)
	case TypeRollback:
		value = present(&r.Rollback)
	case TypeRollbackRequested:
		value = present(&r.RollbackRequest)
	case TypeWait:
		value = present(&r.Wait)
	case TypeWaitEnded:
		value = present(&r.WaitEnded)
	case TypeQuestion:
		value = present(&r.Question)
	case TypeAnswer:
		value = present(&r.Answer)
	case TypeArtifactsEdited:
		value = present(&r.ArtifactsEdited)
	case TypeSkill:
		value = present(&r.SkillEvent)
	case TypeNote:
		value = present(&r.Note)
	case TypeNoteDelivered:
		value = present(&r.NoteDelivered)
	case TypeResumed:
		value = present(&r.Resumed)
	case TypeRebind:
		value = present(&r.Rebind)
	case TypeReload:
		value = present(&r.Reload)
	case TypeRedo:
		value = present(&r.Redo)
	case TypeSetupStarted:
		value = present(&r.SetupStarted)
	case TypeSetupEnded:
		value = present(&r.SetupEnded)
	case TypeStatus:
		value = present(&r.Outcome)
	}
	return value, key
}

func present[T any](p **T) *T {
	if *p == nil {
		*p = new(T)
	}
	return *p
}

// MarshalJSON writes the flat form that a journal holds.
func (r Record) MarshalJSON() ([]byte, error) {
	var out bytes.Buffer
	if err := r.encode(&out); err != nil {
		return nil, err
	}
	if r.Sum != "" {
		sum, _ := json.Marshal(r.Sum)
		fmt.Fprintf(&out, `,"sum":%s`, sum)
	}
	out.WriteByte('}')
	return out.Bytes(), nil
}

// encode writes r without its sum and its closing brace.
func (r Record) encode(out *bytes.Buffer) error {
	const closing = len("}\n")
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	head := header{r.Type, r.Seq, r.At.UTC().Format(timeLayout), r.Place, r.Reused, r.Message, r.Masks}
	if err := encoder.Encode(head); err != nil {
		return err
	}
	out.Truncate(out.Len() - closing)

	value, key := r.payload()
	if value == nil && r.foreign == "" {
		return nil
	} else if value == nil {
		value = json.RawMessage(r.foreign)
	}
	if key != "" {
		out.WriteString(`,"` + key + `":`)
	}
	start := out.Len()
	if err := encoder.Encode(withLists(value)); err != nil {
		return err
	}
	switch {
	case key != "":
		out.Truncate(out.Len() - len("\n"))
	case out.Len()-start == len("{}\n"):
		out.Truncate(start)
	default:
		out.Bytes()[start] = ','
		out.Truncate(out.Len() - closing)
	}
	return nil
}

// withLists returns a copy in which the lists that scripts iterate are [] and never null.
func withLists(payload any) any {
	switch p := payload.(type) {
	case *Started:
		if p.Skills != nil {
			c, skills := *p, *p.Skills
			skills.Resolved, c.Skills = list(skills.Resolved), &skills
			return &c
		}
	case *Result:
		c := *p
		c.Evidence = list(c.Evidence)
		return &c
	case *Effects:
		c := *p
		c.Observation.Changed, c.Observation.Unexpected = list(c.Observation.Changed), list(c.Observation.Unexpected)
		return &c
	case *Contract:
		c := *p
		c.Checks = list(c.Checks)
		return &c
	case *Rollback:
		c := *p
		c.Paths = list(c.Paths)
		return &c
	}
	return payload
}

func list[T any](s []T) []T {
	if s == nil {
		return []T{}
	}
	return s
}
