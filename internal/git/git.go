// Package git runs git in a way that leaves the user's repository as it is.
package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/disk"
)

// located are the variables that point git at a repository. A git hook that
// runs vernier sets them, and they would override the folder that we name.
var located = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX",
}

// Command returns git, to run in dir. It takes no optional locks, never
// prompts, and runs no hook or file monitor, as a step may have planted one.
func Command(ctx context.Context, dir string, args ...string) *exec.Cmd {
	settings := []string{"-c", "core.fsmonitor=false", "-c", "core.hooksPath=" + os.DevNull}
	cmd := exec.CommandContext(ctx, "git", append(settings, args...)...)
	cmd.Dir = dir
	cmd.Env = append(Environ(), "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0")
	return cmd
}

// Environ returns the environment without the variables that point git at a repository.
func Environ() []string {
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(located, name)
	})
}

// Output runs git in dir and returns what it printed, without the final newline.
func Output(ctx context.Context, dir string, args ...string) (string, error) {
	out, err := output(Command(ctx, dir, args...))
	if err != nil {
		return "", fmt.Errorf("git %s: %w", args[0], err)
	}
	return out, nil
}

// Run is Output with an input, which may be nil. Its error gives the whole command and the folder.
func Run(dir string, stdin io.Reader, args ...string) (string, error) {
	return RunWith(nil, dir, stdin, args...)
}

// RunWith is Run with more variables.
func RunWith(env []string, dir string, stdin io.Reader, args ...string) (string, error) {
	return run(nil, env, dir, stdin, args)
}

// RunHolding is Run for a git that shares a locked file, so that the lock lasts as long as it does.
func RunHolding(lock *os.File, dir string, args ...string) (string, error) {
	return run(lock, nil, dir, nil, args)
}

func run(lock *os.File, env []string, dir string, stdin io.Reader, args []string) (string, error) {
	cmd := Command(context.Background(), dir, args...)
	cmd.Stdin = stdin
	// A full disk is recognised by its English message.
	cmd.Env = slices.Concat(cmd.Env, []string{"LANGUAGE=C"}, env)
	if lock != nil {
		cmd.ExtraFiles = []*os.File{lock}
	}
	out, err := output(cmd)
	if err != nil {
		return "", fmt.Errorf("git %s in %s: %w", strings.Join(args, " "), dir, err)
	}
	return out, nil
}

func output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%w: %s", err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSuffix(stdout.String(), "\n"), nil
}

// Declined reports that git is not installed or gave up by itself, rather than being killed or failed by the machine.
func Declined(err error) bool {
	var exit *exec.ExitError
	return errors.Is(err, exec.ErrNotFound) || errors.As(err, &exit) && !disk.MachineFault(err)
}

// Root returns the top of the working tree that holds the absolute path dir, or "".
func Root(dir string) string {
	for {
		if new(Files).IsTop(dir) {
			return dir
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return ""
		}
		dir = parent
	}
}

// Lines splits what git printed with -z.
func Lines(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}

// WithoutLFS are the settings with which a checkout leaves LFS pointers, and so cannot fail on a download.
var WithoutLFS = []string{"-c", "filter.lfs.process=", "-c", "filter.lfs.smudge=", "-c", "filter.lfs.required=false"}

// WithReflog is the setting with which git begins the log of HEAD. It goes on with one whatever the user's config says.
var WithReflog = []string{"-c", "core.logAllRefUpdates=true"}

// AbsoluteURL returns a remote's address so that it means, from any folder, what it does in the tree at top.
func AbsoluteURL(top, url string) string {
	// As for git, a colon before the first slash ends a scheme or a host.
	first, _, _ := strings.Cut(url, "/")
	if first == "" || first[0] == '~' || strings.Contains(first, ":") {
		return url
	}
	return filepath.Join(top, url)
}
