// Package replaytest tests an adapter's parser on recorded streams, with no program installed.
package replaytest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/transcript"
)

// Stream is what a program printed, and what an adapter must make of it. Its
// step has one skill, "greet", whose snapshot is at /run/greet.
type Stream struct {
	Name, Events string

	Text, Output string
	Loaded       string
	// Usage is "input/cached/output cost", with ? for an unknown cost.
	Usage string
	// Class is empty for a finished turn. Message must be a part of the failure's.
	Class   executor.Class
	Message string
}

// A Replayer gives the result of a step whose program printed events, with no process started.
type Replayer func(req executor.Request, events []byte) executor.Result

func (replay Replayer) run(events []byte) (result executor.Result, final, copied string) {
	var answer, raw bytes.Buffer
	result = replay(executor.Request{
		Workdir: "/project", Dir: "/project", Skills: []executor.Skill{{Name: "greet", Dir: "/run/greet"}},
		Events: &raw, Stdout: &raw, Stderr: &raw, Final: &answer, Progress: func(executor.Progress) {},
	}, events)
	return result, answer.String(), raw.String()
}

// Streams tests an adapter's parser on recorded streams.
func Streams(t *testing.T, replay Replayer, streams []Stream) {
	for _, want := range streams {
		t.Run(want.Name, func(t *testing.T) {
			r, final, _ := replay.run([]byte(want.Events))
			got := Stream{
				Name:   want.Name,
				Events: want.Events,
				Text:   r.Text,
				Output: string(r.Output),
				Loaded: r.Loads["greet"],
			}
			got.Usage = fmt.Sprintf("%d/%d/%d ?", r.Usage.InputTokens, r.Usage.CachedTokens, r.Usage.OutputTokens)
			if r.Usage.CostUSD != nil {
				got.Usage = fmt.Sprintf("%s$%g", strings.TrimSuffix(got.Usage, "?"), *r.Usage.CostUSD)
			}
			if r.Failure != nil {
				got.Class, got.Message = r.Failure.Class, r.Failure.Message
				if strings.Contains(got.Message, want.Message) {
					got.Message = want.Message
				}
			}
			if !reflect.DeepEqual(got, want) || final != r.Text {
				got.Events, want.Events = "", ""
				t.Errorf("got  %+v, with %q as Final\nwant %+v", got, final, want)
			}
		})
	}
}

// FuzzStreams fuzzes an adapter's parser and its transcript reader, starting from recorded streams.
func FuzzStreams(f *testing.F, replay Replayer, streams []Stream) {
	for _, stream := range streams {
		f.Add([]byte(stream.Events))
	}
	f.Fuzz(func(t *testing.T, events []byte) {
		r, _, copied := replay.run(events)
		switch u := r.Usage; {
		case copied != string(events):
			t.Errorf("the evidence differs from the stream: %q", copied)
		case !utf8.ValidString(r.Text) || r.Output != nil && !json.Valid(r.Output):
			t.Errorf("Text = %q, Output = %q", r.Text, r.Output)
		case u.CachedTokens < 0 || u.CachedTokens > u.InputTokens || u.OutputTokens < 0,
			u.CostUSD != nil && *u.CostUSD < 0:
			t.Errorf("Usage = %+v", u)
		case r.Failure != nil && (r.Failure.Class == "" || r.Failure.Message == "" || r.Failure.RetryAfter < 0):
			t.Errorf("Failure = %+v", *r.Failure)
		case len(r.Loads) > 1 || len(r.Loads) == 1 && r.Loads["greet"] == "":
			t.Errorf("Loads = %v", r.Loads)
		}
		if _, err := json.Marshal(r); err != nil {
			t.Errorf("the result cannot be recorded: %v", err)
		}
		checkTranscript(t, events)
	})
}

// checkTranscript reads events with the transcript reader of the adapter under test.
func checkTranscript(t *testing.T, events []byte) {
	page, err := transcript.Read(bytes.NewReader(events), int64(len(events)), 0)
	must(t, err)
	for _, e := range page.Entries {
		aboutCall := e.Kind == transcript.Call || e.Kind == transcript.Result
		switch {
		case e.Kind == "", e.Text == "" && !aboutCall:
			t.Errorf("an entry says nothing: %+v", e)
		case strings.ContainsAny(e.Tool+e.Subject, "\r\n"):
			t.Errorf("a call's heading is not one line: %+v", e)
		case utf8.Valid(events) && !utf8.ValidString(e.Tool+e.Subject+e.Text):
			t.Errorf("an entry is cut inside a character: %+v", e)
		}
	}
}
