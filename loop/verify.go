package loop

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
	"github.com/vernier-loops/vernier/skills"
)

// Verification is the result of checking a stored run.
type Verification struct {
	RunID string `json:"runId"`
	OK    bool   `json:"ok"`
	// Records and Skills count what was checked, and Sum is the end of the chain.
	Records  int      `json:"records"`
	Skills   int      `json:"skills"`
	Sum      string   `json:"sum"`
	Problems []string `json:"problems"`
}

// Verify checks a run's chain of records, that they follow from its pinned loop,
// that its evidence is there, and every copy of its skills. It repairs nothing.
func (p *Project) Verify(ref string) (*Verification, error) {
	dir, err := history.Find(p.Root(), ref)
	if err != nil {
		return nil, err
	}
	r := p.newRun(dir)
	records, err := journal.Read(runfolder.Folder(dir).Journal())
	problems := []error{err}
	if err == nil || len(records) > 0 {
		problems = append(problems, r.refold(records))
	}
	v := &Verification{RunID: r.ID(), Records: len(records), Skills: len(r.pins.placed), Problems: []string{}}
	for _, record := range records {
		v.Sum = record.Sum
		if record.Result == nil {
			continue
		}
		for _, e := range record.Result.Evidence {
			_, err := os.Stat(filepath.Join(dir, e.Path))
			if filepath.IsLocal(e.Path) && errors.Is(err, os.ErrNotExist) {
				problems = append(problems, fmt.Errorf("%s, the %s of %s, is missing", e.Path, e.Role, record.Address))
			}
		}
	}
	problems = append(problems, r.pins.verify()...)
	if r.state != nil {
		for _, id := range slices.Sorted(maps.Keys(r.state.Settings)) {
			problems = append(problems, checkSettings(dir, id, r.state.Settings[id]))
		}
	}
	for _, err := range problems {
		if err != nil {
			v.Problems = append(v.Problems, err.Error())
		}
	}
	v.OK = len(v.Problems) == 0
	return v, nil
}

func (p *pins) verify() (problems []error) {
	digests := map[string][]string{}
	copies := slices.Sorted(maps.Keys(p.placed))
	for _, path := range copies {
		pin := p.placed[path]
		digests[pin.Name] = append(digests[pin.Name], pin.Digest)
		problems = append(problems, p.check(pin))
	}
	plugins, _ := os.ReadDir(filepath.Join(p.dir, "skills-plugin"))
	for _, plugin := range plugins {
		folder := filepath.Join("skills-plugin", plugin.Name(), "skills")
		inside, _ := os.ReadDir(filepath.Join(p.dir, folder))
		for _, skill := range inside {
			copies = append(copies, filepath.Join(folder, skill.Name()))
		}
	}
	for _, path := range copies {
		want := digests[filepath.Base(path)]
		if pin, ok := p.placed[path]; ok {
			want = []string{pin.Digest}
		}
		if digest, err := skills.Digest(filepath.Join(p.dir, path)); err != nil || !slices.Contains(want, digest) {
			problems = append(problems, fmt.Errorf("the snapshot %s is not what the run pinned", path))
		}
	}
	return problems
}
