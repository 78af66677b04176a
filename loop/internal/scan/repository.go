package scan

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/ignore"
)

// A repository remembers git's answers until the files that they came from change.
// One that git cannot read counts as having no commits and nothing tracked.
type repository struct {
	own, common  string
	head, branch string
	rules        checkpoint.Rules // without Ignore

	headFrom, indexFrom, configFrom changeDetector
	files                           git.Files
	globalExcludes                  string
}

// A changeDetector notices that files have changed.
type changeDetector struct{ stamps []Stamp }

// changed must be called before the files are read.
func (w *changeDetector) changed(now time.Time, paths ...string) bool {
	last := w.stamps
	w.stamps = make([]Stamp, len(paths))
	for i, path := range paths {
		var st unix.Stat_t
		if unix.Stat(path, &st) != nil {
			continue
		}
		w.stamps[i] = stampOf(&st)
		if w.stamps[i].racy(now) {
			w.stamps = nil
			return true
		}
	}
	return !slices.Equal(last, w.stamps)
}

func (r *repository) refresh(s *checkpoint.Store, top string) error {
	r.own, r.common = r.files.Dirs(top)
	var wg sync.WaitGroup
	var indexErr, configErr error
	if r.indexFrom.changed(time.Now(), filepath.Join(r.own, "index"), filepath.Join(r.common, "config")) {
		wg.Go(func() { indexErr = r.readIndex(s, top) })
	}
	if r.configFrom.changed(time.Now(), filepath.Join(r.common, "config")) {
		configErr = r.readConfig(top)
	}
	headErr := r.readHead(top)
	wg.Wait()

	// A copy's info/exclude already starts with the global patterns.
	global := strings.TrimPrefix(r.files.Read(r.globalExcludes), ignore.ByteOrderMark) + "\n"
	local := strings.TrimPrefix(r.files.Read(filepath.Join(r.common, "info", "exclude")), ignore.ByteOrderMark)
	var err error
	r.rules.Excludes.ID, err = s.Put([]byte(global + strings.TrimPrefix(local, global)))
	if err = cmp.Or(r.files.Err, indexErr, configErr, headErr, err); err != nil {
		*r = repository{}
	}
	return err
}

// git runs git on this repository only, even if a broken .git would send it to one above.
func (r *repository) git(top string, args ...string) (string, error) {
	out, err := git.Run(top, nil, append([]string{"--git-dir=" + r.own, "--work-tree=" + top}, args...)...)
	if git.Declined(err) {
		return "", nil
	}
	return out, err
}

// mayConfigureIgnoring is false where no config has a word on it, so git need not be started.
func (r *repository) mayConfigureIgnoring(configs ...string) bool {
	for _, path := range configs {
		text := strings.ToLower(r.files.Read(path))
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
	configs := []string{
		r.common + "/config", r.own + "/config.worktree", home + "/.gitconfig", xdg + "config", "/etc/gitconfig",
		os.Getenv("GIT_CONFIG_GLOBAL"), os.Getenv("GIT_CONFIG_SYSTEM"),
	}
	if r.mayConfigureIgnoring(configs...) {
		out, err = r.git(top, "config", "-z", "--type=bool-or-str", "--get-regexp", `^core\.(excludesfile|ignorecase)$`)
	}
	r.globalExcludes = xdg + "ignore"
	r.rules.Excludes.Mode = checkpoint.ExactCase
	for pair := range strings.SplitSeq(out, "\x00") {
		switch key, value, _ := strings.Cut(pair, "\n"); {
		case key == "core.excludesfile" && strings.HasPrefix(value, "~/"):
			r.globalExcludes = home + value[1:]
		case key == "core.excludesfile":
			r.globalExcludes = git.Resolve(top, value)
		case key == "core.ignorecase" && value == "true":
			r.rules.Excludes.Mode = checkpoint.FoldCase
		case key == "core.ignorecase":
			r.rules.Excludes.Mode = checkpoint.ExactCase
		}
	}
	return err
}

func (r *repository) readHead(top string) (err error) {
	head := strings.TrimSpace(r.files.Read(filepath.Join(r.own, "HEAD")))
	branch, symbolic := strings.CutPrefix(head, "ref: ")
	if symbolic {
		head = strings.TrimSpace(r.files.Read(filepath.Join(r.common, branch)))
	} else {
		branch = ""
	}
	if head != "" && checkpoint.ParseSum(head).String() == head {
		r.head, r.branch, r.headFrom = head, branch, changeDetector{}
		return nil
	}
	// The branch is unborn, packed or in a reftable.
	const tables = "/reftable/tables.list"
	if !r.headFrom.changed(time.Now(), r.own+"/HEAD", r.common+"/packed-refs", r.common+tables, r.own+tables) {
		return nil
	}
	r.branch = branch
	if branch == "refs/heads/.invalid" {
		if r.branch, err = r.git(top, "symbolic-ref", "-q", "HEAD"); err != nil {
			return err
		}
	}
	r.head, err = r.git(top, "rev-parse", "-q", "--verify", "HEAD")
	return err
}
