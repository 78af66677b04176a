package opencodeconfig

import (
	"slices"
	"testing"
)

func TestTheUsersRulesNarrowAGrantAndNeverWidenIt(t *testing.T) {
	listed := []string{"git log *", "npm *"}
	for _, c := range []struct {
		permission       string
		commands         []string
		allowed, refused []string
	}{
		{`"allow"`, listed, []string{"git log"}, []string{"rm a"}},
		{`"deny"`, nil, nil, []string{"ls"}},
		{`{"*": "deny", "bash": "ask"}`, nil, []string{"ls"}, nil},
		{`{"bash": "allow", "b*": "deny"}`, nil, nil, []string{"ls"}},
		{`{"bash": {"git push *": "ask"}}`, nil, []string{"git log"}, []string{"git push"}},
		{`{"bash": {"git *": "deny", "git log *": "allow"}}`, nil, []string{"git log -1", "ls"}, []string{"git push"}},
		{`{"bash": {"*": "deny", "git *": "allow"}}`, listed, []string{"git log"}, []string{"git push", "npm test"}},
		{`{"bash": {"*": "deny", "npm test": "allow"}}`, listed, []string{"npm test"}, []string{"npm publish", "git log"}},
	} {
		rules := commands(c.commands, false)
		rules.restrict(toolRules{Permission: []byte(c.permission)}.list(), "bash")
		for _, command := range slices.Concat(c.allowed, c.refused) {
			if rules.allows(command) != slices.Contains(c.allowed, command) {
				t.Errorf("under %s and the list %q, %q is allowed: %t", c.permission, c.commands, command, rules.allows(command))
			}
		}
	}
}
