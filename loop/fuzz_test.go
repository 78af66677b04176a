package loop_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/inbox"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// everyWait comes to wait for an answer, for a person's word on a failure, and for a usage limit.
const everyWait = `
steps:
  - id: all
    parallel: true
    steps:
      - {id: question, ask: "How many?", output: {count: integer}}
      - {id: broken, run: "true", attempts: 1, contract: [{assert: "1 == 2"}]}
      - {id: limited, prompt: work}
`

// FuzzInbox gives any file to a run as a message. The driver must reply, and the journal must agree with the reply.
func FuzzInbox(f *testing.F) {
	for _, seed := range []string{
		`{"answer": {"verdict": "approve", "output": {"count": 1}}, "step": "question", "seen": 99}`,
		`{"answer": {"verdict": "retry", "note": "again"}, "all": true, "rollback": true, "seen": 99}`,
		`{"answer": {"verdict": "recheck"}, "seen": 99}`,
		`{"note": {"text": "Be brief", "step": "all[2]/limited#1", "number": -1}}`,
		`{"now": true, "rollback": true}`,
		`{"executors": {"agent": "spare"}}`,
		`{"cancel": true, "pause": true}`,
		`[`,
	} {
		f.Add([]byte(seed))
	}
	s := newSite(f)
	s.agent(executor.Capabilities{}, func(context.Context, executor.Request) executor.Result {
		return executor.Result{Failure: &executor.Failure{Class: executor.RateLimit, ResetAt: time.Now().Add(time.Hour)}}
	})
	s.Executors["spare"] = s.Executors["agent"]
	pause := make(chan struct{})
	waiting, err := s.Run(f.Context(), s.parse(everyWait), loop.Options{}, loop.Drive{
		Pause: pause,
		OnRecord: func(r journal.Record) {
			if r.Wait != nil {
				close(pause)
			}
		},
	})
	must(f, err)
	before, err := os.ReadFile(waiting.Journal)
	must(f, err)
	box := inbox.Of(filepath.Dir(waiting.Journal))

	f.Fuzz(func(t *testing.T, body []byte) {
		must(t, os.WriteFile(waiting.Journal, before, 0o600))
		id, err := box.Post(body)
		must(t, err)
		defer box.Remove(id)
		run, err := s.Resume(waiting.RunID, loop.Resume{})
		must(t, err)
		_, err = run.Drive(t.Context(), loop.Drive{Pause: pause})
		must(t, err)

		var reply struct {
			loop.Receipt
			Refused string
		}
		raw, err := box.ReadReply(id)
		must(t, err)
		must(t, json.Unmarshal(raw, &reply))
		records, err := journal.Read(waiting.Journal)
		must(t, err)
		records = slices.DeleteFunc(records, func(r journal.Record) bool { return r.Message != id })
		var recorded loop.Receipt
		for _, r := range records {
			if r.Answer != nil {
				recorded.Answered = append(recorded.Answered, r.Address)
			}
			if r.Note != nil {
				recorded.Note = r.Note.Number
			}
		}
		if reply.Refused != "" && len(records) > 0 ||
			fmt.Sprint(reply.Answered, reply.Note) != fmt.Sprint(recorded.Answered, recorded.Note) {
			t.Errorf("the reply is %s, and the records are %+v", raw, records)
		}
		verified, err := s.Verify(waiting.RunID)
		must(t, err)
		if !verified.OK {
			t.Errorf("the run is damaged: %v", verified.Problems)
		}
	})
}
