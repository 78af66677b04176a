package worktree

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/loop/internal/patch"
)

// Carry puts the commits that a branch made in its own tree on the HEAD of the tree at Top, which vernier made.
// It changes no file there: the merge of the files is done apart from it.
type Carry struct {
	Top string
	// Tip is the branch's last commit, and Base the one that it began from. Top's repository has both.
	Tip, Base string
	// Found is Top's HEAD as the merge first found it.
	Found string
}

// A commit is one of the branch's, as `git log` describes it.
type commit struct {
	id      string
	parents []string
	// author has the name, the email and the date. With the message, it tells a commit from others after it has moved.
	author  [3]string
	message string
}

func (c commit) same(other commit) bool {
	return c.author == other.author && c.message == other.message
}

// commits lists a line of first parents, oldest first.
func (s *script) commits(tip string, excluded ...string) (list []commit) {
	args := []string{
		"log", "-z", "--reverse", "--first-parent", "--ignore-missing", "--no-show-signature", "--no-notes",
		"--encoding=UTF-8", "--date=raw", "--format=%H%n%P%n%an%n%ae%n%ad%n%B", tip, "--not",
	}
	args = slices.Concat(args, strings.Fields(strings.Join(excluded, " ")), []string{"--"})
	for _, entry := range git.Lines(s.git(args...)) {
		f := strings.SplitN(entry, "\n", 6)
		list = append(list, commit{id: f[0], parents: strings.Fields(f[1]), author: [3]string(f[2:5]), message: f[5]})
	}
	return list
}

// Finished returns the commits that a Do has put on HEAD before it was cut short, if it came that far.
func (c Carry) Finished() ([]string, error) {
	s := &script{dir: c.Top}
	wanted, made := s.commits(c.Tip, c.Base, c.Found), s.commits("HEAD", c.Found)
	if len(wanted) == 0 || len(made) < len(wanted) || !slices.EqualFunc(wanted, made[:len(wanted)], commit.same) {
		return nil, s.err
	}
	var ids []string
	for _, one := range made[:len(wanted)] {
		ids = append(ids, one.id)
	}
	return ids, s.err
}

// Do returns the commits as they are on HEAD, oldest first. Those that follow on HEAD as they are keep their ids.
// HEAD moves last, and in one step, so Do can be repeated unless it is Finished.
func (c Carry) Do() (ids []string, err error) {
	own, common := git.Dirs(c.Top)
	s := &script{dir: c.Top}
	head := s.git("rev-list", "--ignore-missing", "-1", "HEAD", "--")
	locked := []string{filepath.Join(own, "index"), filepath.Join(own, "HEAD")}
	if branch := s.git("branch", "--show-current"); branch != "" {
		locked = append(locked, filepath.Join(common, "refs", "heads", branch))
	}
	if err := removeStaleLocks(locked...); err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "vernier-index-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()

	p := &picker{script: s, index: "GIT_INDEX_FILE=" + filepath.Join(scratch, "index"), behind: map[string]entry{}}
	tip := head
	for _, one := range s.commits(c.Tip, c.Base, head) {
		if firstOf(one.parents) == tip {
			tip = one.id
		} else {
			tip = p.pick(one, tip)
		}
		ids = append(ids, tip)
	}
	if tip == head {
		return nil, s.err
	}
	var entries strings.Builder
	for _, changed := range s.changes(head, tip) {
		entries.WriteString(changed.to.line(changed.path))
	}
	s.feed(entries.String(), "update-index", "-z", "--index-info")
	s.git("update-ref", "-m", "vernier: the commits of a branch", "HEAD", tip, head)
	// Without their files' times, git takes the entries for changed. It fails for those that are.
	_, _ = git.Run(c.Top, nil, "update-index", "-q", "--ignore-submodules", "--refresh")
	return ids, s.err
}

// firstOf returns the first parent, or "" if there is none.
func firstOf(parents []string) string {
	if len(parents) == 0 {
		return ""
	}
	return parents[0]
}

// An entry is a file of a commit. Its mode is all zeros if the commit has no such file.
type entry struct{ mode, blob string }

func (e entry) isFile() bool { return strings.HasPrefix(e.mode, "100") }

// line is the entry as `git update-index --index-info` takes it.
func (e entry) line(path string) string { return fmt.Sprintf("%s %s\t%s\x00", e.mode, e.blob, path) }

