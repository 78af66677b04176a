package main

import (
	"context"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/evalcmd"
	"github.com/vernier-loops/vernier/cmd/internal/fleet"
	"github.com/vernier-loops/vernier/internal/evalpool"
)

func newEval(s *invocation) *cobra.Command { return onPool(s, evalcmd.New) }

func newImprove(s *invocation) *cobra.Command { return onPool(s, evalcmd.NewImprove) }

// onPool returns a command of vernier's whose trials run on the pool.
func onPool(s *invocation, newCommand func(*cli.App, *evalcmd.Pool) *cobra.Command) *cobra.Command {
	var heartbeat heartbeatFlag
	pool := &evalcmd.Pool{
		Flags: []string{"heartbeat"},
		Dial:  func(ctx context.Context) (evalpool.Pool, error) { return s.dialForTrials(ctx, heartbeat) },
	}
	s.flags.VisitAll(func(f *pflag.Flag) { pool.Flags = append(pool.Flags, f.Name) })
	cmd := newCommand(s.App, pool)
	heartbeat.add(cmd)
	return cmd
}

// dialForTrials connects to the pool for as long as the process lasts.
func (s *invocation) dialForTrials(ctx context.Context, heartbeat heartbeatFlag) (evalpool.Pool, error) {
	c, err := s.Config()
	if err != nil {
		return nil, err
	}
	if err := heartbeat.check(); err != nil {
		return nil, err
	}
	pool, err := s.dial(ctx, true)
	if err != nil {
		return nil, err
	}
	s.warnOfNoWorkers(ctx, pool)
	// Every trial meets the same outage.
	var once sync.Once
	return &fleet.Trials{
		Pool:      pool,
		Project:   c.Project.Away(),
		Heartbeat: heartbeat.Duration,
		Outage:    func(err error) { once.Do(func() { s.warnOfOutage(err) }) },
	}, nil
}
