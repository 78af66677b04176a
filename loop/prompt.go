package loop

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/skills"
)

// deliveryOf chooses the delivery of bound skills. An agent refuses to load a
// skill with disable-model-invocation, so trying natively would waste an attempt.
func deliveryOf(can executor.Capabilities, list []*skills.Skill, fellBack bool) string {
	if can.NativeSkills && !fellBack && !slices.ContainsFunc(list, (*skills.Skill).Manual) {
		return stored.ViaNative
	}
	return stored.ViaPrompt
}

func offerOf(can executor.Capabilities) string {
	switch {
	case can.NativeSkills:
		return stored.ViaNative
	case can.MCP:
		return stored.ViaMCP
	}
	return stored.ViaPath
}

// prompt is what an agent is sent.
type prompt struct {
	text, notes, delivery string
	bound, offered        []*skills.Skill
	output                *contract.Schema
}

// compose adds the notes, the skills and the form of the answer, to the text.
func (p prompt) compose(can executor.Capabilities) (string, error) {
	parts := []string{p.text}
	if p.notes != "" {
		parts = append(parts, p.notes)
	}
	switch {
	case len(p.bound) == 0:
	case p.delivery == stored.ViaNative:
		directive := "## Agent Skills\n\n" +
			"Before you start, load each of these skills with your skill tool, and follow it:\n"
		for _, skill := range p.bound {
			directive += fmt.Sprintf("\n- /%s:%s", executor.PluginName, skill.Name)
		}
		parts = append(parts, directive)
	default:
		fences, err := skills.Fence(p.bound)
		if err != nil {
			return "", err
		}
		parts = append(parts, fences)
	}
	if via := offerOf(can); via != stored.ViaNative {
		if block, _ := skills.Index(p.offered, skills.IndexOptions{MCP: via == stored.ViaMCP}); block != "" {
			parts = append(parts, block)
		}
	}
	if p.output != nil && !can.Schema {
		const lead = "## Answer format\n\nEnd with your answer as one JSON value that meets this JSON Schema:\n\n"
		parts = append(parts, lead+string(p.output.JSON()))
	}
	if len(parts) == 1 {
		return p.text, nil
	}
	for i, part := range parts {
		parts[i] = strings.TrimRight(part, "\n")
	}
	return strings.Join(parts, "\n\n") + "\n", nil
}