type change struct {
	path     string
	from, to entry
}

// changes compares two commits. An empty one has no files.
func (s *script) changes(from, to string) (list []change) {
	commits := []string{from, to}
	for i := range commits {
		if commits[i] == "" {
			commits[i] = s.git("hash-object", "-t", "tree", "--stdin")
		}
	}
	args := []string{"diff-tree", "-r", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none"}
	// Each change is ":MODE MODE OLD NEW KIND", and then its path.
	for lines := git.Lines(s.git(append(args, commits...)...)); len(lines) >= 2; lines = lines[2:] {
		f := strings.Fields(lines[0][1:])
		list = append(list, change{path: lines[1], from: entry{f[0], f[2]}, to: entry{f[1], f[3]}})
	}
	return list
}

// A picker makes commits again on another parent, in an index of its own.
type picker struct {
	*script
	index string
	// behind has, for each path whose change could not be made, the version that the change began from.
	behind map[string]entry
}

// pick returns a commit like c whose parent is onto. The branch as a whole has merged, but one of its commits
// can still conflict by itself. That part of it then goes with the next commit that changes the file.
func (p *picker) pick(c commit, onto string) string {
	parent := firstOf(c.parents)
	ours := map[string]entry{}
	for _, changed := range p.changes(parent, onto) {
		ours[changed.path] = changed.to
	}
	var entries strings.Builder
	for _, theirs := range p.changes(parent, c.id) {
		result, merged := theirs.to, true
		base, isBehind := p.behind[theirs.path]
		if !isBehind {
			base = theirs.from
		}
		if our, differs := ours[theirs.path]; differs {
			result, merged = p.merge(base, our, theirs.to)
		}
		if !merged {
			p.behind[theirs.path] = base
			continue
		}
		delete(p.behind, theirs.path)
		entries.WriteString(result.line(theirs.path))
	}
	inIndex := []string{p.index}
	args := []string{"commit-tree"}
	if onto != "" {
		p.with(inIndex, "", "-c", "core.splitIndex=false", "read-tree", "--no-sparse-checkout", onto)
		args = append(args, "-p", onto)
	}
	p.with(inIndex, entries.String(), "update-index", "--no-split-index", "-z", "--index-info")
	for _, other := range c.parents[min(1, len(c.parents)):] {
		args = append(args, "-p", other)
	}
	if p.isSigned(c.id) {
		args = append(args, "--gpg-sign")
	}
	args = append(args, p.with(inIndex, "", "write-tree"))
	author := []string{
		"GIT_AUTHOR_NAME=" + c.author[0], "GIT_AUTHOR_EMAIL=" + c.author[1], "GIT_AUTHOR_DATE=@" + c.author[2],
	}
	return p.with(author, c.message, append(p.identity(), args...)...)
}

func (p *picker) isSigned(id string) bool {
	header, _, _ := strings.Cut(p.git("cat-file", "commit", id), "\n\n")
	return strings.Contains(header, "\ngpgsig")
}

// merge joins two versions of a file by line, as the merge of the trees does.
func (p *picker) merge(base, ours, theirs entry) (result entry, ok bool) {
	switch {
	case ours == base || ours == theirs:
		return theirs, true
	case theirs == base:
		return ours, true
	case !base.isFile() || !ours.isFile() || !theirs.isFile():
		return entry{}, false
	}
	result = ours
	if ours.mode == base.mode {
		result.mode = theirs.mode
	}
	switch base.blob {
	case theirs.blob:
		return result, true
	case ours.blob:
		result.blob = theirs.blob
		return result, true
	}
	var texts [3][]string
	for i, version := range []entry{base, ours, theirs} {
		// In this form, the line end that is dropped from git's output is not the file's.
		_, text, _ := strings.Cut(p.feed(version.blob+"\n", "cat-file", "--batch"), "\n")
		if strings.Contains(text, "\x00") {
			return entry{}, false
		}
		texts[i] = slices.Collect(strings.Lines(text))
	}
	text, ok := patch.MergeLines(texts[0], texts[1], texts[2])
	if ok {
		result.blob = p.feed(text, "hash-object", "-w", "--no-filters", "--stdin")
	}
	return result, ok
}
