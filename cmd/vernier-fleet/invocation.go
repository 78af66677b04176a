package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/fleet"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/loop"
)

// invocation is one call of the program, with the flags that say where its pool is.
type invocation struct {
	*cli.App
	settings fleet.Settings
	tls      bool
	flags    *pflag.FlagSet
}

func (s *invocation) addFlags(root *cobra.Command) {
	o, flags := &s.settings, pflag.NewFlagSet("pool", pflag.ContinueOnError)
	flags.StringVar(&o.Store, "store", "",
		"the blob store: a folder, a file:// or an s3:// `URL` (default: $VERNIER_STORE)")
	flags.StringVar(&o.Queue, "pool", "",
		"the pool's `name`, which is its task queue (default: $VERNIER_POOL, or vernier)")
	flags.StringVar(&o.Address, "address", "", "Temporal's `host:port` (default: $TEMPORAL_ADDRESS, or localhost:7233)")
	flags.StringVar(&o.Namespace, "namespace", "", "Temporal's `namespace` (default: $TEMPORAL_NAMESPACE, or default)")
	flags.StringVar(&o.Profile, "profile", "", "the `profile` in Temporal's config file (default: $TEMPORAL_PROFILE)")
	flags.StringVar(&o.APIKey, "api-key", "", "Temporal's API `key`, which turns TLS on (default: $TEMPORAL_API_KEY)")
	flags.BoolVar(&s.tls, "tls", false, "use TLS, or with =false do not (default: $TEMPORAL_TLS)")
	flags.StringVar(&o.TLSCert, "tls-cert-path", "", "the `file` of the client's certificate")
	flags.StringVar(&o.TLSKey, "tls-key-path", "", "the `file` of its key")
	flags.StringVar(&o.TLSCA, "tls-ca-path", "", "the `file` of the server's CA")
	flags.StringVar(&o.TLSServerName, "tls-server-name", "", "the `name` that the server's certificate must have")
	s.flags = flags
	root.PersistentFlags().AddFlagSet(flags)
}

// dial connects to the pool. With create, its store may be new.
func (s *invocation) dial(ctx context.Context, create bool) (*fleet.Pool, error) {
	o := s.settings
	o.Store = cmp.Or(o.Store, os.Getenv("VERNIER_STORE"))
	o.Queue = cmp.Or(o.Queue, os.Getenv("VERNIER_POOL"), "vernier")
	o.Create = create
	if s.flags.Changed("tls") {
		o.TLS = &s.tls
	}
	pool, err := fleet.Dial(ctx, o)
	return pool, markOutage(err)
}

// poolFlags returns the flags that this call was given for its pool, each after a space.
func (s *invocation) poolFlags() (flags string) {
	s.flags.VisitAll(func(f *pflag.Flag) {
		switch {
		case !f.Changed || f.Name == "api-key":
		case f.NoOptDefVal != "":
			flags += " --" + f.Name + "=" + f.Value.String()
		default:
			flags += " --" + f.Name + " " + view.Quote(f.Value.String())
		}
	})
	return flags
}

// withPoolFlags adds those to each command that a text proposes for a run or a batch.
func (s *invocation) withPoolFlags(text, runID string) string {
	command := regexp.MustCompile(`vernier-fleet \w+ (--batch \S+|` + regexp.QuoteMeta(view.Quote(runID)) + `)`)
	return command.ReplaceAllStringFunc(text, func(found string) string { return found + s.poolFlags() })
}

// markOutage marks an outage as no mistake of the user's.
func markOutage(err error) error {
	if _, ok := errors.AsType[*fleet.OutageError](err); ok {
		return cli.Failure(err)
	}
	return err
}

// withPool makes a command of a function that needs the pool.
func (s *invocation) withPool(
	do func(ctx context.Context, pool *fleet.Pool, args []string) error,
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		pool, err := s.dial(cmd.Context(), false)
		if err != nil {
			return err
		}
		defer pool.Close()
		return markOutage(do(cmd.Context(), pool, args))
	}
}

// setLast makes `last` mean the run that the project has just submitted. On a shared pool, the newest may be another's.
func (s *invocation) setLast(project *loop.Project, runID string) {
	err := project.MakeRoot()
	if err == nil {
		err = disk.WriteFile(runfolder.Root(project.Root()).LastSubmitted(), []byte(runID), 0o600)
	}
	if err != nil {
		s.Warn("`last` does not mean this run: %v", err)
	}
}

// find returns the run that a RUN argument means.
func (s *invocation) find(ctx context.Context, pool *fleet.Pool, ref string) (*fleet.Run, error) {
	if ref == "last" {
		c, err := s.Config()
		if err != nil {
			return nil, err
		}
		id, err := os.ReadFile(runfolder.Root(c.Project.Root()).LastSubmitted())
		if errors.Is(err, fs.ErrNotExist) {
			return nil, errors.New(
				"`last` is the run that this project submitted last, and it has submitted none; " +
					"`vernier-fleet status` lists the pool's",
			)
		} else if err != nil {
			return nil, err
		}
		ref = strings.TrimSpace(string(id))
	}
	return pool.Find(ctx, ref)
}

// completeRuns offers the pool's runs, if it answers at once.
func (s *invocation) completeRuns(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	ids := []string{"last"}
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	if pool, err := s.dial(ctx, false); err == nil {
		defer pool.Close()
		runs, _ := pool.List(ctx, fleet.Filter{Limit: 200})
		for _, r := range runs {
			if strings.HasPrefix(r.RunID, typed) {
				ids = append(ids, fmt.Sprintf("%s\t%s", r.RunID, r.Status))
			}
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

// heartbeatFlag is --heartbeat.
type heartbeatFlag struct{ time.Duration }

func (f *heartbeatFlag) add(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.Duration, "heartbeat", 30*time.Second,
		"how long a worker may be silent before another takes its run")
}

func (f *heartbeatFlag) check() error {
	if f.Duration < time.Second {
		return errors.New("--heartbeat must be at least 1s")
	}
	return nil
}

func (s *invocation) warnOfNoWorkers(ctx context.Context, pool *fleet.Pool) {
	if !pool.HasWorkers(ctx) {
		s.Warn("the pool has no worker, so nothing runs until `vernier-fleet worker` starts one")
	}
}

func (s *invocation) warnOfOutage(err error) {
	first, _, _ := strings.Cut(err.Error(), "\n")
	s.Warn("%s; still waiting", first)
}
