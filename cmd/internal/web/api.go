package web

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/eval"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
	"github.com/vernier-loops/vernier/skills"
)

const (
	runsPerPage = 100
	// maxText bounds a file or a diff in the page. A download has all of a file.
	maxText = 1 << 20
)

// number reads a count from the query. Anything else is zero.
func number(r *http.Request, name string) int {
	n, _ := strconv.Atoi(r.URL.Query().Get(name))
	return max(n, 0)
}

type runList struct {
	Runs []history.Run `json:"runs"`
	// Matched counts the runs on all pages, and From those before this one.
	Matched int `json:"matched"`
	From    int `json:"from"`
	PerPage int `json:"perPage"`
	// Statuses counts the runs that the other filters leave.
	Statuses map[journal.Status]int `json:"statuses"`
	Loops    []string               `json:"loops"`
}

func (s *Server) listRuns(r *http.Request) (any, error) {
	query := r.URL.Query()
	runs, err := history.List(s.options.Project.Root(), history.Filter{Trials: query.Get("trials") != ""})
	if err != nil {
		return nil, err
	}
	list, loops := &runList{PerPage: runsPerPage, Statuses: map[journal.Status]int{}}, map[string]bool{}
	loop, status := query.Get("loop"), journal.Status(query.Get("status"))
	words := strings.Fields(strings.ToLower(query.Get("q")))
	runs = slices.DeleteFunc(runs, func(run history.Run) bool {
		loops[run.LoopID] = true
		lacks := func(word string) bool {
			return !strings.Contains(strings.ToLower(run.RunID+" "+run.LastStep+" "+run.EvalID), word)
		}
		if loop != "" && run.LoopID != loop || slices.ContainsFunc(words, lacks) {
			return true
		}
		list.Statuses[run.Status]++
		return status != "" && run.Status != status
	})
	delete(loops, "")
	list.Loops, list.Matched = append([]string{}, slices.Sorted(maps.Keys(loops))...), len(runs)
	list.From = min(number(r, "from"), max(len(runs)-1, 0)/runsPerPage*runsPerPage)
	list.Runs = append([]history.Run{}, runs[list.From:min(list.From+runsPerPage, len(runs))]...)
	return list, nil
}

func (s *Server) showRun(f *followed, r *http.Request) (any, error) {
	v := f.view(number(r, "since"))
	v.Drive = s.drives.newsOf(f.id)
	return v, nil
}

func showRow(f *followed, r *http.Request) (any, error) { return f.row(r.URL.Query().Get("address")) }

func showDiff(f *followed, r *http.Request) (any, error) {
	return f.diff(r.URL.Query().Get("address"), maxText)
}

func showFile(f *followed, r *http.Request) (any, error) {
	return f.excerpt(r.URL.Query().Get("name"), maxText)
}

func showTranscript(f *followed, r *http.Request) (any, error) {
	from := int64(number(r, "from"))
	if r.URL.Query().Get("from") == "end" {
		from = -pageText
	}
	return readTranscript(f.dir, r.URL.Query().Get("name"), from)
}

// download gives a whole file, as bytes that no browser will render.
func (s *Server) download(w http.ResponseWriter, r *http.Request) {
	name := r.URL.Query().Get("name")
	dir, err := history.Find(s.options.Project.Root(), r.PathValue("run"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	file, size, err := openInRun(dir, name)
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	disposition := mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(name)})
	w.Header().Set("Content-Disposition", disposition)
	http.ServeContent(w, r, "", time.Time{}, io.NewSectionReader(file, 0, size))
}

func (s *Server) inventory() ([]*skills.Skill, []string, error) {
	project, err := s.options.Reload()
	if err != nil {
		return nil, nil, err
	}
	return project.Library().All()
}

func (s *Server) listSkills(*http.Request) (any, error) {
	all, warnings, err := s.inventory()
	return struct {
		Skills   []*skills.Skill `json:"skills"`
		Warnings []string        `json:"warnings"`
	}{all, warnings}, err
}

// skillView is what takes too long to find for every skill of the inventory.
type skillView struct {
	Digest   string               `json:"digest,omitempty"`
	Files    []string             `json:"files"`
	Tools    []string             `json:"tools"`
	Advice   []string             `json:"advice"`
	Versions []history.SkillStats `json:"versions"`
	Note     string               `json:"note"`
}

func (s *Server) showSkill(r *http.Request) (any, error) {
	all, _, err := s.inventory()
	if err != nil {
		return nil, err
	}
	dir := r.URL.Query().Get("dir")
	i := slices.IndexFunc(all, func(skill *skills.Skill) bool { return skill.Dir == dir })
	if i < 0 {
		return nil, notFound(fmt.Errorf("no skill of the inventory is in %q", dir))
	}
	skill := all[i]
	stats, err := history.Stats(s.options.Project.Root(), history.StatsOptions{By: history.BySkill})
	if err != nil {
		return nil, err
	}
	v := &skillView{
		Note:     stats.Note,
		Versions: slices.DeleteFunc(stats.Skills, func(s history.SkillStats) bool { return s.Name != skill.Name }),
	}
	if !skill.OK {
		return v, nil
	}
	tools, toolsErr := skill.Tools()
	for _, tool := range tools {
		v.Tools = append(v.Tools, tool.Name)
	}
	var filesErr error
	v.Advice = skill.Advice([]string{skill.Name})
	v.Files, filesErr = skill.Files()
	v.Digest, err = skills.Digest(skill.Dir)
	return v, cmp.Or(toolsErr, filesErr, err)
}

func (s *Server) listEvals(*http.Request) (any, error) { return eval.List(s.options.Project) }

func (s *Server) showEval(r *http.Request) (any, error) {
	return eval.ReadReport(s.options.Project, r.PathValue("eval"))
}
