package registry

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/textdiff"
)

// stage is a scratch folder inside the cache, so that what is checked there can be renamed into place.
type stage struct {
	Registry
	*disk.Scratch
	fetched map[[2]string]func() (*revision, error)
}

func (r Registry) newStage() (*stage, error) {
	scratch, err := disk.NewScratch(r.Cache, ".stage-")
	if err != nil {
		return nil, err
	}
	return &stage{Registry: r, Scratch: scratch, fetched: map[[2]string]func() (*revision, error){}}, nil
}

// revision is one commit in a bare repository of our own. Nothing is ever
// checked out, so no attribute, filter or line-ending setting applies.
type revision struct {
	repository, commit string
	files              []object
	// targets holds the links that have been read, by blob.
	targets map[string]string
}

// object is a line of git ls-tree.
type object struct {
	mode, id, path string
	size           int64
}

// fetch asks a source for each ref once.
func (s *stage) fetch(ctx context.Context, url, ref string) (*revision, error) {
	key := [2]string{url, ref}
	if s.fetched[key] == nil {
		s.fetched[key] = sync.OnceValues(func() (*revision, error) {
			rev, err := s.download(ctx, url, cmp.Or(ref, "HEAD"))
			if err != nil {
				return nil, fmt.Errorf("fetch %s from %s: %w", cmp.Or(ref, "the default branch"), url, err)
			}
			return rev, nil
		})
	}
	return s.fetched[key]()
}

func (s *stage) download(ctx context.Context, url, ref string) (*revision, error) {
	url, err := s.locate(url)
	if err != nil {
		return nil, err
	}
	rev, err := s.emptyRepository(ctx)
	if err != nil {
		return nil, err
	}
	fetch := []string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc"}
	wanted := "FETCH_HEAD"
	if _, err := rev.output(ctx, append(fetch, "--depth=1", "--", url, ref)...); err != nil {
		if !isHex(ref, len(ref)) {
			return nil, err
		}
		// No server gives a commit by its short name, and some give none by its full name.
		everything := append(fetch, "--", url, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
		if _, err := rev.output(ctx, everything...); err != nil {
			return nil, err
		}
		wanted = ref
	}
	commit, err := rev.output(ctx, "rev-parse", "--verify", "--quiet", wanted+"^{commit}")
	if err != nil {
		return nil, cmp.Or(ctx.Err(), errors.New("the source has no such commit"))
	}
	rev.commit = strings.TrimSpace(commit)
	return rev, rev.list(ctx)
}

func (s *stage) emptyRepository(ctx context.Context) (*revision, error) {
	dir, err := os.MkdirTemp(s.Dir, "git-")
	if err != nil {
		return nil, err
	}
	rev := &revision{repository: dir, targets: map[string]string{}}
	_, err = rev.output(ctx, "init", "--quiet", "--bare", "--template=")
	return rev, err
}

func (rev *revision) list(ctx context.Context) error {
	listing, err := rev.output(ctx, "ls-tree", "-r", "-l", "-z", rev.commit)
	for line := range strings.SplitSeq(listing, "\x00") {
		head, path, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(head); len(fields) == 4 {
			size, _ := strconv.ParseInt(fields[3], 10, 64) // a submodule has none
			rev.files = append(rev.files, object{mode: fields[0], id: fields[2], path: path, size: size})
		}
	}
	return err
}

func (rev *revision) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := git.Command(ctx, rev.repository, args...)
	// Any other protocol is a program that the URL names.
	cmd.Env = append(cmd.Env, "GIT_DIR="+rev.repository, "GIT_ALLOW_PROTOCOL=file:git:http:https:ssh")
	cmd.WaitDelay = time.Second
	return cmd
}

func (rev *revision) output(ctx context.Context, args ...string) (string, error) {
	cmd := rev.command(ctx, args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	// An ssh that stays to share its connection keeps our pipes open.
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return "", cmp.Or(ctx.Err(),
			fmt.Errorf("git %s: %s", args[0],
				cmp.Or(textdiff.Visible(strings.TrimSpace(stderr.String())), err.Error())))
	}
	return string(out), nil
}
