package loop

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
	"github.com/vernier-loops/vernier/skills"
)

// pins are the fixed bytes of one run: its loop, the master copy of each
// skill, which no agent is shown, and the snapshots that agents see.
type pins struct {
	dir string
	// placed maps each snapshot's path to what it holds.
	placed map[string]journal.Skill
	// digests maps the sources copied so far, and trusted holds the masters known to be whole.
	digests map[string]string
	trusted map[string]bool
	// plugins maps each step to the skills of its first plugin.
	plugins map[string]string
}

func newPins(dir string) *pins {
	return &pins{
		dir:     dir,
		placed:  map[string]journal.Skill{},
		digests: map[string]string{},
		trusted: map[string]bool{},
		plugins: map[string]string{},
	}
}

func (p *pins) loopFile() string { return runfolder.Folder(p.dir).PinnedLoop() }

func (p *pins) master(pin journal.Skill) string {
	return runfolder.Folder(p.dir).PinnedSkill(pin.Digest, pin.Name)
}

func (p *pins) saveLoop(b spec.Bundle) error {
	raw, err := json.Marshal(b)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(p.loopFile()), 0o700); err != nil {
		return err
	}
	return os.WriteFile(p.loopFile(), raw, 0o400)
}

func readBundle(path string, pinned journal.Pinned) (b spec.Bundle, err error) {
	raw, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(raw, &b)
	}
	if err == nil && b.Digest() != pinned.Digest {
		err = errors.New("it no longer matches the digest in the journal")
	}
	if err != nil {
		return b, fmt.Errorf("the pinned loop %s is damaged: %w", path, err)
	}
	// The digest covers only the files. The language is the journal's, whose chain of sums covers it.
	b.Language = pinned.Language
	return b, nil
}

// note learns where recorded bindings have put their snapshots.
func (p *pins) note(bindings map[string]journal.Binding) {
	for id, b := range bindings {
		all := slices.Concat(b.Skills, b.Offered)
		for _, pin := range all {
			p.placed[pin.Snapshot] = pin
		}
		if _, known := p.plugins[id]; !known {
			p.plugins[id] = fingerprint(all)
		}
	}
}

// bindings copies the skills of a plan's agent steps, and returns what to record.
func (p *pins) bindings(steps []*Step) (map[string]journal.Binding, error) {
	bindings := map[string]journal.Binding{}
	for _, s := range steps {
		if s.Kind != spec.Agent {
			continue
		}
		all, err := p.copy(slices.Concat(s.Skills, s.Offered))
		if err != nil {
			return nil, fmt.Errorf("step %q: %w", s.StepID, err)
		}
		bindings[s.StepID] = journal.Binding{
			ExecutorID: s.Resolved, ExecutorBy: s.ExecutorBy,
			Skills: all[:len(s.Skills)], BoundBy: s.BoundBy, Offered: all[len(s.Skills):], OfferedBy: s.OfferedBy,
		}
	}
	return bindings, nil
}

