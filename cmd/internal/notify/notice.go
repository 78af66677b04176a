package notify

import (
	"fmt"
	"time"

	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/cmd/internal/view/report"
	"github.com/vernier-loops/vernier/internal/address"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
)

// notice is what a command reads on stdin.
type notice struct {
	Event  string `json:"event"`
	RunID  string `json:"runId"`
	LoopID string `json:"loopId"`
	// Seq is the number of the record that it tells of, or 0 if there is none. A repeated notice has the same.
	Seq     int           `json:"seq"`
	At      time.Time     `json:"at"`
	Summary string        `json:"summary"`
	Spent   history.Spent `json:"spent"`
	// Failed counts the allowed failures.
	Failed   int      `json:"failed"`
	Warnings []string `json:"warnings,omitempty"`
	// Next are the commands that the run waits for, and Until is the end of a wait.
	Next  []string   `json:"next"`
	Until *time.Time `json:"until"`
}

// tracker follows a run's records, and says which of them are worth a notice.
type tracker struct {
	timeline history.Timeline
	lastSeq  int
	// limited says that a wait for a limit or an outage has been told of, and no agent has worked since.
	// reset is the latest end of such a wait that a provider named.
	limited bool
	reset   time.Time
	// polling holds the repeats whose pause has been told of.
	polling map[address.Address]bool
}

// add takes the next record, and returns its notice or nil. It passes over a record that it has had.
func (t *tracker) add(r *journal.Record) *notice {
	if r.Seq <= t.lastSeq {
		return nil
	}
	t.lastSeq = r.Seq
	row := t.timeline.Add(r)
	switch {
	case r.Reused:
	case r.Outcome != nil:
		return t.ofOutcome(r)
	case r.Wait != nil && t.isNews(r, row.Until):
		summary := fmt.Sprintf("%s waits: %s", address.Address(r.Address).Step(), r.Wait.Reason)
		n := t.notice(config.Waiting, r.Seq, r.At, summary)
		n.Until = new(row.Until)
		return &n
	case r.Result != nil && agentWorked(row):
		t.limited, t.reset = false, time.Time{}
	}
	return nil
}

func agentWorked(attempt *history.Row) bool {
	if !attempt.IsAgent() || attempt.Result.Status == journal.AttemptInterrupted {
		return false
	}
	return attempt.Result.Class != stored.ClassRateLimit && attempt.Result.Class != stored.ClassOutage
}

// isNews picks one wait from many: the tries of an outage, the branches that meet one limit, the pauses of a poll.
func (t *tracker) isNews(r *journal.Record, until time.Time) bool {
	if r.Wait.Pause {
		repeat := address.Address(r.Address).Step()
		if t.polling == nil {
			t.polling = map[address.Address]bool{}
		}
		told := t.polling[repeat]
		t.polling[repeat] = true
		return !told
	}
	told := t.limited
	// A reset is news if the last one has passed, or is much earlier.
	if r.Wait.Reset && (r.At.After(t.reset) || until.Sub(t.reset) > time.Minute) {
		t.reset, told = until, false
	}
	t.limited = true
	return !told
}

func (t *tracker) ofOutcome(r *journal.Record) *notice {
	events := map[journal.Status]string{
		journal.NeedsHuman: config.Parked, journal.Done: config.Done, journal.Stopped: config.Stopped,
	}
	event := events[r.Outcome.Status]
	if r.Outcome.SetupFailed {
		event = config.Parked
	}
	if event == "" {
		return nil
	}
	// A person has the run in hand, so its next wait is news again.
	t.limited, t.reset = false, time.Time{}
	n := t.notice(event, r.Seq, r.At, r.Outcome.Summary)
	n.Warnings = r.Outcome.Warnings
	if n.Failed > 0 && r.Outcome.Status.Finished() {
		n.Summary = view.RunStatus(r.Outcome.Status, t.timeline.Failures()).Text + ": " + n.Summary
	}
	return &n
}

func (t *tracker) notice(event string, seq int, at time.Time, summary string) notice {
	meta := t.timeline.Meta
	return notice{
		Event: event, RunID: meta.RunID, LoopID: meta.LoopID, Seq: seq, At: at.UTC(), Summary: summary,
		Spent: t.timeline.Run().Spent, Failed: t.timeline.Failures().Failed, Next: []string{},
	}
}

// withNext adds the commands that take the run on from where it stands now. A notice that comes late may have none.
func (n notice) withNext(folder runfolder.Folder) notice {
	if n.Event != config.Parked && n.Event != config.Waiting || len(n.Next) > 0 {
		return n
	}
	resume := "vernier resume " + view.Quote(n.RunID)
	now, err := (&loop.Project{Home: string(folder.Root())}).Inspect(folder.ID())
	switch {
	case n.Seq == 0:
		n.Next = []string{resume}
	case err != nil:
	case n.Event == config.Parked && now.Status == journal.Interrupted && len(now.Gates) == 0:
		n.Next = []string{resume}
	case n.Event == config.Parked:
		n.Next = report.Answers(now)
	case now.Repository == nil && !now.Status.Finished() && time.Now().Before(*n.Until):
		n.Next = []string{resume + " --now"}
	}
	return n
}
