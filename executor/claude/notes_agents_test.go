//go:build agents

package claude

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/executor"
	et "github.com/vernier-loops/vernier/executor/executortest"
)

// stepWithNotes returns a step, and a function that returns once the program has been sent a note, the first time.
func stepWithNotes(t *testing.T) (step *et.Step, tell func()) {
	step = et.NewStep(t)
	notes := make(chan executor.Note)
	step.Notes = notes
	return step, sync.OnceFunc(func() {
		// The adapter takes the second note only once it has sent the first.
		for number := 1; number <= 2; number++ {
			notes <- executor.Note{Number: number, Text: fmt.Sprintf("## Note %d\n\nLATE-NOTE", number)}
		}
	})
}

func TestALateNoteReplacesAStructuredAnswer(t *testing.T) {
	t.Parallel()
	step, tell := stepWithNotes(t)
	step.Schema = json.RawMessage(`{"type":"object","properties":{"noted":{"type":"boolean"}},"required":["noted"]}`)
	server := et.NewServer(t, func(r et.Request) et.Reply {
		noted := strings.Contains(r.Text, "LATE-NOTE")
		// The two notes may start one turn or two, and each turn must give the answer.
		if strings.LastIndex(r.Body, `"input":{"noted":`) > strings.LastIndex(r.Body, "LATE-NOTE") {
			return et.Reply{Text: "Done."}
		}
		tell()
		return et.Reply{Tool: "StructuredOutput", Args: map[string]bool{"noted": noted}}
	})
	result := step.Pass(New(et.Settings(t, "claude", server, step.Home)))
	if string(result.Output) != `{"noted":true}` {
		t.Errorf("the answer is %s", result.Output)
	}
}

func TestANoteThatMeetsAUsageLimitIsNotReported(t *testing.T) {
	t.Parallel()
	step, tell := stepWithNotes(t)
	step.Conversation = &executor.Conversation{Dir: t.TempDir()}
	server := et.NewServer(t, func(r et.Request) et.Reply {
		if len(r.Results) > 0 {
			return et.Reply{Status: http.StatusTooManyRequests, ResetAt: time.Now().Add(time.Hour)}
		}
		tell()
		return et.Read(step.Path("README.md"))
	})
	result := step.Run(t.Context(), New(et.Settings(t, "claude", server, step.Home)))
	if result.Failure == nil || result.Failure.Class != executor.RateLimit || result.Kept == nil {
		t.Errorf("the attempt gave %+v, and kept %+v", result.Failure, result.Kept)
	}
	if slices.ContainsFunc(step.Heard, func(p executor.Progress) bool { return p.Noted != 0 }) {
		t.Error("a note was reported, though no model answered it")
	}
}
