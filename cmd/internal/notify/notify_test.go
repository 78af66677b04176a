package notify

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// listener is a Notifier of a run that has begun, whose one command is shell text that starts in dir.
type listener struct {
	*Notifier
	dir      string
	warnings chan string
}

func newListener(t *testing.T, shell string) *listener {
	l := &listener{dir: t.TempDir(), warnings: make(chan string, 10)}
	entry := config.Notify{On: []string{config.Parked, config.Done}, Run: []string{"sh", "-c", shell}, Dir: l.dir}
	l.Notifier = New([]config.Notify{entry}, func(message string) { l.warnings <- message })
	l.OnWorker = true
	l.Past(l.dir, []journal.Record{{Type: journal.TypeMeta, Seq: 1, Meta: &journal.Meta{RunID: "run"}}})
	return l
}

func (l *listener) status(seq int, status journal.Status) {
	l.Record(journal.Record{Type: journal.TypeStatus, Seq: seq, Outcome: &journal.Outcome{Status: status}})
}

func (l *listener) await(t *testing.T, name string) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if _, err := os.Stat(filepath.Join(l.dir, name)); err == nil {
			return
		}
	}
	t.Fatalf("%s never appeared", name)
}

func TestASlowCommandIsReportedAndLeftToFinish(t *testing.T) {
	l := newListener(t, `touch began-$VERNIER_EVENT; until test -e go; do sleep 0.01; done; touch heard-$VERNIER_EVENT`)
	l.patience = time.Millisecond
	l.status(2, journal.NeedsHuman)
	l.status(3, journal.Done)
	l.Close()
	if warning := <-l.warnings; !strings.Contains(warning, "is left to run") {
		t.Errorf("it warned: %s", warning)
	}
	l.await(t, "began-done")
	if err := os.WriteFile(filepath.Join(l.dir, "go"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	l.running.Wait()
	l.await(t, "heard-parked")
	l.await(t, "heard-done")
}

func TestACommandThatHangsIsEnded(t *testing.T) {
	l := newListener(t, `sleep 600`)
	l.commands[0].timeout = 20 * time.Millisecond
	l.status(2, journal.Done)
	l.running.Wait()
	if warning := <-l.warnings; !strings.Contains(warning, "it was ended after 20ms") || len(readReceipts(l.folder)) > 0 {
		t.Errorf("it warned: %s", warning)
	}
}

func TestAQuestionThatNobodyAnswersCountsAsParked(t *testing.T) {
	l := newListener(t, `touch "$VERNIER_EVENT-$VERNIER_SUMMARY"`)
	l.Asking(loop.Gate{Seq: 2, Summary: "answered"})()
	l.patience = time.Millisecond
	stop := l.Asking(loop.Gate{Seq: 3, Summary: "unanswered"})
	l.await(t, "parked-unanswered")
	stop()
	l.running.Wait()
	if _, err := os.Stat(filepath.Join(l.dir, "parked-answered")); err == nil {
		t.Error("a question that was answered at once gave a notice")
	}
}

func TestOneNoticeForManyWaits(t *testing.T) {
	var s tracker
	var told []string
	now := time.Now()
	add := func(at string, r journal.Record) {
		r.Seq, r.At, r.Address = s.lastSeq+1, now, at
		if s.add(&r) != nil {
			told = append(told, at)
		}
	}
	attempt := func(at, class string, wait *journal.Wait) {
		add(at, journal.Record{Type: journal.TypeStepStarted, Started: &journal.Started{ExecutorID: "claude"}})
		add(at, journal.Record{Type: journal.TypeStepResult, Result: &journal.Result{Class: class}})
		if wait != nil {
			add(at, journal.Record{Type: journal.TypeWait, Wait: wait})
		}
	}
	add("", journal.Record{Type: journal.TypeMeta, Meta: &journal.Meta{Format: 1}})
	hours := &journal.Wait{DurationMs: 5 * 3600_000, Reset: true}
	attempt("a#1", "outage", &journal.Wait{DurationMs: 1000})
	attempt("a#2", "outage", &journal.Wait{DurationMs: 2000})
	attempt("a#3", "rate_limit", hours)
	attempt("b#1", "rate_limit", hours)
	now = now.Add(6 * time.Hour)
	attempt("a#4", "rate_limit", hours)
	attempt("a#5", "", nil)
	attempt("c#1", "outage", &journal.Wait{DurationMs: 1000})
	if want := []string{"a#1", "a#3", "a#4", "c#1"}; !slices.Equal(told, want) {
		t.Errorf("it told of %q, want %q", told, want)
	}
}
