package git

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
)

// RunWith is Run with more variables.
func RunWith(env []string, dir string, stdin io.Reader, args ...string) (string, error) {
	cmd := Command(context.Background(), dir, args...)
	cmd.Stdin = stdin
	cmd.Env = slices.Concat(cmd.Env, []string{"LANGUAGE=C"}, env)
	out, err := output(cmd)
	if err != nil {
		return "", fmt.Errorf("git %s in %s: %w", strings.Join(args, " "), dir, err)
	}
	return out, nil
}
