package loop_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/otiai10/copy"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/inbox"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

func (s *site) tell(step, text string) loop.Receipt {
	s.t.Helper()
	receipt, err := s.Tell(s.t.Context(), "last", journal.Note{Step: step, Text: text})
	must(s.t, err)
	return receipt
}

// deliveries describes how each note of a run arrived, as "1: a#1 prompt, a#2 prompt; 2:".
func deliveries(r *loop.Result) string {
	var notes []string
	for _, note := range r.Notes {
		var arrivals []string
		for _, d := range note.Deliveries {
			arrivals = append(arrivals, " "+d.Address+" "+d.Via)
		}
		notes = append(notes, fmt.Sprintf("%d:%s", note.Number, strings.Join(arrivals, ",")))
	}
	return strings.Join(notes, "; ")
}

func (s *site) expectDeliveries(r *loop.Result, want string) {
	s.t.Helper()
	if got := deliveries(r); got != want {
		s.t.Errorf("the notes arrived as %q, want %q", got, want)
	}
}

func addressOf(req executor.Request) string {
	for _, entry := range req.Env {
		if address, ok := strings.CutPrefix(entry, "VERNIER_ADDRESS="); ok {
			return address
		}
	}
	return ""
}

// takeNote is an agent's taking a note into its turn.
func takeNote(req executor.Request) string {
	note := <-req.Notes
	req.Progress(executor.Progress{Noted: note.Number})
	return note.Text
}

func TestANoteStaysWithItsStepThroughRetriesAndGoesNoFurther(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const text = "Use ${{ run.id }} and `$HOME`."
	var got []string
	s.agent(executor.Capabilities{}, func(_ context.Context, req executor.Request) executor.Result {
		if strings.Contains(req.Prompt, text) {
			got = append(got, addressOf(req))
		}
		return executor.Result{Text: addressOf(req)}
	})
	s.run(`steps:
  - {id: gate, ask: "Go?"}
  - {id: a, prompt: a, attempts: 2, contract: [{run: 'test "$VERNIER_ATTEMPT" = 2'}]}
  - {id: b, prompt: b}`, loop.Options{})
	s.tell("", text)
	result := s.resume(verdict(journal.Approve))
	s.expect(result, journal.Done, "")
	s.expectDeliveries(result, "1: a#1 prompt, a#2 prompt")
	if fmt.Sprint(got) != "[a#1 a#2]" || len(result.Warnings) > 0 {
		t.Errorf("the text was in the prompts of %v, with the warnings %q", got, result.Warnings)
	}
}

func TestAConversationGetsANoteOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.agent(executor.Capabilities{Conversations: true}, func(_ context.Context, req executor.Request) executor.Result {
		must(t, os.WriteFile(filepath.Join(req.Conversation.Dir, "said"), []byte(req.Prompt), 0o600))
		// The second attempt loses what the first was told.
		return executor.Result{Text: "ok", Kept: &executor.Kept{ID: "c", Compacted: addressOf(req) == "a#2"}}
	})
	s.run(`steps:
  - {id: gate, ask: "Go?"}
  - {id: a, prompt: a, conversation: continue, attempts: 3, contract: [{run: 'test "$VERNIER_ATTEMPT" = 3'}]}`,
		loop.Options{})
	s.tell("", "Mind the cache.")
	s.expectDeliveries(s.resume(verdict(journal.Approve)), "1: a#1 prompt, a#3 prompt")
}

func TestANoteThatReachedNoModelIsNotCalledDelivered(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.agent(executor.Capabilities{}, func(context.Context, executor.Request) executor.Result {
		return executor.Result{Failure: &executor.Failure{Class: executor.Login, Message: "no login"}}
	})
	s.run(`steps: [{id: gate, ask: "Go?"}, {id: a, prompt: a}]`, loop.Options{})
	s.tell("", "Mind\nthe cache.")
	s.expect(s.resume(verdict(journal.Approve)), journal.NeedsHuman, "no login")
	result := s.resume(verdict(journal.Reject))
	s.expectDeliveries(result, "1:")
	if fmt.Sprint(result.Warnings) != "[no agent got note 1: Mind the cache.]" {
		t.Errorf("the run ends with the warnings %q", result.Warnings)
	}
}

