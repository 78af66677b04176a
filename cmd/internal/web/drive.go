package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/vernier-loops/vernier/cmd/internal/app"
	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// resumeRequest takes a run on. With no Verdict it passes no gate.
type resumeRequest struct {
	Verdict journal.Verdict `json:"verdict"`
	// Address and Rev are those of the gate.
	Address string `json:"address"`
	Rev     int    `json:"rev"`
	Note    string `json:"note"`
	// Input is JSON as text, so that no number is rounded on the way.
	Input string `json:"input"`
	// Budget is as for `resume --budget`.
	Budget   string `json:"budget"`
	Rollback bool   `json:"rollback"`
}

const maxRequest = 2 << 20

func (q *resumeRequest) options(v *runView) (o loop.Resume, err error) {
	o.Rollback = q.Rollback
	if q.Budget != "" {
		if err := o.Budget.Set(q.Budget); err != nil {
			return o, badRequest(err)
		}
	}
	switch {
	case v.Trial != nil:
		return o, conflict(fmt.Errorf("run %s is a trial of eval %s, which drives it", v.RunID, v.Trial.EvalID))
	case v.Status == journal.Running && q.Verdict == "":
		return o, conflict(fmt.Errorf("run %s is running already", v.RunID))
	case v.Status.Finished():
		return o, conflict(fmt.Errorf("run %s is already %s", v.RunID, v.Status))
	case q.Verdict == "":
		return o, nil
	case !slices.ContainsFunc(v.Gates, func(g gate) bool { return g.Address == q.Address && g.Rev == q.Rev }):
		return o, conflict(fmt.Errorf("%s no longer waits for this answer; look at the run as it is now", q.Address))
	}
	o.Step, o.Seen, o.Answer = q.Address, q.Rev, &journal.Answer{Verdict: q.Verdict, Note: q.Note}
	if q.Input != "" {
		if err := json.Unmarshal([]byte(q.Input), &o.Answer.Output); err != nil {
			return o, badRequest(fmt.Errorf("the input is not JSON: %w", err))
		}
	}
	return o, nil
}

// resume answers once the person's word is durable. The run goes on behind it.
func (s *Server) resume(f *followed, r *http.Request) (any, error) {
	var q resumeRequest
	decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxRequest))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&q); err != nil {
		return nil, badRequest(fmt.Errorf("the request cannot be read: %w", err))
	}
	return struct{}{}, s.drives.start(func() (*loop.Run, error) {
		o, err := q.options(f.view(0))
		if err != nil {
			return nil, err
		}
		project, err := s.options.Reload()
		if err != nil {
			return nil, conflict(err)
		}
		resumed, err := app.Resume(r.Context(), project, f.id, o)
		if _, held := errors.AsType[*journal.HeldError](err); held || errors.Is(err, loop.ErrGateGone) {
			return nil, conflict(err)
		} else if err != nil {
			return nil, badRequest(err)
		}
		return resumed.Run, nil
	})
}

// driveNews is what the journal cannot say of a run that the server drives, or last drove.
type driveNews struct {
	Active   bool     `json:"active"`
	Warnings []string `json:"warnings,omitempty"`
	Error    string   `json:"error,omitempty"`
}

// drives are the runs that the server has taken up. They outlive the request that started them.
type drives struct {
	notify    func(string)
	config    func() *config.Config
	ctx       context.Context
	interrupt context.CancelCauseFunc
	pause     chan struct{}
	running   sync.WaitGroup

	// starting is held from the look at a gate to its answer, and guards closed.
	starting sync.Mutex
	closed   bool

	mu   sync.Mutex
	news map[string]*driveNews
}

func newDrives(o Options) *drives {
	d := &drives{notify: o.Notify, config: o.Config, pause: make(chan struct{}), news: map[string]*driveNews{}}
	d.ctx, d.interrupt = context.WithCancelCause(context.Background())
	return d
}

// start drives the run that take returns. That is nil if the run's driver has taken an answer itself.
func (d *drives) start(take func() (*loop.Run, error)) error {
	d.starting.Lock()
	defer d.starting.Unlock()
	if d.closed {
		return conflict(errors.New("vernier ui is closing"))
	}
	run, err := take()
	if err != nil || run == nil {
		return err
	}
	news := &driveNews{Active: true, Warnings: run.Warnings}
	d.mu.Lock()
	d.news[run.ID()] = news
	d.notify("driving run " + run.ID())
	d.mu.Unlock()
	d.running.Go(func() { d.drive(run, news) })
	return nil
}

func (d *drives) drive(run *loop.Run, news *driveNews) {
	c := d.config()
	observers := app.Observe(c, func(message string) {
		d.mu.Lock()
		defer d.mu.Unlock()
		news.Warnings = append(slices.Clip(news.Warnings), message)
		d.notify(message)
	})
	result, err := observers.Drive(d.ctx, run, loop.Drive{Pause: d.pause})
	defer observers.Close()
	d.mu.Lock()
	defer d.mu.Unlock()
	news.Active = false
	switch {
	case err != nil:
		news.Error = c.Secrets().Mask(err.Error())
		d.notify(news.Error)
	case result.Status == journal.Interrupted:
		d.notify(fmt.Sprintf("%s; `vernier resume %s` goes on with it", result.Decision.Summary, run.ID()))
	default:
		d.notify(fmt.Sprintf("run %s is %s: %s", run.ID(), result.Status, brief(result.Decision.Summary)))
	}
}

func (d *drives) newsOf(id string) *driveNews {
	d.mu.Lock()
	defer d.mu.Unlock()
	if news := d.news[id]; news != nil {
		return new(*news)
	}
	return nil
}

func (d *drives) active() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(d.news)), func(id string) bool { return !d.news[id].Active })
}

func (d *drives) close(ctx context.Context) {
	d.starting.Lock()
	if !d.closed {
		d.closed = true
		close(d.pause)
	}
	d.starting.Unlock()
	defer context.AfterFunc(ctx, func() { d.interrupt(errors.New("vernier ui was told to stop")) })()
	d.running.Wait()
}
