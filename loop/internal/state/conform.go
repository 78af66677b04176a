package state

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/internal/abandon"
	"github.com/vernier-loops/vernier/loop/spec"
)

// Conform holds a value to a schema. It gives up soon after ctx ends, with its cause. ctx may be nil.
func Conform(ctx context.Context, schema *contract.Schema, raw []byte) (json.RawMessage, error) {
	ctx, cancel := abandon.WithGrace(ctx)
	defer cancel()
	return schema.WithContext(ctx).Conform(raw)
}

// conformWith holds the `with` of a step to the input of the loop that it uses, within the step's timeout.
func (s *State) conformWith(step *spec.Step, with json.RawMessage) (json.RawMessage, error) {
	late := fmt.Errorf("the check timed out after %s", step.Timeout)
	ctx, cancel := context.WithTimeoutCause(s.interruption(), step.Timeout, late)
	defer cancel()
	return Conform(ctx, step.Loop.Input, with)
}

func (s *State) interruption() context.Context { return cmp.Or(s.Interrupt, context.Background()) }

// Interrupted reports whether Interrupt has ended.
func (s *State) Interrupted() bool { return s.interruption().Err() != nil }