// copy pins one step's skills, with their snapshots side by side in the first
// folder where none of their names is taken by other bytes.
func (p *pins) copy(list []BoundSkill) ([]journal.Skill, error) {
	all := make([]journal.Skill, len(list))
	for i, b := range list {
		all[i] = journal.Skill{Name: b.Name, Dir: b.Skill.Dir, Origin: b.Skill.Origin}
		if b.pinned != nil {
			all[i].Dir, all[i].Origin = b.pinned.Dir, b.pinned.Origin
		}
		var err error
		if all[i].Digest, err = p.saveMaster(b.Skill); err != nil {
			return nil, fmt.Errorf("skill %q: %w", b.Name, err)
		}
	}
	folder := runfolder.SnapshotsName(1)
	for n := 2; slices.ContainsFunc(all, func(pin journal.Skill) bool {
		taken, ok := p.placed[folder+"/"+pin.Name]
		return ok && taken.Digest != pin.Digest
	}); n++ {
		folder = runfolder.SnapshotsName(n)
	}
	for i := range all {
		all[i].Snapshot = folder + "/" + all[i].Name
		if _, ok := p.placed[all[i].Snapshot]; ok {
			continue
		}
		p.placed[all[i].Snapshot] = all[i]
		if _, err := p.restore(all[i], filepath.Join(p.dir, all[i].Snapshot)); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// saveMaster copies a source once, so that all steps get the same bytes even if it is being edited.
func (p *pins) saveMaster(skill *skills.Skill) (string, error) {
	source := skill.Dir + "\x00" + skill.Name
	if digest, ok := p.digests[source]; ok {
		return digest, nil
	}
	incoming := runfolder.Folder(p.dir).IncomingSkill()
	if err := disk.RemoveAll(incoming); err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(incoming), 0o700); err != nil {
		return "", err
	}
	digest, err := skill.Copy(incoming)
	if err != nil {
		return "", err
	}
	master := p.master(journal.Skill{Name: skill.Name, Digest: digest})
	if _, err := os.Stat(master); err == nil {
		p.digests[source] = digest
		return digest, disk.RemoveAll(incoming)
	}
	if err := os.MkdirAll(filepath.Dir(master), 0o700); err != nil {
		return "", err
	}
	if err := os.Rename(incoming, master); err != nil {
		return "", err
	}
	p.digests[source], p.trusted[master] = digest, true
	return digest, nil
}

// sync makes the loop and the masters durable. Snapshots can be made again from them.
func (p *pins) sync() error {
	return filepath.WalkDir(runfolder.Folder(p.dir).Pinned(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		return errors.Join(f.Sync(), f.Close())
	})
}

// check compares a master copy with the digest that the journal has for it.
func (p *pins) check(pin journal.Skill) error {
	digest, err := skills.Digest(p.master(pin))
	if err == nil && digest != pin.Digest {
		err = fmt.Errorf("its digest is %s, and the journal has %s", digest, pin.Digest)
	}
	if err != nil {
		return fmt.Errorf("the pinned copy of skill %q in %s is damaged: %w", pin.Name, p.master(pin), err)
	}
	return nil
}

func (p *pins) load(pin journal.Skill) (*skills.Skill, error) {
	if master := p.master(pin); !p.trusted[master] {
		if err := p.check(pin); err != nil {
			return nil, err
		}
		p.trusted[master] = true
	}
	return skills.Load(p.master(pin))
}

// restore makes dir hold the pinned bytes, and returns the files that it had to put back.
func (p *pins) restore(pin journal.Skill, dir string) ([]string, error) {
	if err := p.check(pin); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return nil, err
	}
	return skills.Restore(p.master(pin), dir)
}

// pluginDir is where a step's plugin with these skills lives. Other skills get another folder.
func (p *pins) pluginDir(in runfolder.Folder, stepID string, inside []journal.Skill) string {
	if sum := fingerprint(inside); sum != p.plugins[stepID] {
		stepID += "@" + sum
	}
	return in.Path("skills-plugin", stepID)
}

// tidyPlugin leaves a plugin nothing but its manifest and its skills' folders,
// as anything else, such as a hook, would act on the next attempt.
func tidyPlugin(dir string, inside []journal.Skill) error {
	keep := map[string][]string{".": {".claude-plugin", "skills"}, ".claude-plugin": {"plugin.json"}, "skills": nil}
	for _, pin := range inside {
		keep["skills"] = append(keep["skills"], pin.Name)
	}
	for _, folder := range slices.Sorted(maps.Keys(keep)) {
		path := filepath.Join(dir, folder)
		if err := os.MkdirAll(path, 0o700); err != nil {
			return err
		}
		entries, err := os.ReadDir(path)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if !slices.Contains(keep[folder], entry.Name()) || entry.Type()&fs.ModeSymlink != 0 {
				if err := disk.RemoveAll(filepath.Join(path, entry.Name())); err != nil {
					return err
				}
			}
		}
	}
	path := filepath.Join(dir, ".claude-plugin", "plugin.json")
	manifest := fmt.Sprintf("{\"name\":%q}\n", executor.PluginName)
	if now, err := os.ReadFile(path); err == nil && string(now) == manifest {
		return nil
	}
	if err := disk.RemoveAll(path); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(manifest), 0o400)
}

func fingerprint(list []journal.Skill) string {
	sum := sha256.New()
	for _, pin := range list {
		fmt.Fprintln(sum, pin.Name, pin.Digest)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:4])
}
