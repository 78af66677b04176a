package web

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/vernier-loops/vernier/eval"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
	"github.com/vernier-loops/vernier/skills"
)

// runsPerVersion bounds the runs that a skill's page lists for each version.
const runsPerVersion = 100

// skillRoutes answer for the inventory and for a skill's page.
type skillRoutes struct {
	*Server
	// pinned has the result of digestsOf, by a skill's folder and its own digest.
	pinned sync.Map
}

func (s *Server) addSkillRoutes(mux *http.ServeMux) {
	routes := &skillRoutes{Server: s}
	mux.Handle("GET /api/skills", endpoint(routes.list))
	mux.Handle("GET /api/skill", routes.ofSkill(routes.show))
	mux.Handle("GET /api/skill/file", routes.ofSkill(showSkillFile))
	mux.Handle("GET /api/skill/diff", routes.ofSkill(showSkillDiff))
}

func (s *Server) inventory() ([]*skills.Skill, []string, error) {
	c, err := s.options.Reload()
	if err != nil {
		return nil, nil, err
	}
	return c.Project.Library().All()
}

func (s *skillRoutes) list(*http.Request) (any, error) {
	all, warnings, err := s.inventory()
	return struct {
		Skills   []*skills.Skill `json:"skills"`
		Warnings []string        `json:"warnings"`
	}{all, warnings}, err
}

// namesakes are the skills of the inventory that share a name. The first of them wins.
type namesakes []*skills.Skill

// ownerOf returns the one that a run had, or nil if there is none. A project can move, so the tier
// stands in for a folder that is gone. A copy that was given by its path counts with the winner.
func (all namesakes) ownerOf(had journal.Skill) *skills.Skill {
	if len(all) == 0 {
		return nil
	}
	i := slices.IndexFunc(all, func(s *skills.Skill) bool { return s.Dir == had.Dir })
	if i < 0 {
		i = slices.IndexFunc(all, func(s *skills.Skill) bool { return s.Origin == had.Origin })
	}
	return all[max(i, 0)]
}

// foundSkill is the skill that a request means.
type foundSkill struct {
	server *Server
	name   string
	// skill is nil for one that runs have had, and that the inventory lacks.
	skill     *skills.Skill
	namesakes namesakes
	versions  []*history.SkillVersion
}

func (s *skillRoutes) ofSkill(answer func(*foundSkill, *http.Request) (any, error)) endpoint {
	return func(r *http.Request) (any, error) {
		query := r.URL.Query()
		f, err := s.find(query.Get("dir"), query.Get("name"), query.Get("version"))
		if err != nil {
			return nil, err
		}
		return answer(f, r)
	}
}

// find returns the skill in dir or, failing that, the one of that name which has had the version.
func (s *skillRoutes) find(dir, name, digest string) (*foundSkill, error) {
	all, _, err := s.inventory()
	if err != nil {
		return nil, err
	}
	f, root := &foundSkill{server: s.Server, name: name}, s.project.Root()
	if i := slices.IndexFunc(all, func(skill *skills.Skill) bool { return skill.Dir == dir }); i >= 0 {
		f.skill, f.name = all[i], all[i].Name
	}
	f.namesakes = slices.DeleteFunc(all, func(skill *skills.Skill) bool { return skill.Name != f.name })
	if f.skill == nil {
		hasIt := func(had journal.Skill) bool { return had.Name == name && had.Digest == digest }
		versions, err := history.SkillVersions(root, hasIt)
		if err != nil {
			return nil, err
		}
		var had journal.Skill
		if len(versions) > 0 {
			had = versions[0].Skill
		}
		f.skill = f.namesakes.ownerOf(had)
	}
	f.versions, err = history.SkillVersions(root, func(had journal.Skill) bool {
		return had.Name == f.name && f.namesakes.ownerOf(had) == f.skill
	})
	if err == nil && f.skill == nil && len(f.versions) == 0 {
		err = notFound(fmt.Errorf("no skill of the inventory is in %q", dir))
		if name != "" {
			err = notFound(fmt.Errorf("the inventory has no skill %q, and no run that is left has had one", name))
		}
	}
	return f, err
}

// skillView is what takes too long to find for every skill of the inventory.
type skillView struct {
	Name string `json:"name"`
	// Skill is nil if the inventory lacks it, and Others are those that share its name.
	Skill    *skills.Skill    `json:"skill"`
	Others   []*skills.Skill  `json:"others"`
	Digest   string           `json:"digest,omitempty"`
	Files    []string         `json:"files"`
	Tools    []string         `json:"tools"`
	Advice   []string         `json:"advice"`
	Findings []skills.Finding `json:"findings"`
	// Versions are those that runs have had, the oldest first. History has those of trials too, the last used first.
	Versions []history.SkillStats `json:"versions"`
	History  []versionView        `json:"history"`
	Note     string               `json:"note"`

	Evals    []*eval.Report            `json:"evals"`
	Searches []*eval.ImprovementReport `json:"searches"`
}

