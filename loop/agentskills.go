package loop

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/serve"
	"github.com/vernier-loops/vernier/skills"
)

type skillCopy struct {
	pin                       journal.Skill
	dir                       string
	offered, native, embedded bool
	// earlier is the evidence from an earlier attempt, if the conversation still holds the skill.
	earlier string
}

// placeSkills chooses the delivery, and makes sure that every copy holds the pinned bytes.
func (a *agent) placeSkills(can executor.Capabilities) (delivery string, err error) {
	w, pins := a.work, a.driver.pins
	b := w.Binding
	if len(b.Skills)+len(b.Offered) == 0 {
		return "", nil
	}
	masters := make([]*skills.Skill, len(b.Skills))
	for i, pin := range b.Skills {
		if masters[i], err = pins.load(pin); err != nil {
			return "", err
		}
	}
	w.Started.Skills = &journal.Delivery{
		Resolved:  append([]journal.Skill{}, b.Skills...),
		BoundBy:   b.BoundBy,
		Offered:   b.Offered,
		OfferedBy: b.OfferedBy,
	}
	if len(b.Skills) > 0 {
		delivery = deliveryOf(can, masters, w.Embed)
		w.Started.Skills.Delivery = delivery
	}
	if len(b.Offered) > 0 {
		w.Started.Skills.OfferedVia = offerOf(can)
	}
	for i, pin := range slices.Concat(b.Skills, b.Offered) {
		c := skillCopy{pin: pin, dir: a.skillFolder().Path(pin.Snapshot), offered: i >= len(b.Skills)}
		c.embedded = !c.offered && delivery == stored.ViaPrompt
		c.native = can.NativeSkills && !c.embedded
		if a.from != nil {
			c.earlier = a.from.Evidence[pin.Name]
		}
		a.copies = append(a.copies, c)
	}
	if inside := a.inPlugin(); len(inside) > 0 {
		a.request.Plugin = pins.pluginDir(a.skillFolder(), w.StepID, inside)
	}
	for i, c := range a.copies {
		if c.native {
			a.copies[i].dir = filepath.Join(a.request.Plugin, "skills", c.pin.Name)
		}
	}
	_, err = a.restoreSkills()
	return delivery, err
}

// skillFolder returns the folder under which the attempt's copies of skills lie. A concurrent
// branch has its own, so that what one agent does to a skill neither reaches another nor is blamed on it.
func (a *agent) skillFolder() runfolder.Folder {
	run := runfolder.Folder(a.driver.dir)
	if a.work.Concurrent == "" {
		return run
	}
	return run.BranchSkills(a.work.Concurrent)
}

func (a *agent) inPlugin() (inside []journal.Skill) {
	for _, c := range a.copies {
		if c.native {
			inside = append(inside, c.pin)
		}
	}
	return inside
}

// restoreSkills returns the files of each copy that it had to put back.
func (a *agent) restoreSkills() (damage [][]string, err error) {
	if a.request.Plugin != "" {
		if err := tidyPlugin(a.request.Plugin, a.inPlugin()); err != nil {
			return nil, err
		}
	}
	for _, c := range a.copies {
		files, err := a.driver.pins.restore(c.pin, c.dir)
		if err != nil {
			return nil, err
		}
		damage = append(damage, files)
	}
	return damage, nil
}

// planServer sets up the skills server, if the step has a use for one.
func (a *agent) planServer(can executor.Capabilities, granted grants, loaded []*skills.Skill) error {
	server := &serve.Server{
		Skills:  loaded,
		Version: a.driver.project.Version,
		// A tool runs as the step itself would: in its folder, its sandbox and its time.
		RunTool: toolRunner(a.setting.supervisor, a.setting.command(nil)),
		OnEvent: a.onSkillEvent,
	}
	if len(granted.tools) > 0 {
		declared, err := toolNames(loaded)
		if err != nil {
			return err
		}
		for _, name := range granted.tools {
			if slices.Contains(declared, name.Text) {
				server.Tools = append(server.Tools, name.Text)
			}
		}
	}
	for _, c := range a.copies {
		if c.embedded || c.earlier != "" {
			server.Active = append(server.Active, c.pin.Name)
		}
	}
	if len(server.Tools) > 0 || len(a.work.Binding.Offered) > 0 && offerOf(can) == stored.ViaMCP {
		a.server = server
	}
	return nil
}

// onSkillEvent always reaches the driver, as the job cannot end before the server has stopped.
func (a *agent) onSkillEvent(e serve.Event) {
	a.driver.events <- func() error {
		if e.Event == stored.SkillActivated {
			a.served[e.Skill] = true
		}
		return a.driver.append(&journal.Record{Type: journal.TypeSkill, At: e.At.UTC(), Place: a.work.Place,
			SkillEvent: &journal.SkillEvent{Event: e.Event, Skill: e.Skill, Tool: e.Tool, Reason: e.Reason}})
	}
}

// concludeSkills verifies the copies, and adds to the result how each skill is known to have reached the model.
// reached says that the prompt did.
func (a *agent) concludeSkills(r *journal.Result, out executor.Result, reached bool) error {
	damage, err := a.restoreSkills()
	if err != nil {
		return err
	}
	if a.work.Concurrent != "" {
		// What cannot be removed now goes when the run is pruned.
		_ = disk.RemoveAll(string(a.skillFolder()))
	}
	for i, c := range a.copies {
		load := journal.SkillLoad{Name: c.pin.Name, Offered: c.offered, Damage: damage[i]}
		switch {
		case c.embedded && reached && c.earlier == "":
			load.Evidence = stored.LoadEmbedded
		case out.Loads[c.pin.Name] != "":
			load.Evidence = out.Loads[c.pin.Name]
		case a.served[c.pin.Name]:
			load.Evidence = stored.LoadServed
		case out.Kept != nil && out.Kept.Compacted:
			load.Earlier = c.earlier != ""
		default:
			load.Evidence, load.Earlier = c.earlier, c.earlier != ""
		}
		load.Evidence = cmp.Or(load.Evidence, stored.LoadNone)
		r.Skills = append(r.Skills, load)
	}
	return nil
}
