package loop_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/inbox"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// besideWork asks two questions in a row while an agent works.
const besideWork = `
steps:
  - id: both
    parallel: true
    steps:
      - {id: work, prompt: work}
      - id: questions
        steps: [{id: first, ask: "First?"}, {id: second, ask: "Second?"}]
`

// liveRun is a run whose agent works until the test lets it finish.
type liveRun struct {
	*site
	held    *loop.Run
	release func()
	result  func() *loop.Result
}

func startLive(t *testing.T, text string, d loop.Drive) *liveRun {
	s := newSite(t)
	released := make(chan struct{})
	s.agent(executor.Capabilities{}, func(ctx context.Context, _ executor.Request) executor.Result {
		select {
		case <-released:
			return executor.Result{Text: "worked"}
		case <-ctx.Done():
			return executor.Result{}
		}
	})
	plan, err := s.Plan(s.parse(text), loop.Options{})
	must(t, err)
	run, err := plan.Start()
	must(t, err)
	l := &liveRun{site: s, held: run, release: sync.OnceFunc(func() { close(released) })}
	l.result = sync.OnceValue(func() *loop.Result {
		result, err := run.Drive(t.Context(), d)
		if err != nil {
			t.Error(err)
		}
		return result
	})
	go l.result()
	t.Cleanup(func() { l.result() })
	return l
}

// gate waits until a step's question is on record.
func (l *liveRun) gate(step string) (g loop.Gate) {
	eventually(l.t, step+" waits", func() bool {
		result, err := l.Inspect("last")
		must(l.t, err)
		i := slices.IndexFunc(result.Gates, func(g loop.Gate) bool { return g.StepID == step })
		if i >= 0 {
			g = result.Gates[i]
		}
		return i >= 0
	})
	return g
}

func approval(g loop.Gate) loop.Message {
	return loop.Message{Answer: &journal.Answer{Verdict: journal.Approve}, Seen: g.Seq}
}

func TestOfManyAnswersToOneGateOneIsAcceptedAndNoneGoesToTheNext(t *testing.T) {
	t.Parallel()
	l := startLive(t, besideWork, loop.Drive{})
	first := l.gate("first")
	var accepted atomic.Int32
	var all sync.WaitGroup
	for i := range 8 {
		all.Go(func() {
			send := l.held.Send
			if i%2 == 0 {
				send = func(ctx context.Context, m loop.Message) (loop.Receipt, error) { return l.Send(ctx, "last", m) }
			}
			receipt, err := send(t.Context(), approval(first))
			if err == nil && slices.Equal(receipt.Answered, []string{first.Address}) {
				accepted.Add(1)
			} else if !errors.Is(err, loop.ErrGateGone) {
				t.Errorf("got %+v, %v", receipt, err)
			}
		})
	}
	all.Wait()
	l.release()
	l.expect(l.result(), journal.NeedsHuman, "Second?")
	if answers := l.records(l.result(), journal.TypeAnswer); accepted.Load() != 1 || len(answers) != 1 {
		t.Errorf("%d were accepted, and %d recorded", accepted.Load(), len(answers))
	}
	o := verdict(journal.Approve)
	o.Seen = first.Seq
	if _, err := l.Resume("last", o); !errors.Is(err, loop.ErrGateGone) {
		t.Errorf("once the run has parked, that answer gives %v", err)
	}
}

func TestAnAnswerThatRacesWithTheDriversExitIsRecordedOrHandedBack(t *testing.T) {
	t.Parallel()
	for round := range 12 {
		l := startLive(t, besideWork, loop.Drive{})
		first := l.gate("first")
		// The driver looks in its inbox every 100 ms, and once more as it parks or is paused.
		time.AfterFunc(time.Duration(round*round)*time.Millisecond, l.release)
		_, err := l.Send(t.Context(), "last", approval(first))
		if err != nil && !errors.Is(err, loop.ErrNoDriver) {
			t.Fatal(err)
		}
		l.result()
		// The next driver must not find a message that was handed back.
		answers := l.records(l.resume(loop.Resume{}), journal.TypeAnswer)
		if want := map[bool]int{true: 1}[err == nil]; len(answers) != want {
			t.Fatalf("round %d: the sender was told %v, and %d answers are recorded", round, err, len(answers))
		}
	}
}

// The files are those that a driver leaves if it is killed after its claim, and after its record.
func TestAMessageIsTakenOnceAcrossKills(t *testing.T) {
	t.Parallel()
	l := startLive(t, besideWork, loop.Drive{})
	l.release()
	box := inbox.Of(l.held.Dir())
	body := fmt.Appendf(nil, `{"answer": {"verdict": "approve"}, "seen": %d}`, l.result().Gates[0].Seq)
	id, err := box.Post(body)
	must(t, err)
	box.Claim()
	for range 2 {
		result := l.resume(loop.Resume{})
		l.expect(result, journal.NeedsHuman, "Second?")
		reply, err := box.ReadReply(id)
		must(t, err)
		answers := l.records(result, journal.TypeAnswer)
		if len(answers) != 1 || answers[0].Message != id || string(reply) != `{"answered":["both[1]/questions/first#1"]}` {
			t.Fatalf("the answers are %+v, and the reply is %s", answers, reply)
		}
		box.Remove(id)
		must(t, os.WriteFile(filepath.Join(l.held.Dir(), "inbox", id+string(inbox.Claimed)), body, 0o600))
	}
}

