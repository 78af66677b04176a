package main

import (
	"context"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vernier-loops/vernier/cmd/internal/eval"
	"github.com/vernier-loops/vernier/cmd/internal/evalcmd"
	"github.com/vernier-loops/vernier/cmd/internal/fleet"
)

func newEval(s *site) *cobra.Command {
	var heartbeat heartbeatFlag
	pool := &evalcmd.Pool{Flags: "heartbeat"}
	s.flags.VisitAll(func(f *pflag.Flag) { pool.Flags += " " + f.Name })
	pool.Dial = func(ctx context.Context) (evalcmd.Runners, error) {
		c, err := s.Config()
		if err != nil {
			return nil, err
		}
		if err := heartbeat.check(); err != nil {
			return nil, err
		}
		// The connection lasts as long as the process.
		p, err := s.dial(ctx, true)
		if err != nil {
			return nil, err
		}
		s.warnOfNoWorkers(ctx, p)
		// Every trial meets the same outage.
		var once sync.Once
		outage := func(err error) { once.Do(func() { s.warnOfOutage(err) }) }
		return func(e *eval.Eval, progress *eval.Progress) (func() eval.Runner, error) {
			trials := &fleet.Trials{
				Pool:      p,
				Project:   c.Project,
				Eval:      e,
				Progress:  progress,
				Heartbeat: heartbeat.Duration,
				Outage:    outage,
			}
			return func() eval.Runner { return trials }, trials.Store(ctx)
		}, nil
	}
	cmd := evalcmd.New(s.App, pool)
	heartbeat.add(cmd)
	return cmd
}
