package fleet

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/internal/git"
)

type gitCall struct {
	dir    string
	env    []string
	stdin  io.Reader
	stdout io.Writer
}

// runGit returns what git printed, unless that goes to c.stdout. Its error holds no credentials.
func runGit(ctx context.Context, c gitCall, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := git.Command(ctx, c.dir, args...)
	cmd.Env = append(cmd.Env, c.env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.stdin, c.stdout, &stderr
	if c.stdout == nil {
		cmd.Stdout = &stdout
	}
	// A transport that hangs would keep the pipes open.
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); err != nil {
		paragraph, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n\n")
		why := cmp.Or(paragraph, cmp.Or(ctx.Err(), err).Error())
		return "", fmt.Errorf("git %s: %s", args[0], withoutCredentials(why))
	}
	return strings.TrimSuffix(stdout.String(), "\n"), nil
}

// initRepository makes an empty repository that can hold a commit with that id.
func initRepository(ctx context.Context, dir, commit string) error {
	format := "sha1"
	if len(commit) == 64 {
		format = "sha256"
	}
	_, err := runGit(ctx, gitCall{}, "init", "--quiet", "--template=", "--object-format="+format, dir)
	return err
}

// packedRefs returns the refs under some prefixes, as the lines of a packed-refs file.
func packedRefs(ctx context.Context, dir string, prefixes ...string) (string, error) {
	var lines strings.Builder
	args := append([]string{"for-each-ref", "--format=%(objectname) %(refname)"}, prefixes...)
	_, err := runGit(ctx, gitCall{dir: dir, stdout: &lines}, args...)
	return lines.String(), err
}

// writePack writes a git pack of the objects that some revisions reach.
func writePack(ctx context.Context, call gitCall, path string, revisions []string, flags ...string) error {
	pack, err := os.Create(path)
	if err != nil {
		return err
	}
	call.stdin = strings.NewReader(strings.Join(revisions, "\n") + "\n")
	call.stdout = pack
	_, err = runGit(ctx, call, append([]string{"pack-objects", "--quiet", "--revs", "--stdout"}, flags...)...)
	return errors.Join(err, pack.Close())
}

// addPack adds the objects of a run's pack to the repository in dir.
func addPack(ctx context.Context, dir, path string) error {
	pack, err := os.Open(path)
	if err != nil {
		return err
	}
	defer pack.Close()
	// --strict refuses what a checkout must never get, such as a file in .git.
	_, err = runGit(ctx, gitCall{dir: dir, stdin: pack}, "index-pack", "--stdin", "--strict")
	return err
}
