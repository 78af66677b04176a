package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/vernier-loops/vernier/eval"
	"github.com/vernier-loops/vernier/loop/history"
	"github.com/vernier-loops/vernier/skills"
)

// number reads a count from the query. Anything else is zero.
func number(r *http.Request, name string) int {
	n, _ := strconv.Atoi(r.URL.Query().Get(name))
	return max(n, 0)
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