func TestANoteGoesIntoEveryRunningTurnThatItIsFor(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var working sync.WaitGroup
	working.Add(2)
	s.agent(executor.Capabilities{Notes: true}, func(_ context.Context, req executor.Request) executor.Result {
		working.Done()
		for !strings.Contains(takeNote(req), "Both") {
		}
		return executor.Result{Text: "ok"}
	})
	receipts := make(chan string, 1)
	go func() {
		working.Wait()
		receipts <- fmt.Sprint(s.tell("items[1]", "Only you.").Turns, s.tell("", "Both of you.").Turns)
	}()
	result := s.run(`steps: [{id: items, each: {in: "[1, 2]", concurrency: 2}, steps: [{id: a, prompt: a}]}]`,
		loop.Options{})
	if got := <-receipts; got != "[items[1]/a#1] [items[0]/a#1 items[1]/a#1]" {
		t.Errorf("the notes went to %s", got)
	}
	if got := deliveries(result); !strings.HasPrefix(got, "1: items[1]/a#1 turn; 2: ") || strings.Count(got, "turn") != 3 {
		t.Errorf("the notes arrived as %q", got)
	}
}

func TestANoteThatCameTooLateForItsTurnGoesToTheNextAttempt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.agent(executor.Capabilities{Notes: true}, func(_ context.Context, req executor.Request) executor.Result {
		if addressOf(req) == "a#1" {
			s.tell("", "Too late.")
		}
		return executor.Result{Text: "ok"}
	})
	s.expectDeliveries(s.run(`steps: [{id: a, prompt: a}, {id: b, prompt: b}]`, loop.Options{}), "1: b#1 prompt")
}

func TestManyNotesAtOnceAreEachRecordedOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.agent(executor.Capabilities{}, func(context.Context, executor.Request) executor.Result {
		return executor.Result{Text: "ok"}
	})
	s.run(`steps: [{id: gate, ask: "Go?"}, {id: a, prompt: a}]`, loop.Options{})
	numbers := make([]int, 12)
	var all sync.WaitGroup
	for i := range numbers {
		all.Go(func() { numbers[i] = s.tell("", fmt.Sprint(i)).Note })
	}
	all.Wait()
	result, err := s.Inspect("last")
	must(t, err)
	s.expect(result, journal.NeedsHuman, "Go?")
	for i, number := range numbers {
		if len(result.Notes) != len(numbers) || result.Notes[number-1].Text != fmt.Sprint(i) {
			t.Fatalf("note %d was given the number %d among %+v", i, number, result.Notes)
		}
	}
}

func TestTheTimeBeforeANoteToAnInterruptedRunIsNotSpent(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.agent(executor.Capabilities{}, func(context.Context, executor.Request) executor.Result {
		return executor.Result{Text: "ok"}
	})
	before, err := s.Run(t.Context(), s.parse(`steps: [{id: a, prompt: a}, {id: b, prompt: b}]`), loop.Options{},
		loop.Drive{Attempts: 1})
	must(t, err)
	// Records keep milliseconds.
	time.Sleep(3 * time.Millisecond)
	s.tell("", "Later.")
	after, err := s.Inspect("last")
	must(t, err)
	if after.Spent != before.Spent || after.Decision.Summary != before.Decision.Summary {
		t.Errorf("the note changed the run from %+v to %+v", before, after)
	}
}

func TestAForkTakesNoNoteOfItsParent(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.agent(executor.Capabilities{}, func(_ context.Context, req executor.Request) executor.Result {
		return executor.Result{Text: req.Prompt}
	})
	s.run(`{steps: [{id: gate, ask: "Go?"}, {id: a, prompt: a}, {id: b, prompt: b}], returns: "${{ steps.b.text }}"}`,
		loop.Options{})
	s.tell("a", "For a.")
	s.tell("b", "For b.")
	s.expectDeliveries(s.resume(verdict(journal.Approve)), "1: a#1 prompt; 2: b#1 prompt")
	fork, err := s.Fork(t.Context(), "last", loop.Fork{At: "b"})
	must(t, err)
	result, err := fork.Drive(t.Context(), loop.Drive{})
	must(t, err)
	if string(result.Output) != `"b"` || len(result.Notes)+len(result.Warnings) > 0 {
		t.Errorf("the fork gave %s, with %+v and %q", result.Output, result.Notes, result.Warnings)
	}
}

