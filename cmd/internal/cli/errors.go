package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

const (
	exitFailure = 1
	exitUsage   = 2
	exitHeld    = 3
)

// Exit is an error that only sets the exit code. The result is printed already.
type Exit struct{ Code int }

func (e Exit) Error() string { return fmt.Sprintf("exit code %d", e.Code) }

// typed gives an error the `type` of its JSON document, and its exit code.
type typed struct {
	error
	kind string
	code int
}

func (e *typed) Unwrap() error { return e.error }

// Failure marks an error as no mistake of the user's: exit code 1. It keeps nil.
func Failure(err error) error {
	if err == nil {
		return nil
	}
	return &typed{err, "failure", exitFailure}
}

// Typed says what a user's mistake is in, such as "config", "loop", "input" or
// "skill". It keeps nil. Any other error has the type "usage". All exit with 2.
func Typed(kind string, err error) error {
	if err == nil {
		return nil
	}
	return &typed{err, kind, exitUsage}
}

// PlanError types the faults of a plan by what they are mainly about. It keeps nil.
func PlanError(plan *loop.Plan, err error) error {
	for _, s := range plan.Steps {
		if slices.ContainsFunc(slices.Concat(s.Skills, s.Offered), func(b loop.BoundSkill) bool { return !b.OK }) {
			return Typed("skill", err)
		}
	}
	if plan.Input == nil {
		return Typed("input", err)
	}
	return Typed("loop", err)
}

// errorDocument is an error under --json.
type errorDocument struct {
	Error    string `json:"error"`
	Type     string `json:"type"`
	ExitCode int    `json:"exitCode"`
}

// report prints a command's error, and returns the exit code.
func (a *App) report(err error) int {
	if err == nil {
		return 0
	}
	doc := errorDocument{err.Error(), "usage", exitUsage}
	if _, held := errors.AsType[*journal.HeldError](err); held {
		doc.Type, doc.ExitCode = "held", exitHeld
	} else if t, ok := errors.AsType[*typed](err); ok {
		doc.Type, doc.ExitCode = t.kind, t.code
	}
	exit, printed := errors.AsType[Exit](err)
	if printed {
		doc.ExitCode = exit.Code
	}
	if cause, ok := errors.AsType[*interruption](context.Cause(a.context())); ok {
		doc.Type, doc.ExitCode = "signal", cause.code
		if errors.Is(err, context.Canceled) || errors.Is(err, cause) {
			doc.Error = "interrupted: " + cause.Error()
		}
	}
	if printed {
		return doc.ExitCode
	}
	fmt.Fprintln(a.Err, view.Safe(a.Mask(spaced(err, doc.Error))))
	doc.Error = a.Mask(doc.Error)
	// The error has gone to stderr, should stdout fail too.
	_ = a.Emit(doc, func(io.Writer) {})
	return doc.ExitCode
}

// spaced returns text, which is err's own or replaces it, with an empty line between joined faults.
func spaced(err error, text string) string {
	if text != err.Error() {
		return text
	}
	if t, ok := err.(*typed); ok { //nolint:errorlint // Only the outermost error has the same text.
		return spaced(t.error, text)
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || errors.Join(joined.Unwrap()...).Error() != text {
		return text
	}
	var parts []string
	for _, inner := range joined.Unwrap() {
		parts = append(parts, spaced(inner, inner.Error()))
	}
	return strings.Join(parts, "\n\n")
}
