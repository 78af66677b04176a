package history

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/suggest"
)

// RefError says that a reference names no run, or several.
type RefError struct {
	Root, Ref string
	// Matches lists the runs that an ambiguous reference fits.
	Matches []string
	hint    string
}

func (e *RefError) Error() string {
	const shown = 5
	switch {
	case len(e.Matches) > shown:
		return fmt.Sprintf("%q fits %d runs, such as %s; give more of the id",
			e.Ref, len(e.Matches), strings.Join(e.Matches[len(e.Matches)-shown:], ", "))
	case len(e.Matches) > 0:
		return fmt.Sprintf("%q fits %d runs: %s; give more of the id",
			e.Ref, len(e.Matches), strings.Join(e.Matches, ", "))
	case e.Ref == last:
		return fmt.Sprintf("there are no runs in %s yet; `vernier run LOOP` starts one", runsIn(e.Root))
	}
	return fmt.Sprintf("there is no run %q in %s; %s",
		e.Ref, runsIn(e.Root), strings.TrimSpace(e.hint+" `vernier runs` lists them"))
}

const last = "last"

// Find returns the folder of a run, given its id, a unique prefix or suffix of
// it, or "last" for the newest that is no trial. Otherwise the error is a *RefError.
func Find(root, ref string) (runDir string, err error) {
	failure := &RefError{Root: root, Ref: ref}
	dir := func(id string) string { return filepath.Join(runsIn(root), id) }
	isRun := func(id string) bool { _, err := stampOf(dir(id)); return !absent(err) }
	switch {
	case ref == last:
		newest, err := choose(root, Filter{Limit: 1})
		if err != nil {
			return "", err
		} else if len(newest) == 0 {
			return "", failure
		}
		return dir(newest[0].id), nil
	case ref == "" || ref == "." || ref == ".." || strings.ContainsAny(ref, "/\x00"):
		return "", failure
	case len(ref) < 256 && isRun(ref):
		return dir(ref), nil
	}
	ids, err := folders(root)
	if err != nil {
		return "", err
	}
	for _, id := range ids {
		if (strings.HasPrefix(id, ref) || strings.HasSuffix(id, ref)) && isRun(id) {
			failure.Matches = append(failure.Matches, id)
		}
	}
	switch len(failure.Matches) {
	case 1:
		return dir(failure.Matches[0]), nil
	case 0:
		failure.hint = suggest.DidYouMean(ref,
			append(slices.DeleteFunc(ids, func(id string) bool { return id == ref }), last))
	}
	slices.Sort(failure.Matches)
	return "", failure
}
