package app

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/cmd/internal/notify"
	"github.com/vernier-loops/vernier/cmd/internal/trace"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/internal/secret"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
)

// Observers hear of a run wherever it is driven from: they export its trace, run the `notify` commands,
// and warn of what it has undone or leaked. They serve one call of Drive or Cancel, and must then be closed.
type Observers struct {
	warn    func(string)
	traces  *trace.Exporter
	notices *notify.Notifier
	secrets *secret.Set
}

// Observe returns the observers that a config and the environment ask for.
// warn hears what a person should know, from any goroutine.
func Observe(c *config.Config, warn func(message string)) *Observers {
	o := &Observers{traces: trace.FromEnv(), secrets: c.Secrets()}
	o.warn = func(message string) { warn(o.secrets.Mask(message)) }
	o.notices = notify.New(c.Notify, o.warn)
	return o
}

// ObserveOnWorker is Observe for a worker of a pool, whose config no step can reach.
func ObserveOnWorker(c *config.Config, warn func(message string)) *Observers {
	o := Observe(c, warn)
	o.notices.OnWorker = true
	return o
}

// Drive takes a run as far as d says. The functions of d are called after the observers.
func (o *Observers) Drive(ctx context.Context, run *loop.Run, d loop.Drive) (*loop.Result, error) {
	o.notices.Begin(run.Dir())
	result, err := run.Drive(ctx, o.before(d, run.Dir()))
	if err != nil && ctx.Err() == nil {
		o.notices.Failed(o.secrets.Mask(err.Error()))
	}
	return result, err
}

// Cancel stops a run for good. The observers hear of it unless another process runs it, which has its own.
func (o *Observers) Cancel(ctx context.Context, project *loop.Project, ref string) (*loop.Result, error) {
	dir, err := history.Find(project.Root(), ref)
	if err != nil {
		return nil, err
	}
	return project.Cancel(ctx, filepath.Base(dir), o.before(loop.Drive{}, dir))
}

// Notify tells the `notify` commands of an event that no record has: what a pool has made of a run.
// next is the command for a person to type.
func (o *Observers) Notify(event string, run *loop.Result, why, next string) {
	o.notices.Notify(event, run, o.secrets.Mask(why), next)
}

// WaitForNotices waits a little for the `notify` commands. Close does so too.
func (o *Observers) WaitForNotices() { o.notices.Close() }

// Close waits for what the observers still have to deliver. That can take a while, so show the result first.
func (o *Observers) Close() {
	o.WaitForNotices()
	if err := o.traces.Close(); err != nil {
		o.warn(err.Error())
	}
}

// before returns d with the observers put before its own functions.
func (o *Observers) before(d loop.Drive, runDir string) loop.Drive {
	onPast, onRecord := d.OnPast, d.OnRecord
	d.OnPast = func(past []journal.Record) {
		o.traces.Past(past)
		o.notices.Past(runDir, past)
		if onPast != nil {
			onPast(past)
		}
	}
	d.OnRecord = func(r journal.Record) {
		o.traces.Record(r)
		o.notices.Record(r)
		if r.Effects != nil && !r.Reused {
			o.warnOfSecrets(r)
		}
		if r.Rollback != nil && !r.Reused {
			o.warnOfRollback(r, runDir)
		}
		if onRecord != nil {
			onRecord(r)
		}
	}
	if ask := d.Ask; ask != nil {
		d.Ask = func(ctx context.Context, g loop.Gate, refused error) *journal.Answer {
			if refused == nil {
				defer o.notices.Asking(g)()
			}
			return ask(ctx, g, refused)
		}
	}
	return d
}

// warnOfSecrets comes as soon as a step has written one, so before any commit of vernier's.
func (o *Observers) warnOfSecrets(r journal.Record) {
	paths := map[string][]string{}
	for _, file := range r.Effects.Secrets {
		if file.Written {
			paths[file.Name] = append(paths[file.Name], file.Path)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		o.warn(fmt.Sprintf("%s wrote the value of %s into %s; files and commits are not masked",
			r.Address, name, view.Some(paths[name], 10)))
	}
}

func (o *Observers) warnOfRollback(r journal.Record, runDir string) {
	if len(r.Rollback.Edited) > 0 {
		o.warn(fmt.Sprintf("edits made since %s to %s were undone with it; they are saved in %s",
			r.Address, view.Some(r.Rollback.Edited, 20), filepath.Join(runDir, r.Rollback.Saved)))
	}
	if r.Rollback.KeptCommits {
		o.warn(fmt.Sprintf("the commits of %s were left, as another has been made since; "+
			"only its files were put back", r.Address))
	}
	for _, left := range view.NotUndone(r.Rollback) {
		o.warn("the rollback of " + r.Address + " is not whole: " + left)
	}
}
