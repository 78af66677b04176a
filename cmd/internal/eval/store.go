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
	"strings"

	"github.com/google/renameio/v2"

	"github.com/vernier-loops/vernier/internal/suggest"
	"github.com/vernier-loops/vernier/journal"
)

const reportFile = "report.json"

func folder(root, id string) string { return filepath.Join(root, "evals", id) }

// List returns the reports under a project's root, newest first and without
// their Trials. It leaves out one that cannot be read; ReadReport says why.
func List(root string) ([]*Report, error) {
	ids, err := evalIDs(root)
	reports := []*Report{}
	for _, id := range ids {
		if r, err := readReport(folder(root, id)); err == nil {
			r.Trials = []Outcome{}
			reports = append(reports, r)
		}
	}
	slices.SortFunc(reports, func(a, b *Report) int {
		return cmp.Or(b.StartedAt.Compare(a.StartedAt), strings.Compare(b.EvalID, a.EvalID))
	})
	return reports, err
}

// ReadReport returns an eval's report, given its id, a unique prefix or suffix
// of that, or "last". If there is no such eval, the error is an fs.ErrNotExist.
func ReadReport(root, ref string) (*Report, error) {
	dir, err := find(root, ref)
	if err != nil {
		return nil, err
	}
	return readReport(dir)
}

func readReport(dir string) (*Report, error) {
	// Asked first: a driver that leaves after this has written its status by then.
	_, held := journal.Holder(dir)
	r := &Report{}
	if err := readJSON(filepath.Join(dir, reportFile), r); err != nil {
		return nil, err
	}
	if r.Status == journal.Running && !held {
		r.Status, r.Summary = journal.Interrupted, "its driver died"
	}
	return r, nil
}

func evalIDs(root string) (ids []string, err error) {
	entries, err := os.ReadDir(folder(root, ""))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		if _, err := os.Stat(filepath.Join(folder(root, e.Name()), reportFile)); err == nil {
			ids = append(ids, e.Name())
		}
	}
	return ids, err
}

type notFound string

func (e notFound) Error() string { return string(e) }
func (notFound) Unwrap() error   { return fs.ErrNotExist }

func find(root, ref string) (dir string, err error) {
	if ref == "last" {
		reports, err := List(root)
		if len(reports) == 0 {
			return "", cmp.Or(err,
				error(notFound("there are no evals in "+folder(root, "")+" yet; `vernier eval RUN STEP` starts one")))
		}
		ref = reports[0].EvalID
	}
	ids, err := evalIDs(root)
	if err != nil || slices.Contains(ids, ref) {
		return folder(root, ref), err
	}
	matches := slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		return ref == "" || !strings.HasPrefix(id, ref) && !strings.HasSuffix(id, ref)
	})
	switch len(matches) {
	case 0:
		return "", notFound(
			fmt.Sprintf("there is no eval %q; %s",
				ref, strings.TrimSpace(suggest.DidYouMean(ref, ids)+" `vernier eval --list` lists them")),
		)
	case 1:
		return folder(root, matches[0]), nil
	}
	return "", fmt.Errorf("%q fits %d evals, such as %s and %s; give more of the id",
		ref, len(matches), matches[0], matches[1])
}

// readJSON reads one of an eval's files, each of which has a format.
func readJSON(path string, v any) error {
	raw, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var head struct{ Format int }
	if err = json.Unmarshal(raw, &head); err == nil && head.Format != Format {
		return fmt.Errorf("%s has format %d, and this vernier reads format %d", path, head.Format, Format)
	}
	if err = cmp.Or(err, json.Unmarshal(raw, v)); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

func writeJSON(path string, v any) error {
	raw, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, append(raw, '\n'), 0o600, renameio.WithTempDir(filepath.Dir(path)))
}
