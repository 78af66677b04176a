package web

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
)

const runsPerPage = 100

type runList struct {
	Runs []history.Run `json:"runs"`
	// Matched counts the runs on all pages, and From those before this one.
	Matched int `json:"matched"`
	From    int `json:"from"`
	PerPage int `json:"perPage"`
	// Statuses counts the runs that the other filters leave.
	Statuses map[journal.Status]int `json:"statuses"`
	// Needs counts those of them that wait for a person, which a running one can too.
	Needs int      `json:"needs"`
	Loops []string `json:"loops"`
}

func (s *Server) listRuns(r *http.Request) (any, error) {
	query := r.URL.Query()
	runs, err := history.List(s.project.Root(), history.Filter{Trials: query.Get("trials") != ""})
	if err != nil {
		return nil, err
	}
	list, loops := &runList{PerPage: runsPerPage, Statuses: map[journal.Status]int{}}, map[string]bool{}
	loop, status := query.Get("loop"), journal.Status(query.Get("status"))
	words := strings.Fields(strings.ToLower(query.Get("q")))
	runs = slices.DeleteFunc(runs, func(run history.Run) bool {
		loops[run.LoopID] = true
		if loop != "" && run.LoopID != loop || !s.search.matches(run, words) {
			return true
		}
		list.Statuses[run.Status]++
		if needsPerson(run) {
			list.Needs++
		} else if query.Get("needs") != "" {
			return true
		}
		return status != "" && run.Status != status
	})
	delete(loops, "")
	list.Loops, list.Matched = append([]string{}, slices.Sorted(maps.Keys(loops))...), len(runs)
	list.From = min(number(r, "from"), max(len(runs)-1, 0)/runsPerPage*runsPerPage)
	list.Runs = append([]history.Run{}, runs[list.From:min(list.From+runsPerPage, len(runs))]...)
	return list, nil
}

// needsPerson reports whether a run waits for an answer. One of the Node.js tool can take none.
func needsPerson(run history.Run) bool {
	return !run.Legacy && (run.Needs != "" || run.Status == journal.NeedsHuman)
}

func (s *Server) countNeeds(*http.Request) (any, error) {
	runs, err := history.List(s.project.Root(), history.Filter{})
	count := 0
	for _, run := range runs {
		if needsPerson(run) {
			count++
		}
	}
	return map[string]int{"runs": count}, err
}
