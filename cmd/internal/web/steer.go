package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/vernier-loops/vernier/cmd/internal/app"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/internal/transcript"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// maxRequest has room for an artifact of maxText whose every character is escaped.
const maxRequest = 8 << 20

func readBody(r *http.Request, into any) error {
	decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxRequest))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return badRequest(fmt.Errorf("the request cannot be read: %w", err))
	}
	return nil
}

// resumeRequest takes a run on. With no Verdict it passes no gate, and its Note is for the next agent.
type resumeRequest struct {
	Verdict journal.Verdict `json:"verdict"`
	// Address and Rev are those of the gate.
	Address string `json:"address"`
	Rev     int    `json:"rev"`
	Note    string `json:"note"`
	// Input is JSON as text, so that no number is rounded on the way.
	Input string `json:"input"`
	// These are as the flags of `vernier resume`.
	Budget   string `json:"budget"`
	Rollback bool   `json:"rollback"`
	Reload   bool   `json:"reload"`
	Now      bool   `json:"now"`
}

func (q *resumeRequest) options(v *runView) (o loop.Resume, err error) {
	o.Rollback, o.Now = q.Rollback, q.Now
	if q.Budget != "" {
		if err := o.Budget.Set(q.Budget); err != nil {
			return o, badRequest(err)
		}
		if err := checkRaise(o.Budget, v); err != nil {
			return o, badRequest(err)
		}
	}
	switch {
	case v.Trial != nil:
		return o, conflict(fmt.Errorf("run %s is a trial of eval %s, which drives it", v.RunID, v.Trial.EvalID))
	case v.Status == journal.Running && q.Verdict == "" && !q.Now:
		return o, conflict(fmt.Errorf("run %s is running already", v.RunID))
	case v.Status.Finished():
		return o, conflict(fmt.Errorf("run %s is already %s", v.RunID, v.Status))
	case q.Verdict == "" && q.Note != "":
		o.Note = &journal.Note{Text: q.Note}
		return o, nil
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

// checkRaise refuses a new limit with which a run that is out of budget would only park again.
func checkRaise(raised loop.Budget, v *runView) error {
	spent, was := v.spent, v.Budget
	usd, tokens := max(spent.USD, was.USD), max(spent.Tokens, was.Tokens)
	elapsed := time.Duration(max(spent.TimeMs, was.TimeMs)) * time.Millisecond
	for _, g := range v.Gates {
		floor := ""
		switch {
		case g.Budget == "usd" && tooLow(raised.USD, usd):
			floor = view.USD(usd)
		case g.Budget == "tokens" && tooLow(raised.Tokens, tokens):
			floor = fmt.Sprint(tokens, " tokens")
		case g.Budget == "time" && tooLow(raised.Time, elapsed):
			floor = view.Duration(elapsed)
		default:
			continue
		}
		return fmt.Errorf("the new budget must be more than %s, or 0 for no limit", floor)
	}
	return nil
}

func tooLow[T int | float64 | time.Duration](limit *T, floor T) bool {
	return limit != nil && *limit != 0 && *limit <= floor
}

// resume answers once the person's word is durable. The run goes on behind it.
func (s *Server) resume(f *followed, r *http.Request) (any, error) {
	var q resumeRequest
	if err := readBody(r, &q); err != nil {
		return nil, err
	}
	take := func() (*loop.Run, error) {
		o, err := q.options(f.view(noRows))
		if err != nil {
			return nil, err
		}
		c, err := s.config()
		if err != nil {
			return nil, err
		}
		if q.Reload {
			o.Reload = c.Loop
		}
		resumed, err := app.Resume(r.Context(), c.Project, f.id, o)
		if _, held := errors.AsType[*journal.HeldError](err); held || errors.Is(err, loop.ErrGateGone) {
			return nil, conflict(err)
		} else if err != nil {
			return nil, badRequest(err)
		}
		if resumed.Receipt.Warning != "" {
			s.drives.warn(f.id, resumed.Receipt.Warning)
		}
		return resumed.Run, nil
	}
	return struct{}{}, s.drives.start(take, func(run *loop.Run) error { return s.handOn(r.Context(), f, run) })
}

// cancel answers once the run's processes are gone and its `finally` steps have run.
func (s *Server) cancel(f *followed, _ *http.Request) (any, error) {
	if v := f.view(noRows); v.Status.Finished() {
		return nil, conflict(fmt.Errorf("run %s is already %s", v.RunID, v.Status))
	}
	// A config that has just been broken must not keep a run from being stopped.
	c := s.options.workingConfig()
	var result *loop.Result
	err := s.drives.hold(func(ctx context.Context) (err error) {
		observers := app.Observe(c, func(message string) { s.drives.warn(f.id, message) })
		defer observers.Close()
		result, err = observers.Cancel(ctx, c.Project, f.id)
		return err
	})
	if err != nil {
		return nil, conflict(err)
	}
	s.options.Notify(fmt.Sprintf("run %s is %s: %s", f.id, result.Status, transcript.Brief(result.Decision.Summary)))
	return struct {
		RunID  string         `json:"runId"`
		Status journal.Status `json:"status"`
	}{f.id, result.Status}, nil
}

func (s *Server) tell(f *followed, r *http.Request) (any, error) {
	var q struct {
		Text string `json:"text"`
		Step string `json:"step"`
	}
	if err := readBody(r, &q); err != nil {
		return nil, err
	}
	project := s.options.workingConfig().Project
	told, err := app.Tell(r.Context(), project, f.id, journal.Note{Text: q.Text, Step: q.Step})
	if err != nil {
		return nil, badRequest(err)
	}
	return told, nil
}
