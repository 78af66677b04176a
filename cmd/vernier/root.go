package main

import (
	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/evalcmd"
	"github.com/vernier-loops/vernier/cmd/internal/runcmd"
)

func newRoot(app *cli.App) *cobra.Command {
	root := &cobra.Command{
		Use:   "vernier",
		Short: "Run loops of steps for coding agents",
		Long: `vernier runs loops of steps. A step is a coding agent, a command or a person.
Each agent step gets exactly the skills bound to it, contracts check the result,
and a journal records what happened.`,
		Example: `  vernier init coding-review
  vernier doctor
  vernier run coding-review -i task="Add a --verbose flag"
  vernier show last`,
	}
	root.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		app.AboutRuns = cmd.GroupID == "inspect" || cmd.GroupID == "run" && cmd.Name() != "run" || cmd.Name() == "fork"
	}
	cobra.EnableCommandSorting = false
	group := func(id, title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: id, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = id
		}
		root.AddCommand(commands...)
	}
	group("setup", "Set up:",
		newInit(app),
		newDoctor(app),
		newLoops(app),
		newSkills(app),
	)
	group("run", "Run:",
		newRun(app),
		newWatch(app),
		runcmd.NewTell(app, runcmd.Local(app)),
		newResume(app),
		newTick(app),
		newApprove(app),
		newReject(app),
		newCancel(app),
	)
	group("inspect", "Look at runs:",
		newRuns(app),
		newShow(app),
		runcmd.NewLogs(app, runcmd.Local(app)),
		runcmd.NewDiff(app, runcmd.Local(app)),
		newAttach(app),
		newUI(app),
		newVerify(app),
		newPrune(app),
	)
	group("improve", "Measure and improve:",
		newFork(app),
		newCases(app),
		evalcmd.New(app, nil),
		evalcmd.NewImprove(app, nil),
		newTest(app),
		newStats(app),
		newMemory(app),
	)
	root.AddCommand(
		newSchema(app),
		cli.NewCompletion(app, "vernier"),
		cli.NewVersion(app, "vernier"),
	)
	return root
}
