package eval

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/suggest"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// folder returns an eval's folder, or with no id the one that holds them all.
func folder(project *loop.Project, id string) string {
	return filepath.Join(runfolder.Root(project.Root()).Evals(), id)
}

// The versions of the stored files. docs/formats.md says what each means.
const (
	designFormat = 2
	reportFormat = 1
	searchFormat = 1
)

// The files in an eval's folder.
const (
	designFile = "design.json"
	reportFile = "report.json"
)

func (e *Eval) originsDir() string { return filepath.Join(e.dir, cmp.Or(e.design.Origins, "origins")) }

func (e *Eval) originDir(n int) string { return filepath.Join(e.originsDir(), strconv.Itoa(n)) }

func (e *Eval) cellDir(n int) string { return filepath.Join(e.dir, "cells", strconv.Itoa(n)) }

// treesDir returns the folder for the copies in which trials run on this machine.
func (e *Eval) treesDir() (string, error) {
	root, err := e.project.MakeTreesRoot()
	return runfolder.Root(root).EvalTrees(e.design.EvalID), err
}

// registerDir holds an empty file for each of the eval's runs, named for its trial's index and its id.
func (e *Eval) registerDir() string { return filepath.Join(e.dir, "trials") }

func (e *Eval) saveDesign() error { return writeJSON(filepath.Join(e.dir, designFile), e.design) }

func (e *Eval) saveReport(r *Report) error { return writeJSON(filepath.Join(e.dir, reportFile), r) }

// List returns a project's reports, newest first and without
// their Trials. It leaves out one that cannot be read; ReadReport says why.
func List(project *loop.Project) ([]*Report, error) {
	read := func(dir string) (*Report, error) {
		r, err := readReport(dir)
		if err == nil {
			r.Trials = []Outcome{}
		}
		return r, err
	}
	return newestFirst(folder(project, ""), read, func(r *Report) time.Time { return r.StartedAt })
}

// newestFirst returns the reports that can be read among the folders in parent.
func newestFirst[R any](parent string, read func(dir string) (R, error), startedAt func(R) time.Time) ([]R, error) {
	ids, err := idsIn(parent)
	reports := []R{}
	for _, id := range slices.Backward(ids) {
		if r, err := read(filepath.Join(parent, id)); err == nil {
			reports = append(reports, r)
		}
	}
	slices.SortStableFunc(reports, func(a, b R) int { return startedAt(b).Compare(startedAt(a)) })
	return reports, err
}

// ReadReport returns an eval's report, given its id, a unique prefix or suffix
// of that, or "last". If there is no such eval, the error is an fs.ErrNotExist.
func ReadReport(project *loop.Project, ref string) (*Report, error) {
	dir, err := find(project, ref)
	if err != nil {
		return nil, err
	}
	return readReport(dir)
}

func readReport(dir string) (*Report, error) {
	r := &Report{}
	if err := readReportFile(dir, r, &r.Status, &r.Summary); err != nil {
		return nil, err
	}
	return r, nil
}

// readReportFile reads the report of an eval or a search, of which status and summary are fields.
// It corrects those if the report says running and no process holds the folder.
func readReportFile(dir string, report any, status *journal.Status, summary *string) error {
	// The lock is looked at first: a process that ends after this has written its status by then.
	_, held := journal.Holder(dir)
	if err := readJSON(filepath.Join(dir, reportFile), reportFormat, report); err != nil {
		return err
	}
	if *status == journal.Running && !held {
		*status, *summary = journal.Interrupted, "the vernier process that ran it ended unexpectedly"
	}
	return nil
}

// idsIn lists the folders in dir that have a report.
func idsIn(dir string) (ids []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		if _, err := os.Stat(filepath.Join(dir, e.Name(), reportFile)); err == nil && !runfolder.IsDeleted(e.Name()) {
			ids = append(ids, e.Name())
		}
	}
	return ids, err
}

type notFound string

func (e notFound) Error() string { return string(e) }
func (notFound) Unwrap() error   { return fs.ErrNotExist }

func find(project *loop.Project, ref string) (dir string, err error) {
	if ref == "last" {
		reports, err := List(project)
		if err != nil {
			return "", err
		}
		if len(reports) == 0 {
			const none = "there are no evals in %s yet; `vernier eval RUN STEP` starts one"
			return "", notFound(fmt.Sprintf(none, folder(project, "")))
		}
		ref = reports[0].EvalID
	}
	dir, err = pick(folder(project, ""), ref, "eval", "vernier eval --list")
	if errors.Is(err, fs.ErrNotExist) {
		if search, searchErr := findImprovement(project, ref); searchErr == nil {
			const isSearch = "%s is a search for a better skill, not an eval; " +
				"`vernier improve --resume` goes on with it"
			return "", notFound(fmt.Sprintf(isSearch, filepath.Base(search)))
		}
	}
	return dir, err
}

// pick returns the folder in parent that has ref as its id, or as a unique prefix or suffix of that.
func pick(parent, ref, noun, listCommand string) (dir string, err error) {
	ids, err := idsIn(parent)
	if err != nil || slices.Contains(ids, ref) {
		return filepath.Join(parent, ref), err
	}
	matches := slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		return ref == "" || !strings.HasPrefix(id, ref) && !strings.HasSuffix(id, ref)
	})
	switch len(matches) {
	case 0:
		hint := strings.TrimSpace(suggest.DidYouMean(ref, ids) + " `" + listCommand + "` lists them")
		return "", notFound(fmt.Sprintf("there is no %s %q; %s", noun, ref, hint))
	case 1:
		return filepath.Join(parent, matches[0]), nil
	}
	return "", fmt.Errorf("%q fits %d %ss, such as %s and %s; give more of the id",
		ref, len(matches), noun, matches[0], matches[1])
}

// readJSON reads a file of an eval or a search, in any format up to the newest.
func readJSON(path string, newest int, v any) error {
	raw, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var head struct{ Format int }
	if json.Unmarshal(raw, &head) == nil && (head.Format < 1 || head.Format > newest) {
		return fmt.Errorf("%s has format %d, and this vernier reads up to format %d", path, head.Format, newest)
	}
	if err := json.Unmarshal(raw, v); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

func writeJSON(path string, v any) error {
	raw, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	return disk.WriteFile(path, append(raw, '\n'), 0o600)
}