const notedLoop = `
steps:
  - {id: first, prompt: first, attempts: 2, contract: [{run: 'test "$VERNIER_ATTEMPT" = 2'}]}
  - {id: gate, ask: "Go?"}
  - {id: second, prompt: second}
  - {id: third, prompt: third}
returns: "${{ steps.first.text }};${{ steps.second.text }};${{ steps.third.text }}"
`

// notesIn answers with the marks of the notes that an attempt has had.
func notesIn(text string) executor.Result {
	return executor.Result{Text: "had " + strings.Join(regexp.MustCompile(`MARK-\w+`).FindAllString(text, -1), " ")}
}

// The undisturbed run takes a note into a turn, one for a later step, one while it is parked and one for a step
// that is over. Whichever record is the last, each note on record reaches its step once, or is reported.
func TestNotesSurviveACrashAtEveryRecord(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.agent(executor.Capabilities{Notes: true}, func(_ context.Context, req executor.Request) executor.Result {
		req.Progress(executor.Progress{Tool: "Read"})
		switch addressOf(req) {
		case "first#1":
			s.tell("", "MARK-turn")
			s.tell("third", "MARK-later")
			return notesIn(takeNote(req))
		case "second#1":
			s.tell("first", "MARK-over")
		}
		return notesIn(req.Prompt)
	})
	s.run(notedLoop, loop.Options{})
	s.tell("", "MARK-parked")
	undisturbed := s.resume(verdict(journal.Approve))
	s.expectDeliveries(undisturbed, "1: first#1 turn, first#2 prompt; 2: third#1 prompt; 3: second#1 prompt; 4:")
	s.agent(executor.Capabilities{Notes: true}, func(_ context.Context, req executor.Request) executor.Result {
		return notesIn(req.Prompt)
	})
	whole, err := os.ReadFile(undisturbed.Journal)
	must(t, err)
	still := filepath.Join(t.TempDir(), "still")
	must(t, copy.Copy(s.Dir, still))
	sent := s.records(undisturbed, journal.TypeNote)

	size := 0
	for line := range bytes.Lines(whole) {
		size += len(line)
		must(t, os.RemoveAll(s.Dir))
		must(t, copy.Copy(still, s.Dir))
		must(t, os.Truncate(undisturbed.Journal, int64(size)))
		kept := len(s.records(undisturbed, journal.TypeNote))
		// The crash came before the reply to the last note, whose message is then still in the inbox.
		if last := sent[max(kept-1, 0)]; last.Message != "" && bytes.Contains(line, []byte(last.Message)) {
			path := filepath.Join(filepath.Dir(undisturbed.Journal), "inbox", last.Message+string(inbox.Claimed))
			must(t, os.WriteFile(path, []byte(`{"note":{"text":"MARK-twice"}}`), 0o600))
		}
		result := s.resume(loop.Resume{})
		if result.Status == journal.NeedsHuman {
			result = s.resume(verdict(journal.Approve))
		}
		marks, warnings := make([]string, 4), "[]"
		for i := range kept {
			marks[i] = sent[i].Note.Text
		}
		if kept == 4 {
			warnings = "[no agent got note 4: MARK-over]"
		}
		want := fmt.Sprintf(`"had %s;had %s;had %s"`, marks[0], marks[2], marks[1])
		if string(result.Output) != want || fmt.Sprint(result.Warnings) != warnings || len(result.Notes) != kept {
			t.Fatalf("cut after %s\ngot  %s %q %s\nwant %s %s",
				line, result.Output, result.Warnings, deliveries(result), want, warnings)
		}
		s.expectFinishedOnce(result)
	}
}
