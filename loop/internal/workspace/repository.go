package workspace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vernier-loops/vernier/internal/git"
)

// run is git.Output with an input.
func run(dir string, stdin io.Reader, args ...string) (string, error) {
	cmd := git.Command(context.Background(), dir, args...)
	var stdout strings.Builder
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("git %s in %s: %w: %s",
			strings.Join(args, " "), dir, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSuffix(stdout.String(), "\n"), nil
}

// declined reports that git is not installed or gave up by itself, rather than being killed.
func declined(err error) bool {
	var exit *exec.ExitError
	return errors.Is(err, exec.ErrNotFound) || errors.As(err, &exit) && exit.Exited()
}

// smallFile returns the text of one of git's files, or "". A FIFO in its place does not block.
func smallFile(path string) string {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, _ := io.ReadAll(f)
	return string(data)
}

func resolve(dir, path string) string {
	if path = strings.TrimRight(path, "\r\n"); filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// gitDirs returns the git folder of the tree at top, and the one that its worktrees share.
func gitDirs(top string) (own, common string) {
	own = filepath.Join(top, ".git")
	if target, ok := strings.CutPrefix(smallFile(own), "gitdir: "); ok {
		own = resolve(top, target)
	}
	return own, resolve(own, smallFile(filepath.Join(own, "commondir")))
}

// A repository remembers git's answers until the files that they came from change.
// One that git cannot read counts as having no commits and nothing tracked.
type repository struct {
	own, common  string
	head, branch string
	rules        rules // without ignore

	headFrom, indexFrom, configFrom witness
	globalExcludes                  string
}

// A witness notices that files have changed.
type witness struct{ stamps []stamp }

// stale must be called before the files are read.
func (w *witness) stale(paths ...string) bool {
	now, last := time.Now(), w.stamps
	w.stamps = make([]stamp, len(paths))
	for i, path := range paths {
		var st unix.Stat_t
		if unix.Stat(path, &st) != nil {
			continue
		}
		if w.stamps[i] = stampOf(&st); w.stamps[i].racy(now) {
			w.stamps = nil
			return true
		}
	}
	return !slices.Equal(last, w.stamps)
}

func (r *repository) refresh(s *Store, top string) error {
	r.own, r.common = gitDirs(top)
	var wg sync.WaitGroup
	var indexErr, configErr error
	if r.indexFrom.stale(filepath.Join(r.own, "index"), filepath.Join(r.common, "config")) {
		wg.Go(func() { indexErr = r.readIndex(s, top) })
	}
	if r.configFrom.stale(filepath.Join(r.common, "config")) {
		configErr = r.readConfig(top)
	}
	headErr := r.readHead(top)
	wg.Wait()

	// A copy's info/exclude already starts with the global patterns.
	global := strings.TrimPrefix(smallFile(r.globalExcludes), byteOrderMark) + "\n"
	local := strings.TrimPrefix(smallFile(filepath.Join(r.common, "info", "exclude")), byteOrderMark)
	var err error
	r.rules.excludes.id, err = s.put([]byte(global + strings.TrimPrefix(local, global)))
	if err = cmp.Or(indexErr, configErr, headErr, err); err != nil {
		*r = repository{}
	}
	return err
}

// ask runs git on this repository only, even if a broken .git would send it to one above.
func (r *repository) ask(top string, args ...string) (string, error) {
	out, err := run(top, nil, append([]string{"--git-dir=" + r.own, "--work-tree=" + top}, args...)...)
	if declined(err) {
		return "", nil
	}
	return out, err
}

// mayConfigureIgnoring is false where no config has a word on it, so git need not be started.
func mayConfigureIgnoring(configs ...string) bool {
	for _, path := range configs {
		text := strings.ToLower(smallFile(path))
		if strings.Contains(text, "excludesfile") || strings.Contains(text, "ignorecase") ||
			strings.Contains(text, "[include") {
			return true
		}
	}
	return os.Getenv("GIT_CONFIG_COUNT") != "" || os.Getenv("GIT_CONFIG_PARAMETERS") != ""
}

func (r *repository) readConfig(top string) (err error) {
	home := os.Getenv("HOME")
	xdg := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), home+"/.config") + "/git/"
	var out string
	if mayConfigureIgnoring(
		r.common+"/config",
		r.own+"/config.worktree",
		home+"/.gitconfig",
		xdg+"config",
		"/etc/gitconfig",
		os.Getenv("GIT_CONFIG_GLOBAL"),
		os.Getenv("GIT_CONFIG_SYSTEM"),
	) {
		out, err = r.ask(top, "config", "-z", "--type=bool-or-str", "--get-regexp", `^core\.(excludesfile|ignorecase)$`)
	}
	r.globalExcludes = xdg + "ignore"
	r.rules.excludes.mode = exactCase
	for pair := range strings.SplitSeq(out, "\x00") {
		switch key, value, _ := strings.Cut(pair, "\n"); {
		case key == "core.excludesfile" && strings.HasPrefix(value, "~/"):
			r.globalExcludes = home + value[1:]
		case key == "core.excludesfile":
			r.globalExcludes = resolve(top, value)
		case key == "core.ignorecase" && value == "true":
			r.rules.excludes.mode = foldCase
		case key == "core.ignorecase":
			r.rules.excludes.mode = exactCase
		}
	}
	return err
}

func (r *repository) readHead(top string) (err error) {
	head := strings.TrimSpace(smallFile(filepath.Join(r.own, "HEAD")))
	branch, symbolic := strings.CutPrefix(head, "ref: ")
	if symbolic {
		head = strings.TrimSpace(smallFile(filepath.Join(r.common, branch)))
	} else {
		branch = ""
	}
	if head != "" && parseSum(head).String() == head {
		r.head, r.branch, r.headFrom = head, branch, witness{}
		return nil
	}
	// The branch is unborn, packed or in a reftable.
	if !r.headFrom.stale(
		r.own+"/HEAD", r.common+"/packed-refs", r.common+"/reftable/tables.list", r.own+"/reftable/tables.list",
	) {
		return nil
	}
	if r.branch = branch; branch == "refs/heads/.invalid" {
		if r.branch, err = r.ask(top, "symbolic-ref", "-q", "HEAD"); err != nil {
			return err
		}
	}
	r.head, err = r.ask(top, "rev-parse", "-q", "--verify", "HEAD")
	return err
}
