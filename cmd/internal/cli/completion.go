package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
)

// NewCompletion returns a program's `completion` command.
func NewCompletion(app *App, program string) *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish|powershell",
		Short: "Print a shell's completion script",
		Long: `Print the script with which a shell completes commands, flags, loops, runs,
steps, skills, executors and starters. In bash it needs bash-completion.`,
		Example: strings.ReplaceAll(`  echo 'eval "$(vernier completion bash)"' >> ~/.bashrc
  echo 'source <(vernier completion zsh)' >> ~/.zshrc
  vernier completion fish > ~/.config/fish/completions/vernier.fish`, "vernier", program),
		Args:      cobra.ExactArgs(1),
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var script strings.Builder
			switch root := cmd.Root(); args[0] {
			case "bash":
				err = root.GenBashCompletionV2(&script, true)
			case "zsh":
				err = root.GenZshCompletion(&script)
			case "fish":
				err = root.GenFishCompletion(&script, true)
			case "powershell":
				err = root.GenPowerShellCompletionWithDesc(&script)
			default:
				err = fmt.Errorf("there is no completion for %q; name one of: %s",
					args[0], strings.Join(cmd.ValidArgs, ", "))
			}
			if err != nil {
				return err
			}
			return app.Emit(map[string]string{"shell": args[0], "script": script.String()},
				func(w io.Writer) { fmt.Fprint(w, script.String()) })
		},
	}
}
