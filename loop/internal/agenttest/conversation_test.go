//go:build agents

package agenttest

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	model "github.com/vernier-loops/vernier/executor/executortest"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

const sourceFiles = 5

// putSources writes some files of about 6 kB, each with a mark of its own at the end.
func (r *rig) putSources() {
	for i := range sourceFiles {
		var text strings.Builder
		for line := range 120 {
			fmt.Fprintf(&text, "func step%d_%d(n int) int { return n*%d + %d } // x\n", i, line, line, i)
		}
		r.put(r.dir, fmt.Sprintf("src/%d.go", i), fmt.Sprintf("%s// END-OF-%d\n", &text, i))
	}
}

// reader plays a model that reads each source that it has not seen, and gets the answer right once it has a hint.
func (r *rig) reader(req model.Request) model.Reply {
	for i := range sourceFiles {
		if !strings.Contains(req.Text, fmt.Sprint("END-OF-", i)) {
			return model.Read(filepath.Join(r.dir, fmt.Sprintf("src/%d.go", i)))
		}
	}
	if strings.Contains(req.Text, "failed these checks") {
		return model.Reply{Text: "right"}
	}
	return model.Reply{Text: "wrong"}
}

// messages returns the text of each message of a request.
func (r *rig) messages(req model.Request) (texts []string) {
	var body struct{ Messages, Input []any }
	r.must(json.Unmarshal([]byte(req.Body), &body))
	for _, m := range slices.Concat(body.Messages, body.Input) {
		texts = append(texts, textOf(m))
	}
	return texts
}

// textOf leaves out the fields that programs rewrite when they send a message again.
func textOf(value any) (text string) {
	switch v := value.(type) {
	case string:
		return v
	case []any:
		for _, item := range v {
			text += textOf(item)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if !slices.Contains([]string{"cache_control", "type", "id", "role"}, key) && !strings.Contains(key, "metadata") {
				text += textOf(v[key])
			}
		}
	}
	return text
}

// newBytes counts the text of a request that follows the longest run of messages that an earlier one began with.
// A provider's cache can serve only such a beginning.
func (r *rig) newBytes(req model.Request, earlier []model.Request) int {
	own, shared := r.messages(req), 0
	for _, other := range earlier {
		theirs, n := r.messages(other), 0
		for n < min(len(own), len(theirs)) && own[n] == theirs[n] {
			n++
		}
		shared = max(shared, n)
	}
	return len(strings.Join(own[shared:], ""))
}

func TestAContinuedRetryBesideAFreshOne(t *testing.T) {
	each(t, "claude codex", func(r *rig) {
		r.putSources()
		retry := func(conversation string) (requests, bytes int) {
			r.records = nil
			result := r.run(`{id: a, prompt: Read src and answer., conversation: `+conversation+
				`, contract: [{assert: 'steps.a.text == "right"'}]}`, r.reader)
			r.expect("retry continue")
			all := r.server.Requests()
			if want := len(all) * (model.InputTokens + model.OutputTokens); result.Spent.Tokens != want {
				r.Errorf("%s: %d tokens are counted, and the server reported %d", conversation, result.Spent.Tokens, want)
			}
			for i, req := range all {
				if strings.Contains(req.Text, "failed these checks") {
					requests, bytes = requests+1, bytes+r.newBytes(req, all[:i])
				}
			}
			r.Logf("a retry with `conversation: %s` made %d requests, with %d new bytes", conversation, requests, bytes)
			return requests, bytes
		}
		freshRequests, freshBytes := retry("fresh")
		requests, bytes := retry("continue")
		if freshRequests != sourceFiles+1 || requests != 1 || bytes*10 > freshBytes {
			r.Error("a continued retry should make one request, with under a tenth of a fresh one's new bytes")
		}
	})
}

func TestAForkGoesOnFromWhereTheConversationThenStood(t *testing.T) {
	each(t, "claude codex", func(r *rig) {
		result := r.run(`{id: plan, prompt: FIRST-TASK}, {id: do, prompt: SECOND-TASK, conversation: plan},
			{id: more, prompt: THIRD-TASK, conversation: do}`, model.Replies(model.Reply{Text: "Done."}))
		r.expect("continue continue continue")
		run, err := r.project.Fork(r.Context(), result.RunID, loop.Fork{At: "do"})
		r.must(err)
		forked, err := run.Drive(r.Context(), loop.Drive{})
		r.must(err)
		all := r.server.Requests()
		if len(all) != 5 || forked.Status != journal.Done || forked.Spent.Tokens != 2*(model.InputTokens+model.OutputTokens) {
			r.Fatalf("after %d requests the fork is %s, and has spent %+v", len(all), forked.Status, forked.Spent)
		}
		if text := all[3].Text; !strings.Contains(text, "FIRST-TASK") || strings.Count(text, "SECOND-TASK") != 1 ||
			strings.Contains(text, "THIRD-TASK") {
			r.Errorf("the fork's first request has %q", r.messages(all[3]))
		}
	})
}

func TestAfterAUsageLimitTheAgentGoesOnWhereItWas(t *testing.T) {
	each(t, "claude codex", func(r *rig) {
		r.putSources()
		reset := time.Now().Add(3 * time.Hour)
		var lifted atomic.Bool
		r.onRecord = func(record journal.Record) {
			if record.Wait == nil {
				return
			}
			until := record.At.Add(time.Duration(record.Wait.DurationMs) * time.Millisecond)
			if until.Sub(reset).Abs() > 2*time.Minute {
				r.Errorf("it waits until %v for a reset at %v", until, reset)
			}
			lifted.Store(true)
			if _, err := r.project.Send(r.Context(), "last", loop.Message{Now: true}); err != nil {
				r.Error(err)
			}
		}
		reads := 0
		r.run("{id: a, prompt: Read src and answer., attempts: 1}", func(req model.Request) model.Reply {
			if len(req.Results) == 3 && !lifted.Load() {
				return model.Reply{Status: 429, ResetAt: reset}
			}
			reads++
			return r.reader(req)
		})
		r.expect("retry continue")
		if reads != sourceFiles+1 {
			r.Errorf("the model answered %d times, so work was done again", reads)
		}
	})
}
