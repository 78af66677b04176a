// Vernier-fleet runs vernier's loops on a pool of workers, with Temporal as the queue.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
)

func main() { os.Exit(cli.Main(newRoot)) }

func newRoot(app *cli.App) *cobra.Command {
	root := &cobra.Command{
		Use:   "vernier-fleet",
		Short: "Run loops on a pool of workers",
		Long: `vernier-fleet runs vernier's loops on a pool of workers. A Temporal server queues
the runs, and a blob store holds them. Whoever can submit to a pool can run
commands on its workers.`,
		Example: `  temporal server start-dev --db-filename pool.db
  vernier-fleet worker --store ./store
  vernier-fleet submit fix --store ./store --repo . -i task="Fix the login" --wait`,
	}
	cobra.EnableCommandSorting = false
	s := &invocation{App: app}
	s.addFlags(root)
	root.AddCommand(
		newWorker(s), newSubmit(s), newEval(s), newImprove(s), newStatus(s),
		newApprove(s), newReject(s), newResume(s), newCancel(s), newPull(s),
		newLogs(s), newDiff(s), newTell(s),
		newWorkers(s), newPrune(s),
		cli.NewCompletion(app, "vernier-fleet"), cli.NewVersion(app, "vernier-fleet"),
	)
	return root
}
