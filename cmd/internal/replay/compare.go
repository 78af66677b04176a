package replay

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// compare holds a replay's path, skills and prompts to the recording's.
func (r *Recording) compare(now *Recording) *Replayed {
	var diff strings.Builder
	add := func(what, recorded, replayed string) {
		diff.WriteString(udiff.Unified("recorded "+what, "replayed "+what, recorded, replayed))
	}
	var ignored []*regexp.Regexp
	for _, pattern := range r.Ignore {
		ignored = append(ignored, regexp.MustCompile(pattern)) // Read has compiled it.
	}
	comparable := func(prompt text) string {
		s := string(prompt)
		for _, pattern := range ignored {
			s = pattern.ReplaceAllLiteralString(s, variesMark)
		}
		return strings.TrimSuffix(s, "\n") + "\n"
	}
	add("path", r.path(), now.path())
	recorded := newPlayer(r).entries
	for _, e := range now.Steps {
		if was := recorded[e.At]; was != nil {
			add("skills of "+e.At, was.skills(), e.skills())
			add("prompt of "+e.At, comparable(was.Prompt), comparable(e.Prompt))
		}
	}
	updated := *r
	updated.Format, updated.Steps, updated.Status = now.Format, now.Steps, now.Status
	for _, f := range now.Start {
		if !slices.ContainsFunc(r.Start, func(known file) bool { return known.Path == f.Path }) {
			updated.Start = append(slices.Clip(updated.Start), f)
		}
	}
	return &Replayed{Diff: diff.String(), Updated: &updated}
}

func (r *Recording) path() string {
	var b strings.Builder
	for _, e := range r.Steps {
		fmt.Fprintln(&b, strings.TrimSuffix(e.At+": "+string(e.Outcome), ": "))
	}
	fmt.Fprintf(&b, "the run is %s\n", r.Status)
	return b.String()
}

func (e *entry) skills() string {
	var b strings.Builder
	for _, name := range slices.Sorted(maps.Keys(e.Skills)) {
		fmt.Fprintln(&b, name, e.Skills[name])
	}
	for _, name := range slices.Sorted(maps.Keys(e.Offered)) {
		fmt.Fprintln(&b, name, e.Offered[name], "(offered)")
	}
	return b.String()
}

// causes returns the replay's own words for each failure that is new, as its journal is about to be deleted.
func (r *Recording) causes(result *loop.Result, p marks) (causes []string, err error) {
	records, err := journal.Read(result.Journal)
	recorded := newPlayer(r).entries
	for _, record := range records {
		d := record.Decision
		if d == nil || d.Cause == "" || outsideLoop(d.Cause) {
			continue
		}
		was := recorded[record.Address]
		if was == nil || !strings.Contains(string(was.Outcome), "("+string(d.Cause)+")") {
			causes = append(causes, string(p.hide(d.Summary)))
		}
	}
	return causes, err
}
