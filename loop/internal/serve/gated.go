package serve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/internal/suggest"
	"github.com/vernier-loops/vernier/skills"
)

// gatedTool is a granted tool, which works only while its skill is active.
type gatedTool struct {
	skills.Tool
	skill *skills.Skill
	input *contract.Schema
}

func (v *service) addGatedTools() error {
	if len(v.Tools) == 0 {
		return nil
	}
	var declared []string
	var faults, unread []error
	owner := map[string]string{}
	for _, skill := range v.Skills {
		tools, err := skill.Tools()
		unread = append(unread, err)
		for _, tool := range tools {
			declared = append(declared, tool.Name)
			switch other := owner[tool.Name]; {
			case !slices.Contains(v.Tools, tool.Name):
			case other != "":
				faults = append(faults, fmt.Errorf(
					"the skills %q and %q both declare the tool %q; rename one in its tools.yaml",
					other, skill.Name, tool.Name))
			default:
				owner[tool.Name] = skill.Name
				if err := v.addGated(&gatedTool{Tool: tool, skill: skill}); err != nil {
					faults = append(faults,
						fmt.Errorf("the input of tool %q in skill %q: %w", tool.Name, skill.Name, err))
				}
			}
		}
	}
	for _, name := range v.Tools {
		if owner[name] == "" {
			// A broken tools.yaml matters only if it may be where a granted tool is.
			missing := fmt.Sprintf("the tool %q is granted, but none of these skills declares it in a tools.yaml. %s",
				name, suggest.DidYouMean(name, declared))
			faults = append(faults, unread...)
			faults = append(faults, errors.New(strings.TrimSpace(missing)))
			unread = nil
		}
	}
	return errors.Join(faults...)
}

func (v *service) addGated(tool *gatedTool) (err error) {
	tool.input, err = contract.Compile(tool.Name+".json", tool.Input, func(name string) ([]byte, error) {
		f, err := openFile(tool.skill, filepath.ToSlash(filepath.Clean(name)))
		if err != nil {
			return nil, err
		}
		defer f.Close()
		return io.ReadAll(f)
	})
	if err != nil {
		return err
	}
	// AddTool panics on a schema that it does not like, and this one is a user's.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	v.protocol.AddTool(&mcp.Tool{
		Name: tool.Name,
		Description: fmt.Sprintf("%s\nWorks only while the skill %q is active; %s activates it.",
			tool.Description, tool.skill.Name, skills.ToolGet),
		InputSchema: tool.input.JSON(),
	}, func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return v.call(ctx, tool, argumentsOf(call)), nil
	})
	return nil
}

func (v *service) call(ctx context.Context, tool *gatedTool, raw []byte) *mcp.CallToolResult {
	skill := tool.skill.Name
	if !v.isActive(skill) {
		v.record(Event{Event: stored.SkillToolBlocked, Skill: skill, Tool: tool.Name, Reason: "skill.required"})
		return refuse("skill.required", skill,
			"%s needs its skill. Call %s with the name %q, follow it, then call %[1]s again.",
			tool.Name, skills.ToolGet, skill)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(v.life, cancel)()
	input, err := tool.input.WithContext(ctx).Conform(raw)
	if err != nil {
		v.record(Event{Event: stored.SkillToolBlocked, Skill: skill, Tool: tool.Name, Reason: "input.invalid"})
		return refuse("input.invalid", skill, "%v", err)
	}
	v.record(Event{Event: stored.SkillToolCalled, Skill: skill, Tool: tool.Name})
	stdout, stderr, code, err := v.RunTool(ctx, tool.skill, tool.argv(), append(input, '\n'))
	switch {
	case err != nil:
		return refuse("tool.failed", skill, "%s did not run to its end: %v", tool.Name, err)
	case code != 0:
		return refuse("tool.failed", skill, "%s exited with %d\n%s", tool.Name, code, bounded(stdout+stderr))
	case stdout == "":
		return answer(strings.TrimSpace(tool.Name + " succeeded.\n" + bounded(stderr)))
	}
	return answer(bounded(stdout))
}

// argv finds the skill's files, as a tool runs in the workdir. The program is the skill's if it is a relative
// path. An argument is if it starts with ./ and names one of its files, as in [python3, ./scripts/check.py].
func (t *gatedTool) argv() []string {
	argv := slices.Clone(t.Run)
	files, _ := t.skill.Files() // with none, the arguments stay as written
	for i, word := range argv {
		name, dotted := strings.CutPrefix(word, "./")
		if i == 0 && strings.Contains(word, "/") && !filepath.IsAbs(word) || dotted && slices.Contains(files, name) {
			argv[i] = filepath.Join(t.skill.Dir, word)
		}
	}
	return argv
}

func bounded(text string) string {
	kept := executor.Text{Limit: maxResult}
	_, _ = io.WriteString(&kept, text) // never fails
	return kept.String()
}