type versionView struct {
	Digest string `json:"digest"`
	// Current says that the skill's files would give this version now.
	Current bool `json:"current"`
	// Elsewhere is the path that it was first given by, if that is not the skill's own.
	// FirstEval is the eval or the search that did so, if one did.
	FirstEval string              `json:"firstEval,omitempty"`
	Elsewhere string              `json:"elsewhere,omitempty"`
	Stats     *history.SkillStats `json:"stats"`
	LastUsed  time.Time           `json:"lastUsed"`
	// Runs are the newest that are no trials. Trials counts the others.
	Runs   []history.Run `json:"runs"`
	Trials int           `json:"trials"`
}

func (s *skillRoutes) show(f *foundSkill, _ *http.Request) (any, error) {
	v := &skillView{
		Name: f.name, Skill: f.skill, Note: history.ObservationNote,
		Others:   slices.DeleteFunc(slices.Clone(f.namesakes), func(s *skills.Skill) bool { return s == f.skill }),
		Versions: []history.SkillStats{}, History: []versionView{},
	}
	var current []string
	if f.skill != nil {
		v.Findings = f.skill.Lint()
		if err := v.addFiles(f.skill); err != nil {
			return nil, err
		}
		current = s.digestsOf(f.skill, v.Digest)
	}
	tried := map[string]bool{}
	for _, version := range f.versions {
		shown := versionView{
			Digest: version.Skill.Digest, Current: slices.Contains(current, version.Skill.Digest),
			Stats: version.Stats, LastUsed: version.Runs[0].StartedAt, Runs: []history.Run{},
		}
		if f.skill == nil || version.Skill.Origin == "path" && version.Skill.Dir != f.skill.Dir {
			shown.Elsewhere, shown.FirstEval = version.Skill.Dir, version.Runs[len(version.Runs)-1].EvalID
		}
		for _, run := range version.Runs {
			if run.EvalID != "" {
				tried[run.EvalID] = true
				shown.Trials++
			} else if len(shown.Runs) < runsPerVersion {
				shown.Runs = append(shown.Runs, run)
			}
		}
		v.History = append(v.History, shown)
		if version.Stats != nil {
			v.Versions = append(v.Versions, *version.Stats)
		}
	}
	slices.SortFunc(v.Versions, func(a, b history.SkillStats) int {
		return cmp.Or(a.FirstSeen.Compare(b.FirstSeen), cmp.Compare(a.Digest, b.Digest))
	})
	return v, s.addEvals(v, tried)
}

func (v *skillView) addFiles(skill *skills.Skill) (err error) {
	if !skill.OK {
		return nil
	}
	// What is wrong with its tools is among the findings.
	tools, _ := skill.Tools()
	for _, tool := range tools {
		v.Tools = append(v.Tools, tool.Name)
	}
	v.Advice = skill.Advice([]string{skill.Name})
	if v.Files, err = skill.Files(); err != nil {
		return err
	}
	v.Digest, err = skills.Digest(skill.Dir)
	return err
}

// digestsOf returns the digests that a skill's files go by: their own, that of a run's copy, which
// may gain files of its plugin, and that of a trial's copy, which lacks the skill's evals.
func (s *skillRoutes) digestsOf(skill *skills.Skill, own string) []string {
	key := skill.Dir + "\x00" + own
	if known, ok := s.pinned.Load(key); ok {
		return known.([]string)
	}
	digests := []string{own}
	scratch, err := os.MkdirTemp("", "vernier-skill-")
	if err != nil {
		return digests
	}
	defer os.RemoveAll(scratch)
	for i, copied := range []*skills.Skill{skill, skill.Without("evals")} {
		// A skill that cannot be copied cannot be run either.
		if digest, err := copied.Copy(filepath.Join(scratch, strconv.Itoa(i))); err == nil {
			digests = append(digests, digest)
		}
	}
	s.pinned.Store(key, digests)
	return digests
}

// addEvals adds the evals and searches whose trials had the skill. Where no other has its name, the name is enough.
func (s *skillRoutes) addEvals(v *skillView, tried map[string]bool) error {
	evals, evalsErr := eval.List(s.project)
	searches, searchesErr := eval.ListImprovements(s.project)
	v.Evals = slices.DeleteFunc(evals, func(r *eval.Report) bool {
		named := slices.ContainsFunc(r.Variants, func(variant eval.VariantResult) bool {
			return slices.ContainsFunc(variant.Skills, func(had eval.Skill) bool { return had.Name == v.Name })
		})
		return !tried[r.EvalID] && (!named || len(v.Others) > 0)
	})
	v.Searches = slices.DeleteFunc(searches, func(r *eval.ImprovementReport) bool {
		return r.Skill != v.Name || !tried[r.ID] && len(v.Others) > 0
	})
	return cmp.Or(evalsErr, searchesErr)
}
