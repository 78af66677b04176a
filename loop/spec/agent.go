package spec

import (
	"maps"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/suggest"
)

// Continue is the Conversation of a step that keeps its own, across attempts and passes.
const Continue = "continue"

// grants reads what an agent step may do.
func (r *reader) grants(n *document.Node, s *Step, at site) {
	s.Tools = r.names(n, "tools", at)
	switch shell := get(n, "shell"); {
	case shell != nil && shell.Kind == yaml.SequenceNode:
		s.Commands = readKey(r, n, "shell", at, r.commandPatterns)
		s.Shell = len(s.Commands) > 0
	case shell != nil && shell.Tag == "!!str" && shell.Value != "true" && shell.Value != "false":
		r.Faultf(shell, "`shell` must be true or false, or a list of commands, but is %s", document.Describe(shell)).
			Hintf("to allow only some commands, write a list, as in [\"go test *\"]")
	default:
		s.Shell = r.Flag(shell, "shell")
	}

	reads := get(n, "reads")
	s.NoTools = reads != nil && !r.Flag(reads, "reads") && reads.Tag == "!!bool"
	if !s.NoTools {
		return
	}
	for _, grant := range []struct {
		key   string
		given bool
	}{
		{"shell", s.Shell}, {"tools", len(s.Tools) > 0}, {"offer", len(s.Offer) > 0},
		{"writes", listsAny(get(n, "writes"))}, {"artifacts", listsAny(get(n, "artifacts"))},
	} {
		if grant.given {
			r.Faultf(reads, "`reads: false` takes away every tool, so the step cannot have `%s`", grant.key).
				Hintf("remove one of the two")
		}
	}
}

func listsAny(n *document.Node) bool { return n != nil && (n.Value != "" || len(n.Content) > 0) }

func (r *reader) commandPatterns(list *document.Node, _ site) (patterns []string) {
	seen := map[string]bool{}
	for _, item := range list.Content {
		switch pattern := strings.TrimSpace(r.fixed(item, "shell")); {
		case pattern == "" || seen[pattern]:
		case strings.HasPrefix(pattern, "*"):
			r.Faultf(item, "a pattern of `shell` must begin with a program's name").
				Hintf("write it as \"go test *\"; `shell: true` allows every command")
		case strings.ContainsAny(pattern, ";|&<>`()\n"):
			r.Faultf(item, "a pattern of `shell` is one command, so it cannot hold ; | & < > ` ( ) or a line break").
				Hintf("list each command of a pipeline by itself")
		default:
			seen[pattern], patterns = true, append(patterns, pattern)
		}
	}
	return patterns
}

// conversation reads which conversation an agent step takes up.
func (r *reader) conversation(n *document.Node, at site) string {
	name := r.fixed(n, "conversation")
	switch name {
	case "", "fresh":
		return ""
	case Continue:
		return name
	}
	switch target := r.placements[name]; {
	case target == nil:
		known := append(slices.Collect(maps.Keys(r.placements)), "fresh", Continue)
		r.Faultf(n, "`conversation` must be fresh, continue or the id of an earlier step, but is %q",
			document.Clip(name, 60)).
			Hintf("%s", suggest.DidYouMean(name, known))
	case target == at.placement:
		r.Faultf(n, "step %q names itself as its `conversation`", name).Hintf("write `conversation: continue`")
	case target.step.Kind != Agent:
		r.Faultf(n, "step %q is not an agent step, so it has no conversation", name)
	default:
		if why, _ := at.hidden(target, "text"); why != "" {
			r.Faultf(n, "its conversation cannot be taken up: %s", why)
		}
	}
	return name
}

// maxWait reads a length of time that may be zero.
func (r *reader) maxWait(n *document.Node) *time.Duration {
	if n == nil {
		return nil
	}
	if d, err := time.ParseDuration(n.Value); err == nil && d == 0 {
		return &d
	}
	return new(r.Duration(n, "maxWait"))
}
