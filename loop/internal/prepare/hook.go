package prepare

import (
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/vernier-loops/vernier/internal/git"
)

// HookName is the hook that git runs in a new worktree or clone.
const HookName = "post-checkout"

// Hook returns the path of that hook of the repository at top, or "" if it has none that can run.
func Hook(top string) string {
	if !new(git.Files).IsTop(top) {
		return ""
	}
	// vernier's other calls of git turn hooks off, and so would hide where they are.
	cmd := exec.Command("git", "rev-parse", "--git-path", filepath.Join("hooks", HookName))
	cmd.Dir, cmd.Env = top, git.Environ()
	out, err := cmd.Output()
	path := git.Resolve(top, string(out))
	if err != nil || unix.Access(path, unix.X_OK) != nil {
		return ""
	}
	return path
}

// HookCommand returns the command that runs a hook in a new tree that is at the commit head.
func HookCommand(hook, head string) []string {
	// As for git, a hook without a #! line is a shell script.
	return []string{"sh", "-c", `"$0" "$@"`, hook, strings.Repeat("0", len(head)), head, "1"}
}
