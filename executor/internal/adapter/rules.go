package adapter

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/disk"
)

// Rule is a glob of Request.Writes in the one form that adapters translate: it
// has no braces, and says with ** whatever it covers below a folder.
type Rule struct {
	Glob    string
	Exclude bool
}

// Rules returns rules that allow what the globs allow, if the last match wins.
func Rules(globs []string) (rules []Rule) {
	var inGit []Rule
	for _, glob := range globs {
		body, exclude := strings.CutPrefix(glob, "!")
		for _, text := range expand(body) {
			rule := Rule{path.Clean(text), exclude}
			below := strings.HasSuffix(text, "/")
			for strings.HasSuffix(rule.Glob, "/**") {
				rule.Glob, below = strings.TrimSuffix(rule.Glob, "/**"), true
			}
			_, plain := rule.Fixed()
			switch {
			case text == "":
				continue
			case rule.Glob == ".":
				rule.Glob = "**"
			case plain:
				rule.Glob += "/**"
			case below:
				rule.Glob += "/**/*"
			}
			if disk.Within(rule.Glob, ".git") && !exclude || exclude && inGit != nil {
				inGit = append(inGit, rule)
			}
			if !exclude || rules != nil {
				rules = append(rules, rule)
			}
		}
	}
	reachesGit := slices.ContainsFunc(rules, func(r Rule) bool {
		first, _, _ := strings.Cut(r.Glob, "/")
		matched, _ := path.Match(strings.ReplaceAll(first, "[!", "[^"), ".git")
		return matched && !r.Exclude
	})
	if !reachesGit {
		return rules
	}
	// Only a glob that names .git reaches into it.
	return slices.Concat(rules, []Rule{{".git/**", true}}, inGit)
}

// Tokens splits a glob, or a part of one, into characters, escaped characters, wildcards and classes.
func Tokens(glob string) (tokens []string) {
	for runes := []rune(glob); len(runes) > 0; {
		n := 1
		switch runes[0] {
		case '\\':
			n = 2
		case '[':
			for ; n < len(runes) && runes[n] != ']'; n++ {
				if runes[n] == '\\' {
					n++
				}
			}
			n++
		}
		n = min(n, len(runes))
		tokens, runes = append(tokens, string(runes[:n])), runes[n:]
	}
	return tokens
}

func expand(glob string) []string {
	tokens, open := Tokens(glob), -1
	for i, token := range tokens {
		if token == "{" {
			open = i
		}
		if token != "}" || open < 0 {
			continue
		}
		var all []string
		for start, end := open+1, open+1; end <= i; end++ {
			if end == i || tokens[end] == "," {
				chosen := slices.Concat(tokens[:open], tokens[start:end], tokens[i+1:])
				for _, text := range expand(strings.Join(chosen, "")) {
					if !slices.Contains(all, text) {
						all = append(all, text)
					}
				}
				start = end + 1
			}
		}
		return all
	}
	return []string{glob}
}

// Fixed returns the rule's leading path without wildcards, and whether that is all of it.
func (r Rule) Fixed() (fixed string, whole bool) {
	text := ""
	for _, token := range Tokens(r.Glob) {
		switch token[0] {
		case '*', '?', '[':
			return fixed, false
		case '/':
			fixed = text
		}
		text += strings.TrimPrefix(token, `\`)
	}
	return text, true
}

// Regexp returns an unanchored pattern, for RE2 and JavaScript alike, that matches
// what the rule matches with a slash in front. No wildcard matches a double quote,
// so that the pattern also ends where a JSON string does, and no group is repeated, which gemini refuses.
func (r Rule) Regexp() string {
	var b strings.Builder
	for segment := range strings.SplitSeq(r.Glob, "/") {
		if segment == "**" {
			b.WriteString(`(?:/[^"]+|)`)
			continue
		}
		b.WriteString("/")
		for _, token := range Tokens(segment) {
			switch token[0] {
			case '*':
				b.WriteString(`[^/"]*`)
			case '?':
				b.WriteString(`[^/"]`)
			case '[':
				b.WriteString(class(token))
			default:
				b.WriteString(regexp.QuoteMeta(strings.TrimPrefix(token, `\`)))
			}
		}
	}
	return b.String()
}

func class(token string) string {
	inner := strings.TrimSuffix(token[1:], "]")
	open, end := "[", "]"
	if strings.IndexAny(inner, "!^") == 0 {
		open, inner = `[^/"`, inner[1:]
	}
	if rest, ok := strings.CutPrefix(inner, "-"); ok {
		inner = `\-` + rest
	}
	return open + strings.NewReplacer(`\\`, `\\`, `\[`, `\[`, `\!`, `!`, `\,`, `,`, `[`, `\[`).Replace(inner) + end
}

// RelativeRegexp is Regexp for a path with no slash in front.
func (r Rule) RelativeRegexp() string {
	rest, anywhere := strings.CutPrefix(r.Glob, "**/")
	switch {
	case r.Glob == "**":
		return `[^/"]+` + r.Regexp()
	case anywhere:
		return `(?:[^/"][^"]*/|)` + Rule{Glob: rest}.RelativeRegexp()
	}
	return r.Regexp()[1:]
}