// The test holds the lock and claims the message, as a driver does that is then killed.
func TestASenderWhoseDriverIsKilledLearnsFromTheJournal(t *testing.T) {
	t.Parallel()
	for _, recorded := range []bool{false, true} {
		l := startLive(t, besideWork, loop.Drive{})
		l.release()
		gate, box := l.result().Gates[0], inbox.Of(l.held.Dir())
		lock, err := journal.Acquire(l.held.Dir())
		must(t, err)
		told := make(chan error)
		go func() { _, err := l.Send(t.Context(), "last", approval(gate)); told <- err }()
		eventually(t, "the message is posted", func() bool { return len(box.Claim()) > 0 })
		want := loop.ErrNoDriver
		if recorded {
			w, _, err := journal.Open(l.result().Journal)
			must(t, err)
			must(t, w.Append(&journal.Record{Type: journal.TypeAnswer, Place: gate.Place, Message: box.Claim()[0].ID}))
			must(t, w.Close())
			want = nil
		}
		must(t, lock.Release())
		if err := <-told; !errors.Is(err, want) || len(box.Claim()) > 0 {
			t.Errorf("recorded %v: the sender was told %v, and the inbox holds %d", recorded, err, len(box.Claim()))
		}
	}
}

func TestAHolderThatTakesNoMessagesGetsNone(t *testing.T) {
	t.Parallel()
	l := startLive(t, besideWork, loop.Drive{})
	l.release()
	gate := l.result().Gates[0]
	lock, err := journal.Acquire(l.held.Dir())
	must(t, err)
	_, err = l.Send(t.Context(), "last", approval(gate))
	must(t, lock.Release())
	if _, held := errors.AsType[*journal.HeldError](err); !held {
		t.Errorf("got %v", err)
	}
	l.expect(l.resume(loop.Resume{}), journal.NeedsHuman, "First?")
}

func TestPauseAndCancelAreMessages(t *testing.T) {
	t.Parallel()
	const text = `{steps: [{id: one, prompt: work}, {id: two, prompt: work}], finally: [{id: tidy, run: "true"}]}`
	l := startLive(t, text, loop.Drive{})
	eventually(t, "the first step runs", func() bool { return l.read(".vernier/runs/"+l.held.ID()+"/0001-one-prompt.md") != "" })
	if _, err := l.Send(t.Context(), "last", loop.Message{}); err == nil {
		t.Error("an empty message was accepted")
	}
	_, err := l.Send(t.Context(), "last", loop.Message{Pause: true})
	must(t, err)
	l.release()
	status := l.records(l.result(), journal.TypeStatus)
	if !l.result().Paused || len(l.records(l.result(), journal.TypeStepStarted)) != 1 || status[0].Message == "" {
		t.Errorf("after a pause: %+v, %+v", l.result(), status)
	}
	if _, err := l.held.Send(t.Context(), loop.Message{Cancel: true}); !errors.Is(err, loop.ErrNoDriver) {
		t.Errorf("after the driver has left: %v", err)
	}

	l = startLive(t, text, loop.Drive{})
	if receipt, err := l.held.Send(t.Context(), loop.Message{Cancel: true}); err != nil || !receipt.Stopping {
		t.Errorf("got %+v, %v", receipt, err)
	}
	l.expect(l.result(), journal.Stopped, "cancelled")
}

func TestTheTimeBudgetRunsWhileOnlyOneBranchWaitsForAnAnswer(t *testing.T) {
	t.Parallel()
	const wait = 300 * time.Millisecond
	l := startLive(t, besideWork, loop.Drive{})
	for _, step := range []string{"first", "second"} {
		gate := l.gate(step)
		time.Sleep(wait)
		_, err := l.held.Send(t.Context(), approval(gate))
		must(t, err)
	}
	l.release()
	if spent := l.result().Spent.TimeMs; spent < 2*wait.Milliseconds() {
		t.Errorf("the agent worked through two waits of %s, and %d ms are counted", wait, spent)
	}
}

func TestAskEarlyAsksBesideTheWorkAndIsWithdrawnByAnotherAnswer(t *testing.T) {
	t.Parallel()
	asked := make(chan loop.Gate)
	l := startLive(t, besideWork, loop.Drive{AskEarly: true, Ask: func(ctx context.Context, g loop.Gate, _ error) *journal.Answer {
		asked <- g
		if g.StepID == "first" {
			<-ctx.Done()
			return nil
		}
		return &journal.Answer{Verdict: journal.Approve}
	}})
	_, err := l.Send(t.Context(), "last", approval(<-asked))
	must(t, err)
	<-asked
	l.release()
	l.expect(l.result(), journal.Done, "")
}

func TestAStuckObserverHoldsUpNothingAndMissesNothing(t *testing.T) {
	t.Parallel()
	unstuck := make(chan struct{})
	var heard []int
	l := startLive(t, `steps: [{id: one, prompt: work}, {id: two, run: "true"}]`, loop.Drive{OnRecord: func(r journal.Record) {
		<-unstuck
		heard = append(heard, r.Seq)
	}})
	l.release()
	eventually(t, "the run is done and let go of", func() bool {
		result, err := l.Inspect("last")
		_, held := journal.Holder(l.held.Dir())
		return err == nil && result.Status == journal.Done && !held
	})
	close(unstuck)
	records, err := journal.Read(l.result().Journal)
	must(t, err)
	if len(heard) != len(records) || !slices.IsSorted(heard) {
		t.Errorf("of %d records it heard %v", len(records), heard)
	}
}
