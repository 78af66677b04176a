package loop

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
	"github.com/vernier-loops/vernier/skills"
)

// BoundSkill is a skill that a step names, and what became of that name.
type BoundSkill struct {
	Name string `json:"name"`
	OK   bool   `json:"ok"`
	// Detail is the skill's tier and folder, or why it cannot be used.
	Detail string `json:"detail"`
	// Skill is nil unless OK.
	Skill *skills.Skill `json:"-"`

	// pinned is set where the bytes come from a run and not from the source.
	pinned *journal.Skill
}

// names returns the skills that the chain gives a step, and the layer that gave them.
func (pl *Plan) names(s *Step, flags, config map[string][]string, own []spec.Name) ([]spec.Name, string) {
	if pl.options.NoSkills {
		return nil, stored.ByFlag
	}
	texts, layer := bound(s.Keys(), flags, config, nil)
	if layer == stored.ByStep {
		return own, layer
	}
	names := make([]spec.Name, len(texts))
	for i, text := range texts {
		names[i].Text = text
	}
	return names, layer
}

// bindSkills resolves what an agent step must use, and what it is offered.
func (pl *Plan) bindSkills(s *Step) {
	flags, config := pl.options.Bindings, pl.project.Bindings
	pinned, isPinned := pl.pinned[s.StepID]

	names, layer := pl.names(s, flags.Skills, config.Skills, s.Spec.Skills)
	if isPinned && layer != stored.ByFlag {
		s.Skills, s.BoundBy = pl.fromRun(s, pinned.Skills), pinned.BoundBy
	} else {
		s.Skills = pl.find(s, "binds", layer, names)
		if len(names) > 0 || layer != stored.ByStep {
			s.BoundBy = layer
		}
	}
	names, layer = pl.names(s, flags.Offer, config.Offer, s.Spec.Offer)
	if isPinned && layer != stored.ByFlag {
		s.Offered, s.OfferedBy = pl.fromRun(s, pinned.Offered), pinned.OfferedBy
	} else {
		s.Offered = pl.find(s, "offers", layer, names)
		if len(names) > 0 {
			s.OfferedBy = layer
		}
	}
	s.Offered = slices.DeleteFunc(s.Offered, func(offered BoundSkill) bool {
		return slices.ContainsFunc(s.Skills, func(b BoundSkill) bool { return b.Name == offered.Name })
	})
	if s.Spec.NoTools && len(s.Offered) > 0 {
		pl.warnf("step %q is offered no skills: with `reads: false` it could load none", s.StepID)
		s.Offered, s.OfferedBy = nil, ""
	}
	if len(s.Skills) > 0 {
		s.Delivery = deliveryOf(s.can, usable(s.Skills), false)
	}
	if len(s.Offered) > 0 {
		s.OfferedVia = offerOf(s.can)
	}
}

// refuseBindings holds a step with no prompt to having no skills and no agent.
func (pl *Plan) refuseBindings(s *Step) {
	flags, config := pl.options.Bindings, pl.project.Bindings
	if s.Spec.Kind != spec.Command || pl.pinned != nil {
		// A key of the config may be meant for an agent step of another loop.
		config = Bindings{}
	}
	for _, layers := range [][2]map[string][]string{{flags.Skills, config.Skills}, {flags.Offer, config.Offer}} {
		if names, layer := pl.names(s, layers[0], layers[1], nil); len(names) > 0 {
			s.fail(s.Spec.Pos.Faultf("step %q declares skills but no prompt template (bound by %s)", s.StepID, layer).
				Hintf("only a step with `prompt` or `promptFile` can take skills; bind them to such a step"))
		}
	}
	if id, layer := bound(s.Keys(), flags.Executors, nil, ""); layer == stored.ByFlag && id != journal.ScriptExecutor {
		s.fail(s.Spec.Pos.Faultf("--executor binds step %q to %q, but the step has no prompt to give it", s.StepID, id))
	}
}

