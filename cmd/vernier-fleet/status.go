package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/fleet"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/cmd/internal/view/report"
	"github.com/vernier-loops/vernier/journal"
)

func newStatus(s *invocation) *cobra.Command {
	var filter fleet.Filter
	var wait bool
	var batch batchFlag
	statuses := []string{
		string(fleet.Queued),
		string(journal.Running),
		string(fleet.Waiting),
		string(journal.NeedsHuman),
		string(journal.Interrupted),
		string(journal.Done),
		string(journal.Stopped),
		string(fleet.Missing),
	}
	cmd := &cobra.Command{
		Use:   "status [RUN]...",
		Short: "Say where the pool's runs stand",
		Long: `List the pool's runs, the open ones first, or say where one stands and what it needs.

RUN is an id, a unique prefix or suffix of one, or "last" for the run that this
project submitted last. --batch also counts a batch's runs by status and cause,
and gives their cost.`,
		Example: `  vernier-fleet status
  vernier-fleet status --status needs_human
  vernier-fleet status last --wait
  vernier-fleet status --batch logger`,
		SuggestFor:        []string{"runs", "list", "show"},
		ValidArgsFunction: s.completeRuns,
	}
	cmd.RunE = s.withPool(func(ctx context.Context, pool *fleet.Pool, args []string) (err error) {
		var runs []*fleet.Run
		switch {
		case len(args) > 0 && slices.ContainsFunc([]string{"loop", "status", "last", "trials"}, cmd.Flags().Changed):
			return errors.New("--loop, --status, --last and --trials choose among all runs, so they take no RUN")
		case filter.Status != "" && !slices.Contains(statuses, string(filter.Status)):
			return fmt.Errorf("--status %s: a run is one of: %s", filter.Status, strings.Join(statuses, ", "))
		case filter.Limit < 0:
			return errors.New("--last cannot be negative")
		case batch.given() && (len(args) > 0 || filter.Loop != "" || filter.Trials || cmd.Flags().Changed("last")):
			return errors.New("--batch means all the runs of a batch, so it takes no RUN, --loop, --last or --trials")
		case batch.given():
			b, err := pool.FindBatch(ctx, batch.name)
			if err != nil {
				return err
			}
			return s.showBatch(ctx, pool, b, wait,
				func(r *fleet.Run) bool { return filter.Status == "" || r.Status == filter.Status })
		case len(args) == 0:
			if runs, err = pool.List(ctx, filter); err != nil {
				return err
			}
			if len(runs) == filter.Limit && !cmd.Flags().Changed("last") {
				s.Warn("these are only %d of the pool's runs; --last 0 takes them all", len(runs))
			}
		}
		for _, ref := range args {
			r, err := s.find(ctx, pool, ref)
			if err != nil {
				return err
			}
			runs = append(runs, r)
		}
		switch {
		case len(args) == 1 && wait:
			return s.follow(ctx, pool, runs[0], false)
		case len(args) == 1:
			return s.describe(ctx, pool, runs[0])
		case wait:
			return s.followAll(ctx, pool, runs)
		}
		return s.list(runs)
	})
	batch.add(s, cmd, "the runs of the batch with this `name`")
	flags := cmd.Flags()
	flags.StringVar(&filter.Loop, "loop", "", "only the runs of this loop `id`")
	flags.StringVar((*string)(&filter.Status), "status", "", "only the runs with this `status`")
	flags.IntVarP(&filter.Limit, "last", "n", 1000, "only the first `N`; 0 is all")
	flags.BoolVar(&filter.Trials, "trials", false, "include the trials of evals")
	flags.BoolVar(&wait, "wait", false, "follow the runs until each has ended or needs a person")
	cli.CompleteFlag(cmd, "status", cobra.FixedCompletions(statuses, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// list prints runs, a line each.
func (s *invocation) list(runs []*fleet.Run) error {
	return s.Emit(runs, func(w io.Writer) {
		if len(runs) == 0 {
			fmt.Fprintln(s.Err, "No run matches. `vernier-fleet submit LOOP --repo URL` queues one.")
			return
		}
		table, now := view.Table{Header: []string{"RUN", "STATUS", "LAST STEP", "SUBMITTED", "REPOSITORY"}}, time.Now()
		for _, r := range runs {
			table.Add(view.Cell{Text: r.RunID}, statusCell(r.Status), view.Cell{Text: r.LastStep},
				view.Cell{Text: view.Ago(r.SubmittedAt, now), Style: view.Dim}, view.Cell{Text: repository(r)})
		}
		table.Write(w, s.Color())
		writeWaits(w, runs)
		i := slices.IndexFunc(runs, func(r *fleet.Run) bool { return r.EndedOrParked() && r.Status != journal.Done })
		if i >= 0 && s.Width() > 0 {
			id := runs[i].RunID
			hint := fmt.Sprintf("\n`vernier-fleet status %s` says why that one is not done.\n", view.Quote(id))
			fmt.Fprint(w, s.withPoolFlags(hint, id))
		}
	})
}

// writeWaits says for what the waiting runs of a list wait, and when the first of each kind goes on.
func writeWaits(w io.Writer, runs []*fleet.Run) {
	const most = 5
	counts, first := map[string]int{}, map[string]time.Time{}
	for _, r := range runs {
		if r.Waiting == nil {
			continue
		}
		reason := r.Waiting.Reason
		counts[reason]++
		if counts[reason] == 1 || r.Waiting.Until.Before(first[reason]) {
			first[reason] = r.Waiting.Until
		}
	}
	reasons := slices.Sorted(maps.Keys(counts))
	slices.SortStableFunc(reasons, func(a, b string) int { return counts[b] - counts[a] })
	for i, reason := range reasons[:min(len(reasons), most)] {
		if i == 0 {
			fmt.Fprintln(w)
		}
		wait := &journal.Waiting{Until: first[reason], Reason: reason}
		fmt.Fprintf(w, "%d waiting; the first %s\n", counts[reason], view.Waiting(wait))
	}
}

func statusCell(status journal.Status) view.Cell {
	if status == fleet.Queued || status == fleet.Waiting {
		return view.Cell{Text: string(status), Style: view.Dim}
	}
	return view.Status(status)
}

func repository(r *fleet.Run) string {
	if r.Repository == nil {
		return "(a trial of an eval)"
	}
	return fmt.Sprintf("%s@%.8s", r.Repository.URL, r.Repository.Commit)
}

// describe prints where one run stands, and what to type next.
func (s *invocation) describe(ctx context.Context, pool *fleet.Pool, r *fleet.Run) error {
	if r.Status != fleet.Queued {
		if err := pool.Complete(ctx, r); err != nil {
			return err
		}
	}
	return s.Emit(r, func(w io.Writer) {
		var text strings.Builder
		if r.Result != nil && r.EndedOrParked() && r.Problem == "" && !r.Pruned {
			report.Result(&text, s.Color(), r.Result)
			writePush(&text, r)
		} else {
			writeState(&text, s.Color(), r)
		}
		writeGivenUp(&text, r.GivenUp, "")
		fmt.Fprint(w, s.withPoolFlags(text.String(), r.RunID))
	})
}

// writeState writes what the pool knows of a run that has no result to show.
func writeState(w io.Writer, color bool, r *fleet.Run) {
	status, id := statusCell(r.Status), view.Quote(r.RunID)
	fmt.Fprintf(w, "%s  %s\n", status.Style.Paint(color, status.Text), view.Bold.Paint(color, view.Line(r.RunID)))
	fmt.Fprintln(w, " ", view.Line(repository(r)))
	if r.LastStep != "" {
		fmt.Fprintln(w, "  at", view.Line(r.LastStep))
	}
	if r.Worker != "" {
		fmt.Fprintln(w, "  on worker", view.Line(r.Worker))
	}
	if r.Problem != "" {
		fmt.Fprint(w, "\n", view.Indent("", r.Problem))
	}
	switch {
	case r.Pruned:
		fmt.Fprintln(w, "\nIt was pruned, so the store has only its status and its cost.")
	case r.Status.Finished():
		if r.Result == nil {
			fmt.Fprintln(w, "\nNo worker began it.")
		}
	case r.Held():
		fmt.Fprintf(w, "\n  vernier-fleet status --batch %s  # its cost, and how to go on\n", view.Quote(r.Batch))
	case r.Push != nil && r.EndedOrParked():
		fmt.Fprintf(w, "\n  vernier-fleet resume %s  # push again, once that is put right\n", id)
		fmt.Fprintf(w, "  vernier-fleet pull %s --branch  # take its branch\n", id)
		fmt.Fprintf(w, "  vernier-fleet cancel %s  # leave it done, and not pushed\n", id)
	case r.EndedOrParked():
		fmt.Fprintf(w, "\n  vernier-fleet resume %s  # once that is put right\n", id)
		fmt.Fprintf(w, "  vernier-fleet cancel %s  # stop for good\n", id)
	case r.LacksWorker():
		fmt.Fprintln(w, "\nIt goes on by itself once a worker starts that can take it.")
		fmt.Fprintf(w, "\n  vernier-fleet resume %s --now  # once a worker has been put right\n", id)
		fmt.Fprintf(w, "  vernier-fleet resume %s --executor ROLE=ID  # or go on with another executor\n", id)
	case r.Waiting != nil:
		fmt.Fprintf(w, "\nIt %s\n", view.Waiting(r.Waiting))
		fmt.Fprintf(w, "\n  vernier-fleet resume %s --now  # go on at once\n", id)
	default:
		fmt.Fprintf(w, "\n  vernier-fleet status %s --wait  # follow it\n", id)
	}
}

// writeGivenUp lists the work that a run went on without. runDir is "" unless the run has been pulled.
func writeGivenUp(w io.Writer, all []fleet.GivenUp, runDir string) {
	for _, g := range all {
		cost := ""
		if g.Spent.USD > 0 {
			cost = fmt.Sprintf(", which cost $%.2f", g.Spent.USD)
		}
		fmt.Fprintf(w, "\nThe run went on without the work of worker %s at %s%s.\n",
			view.Line(g.Worker), view.Line(g.Step), cost)
		if runDir == "" {
			fmt.Fprintf(w, "A pull brings its patch and its logs, in %s.\n", g.Saved)
		} else {
			fmt.Fprintf(w, "Its patch and its logs are in %s.\n", view.Line(filepath.Join(runDir, g.Saved)))
		}
	}
}

// writePush says what came of a finished run's push, if it had one.
func writePush(w io.Writer, r *fleet.Run) {
	switch p := r.Push; {
	case p == nil:
	case p.Error == "":
		fmt.Fprintf(w, "\nIts branch %s is pushed to %s.\n", view.Line(p.Branch), view.Line(r.Repository.URL))
	default:
		fmt.Fprint(w, "\n", view.Indent("", "It is not pushed: "+p.Error))
	}
}
