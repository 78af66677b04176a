package history

import (
	"slices"

	"github.com/vernier-loops/vernier/journal"
)

// SkillVersion is one version of a skill, and the runs that had it.
type SkillVersion struct {
	// Skill is as the oldest of those runs found it. It has no Snapshot.
	Skill journal.Skill
	// Stats leave out trials, and are nil if only trials had it.
	Stats *SkillStats
	// Runs are the newest first, with trials among them.
	Runs []Run
}

// SkillVersions returns the versions of one skill, the last used first. Skills in different
// folders may share a name, so isIt says whether a skill that a run had is the one that is meant.
func SkillVersions(root string, isIt func(journal.Skill) bool) ([]*SkillVersion, error) {
	entries, err := choose(root, Filter{Trials: true})
	if err != nil {
		return nil, err
	}
	var (
		versions        []*SkillVersion
		sums            table
		byDigest, names = map[string]*SkillVersion{}, interned{}
	)
	for _, e := range slices.DeleteFunc(entries, func(e *entry) bool { return e.problem != "" }) {
		e.eachCell(names, func(c *cell) {
			skill := journal.Skill{Name: c.name, Dir: c.dir, Origin: c.origin, Digest: c.detail}
			if !c.skill || !isIt(skill) {
				return
			}
			v := byDigest[skill.Digest]
			if v == nil {
				v = &SkillVersion{}
				versions, byDigest[skill.Digest] = append(versions, v), v
			}
			v.Skill = skill
			if len(v.Runs) == 0 || v.Runs[len(v.Runs)-1].RunID != e.id {
				v.Runs = append(v.Runs, e.run())
			}
			if !e.trial {
				sums.add(c.version(), e, c)
			}
		})
	}
	for _, s := range sums.order {
		byDigest[s.detail].Stats = new(s.skillStats(nil))
	}
	return versions, nil
}

// version is the group of a skill's bytes, wherever they were found.
func (g group) version() group { return group{skill: true, name: g.name, detail: g.detail} }

func (s *sum) skillStats(prices *Prices) SkillStats {
	return SkillStats{
		Name: s.name, Digest: s.detail, Loaded: int(s.loaded),
		FirstSeen: instant(s.oldest.startedAt), LastSeen: instant(s.newest.startedAt), Outcomes: s.outcomes(prices),
	}
}
