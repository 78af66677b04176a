package adapter

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Listed reports whether shell text runs only commands that match a pattern of Request.Commands. also, if set, may
// accept a further command by its words, when none of them comes from an expansion.
//
// The text may join commands by pipes, && and the like. Whatever else could run a command or write a file is refused:
// a substitution, an assignment, a redirection to a file, a loop or a function.
func Listed(patterns []string, text string, also func(words []string) bool) bool {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return false
	}
	listed := true
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case nil, *syntax.File, *syntax.Stmt, *syntax.BinaryCmd, *syntax.Subshell, *syntax.Block,
			*syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		case *syntax.ParamExp:
			// Only $NAME and ${NAME}.
			written := text[node.Pos().Offset():node.End().Offset()]
			listed = listed && regexp.MustCompile(`^\$(\w+|\?|\{\w+\})$`).MatchString(written)
		case *syntax.Redirect:
			listed = listed && harmless(node)
		case *syntax.CallExpr:
			words, plain := wordsOf(node.Args)
			matches := func(pattern string) bool { return matchesCommand(pattern, words) }
			listed = listed && len(words) > 0 &&
				(slices.ContainsFunc(patterns, matches) || plain && also != nil && also(words))
		default:
			listed = false
		}
		return listed
	})
	return listed
}

// harmless reports whether a redirection writes no file.
func harmless(r *syntax.Redirect) bool {
	target := r.Word.Lit()
	switch r.Op {
	case syntax.RdrIn, syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc:
		return true
	case syntax.DplOut:
		return target == "1" || target == "2"
	default:
		return target == "/dev/null"
	}
}

// wordsOf takes the quotes off a command's words. plain says that the shell would make no other words of them.
func wordsOf(args []*syntax.Word) (words []string, plain bool) {
	plain = true
	for _, arg := range args {
		var word strings.Builder
		syntax.Walk(arg, func(node syntax.Node) bool {
			switch node := node.(type) {
			case *syntax.SglQuoted:
				word.WriteString(node.Value)
				plain = plain && !node.Dollar
			case *syntax.Lit:
				word.WriteString(node.Value)
			case *syntax.ParamExp:
				word.WriteString("$")
				plain = false
			}
			return true
		})
		for _, part := range arg.Parts {
			if unquoted, ok := part.(*syntax.Lit); ok && strings.ContainsAny(unquoted.Value, `{\`) {
				plain = false
			}
		}
		words = append(words, word.String())
	}
	return words, plain
}

func matchesCommand(pattern string, words []string) bool {
	// One word in quotes, such as "go test /../bin/rm", is the path of a program.
	if strings.Contains(words[0], " ") && !strings.Contains(pattern, words[0]) {
		return false
	}
	pattern, anyArguments := strings.CutSuffix(strings.Join(strings.Fields(pattern), " "), " *")
	pattern = strings.NewReplacer(`"`, "", "'", "").Replace(pattern)
	expression := strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `.*`)
	if anyArguments {
		expression += `( .*)?`
	}
	matched, _ := regexp.MatchString(`(?s)^`+expression+`$`, strings.Join(words, " "))
	return matched
}
