package eval

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	copier "github.com/otiai10/copy"

	"github.com/vernier-loops/vernier/eval/internal/author"
	"github.com/vernier-loops/vernier/eval/internal/edit"
	"github.com/vernier-loops/vernier/eval/internal/search"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/transcript"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// planAuthor makes a stage of the author's turn: one trial, whose tree is the version to edit.
func (m *Improvement) planAuthor(p *Plan, task search.Task) error {
	parent := task.Versions[0]
	text, err := m.brief(parent, task.Part).Text()
	if err != nil {
		return err
	}
	input, err := author.Input(text)
	if err != nil {
		return err
	}
	planned, err := m.project.PlanPinned(m.authorDir(), loop.Options{Input: input})
	if err != nil {
		return err
	}
	d := &p.design
	d.Kind, d.Trigger, d.Rounds = kindStep, "", 1
	d.Subject = "writing of " + search.Name(len(m.state.Search.Versions))
	d.Cases = []evalCase{{Tested: []string{author.Role}, Calls: Calls{Once: 1, Most: 1}}}
	d.Cells = []cell{{Variant: author.Role}}
	p.loops = append(p.loops, planned)
	p.origins = append(p.origins, func(into string) error {
		_, err := m.project.OriginOf(m.versionDir(parent), into, true)
		return err
	})
	return nil
}

// brief gathers a version's failed training trials, and the author's earlier edits.
func (m *Improvement) brief(version int, training search.Part) author.Brief {
	s := &m.state
	count := s.Search.Versions[version].Training.Count()
	b := author.Brief{
		Skill:   s.Skill,
		Trigger: s.Suite.Trigger != "",
		Failed:  count.Trials - count.Passed,
		Scored:  count.Trials,
	}
	outcomes := slices.Concat(m.stages...)
	for _, name := range training.Cases {
		i := slices.IndexFunc(outcomes, func(o Outcome) bool {
			return o.Case == name && o.Variant == search.Name(version) && o.Result == Failed
		})
		if i < 0 {
			continue
		}
		c := s.Suite.caseOf(outcomes[i].Trial)
		b.Failures = append(b.Failures, author.Failure{
			Case:   name,
			Why:    outcomes[i].Why,
			Run:    runfolder.Root(m.project.Root()).Run(outcomes[i].RunID),
			Tested: c.Tested,
			Judge:  c.Judge,
		})
	}
	// Where there are too many to show, each turn begins where the last one ended.
	if n := len(b.Failures); n > author.MostFailures {
		first := len(s.Edits) * author.MostFailures % n
		b.Failures = slices.Concat(b.Failures[first:], b.Failures[:first])[:author.MostFailures]
	}
	for _, c := range s.candidates() {
		fate := fmt.Sprintf("%s: %s", c.Fate, c.Why)
		b.Earlier = append(b.Earlier, author.Earlier{Name: search.Name(c.Number), Fate: fate, Patch: c.Patch})
	}
	return b
}

// takeEdit makes a candidate of what the author's run has changed.
func (m *Improvement) takeEdit(outcomes []Outcome) error {
	turn := outcomes[slices.IndexFunc(outcomes, func(o Outcome) bool { return o.Result.Scored() })]
	made := authored{RunID: turn.RunID}
	refused, err := m.makeVersion(turn, &made)
	if err != nil {
		return err
	}
	m.state.Edits = append(m.state.Edits, made)
	m.state.Search.Wrote(refused)
	return nil
}

// makeVersion stores the next candidate, or says why it is refused.
func (m *Improvement) makeVersion(turn Outcome, made *authored) (refused string, err error) {
	if turn.Result == Failed {
		return "the author failed: " + turn.Why, nil
	}
	records, err := journal.Read(runfolder.Root(m.project.Root()).Run(turn.RunID).Journal())
	if errors.Is(err, fs.ErrNotExist) {
		return "the author's run was pruned before its edit was read", nil
	} else if err != nil {
		return "", err
	}
	var changed []string
	var checkpoint string
	for _, r := range records {
		if r.Result != nil {
			made.Words = transcript.Brief(r.Result.Text)
		}
		if r.Effects != nil && len(r.Effects.Observation.Changed) > 0 {
			changed, checkpoint = append(changed, r.Effects.Observation.Changed...), r.Effects.After
		}
	}
	s := &m.state
	rules := edit.Rules{
		Dir:             m.versionDir(s.Search.Best),
		OneFile:         s.Place.OneFile,
		OnlyDescription: s.Suite.Trigger != "",
	}
	files, err := m.project.Files(turn.RunID)
	if err != nil {
		return "", err
	}
	read := func(name string) ([]byte, fs.FileMode, error) { return files(checkpoint, name) }
	e, refused, err := rules.Read(changed, read)
	made.Patch = e.Patch(edit.Place{})
	if refused != "" || err != nil {
		return refused, err
	}
	return m.storeVersion(rules, e, made)
}

// storeVersion makes an edit to a copy of its parent, and says if that copy gets no trials.
func (m *Improvement) storeVersion(rules edit.Rules, e edit.Edit, made *authored) (refused string, err error) {
	s := &m.state
	dir := m.versionDir(len(s.Search.Versions))
	if err := disk.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := copier.Copy(rules.Dir, dir, copier.Options{Sync: true}); err != nil {
		return "", err
	}
	if err := e.Apply(edit.Place{Path: dir}); err != nil {
		return "", err
	}
	if refused, err := rules.RefuseLint(dir); refused != "" || err != nil {
		return refused, err
	}
	names := e.Names()
	if parent := s.Search.Best; parent != search.Today {
		names = append(names, s.Edits[parent-1].Changed...)
	}
	whole, err := edit.Between(m.versionDir(search.Today), dir, names)
	if err != nil {
		return "", err
	}
	patch := whole.Patch(s.patchPlace())
	if patch == "" {
		return "it only goes back to today's skill", nil
	}
	if i := slices.IndexFunc(s.Edits, func(earlier authored) bool { return earlier.WholePatch == patch }); i >= 0 {
		return "it repeats " + search.Name(i+1), nil
	}
	made.Changed, made.WholePatch = whole.Names(), patch
	return "", nil
}

// patchPlace is where a patch says that the skill is: in the project if it lies there, and otherwise at the top.
func (s *improvementState) patchPlace() edit.Place {
	place := s.Place
	if filepath.IsAbs(place.Path) && place.OneFile {
		place.Path = filepath.Base(place.Path)
	} else if filepath.IsAbs(place.Path) {
		place.Path = ""
	}
	return place
}