func (pl *Plan) find(s *Step, verb, layer string, names []spec.Name) []BoundSkill {
	found, seen := []BoundSkill{}, map[string]*skills.Skill{}
	for _, name := range names {
		matches, err := pl.lookUp(name.Text, verb == "offers")
		if err != nil {
			fault := pl.unresolved(s, verb, layer, name, err)
			found = append(found, BoundSkill{Name: name.Text, Detail: err.Error()})
			s.OK, s.Why = false, sentences(s.Why, fault.Message+".")
			pl.missing = append(pl.missing, fault)
			continue
		}
		if len(matches) == 0 {
			pl.warnf("step %q offers %q, which matches no skill", s.StepID, name.Text)
		}
		for _, skill := range matches {
			switch other := seen[skill.Name]; {
			case other != nil && other.Dir != skill.Dir:
				s.fail(fmt.Errorf("step %q %s two skills named %q: %s and %s",
					s.StepID, verb, skill.Name, other.Dir, skill.Dir))
			case other != nil:
			case skill.Plugin() != "" && (s.executor == nil || !s.executor.Capabilities().NativeSkills):
				pl.warnf("step %q goes without %s: executor %q cannot load a plugin's skill",
					s.StepID, name.Text, s.Resolved)
			default:
				seen[skill.Name] = skill
				found = append(found, BoundSkill{
					Name:   skill.Name,
					OK:     true,
					Detail: fmt.Sprintf("[%s] %s", skill.Origin, skill.Dir),
					Skill:  skill,
				})
			}
		}
	}
	return found
}

func (pl *Plan) lookUp(name string, glob bool) ([]*skills.Skill, error) {
	if glob {
		return pl.library.Match(name)
	}
	skill, err := pl.library.Find(name)
	return []*skills.Skill{skill}, err
}

func (pl *Plan) unresolved(s *Step, verb, layer string, name spec.Name, err error) *source.Fault {
	what := fmt.Sprintf("step %q %s skill %q", s.StepID, verb, name.Text)
	if layer != stored.ByStep {
		what += " (by " + layer + ")"
	}
	if notFound := (*skills.NotFoundError)(nil); errors.As(err, &notFound) {
		return name.Pos.Faultf("%s, which was not found", what).Hintf("%s", notFound.Hint)
	}
	return name.Pos.Faultf("%s, which cannot be used: %v", what, err)
}

// missingSkills is the one error for all names that gave no skill.
func (pl *Plan) missingSkills() error {
	if len(pl.missing) == 0 {
		return nil
	}
	names := pl.library.Names()
	//nolint:staticcheck // Users' scripts look for this wording.
	return fmt.Errorf("Unresolved skill binding(s):\n%w\nDiscovered: %s. `vernier skills` lists all %d.",
		errors.Join(pl.missing...), some(names), len(names))
}

// fromRun returns skills as a run has pinned them.
func (pl *Plan) fromRun(s *Step, pins []journal.Skill) []BoundSkill {
	found := []BoundSkill{}
	for _, pin := range pins {
		skill, err := pl.pinnedIn.load(pin)
		if err != nil {
			s.fail(err)
			continue
		}
		found = append(found,
			BoundSkill{Name: pin.Name, OK: true, Detail: "pinned " + pin.Digest, Skill: skill, pinned: &pin})
	}
	return found
}

func usable(list []BoundSkill) (found []*skills.Skill) {
	for _, b := range list {
		if b.OK {
			found = append(found, b.Skill)
		}
	}
	return found
}

// grants is a step's `tools`, sorted by kind.
type grants struct {
	web     bool
	servers []serverGrant
	tools   []spec.Name
}

// serverGrant is an MCP server, and the only tools of it that are granted. With none named, all are.
type serverGrant struct {
	spec.Name
	tools []string
}

func grantsOf(step *spec.Step) (g grants) {
	for _, name := range step.Tools {
		if rest, ok := strings.CutPrefix(name.Text, "mcp:"); ok {
			server, tool, _ := strings.Cut(rest, ":")
			g.addServer(spec.Name{Text: server, Pos: name.Pos}, tool)
		} else if name.Text == "web" {
			g.web = true
		} else {
			g.tools = append(g.tools, name)
		}
	}
	return g
}

// addServer grants one tool of a server or, with no tool, all of them.
func (g *grants) addServer(server spec.Name, tool string) {
	i := slices.IndexFunc(g.servers, func(other serverGrant) bool { return other.Text == server.Text })
	switch {
	case i < 0 && tool == "":
		g.servers = append(g.servers, serverGrant{Name: server})
	case i < 0:
		g.servers = append(g.servers, serverGrant{server, []string{tool}})
	case tool == "":
		g.servers[i].tools = nil
	case g.servers[i].tools != nil:
		g.servers[i].tools = append(g.servers[i].tools, tool)
	}
}

// toolNames lists the tools that some skills declare.
func toolNames(list []*skills.Skill) (names []string, err error) {
	for _, skill := range list {
		tools, err := skill.Tools()
		if err != nil {
			return nil, err
		}
		for _, tool := range tools {
			names = append(names, tool.Name)
		}
	}
	return names, nil
}
