package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/fleet"
	"github.com/vernier-loops/vernier/cmd/internal/runcmd"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

func newLogs(s *invocation) *cobra.Command {
	return runcmd.NewLogs(s.App, s.source(func(m *fleet.Mirror) { m.Evidence = true }))
}

func newDiff(s *invocation) *cobra.Command {
	return runcmd.NewDiff(s.App, s.source(func(m *fleet.Mirror) { m.Checkpoints = true }))
}

func newTell(s *invocation) *cobra.Command { return runcmd.NewTell(s.App, s.source(nil)) }

// source is the pool's runs. choose says which of a run's files the command reads.
func (s *invocation) source(choose func(*fleet.Mirror)) runcmd.Source {
	return runcmd.Source{
		Program:          "vernier-fleet",
		CompleteRuns:     s.completeRuns,
		CompleteOpenRuns: s.completeRuns,
		CompleteSteps:    cobra.NoFileCompletions,
		Open: func(ctx context.Context, ref string, wait bool) (*runcmd.Run, error) {
			run, err := s.openRun(ctx, ref, wait, choose)
			return run, markOutage(err)
		},
		Tell:      s.tell,
		WithFlags: s.withPoolFlags,
	}
}

// poolRun is a run of the pool, and a temporary copy of it.
type poolRun struct {
	s      *invocation
	pool   *fleet.Pool
	run    *fleet.Run
	mirror *fleet.Mirror
	// follows says that the command outlasts an outage, and warned that it has told of the one under way.
	follows, warned bool
}

func (s *invocation) openRun(
	ctx context.Context, ref string, wait bool, choose func(*fleet.Mirror),
) (_ *runcmd.Run, err error) {
	p := &poolRun{s: s, follows: wait}
	if p.pool, err = s.dial(ctx, false); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.close()
		}
	}()
	if p.run, err = s.find(ctx, p.pool, ref); err != nil {
		return nil, err
	}
	if wait && !p.run.Begun() && !p.run.EndedOrParked() {
		s.say("run %s is %s", p.run.RunID, p.run.Brief())
		begun := func(r *fleet.Run) bool { return r.Begun() || r.EndedOrParked() }
		if err := p.pool.Wait(ctx, []*fleet.Run{p.run}, begun, fleet.Watch{Outage: s.warnOfOutage}); err != nil {
			return nil, err
		}
	}
	if p.mirror, err = p.pool.Mirror(); err != nil {
		return nil, err
	}
	choose(p.mirror)
	if _, err := p.mirror.Update(ctx, p.run); err != nil {
		return nil, err
	}
	if !p.mirror.Begun() {
		return nil, fmt.Errorf("run %s is %s and no worker has begun it, so there is nothing to show",
			p.run.RunID, p.run.Status)
	}
	project, dir, err := p.mirror.Open()
	return &runcmd.Run{Project: project, Dir: dir, Refresh: p.refresh, Poll: 2 * time.Second, Remove: p.close}, err
}

func (p *poolRun) close() {
	if p.mirror != nil {
		p.mirror.Close()
	}
	p.pool.Close()
}

func (p *poolRun) refresh(ctx context.Context) (live bool, err error) {
	now, err := p.pool.Find(ctx, p.run.RunID)
	if _, down := errors.AsType[*fleet.OutageError](err); down && p.follows {
		p.warnOnce("%.200s; still waiting", err)
		return true, nil
	} else if err != nil {
		return false, markOutage(err)
	}
	p.run = now
	if _, err := p.mirror.Update(ctx, now); err != nil {
		return false, markOutage(err)
	}
	if err := p.pool.Tail(ctx, p.mirror, now); ctx.Err() != nil {
		return false, context.Cause(ctx)
	} else if err != nil {
		p.warnOnce("only the run's worker has what a running attempt prints, and it cannot be reached: %v", err)
	} else {
		p.warned = false
	}
	return !now.EndedOrParked(), nil
}

func (p *poolRun) warnOnce(format string, args ...any) {
	if !p.warned {
		p.s.Warn(format, args...)
	}
	p.warned = true
}

func (s *invocation) tell(ctx context.Context, ref string, note journal.Note) (loop.Receipt, *loop.Result, error) {
	pool, err := s.dial(ctx, false)
	if err != nil {
		return loop.Receipt{}, nil, err
	}
	defer pool.Close()
	r, err := s.find(ctx, pool, ref)
	if err != nil {
		return loop.Receipt{}, nil, markOutage(err)
	}
	if os.Getenv("VERNIER_RUN_ID") == r.RunID {
		return loop.Receipt{}, nil, errors.New("a step may not speak for a person in its own run")
	}
	note.By = userName()
	receipt, err := pool.Tell(ctx, r, note, func(err error) {
		s.Warn("the run's worker cannot be reached, so the note waits in the store: %v", err)
	})
	if err != nil {
		return receipt, nil, markOutage(err)
	}
	if err := pool.Complete(ctx, r); err != nil {
		s.Warn("the note is stored, but the run cannot be read: %v", err)
	}
	now := cmp.Or(r.Result, &loop.Result{RunID: r.RunID, Repository: r.Repository})
	now.Status = r.Status
	return receipt, now, nil
}
