// Package journal holds the records of a run, the append-only file that chains
// them, and the index over many runs. docs/journal.md describes the format.
package journal

import (
	"time"

	"github.com/vernier-loops/vernier/internal/address"
)

// Format is the version of the records that this package writes.
const Format = 1

// Type names a kind of record.
type Type string

// The kinds of record. Each has the payload that its comment names.
const (
	TypeMeta              Type = "meta"               // Meta
	TypeStepStarted       Type = "step_started"       // Started
	TypeStepResult        Type = "step_result"        // Result
	TypeEffects           Type = "effects"            // Effects
	TypeContract          Type = "contract"           // Contract, under the key "result"
	TypeDecision          Type = "decision"           // Decision, under the key "decision"
	TypeSkipped           Type = "step_skipped"       // Skipped
	TypeBlockStarted      Type = "block_started"      // Block
	TypeBlockEnded        Type = "block_ended"        // Ended
	TypeCheckpoint        Type = "checkpoint"         // Checkpoint
	TypeMerge             Type = "merge"              // Merge
	TypeRollback          Type = "rollback"           // Rollback
	TypeRollbackRequested Type = "rollback_requested" // RollbackRequest
	TypeWait              Type = "wait"               // Wait
	TypeWaitEnded         Type = "wait_ended"         // WaitEnded
	TypeQuestion          Type = "question"           // Question
	TypeAnswer            Type = "answer"             // Answer
	TypeArtifactsEdited   Type = "artifacts_edited"   // ArtifactsEdited
	TypeSkill             Type = "skill"              // SkillEvent
	TypeNote              Type = "note"               // Note
	TypeNoteDelivered     Type = "note_delivered"     // NoteDelivered
	TypeResumed           Type = "resumed"            // Resumed
	TypeRebind            Type = "rebind"             // Rebind
	TypeReload            Type = "reload"             // Reload
	TypeRedo              Type = "redo"               // Redo
	TypeSetupStarted      Type = "setup_started"      // SetupStarted
	TypeSetupEnded        Type = "setup_ended"        // SetupEnded
	TypeStatus            Type = "status"             // Outcome
)

// Record is one line of a journal. The payload of its Type is set, and in JSON
// that payload's fields stand beside the others.
type Record struct {
	Type Type
	// Seq counts from 1.
	Seq int
	At  time.Time
	Place
	// Reused marks a record that a fork took from its parent. Its usage is the
	// parent's, and counts neither in the fork's budget nor in its statistics.
	Reused bool
	// Message is the id of the message in the run's inbox that led to the record, if one did.
	Message string
	// Masks say where the payload's text stands for a secret.
	Masks []Mask
	// Sum chains the record to the one before.
	Sum string

	Meta            *Meta
	Started         *Started
	Result          *Result
	Effects         *Effects
	Contract        *Contract
	Decision        *Decision
	Skipped         *Skipped
	Block           *Block
	Ended           *Ended
	Checkpoint      *Checkpoint
	Merge           *Merge
	Rollback        *Rollback
	RollbackRequest *RollbackRequest
	Wait            *Wait
	WaitEnded       *WaitEnded
	Question        *Question
	Answer          *Answer
	ArtifactsEdited *ArtifactsEdited
	SkillEvent      *SkillEvent
	Note            *Note
	NoteDelivered   *NoteDelivered
	Resumed         *Resumed
	Rebind          *Rebind
	Reload          *Reload
	Redo            *Redo
	SetupStarted    *SetupStarted
	SetupEnded      *SetupEnded
	Outcome         *Outcome

	// foreign is the payload, as a JSON object, of a type that this version does not know.
	foreign string
}

// Place says what a record is about. It is empty for the run as a whole.
type Place struct {
	// StepID is the step's id, led by the ids of the `uses` steps around it: "outer.inner".
	StepID string `json:"stepId,omitempty"`
	// Address is unique in a run: "repair[2]/implement#1" for an attempt, and
	// without the "#1" for a step or block. A pass counts from 1, an item from 0.
	Address string `json:"address,omitempty"`
	// Iteration is the pass of the nearest `repeat`, or 1.
	Iteration int `json:"iteration,omitempty"`
	// Attempt is the number in the address. It counts every try, also those that use up no `attempts`.
	Attempt int `json:"attempt,omitempty"`
}

// Known reports whether this version knows the type of a record that was read.
func (r *Record) Known() bool { return r.foreign == "" }

// EndsWait reports whether the record ends a time with no driver, or a wait for a person.
// A budget counts none of that time, unless another branch worked in it; history.Timeline has that clock.
func (r *Record) EndsWait() bool {
	return r.Resumed != nil || r.Answer != nil || r.Outcome != nil && r.Outcome.Status == NeedsHuman
}

// Within reports whether step, an id or an address, means the place or something around it.
func (p Place) Within(step string) bool {
	at := address.Address(p.Address)
	return p.StepID == step || at.Within(address.Address(step)) || at.Names(step)
}
