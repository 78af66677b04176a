package opencodeconfig

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// ordered is a JSON object of patterns, in which the last match wins.
type ordered []member

type member struct {
	pattern string
	value   any
}

func (o *ordered) set(pattern string, value any) {
	*o = append(slices.DeleteFunc(*o, func(m member) bool { return m.pattern == pattern }), member{pattern, value})
}

func (o *ordered) MarshalJSON() ([]byte, error) {
	var members [][]byte
	for _, m := range *o {
		raw, err := json.Marshal(map[string]any{m.pattern: m.value})
		if err != nil {
			return nil, err
		}
		members = append(members, raw[1:len(raw)-1])
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}")), nil
}

// edits translates a scope. The program's * also matches a slash, so a pattern is
// exact only for paths with no more slashes than it has. Hence the rules come once
// for each depth, after a denial of everything that deep. The last set covers all
// deeper paths too, and leaves out any glob that would then allow too much.
func edits(prefix string, rules []adapter.Rule) *ordered {
	deepest := 1
	for _, rule := range rules {
		segments := strings.Split(rule.Glob, "/")
		switch {
		case !slices.Contains(segments, "**"):
			deepest = max(deepest, len(segments)+1)
		case exactAtAnyDepth(segments):
			deepest = max(deepest, len(segments))
		default:
			deepest = max(deepest, len(segments)+8)
		}
	}
	o := &ordered{{"*", "deny"}}
	for depth := 1; depth <= deepest; depth++ {
		o.set(prefix+strings.Repeat("*/", depth-1)+"*", "deny")
		for _, rule := range rules {
			segments, action := strings.Split(rule.Glob, "/"), "allow"
			if rule.Exclude {
				action = "deny"
			} else if depth == deepest && !exactAtAnyDepth(segments) {
				continue
			}
			for _, glob := range atDepth(segments, depth) {
				for _, pattern := range wildcards(strings.Join(glob, "/"), rule.Exclude) {
					o.set(prefix+pattern, action)
				}
			}
		}
	}
	if !strings.HasPrefix(prefix, "../") {
		o.set("../*", "deny")
	}
	return o
}

// exactAtAnyDepth reports whether it is harmless that the wildcards of a glob match slashes.
func exactAtAnyDepth(segments []string) bool {
	for i, segment := range segments {
		afterAny := i > 0 && segments[i-1] == "**" && strings.HasPrefix(segment, "*")
		if afterAny {
			segment = segment[1:]
		}
		if _, plain := (adapter.Rule{Glob: segment}).Fixed(); !plain && segment != "**" {
			return false
		}
	}
	return true
}

// atDepth returns the globs without ** that match what segments match among paths of that many parts.
func atDepth(segments []string, depth int) (globs [][]string) {
	if len(segments) == 0 || depth < 0 {
		if depth == 0 {
			return [][]string{nil}
		}
		return nil
	}
	first, rest := segments[0], segments[1:]
	if first == "**" {
		globs, first, rest = atDepth(rest, depth), "*", segments
	}
	for _, tail := range atDepth(rest, depth-1) {
		globs = append(globs, append([]string{first}, tail...))
	}
	return globs
}

// wildcards writes a glob with only * and ?, which cannot be escaped. What that cannot
// say is widened in an exclusion, and is otherwise left out.
func wildcards(glob string, exclude bool) []string {
	patterns := []string{""}
	for _, token := range adapter.Tokens(glob) {
		options := []string{strings.TrimPrefix(token, `\`)}
		if token[0] == '[' || token == `\*` || token == `\?` {
			options = nil
			if exclude {
				options = []string{"?"}
			}
			if token[0] == '[' && len(patterns) < 100 && !strings.ContainsAny(token, `!^\*?`) {
				options = members([]rune(strings.Trim(token, "[]")), options)
			}
		}
		var longer []string
		for _, pattern := range patterns {
			for _, option := range options {
				longer = append(longer, pattern+option)
			}
		}
		patterns = longer
	}
	return patterns
}

// members lists a class of letters and digits, or returns otherwise.
func members(class []rune, otherwise []string) (all []string) {
	for i := 0; i < len(class); i++ {
		from, to := class[i], class[i]
		if i+2 < len(class) && class[i+1] == '-' {
			i, to = i+2, class[i+2]
		}
		for r := from; r <= to; r++ {
			if all = append(all, string(r)); len(all) > 26 || strings.ContainsRune(`*?/\`, r) {
				return otherwise
			}
		}
	}
	return all
}
