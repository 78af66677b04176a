package fleet

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vernier-loops/vernier/cmd/internal/trace"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
)

// longWait is the wait for a rate limit from which a run gives up its seat.
const longWait = 10 * time.Second

// A stay is a run's time on one worker. One goroutine drives it through many
// activities, each of which only lets it go on and waits for its next outcome.
type stay struct {
	*station
	id string
	// lease is how long Temporal may take to accept a digest.
	lease   time.Duration
	ctx     context.Context
	abandon context.CancelCauseFunc

	outcomes chan outcome
	accepted chan task
	gone     chan struct{}
	// offered, under the station's mutex, is the digest that waits to be accepted.
	offered string

	// trouble goes out with the heartbeats.
	trouble atomic.Pointer[string]
	run     atomic.Pointer[loop.Run]
	pause   chan struct{}
	pausing sync.Once

	// The rest belongs to the stay's goroutine.
	place *place
	step  string
	// unready says that the tree's setup has failed, so the place is not to be used again.
	unready bool
	// gained and remembered say what has happened since the last layer.
	gained, remembered bool
	// timeline has the records since the run was opened here, of which the last has the number lastSeq.
	timeline history.Timeline
	lastSeq  int
}

type outcome struct {
	report
	err error
	// own says that err is of the run, and not of a worker that was cut off or shut down.
	own bool
}

func (s *stay) live(earlier *stay, t task) {
	if earlier != nil {
		earlier.abandon(errors.New("Temporal has given the run out again")) //nolint:staticcheck // It is a name.
		<-earlier.gone
	}
	go func() {
		select {
		case <-s.draining:
			s.pauseRun()
		case <-s.gone:
		}
	}()
	r, err := s.drive(t)
	if s.ctx.Err() != nil {
		err = context.Cause(s.ctx)
	}
	keep := err == nil && !r.Status.Finished() && !s.unready
	if keep {
		s.rest(s.place)
	}
	s.mu.Lock()
	// An activity that comes now must not take the end of this stay for its own.
	s.offered = ""
	s.mu.Unlock()
	select {
	case s.outcomes <- outcome{r, err, s.ctx.Err() == nil}:
	case <-s.ctx.Done():
	case <-time.After(s.lease):
	}
	if !keep {
		if err := removeAll(s.placeDir(s.id)); err != nil {
			s.Say("%s: %v", s.id, err)
		}
	}
	s.mu.Lock()
	if s.stays[s.id] == s {
		delete(s.stays, s.id)
	}
	s.mu.Unlock()
	s.seats.leave()
	close(s.gone)
	s.abandon(err)
}

// drive takes the run as far as it goes on this worker, and stores it.
func (s *stay) drive(t task) (report, error) {
	run, err := s.open(t)
	if err != nil {
		return report{}, err
	}
	s.run.Store(run)
	s.timeline, s.lastSeq = history.Timeline{}, 0
	exporter := trace.FromEnv()
	defer func() {
		if err := exporter.Close(); err != nil {
			s.Say("%s: %v", s.id, err)
		}
	}()
	result, err := run.Drive(
		s.ctx,
		loop.Drive{Pause: s.pause, Relay: s.relay, OnPast: exporter.Past, OnRecord: func(r journal.Record) {
			s.note(r)
			exporter.Record(r)
		}},
	)
	if err != nil || s.ctx.Err() != nil {
		return report{}, errors.Join(err, s.ctx.Err())
	}
	l := layer{Result: result}
	if !result.Paused {
		l.Commit = s.commit(result)
	}
	r, err := s.save(l)
	if r.Status = result.Status; result.Paused {
		if r.Status, r.Wait = journal.Running, s.idleFor(); r.Wait > 0 {
			r.Status = Waiting
		}
	}
	if err == nil && r.Status == journal.Running {
		s.Say("%s: handed back", s.id)
	} else if err == nil {
		s.Say("%s: %s", s.id, r.Status)
	}
	return r, err
}

// note learns from a record, unless it has heard it before.
func (s *stay) note(r journal.Record) {
	if r.Seq <= s.lastSeq {
		return
	}
	s.lastSeq = r.Seq
	s.timeline.Add(&r)
	if latest := s.timeline.Latest; latest != nil {
		s.step = latest.Step
	}
	s.remembered = s.remembered || r.Started != nil && r.Started.ExecutorID == journal.MemoryExecutor
}

// idleFor returns how long it is until the first step that waits may go on, or 0 if none waits.
func (s *stay) idleFor() time.Duration {
	if first := s.timeline.FirstWait(); first != nil {
		return max(time.Until(first.Until), time.Millisecond)
	}
	return 0
}

// relay holds the engine until Temporal has accepted what it has recorded.
func (s *stay) relay(leg loop.Leg) error {
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	for _, r := range leg.Records {
		s.note(r)
		s.gained = s.gained || r.Result != nil && r.Result.Status != journal.AttemptInterrupted
	}
	if len(leg.InFlight) == 0 && s.idleFor() >= longWait {
		s.pauseRun()
		return nil
	}
	// These announce nothing, so they can go with the next layer.
	if !slices.ContainsFunc(leg.Records, func(r journal.Record) bool { return r.Type != journal.TypeSkill }) {
		return nil
	}
	r, err := s.save(layer{Result: leg.Result})
	if err != nil {
		return err
	}
	r.Status, r.Queue = journal.Running, s.own
	s.mu.Lock()
	s.offered = r.Digest
	s.mu.Unlock()
	select {
	case s.outcomes <- outcome{report: r}:
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
	select {
	case t := <-s.accepted:
		if t.Cancel {
			s.cancel()
		}
		return nil
	case <-time.After(s.lease + s.lease/2):
		s.abandon(errors.New("the run's last digest was not accepted, so another worker goes on with it"))
	case <-s.ctx.Done():
	}
	return context.Cause(s.ctx)
}

// save stores a layer. Paid work is at stake, so it waits out a store that is down.
func (s *stay) save(l layer) (report, error) {
	defer s.trouble.Store(nil)
	if s.remembered {
		if err := s.place.saveMemory(s.Project); err != nil {
			return report{}, err
		}
	}
	for try := 1; ; try++ {
		err := s.place.save(s.ctx, l)
		if err == nil {
			r := report{Digest: s.place.digest, Step: s.step, Gained: s.gained}
			s.gained = false
			return r, nil
		}
		// A file may also shrink while it is read, if a branch is still running.
		if !isOutage(err) && try >= maxTries {
			return report{}, err
		}
		if text := "worker " + s.name + ": " + withoutCredentials(err.Error()); s.trouble.Swap(&text) == nil {
			s.Say("%s: %v; trying again", s.id, err)
		}
		select {
		case <-s.ctx.Done():
			return report{}, context.Cause(s.ctx)
		case <-time.After(min(time.Duration(try)*250*time.Millisecond, 10*time.Second)):
		}
	}
}

// commit returns the commit that `pull --branch` gives, or "" if there can be none.
func (s *stay) commit(result *loop.Result) string {
	if s.place.order.Repository == nil {
		return ""
	}
	id, err := s.place.commit(s.ctx, "Run loop "+result.LoopID+"\n\nvernier run "+result.RunID)
	if err != nil {
		s.Say("%s: its tree cannot be committed: %v", s.id, err)
		return ""
	}
	return id
}

func (s *stay) pauseRun() { s.pausing.Do(func() { close(s.pause) }) }

// cancel stops the run where it is. One that is still being set up is left to the next activity.
func (s *stay) cancel() {
	if run := s.run.Load(); run == nil || run.Stop() != nil {
		s.abandon(errCancelled)
	}
}
