package opencodeconfig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// agentFiles lists the agents that a settings folder defines in Markdown, by their path from top.
func agentFiles(top, dir string) []string {
	names, _ := doublestar.Glob(os.DirFS(filepath.Join(top, dir)), "{agent,agents}/**/*.md")
	return inFolder(dir, names)
}

// addAgent adds an agent's Markdown file as the settings that it stands for.
func (s *setup) addAgent(file, text string) error {
	agent, prompt := &ordered{}, text
	if parts := regexp.MustCompile(`(?s)^---\r?\n(.*?)\n---\s(.*)`).FindStringSubmatch(text + "\n"); parts != nil {
		// The program takes a description with a colon in it, which is not YAML.
		description := regexp.MustCompile(`(?m)^description: *([^"'|>\s].*)`)
		frontmatter := description.ReplaceAllString(parts[1], "description: >-\n  $1")
		var head yaml.Node
		if err := yaml.Unmarshal([]byte(frontmatter), &head); err != nil {
			return fmt.Errorf("cannot read the agent's settings in %s: %w; correct or remove the file", file, err)
		}
		for _, document := range head.Content {
			agent = inOrder(document)
		}
		prompt = parts[2]
	}
	agent.set("prompt", strings.TrimSpace(prompt))
	name := strings.TrimSuffix(path.Base(file), ".md")
	settings, err := json.Marshal(object{"agent": object{name: agent}})
	if err == nil {
		_, err = s.add(file, path.Dir(file), string(settings))
	}
	return err
}

// inOrder decodes a mapping, and keeps the order of its keys and of those below.
func inOrder(mapping *yaml.Node) *ordered {
	o := &ordered{}
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		var value any
		if node := mapping.Content[i+1]; node.Kind == yaml.MappingNode {
			value = inOrder(node)
		} else if node.Decode(&value) != nil {
			continue
		}
		o.set(mapping.Content[i].Value, value)
	}
	return o
}

func (s *setup) defaultAgent() string {
	name, _ := s.values["default_agent"].(string)
	return cmp.Or(name, "build")
}

// subagents returns the names of the agents that the user has described for another to call.
func (s *setup) subagents() []string {
	agents := adapter.Section(s.values, "agent")
	return slices.DeleteFunc(slices.Sorted(maps.Keys(agents)), func(name string) bool {
		agent := adapter.Section(agents, name)
		return agent["description"] == nil || agent["mode"] == "primary" || agent["disable"] == true ||
			name == s.defaultAgent()
	})
}

// rulesOf returns the rules that the user has given to one agent.
func (s *setup) rulesOf(agent string) (rules []userRule) {
	for _, file := range s.files {
		rules = append(rules, file.Agent[agent].list()...)
	}
	return rules
}

// choicesOf returns the settings of an agent that grant nothing.
func (s *setup) choicesOf(agent string) object {
	choices := object{}
	keys := []string{"description", "model", "variant", "prompt", "temperature", "top_p", "steps", "options"}
	for _, key := range keys {
		if value, set := adapter.Section(s.values, "agent", agent)[key]; set {
			choices[key] = value
		}
	}
	return choices
}

// agents returns the setting "agent": the one that does the step, and the subagents that it may call.
func (s *setup) agents(t *adapter.Turn, rules []userRule, servers []string, overACP bool) object {
	own, allowed := s.choicesOf(s.defaultAgent()), permissions(t, rules, servers, overACP)
	own["mode"], own["permission"] = "primary", allowed
	if t.Model != "" {
		delete(own, "model")
	}
	// Without a title the program pays for a model call to make one up.
	agents := object{"vernier": own, "title": object{"disable": true}}
	// Over ACP, every edit and command needs an answer that a subagent's session would not get.
	if !t.Inherits(executor.InheritAgents) || t.NoTools || overACP {
		return agents
	}
	callable := every("deny")
	for _, name := range s.subagents() {
		subagent := s.choicesOf(name)
		refusals := slices.DeleteFunc(s.rulesOf(name), func(r userRule) bool { return !r.refuses() })
		subagent["mode"] = "subagent"
		subagent["permission"] = permissions(t, slices.Concat(rules, refusals), servers, false)
		agents[name] = subagent
		callable.set(name, "allow")
	}
	callable.restrict(rules, "task")
	allowed.set("task", callable)
	return agents
}
