package loop

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/proc"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/spec"
)

// check queues a contract, or the test of a `while`.
func (d *driver) check(w *state.Work) error {
	s, err := d.setting(w)
	if err != nil {
		return err
	}
	mayBeSlow := slices.ContainsFunc(w.Checks, func(c state.PendingCheck) bool {
		return c.Argv != nil || c.Spec != nil && (c.Spec.Func != "" || c.File.Schema != nil)
	})
	record := func(checks []journal.Check) error {
		return d.append(&journal.Record{Type: journal.TypeContract, Place: w.Place, Contract: state.Verdict(checks)})
	}
	if !mayBeSlow {
		checks, fault := d.runChecks(d.base, w, s)
		if fault != nil {
			return fault
		}
		return record(checks)
	}
	// Checks are not cut short by the time budget, or finished work would stay unjudged.
	timeout := timeoutOf(w.Step)
	d.launch(w, func(ctx context.Context) func() error {
		timed, cancel := withTimeout(ctx, timeout, fmt.Errorf("the checks timed out after %s", timeout))
		defer cancel()
		checks, fault := d.runChecks(timed, w, s)
		cut := ctx.Err() != nil || fault != nil
		return func() error {
			if err := d.observe(w, cut); err != nil || cut {
				return cmp.Or(fault, err)
			}
			return record(checks)
		}
	})
	return nil
}

// runChecks runs every check, so that one retry can mend all that is wrong.
// After a fault of vernier or the machine there are no results, and a resume runs the checks again.
func (d *driver) runChecks(ctx context.Context, w *state.Work, s *setting) (_ []journal.Check, fault error) {
	results := make([]journal.Check, len(w.Checks))
	for i, c := range w.Checks {
		switch {
		case c.Spec == nil:
		case ctx.Err() != nil:
			c.Detail, c.Undecided = "not run: "+context.Cause(ctx).Error(), true
		case c.Argv != nil:
			if fault := d.commandCheck(ctx, s, &c, checkLog(w, i)); fault != nil {
				return nil, fault
			}
		case c.Spec.Func != "":
			err := d.goCheck(ctx, w, s, c.Spec.Func)
			c.Passed = err == nil
			if err != nil {
				c.Detail, c.Undecided = err.Error(), ctx.Err() != nil
			}
		default:
			fileCheck(ctx, s, &c)
		}
		if !c.Passed && c.Spec != nil {
			if fault := s.ownFault(); fault != nil {
				return nil, fault
			}
		}
		// In a contract, a check that cannot say yes has failed.
		c.Undecided = c.Undecided && w.Step.Kind == spec.Repeat
		results[i] = c.Check
	}
	return results, nil
}

// fileCheck judges a check's file, and fills in its result.
func fileCheck(ctx context.Context, s *setting, c *state.PendingCheck) {
	file := c.File
	if file.Schema != nil {
		file.Schema = file.Schema.WithContext(ctx)
	}
	c.Passed, c.Detail = file.Check(s.dir, c.Path)
	if !c.Passed && ctx.Err() != nil {
		c.Detail, c.Undecided = fmt.Sprintf("%v, while %s was being checked", context.Cause(ctx), c.Path), true
	}
}

// checkLog names the file for what an attempt's check prints. A `while` keeps none.
func checkLog(w *state.Work, i int) string {
	if w.Started == nil {
		return ""
	}
	return runfolder.CheckPrefix(w.Started.Files, i+1, w.Rechecks)
}

// commandCheck runs a check's command, and fills in its result.
func (d *driver) commandCheck(ctx context.Context, s *setting, check *state.PendingCheck, log string) (fault error) {
	printed, files := &executor.Text{Limit: maxDetail}, d.recorder.evidence(log)
	c, unkept := s.command(check.Argv), d.recorder.secrets.Writer(printed)
	c.Stdout = unkept
	if log != "" {
		c.Stdout, files.copy = files.stream(stored.RoleStdout), printed
	}
	c.Stderr = c.Stdout
	exit, err := s.supervisor.Run(ctx, c)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	_ = unkept.Close() // It writes to memory.
	kept, fault := files.close()
	if fault != nil {
		return fault
	}
	check.Detail = commandFailure(exit, err, printed.String())
	check.Passed = check.Detail == ""
	check.Undecided = err != nil || neverAnswered(exit) || !check.Passed && programMissing().MatchString(check.Detail)
	if !check.Passed && printed.Truncated() && len(kept) > 0 {
		check.Detail += "\nAll that it printed is in " + filepath.Join(d.dir, kept[0].Path)
	}
	return nil
}

// neverAnswered reports whether a command was killed, or a shell says that it could not
// run the program (126), could not find it (127), or saw it killed by SIGKILL (137).
func neverAnswered(exit proc.Exit) bool {
	return exit.Signal != "" || exit.Code == 126 || exit.Code == 127 || exit.Code == 137
}

// programMissing matches a shell's report of a program that it could not find. In a pipeline or a
// substitution that is the only sign, as the exit code is another command's.
var programMissing = sync.OnceValue(func() *regexp.Regexp {
	const dash, bash, zsh = ` \d+: \S+: not found`, `.*: command not found`, `\d+: command not found: \S+`
	return regexp.MustCompile(`(?m)^\S+:(` + dash + `|` + bash + `|` + zsh + `)$`)
})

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
