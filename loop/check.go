package loop

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/state"
)

// check queues a contract, or the test of a `while`.
func (d *driver) check(w *state.Work) error {
	s, err := d.setting(w)
	if err != nil {
		return err
	}
	acts := slices.ContainsFunc(w.Checks,
		func(c state.PendingCheck) bool { return c.Argv != nil || c.Spec != nil && c.Spec.Func != "" })
	record := func(checks []journal.Check) error {
		return d.append(&journal.Record{Type: journal.TypeContract, Place: w.Place, Contract: state.Verdict(checks)})
	}
	if !acts {
		return record(d.runChecks(d.base, w, s))
	}
	// Checks are not cut short by the time budget, or finished work would stay unjudged.
	timeout := timeoutOf(w.Step)
	d.launch(w, func(ctx context.Context) func() error {
		timed, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the checks timed out after %s", timeout))
		defer cancel()
		checks := d.runChecks(timed, w, s)
		cut := ctx.Err() != nil
		return func() error {
			if err := d.observe(w, cut); err != nil || cut {
				return err
			}
			return record(checks)
		}
	})
	return nil
}

// runChecks runs every check, so that one retry can mend all that is wrong.
func (d *driver) runChecks(ctx context.Context, w *state.Work, s *setting) []journal.Check {
	results := make([]journal.Check, len(w.Checks))
	for i, c := range w.Checks {
		switch {
		case c.Spec == nil:
		case ctx.Err() != nil:
			c.Detail = "not run: " + context.Cause(ctx).Error()
		case c.Argv != nil:
			c.Detail = d.commandCheck(ctx, s, c.Argv, checkLog(w, i))
			c.Passed = c.Detail == ""
		case c.Spec.Func != "":
			err := d.goCheck(ctx, w, s, c.Spec.Func)
			c.Passed = err == nil
			if err != nil {
				c.Detail = err.Error()
			}
		default:
			c.Passed, c.Detail = c.File.Check(s.dir, c.Path)
		}
		results[i] = c.Check
	}
	return results
}

// checkLog names the file for what an attempt's check prints. A `while` keeps none.
func checkLog(w *state.Work, i int) string {
	if w.Started == nil {
		return ""
	}
	return fmt.Sprintf("%s-check%d", w.Started.Files, i+1)
}

func (d *driver) commandCheck(ctx context.Context, s *setting, argv []string, log string) (failure string) {
	printed, files := &sharedText{text: executor.Text{Limit: maxDetail}}, d.recorder.evidence(log)
	c := s.command(argv)
	c.Stdout = printed
	if log != "" {
		c.Stdout = io.MultiWriter(printed, files.stream(stored.RoleStdout))
	}
	c.Stderr = c.Stdout
	exit, err := s.supervisor.Run(ctx, c)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	kept, closeErr := files.close()
	failure = commandFailure(exit, errors.Join(err, closeErr), printed.text.String())
	if failure != "" && printed.text.Truncated() && len(kept) > 0 {
		failure += "\nAll that it printed is in " + filepath.Join(d.dir, kept[0].Path)
	}
	return failure
}

func (d *driver) goCheck(ctx context.Context, w *state.Work, s *setting, name string) (err error) {
	check := d.project.Checks[name]
	if check == nil {
		return fmt.Errorf("check %q: %w", name, os.ErrNotExist)
	}
	a := contract.Attempt{Workdir: s.workdir, Dir: s.dir, Changed: w.Changed}
	if w.Result != nil {
		a.Text = w.Result.Text
		if w.Result.Output != nil {
			if a.Output, err = contract.Decode(w.Result.Output); err != nil {
				return err
			}
		}
	}
	return check(ctx, a)
}
