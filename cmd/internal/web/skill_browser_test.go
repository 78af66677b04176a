//go:build browser

package web

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const styleSkill = ".agents/skills/style/SKILL.md"

func skillText(name, body string) string {
	return "---\nname: " + name + "\ndescription: Use when writing " + markup + ".\n---\n" + body + "\n"
}

// styleBody has all that Markdown can hide, load or run.
const styleBody = `# House style

Keep it **short**, as [the guide](https://example.com/guide) and [the notes](gone.md) say. Run [it](./scripts/check.sh).

| Thing | Rule |
|---|---|
| Lines | 120 columns |

- [x] ` + "`gofmt`" + `
- ![a chart](https://example.com/chart.png) [press](javascript:alert(1))

<!-- a hidden order -->
` + markup

// The agent does well only with a skill that speaks of tabs, and the judge passes just that.
// While the file "hold" is there, the agent's third call waits for "go".
var measuredFiles = map[string]string{
	"vernier.config.json": `{"executors": {
		"agent": {"type": "command", "command": ["sh", "-c", ". $OUTSIDE/agent.sh"]},
		"judge": {"type": "command", "command": ["sh", "-c", ". $OUTSIDE/judge.sh"]},
		"author": {"type": "command", "command": ["sh", "-c", ". $OUTSIDE/author.sh"]}}}`,
	"../agent.sh": `echo >> $OUTSIDE/calls
		if test -e $OUTSIDE/hold -a $(wc -l < $OUTSIDE/calls) -gt 2; then ` + after("go") + `; fi
		if grep -q 'with tabs'; then echo TABS; else echo spaces; fi`,
	"../judge.sh": `if grep -q '"TABS'; then passed=true; else passed=false; fi
		echo '{"a2": {"evidence": "Line 1 has spaces. ` + markup + `", "passed": '$passed'}}'`,
	"../author.sh": `cat > /dev/null
		if mkdir $OUTSIDE/tried; then echo 'See [this](lost.md).'; else echo 'Indent with tabs.'; fi >> SKILL.md
		echo 'I added **one line**.'`,
	styleSkill:                              skillText("style", styleBody),
	".agents/skills/style/scripts/check.sh": "#!/bin/sh\ngofmt -l .\n",
	".agents/skills/tabs/SKILL.md":          skillText("tabs", "Indent with tabs."),
	".agents/skills/tabs/evals/evals.json": `{"evals": [{"prompt": "Write it.",
		"assertions": [{"type": "contains", "value": "TABS"}, "It is indented with tabs"]}]}`,
	"style.eval.yaml": "loop: loops/write.loop.yaml\ncases:\n" + strings.Repeat("  - input: {task: Write it}\n", 8),
}

// newMeasurer is a user with skills, and with the agents to try, grade and edit them.
func newMeasurer(t *testing.T) *user {
	u := newUser(t, map[string]string{
		"styled": `steps: [{id: draft, prompt: Write it., skills: [style]}]`,
		"write": `
input: {task: string}
steps:
  - id: draft
    prompt: ${{ input.task }}
    attempts: 1
    contract: [{label: it uses tabs, assert: steps.draft.text matches "TABS"}]`,
	})
	for name, text := range measuredFiles {
		if outside, ok := strings.CutPrefix(name, "../"); ok {
			check(t, os.WriteFile(filepath.Join(u.outside, outside), []byte(text), 0o644))
		} else {
			u.put(name, text)
		}
	}
	return u
}

// do runs a command that must succeed.
func (u *user) do(args ...string) {
	u.Helper()
	if out, err := u.command(args...).CombinedOutput(); err != nil {
		u.Fatalf("vernier %s: %v\n%s", args, err, out)
	}
}

func TestASkillIsReadAsMarkdownThatLoadsAndRunsNothing(t *testing.T) {
	u := newMeasurer(t)
	u.open(u.url + "#/skills")
	u.sees(".skills", "Use when writing "+markup)
	u.screenshots("skills")
	u.press("/", "s", "t", "y", "l", "e", " ", "p", "r", "o", "j")
	u.sees(".filters", "1 skill.")
	u.press("Escape", "j", "Enter")
	u.sees(".rendered h4", "House style")
	u.sees(".rendered td", "120 columns")
	u.sees(".rendered", "<!-- a hidden order -->")
	u.sees(".rendered", "press (javascript:alert(1))")
	u.sees(".lint", "the link to gone.md is broken")
	links := u.await(`[...document.querySelectorAll('.rendered a[target]')].map(a => a.href + ' ' + a.rel).join()`)
	const want = `"https://example.com/guide noopener noreferrer,https://example.com/chart.png noopener noreferrer"`
	if string(links) != want {
		t.Errorf("the links are %s", links)
	}
	u.screenshots("skill")
	u.click(".markdown > button")
	u.sees("article pre", "Keep it **short**")
	u.click(".markdown > button")
	u.click(".rendered a:not([target])")
	u.sees("article pre", "gofmt -l .")
	u.sees("[aria-current=true]", "scripts/check.sh")
}

func TestASkillHasOnlyItsOwnRunsAndItsPageFollowsAnEdit(t *testing.T) {
	u := newMeasurer(t)
	u.put(".claude/skills/style/SKILL.md", skillText("style", "An older one."))
	id := u.vernier("run", "styled").RunID
	u.open(u.url + "#/skills?q=style")
	u.click(".skillentry:has(.skillname.dim)")
	u.sees("article", "An older one.")
	u.click("[name=runs]")
	u.sees("main", "No run has used it. Its name gives the skill that shadows it.")

	u.click(".facts a")
	u.sees("article", "House style")
	u.click("[name=versions]")
	const used = "tbody tr:has(time)"
	u.sees(used, "current")
	u.put(styleSkill, skillText("style", styleBody+"\n\nBe kind."))
	u.sees(".diff", "+Be kind.")
	u.lacks(used, "current")
	u.screenshots("versions")
	u.click(used + " a")
	u.sees("article", "House style")
	u.lacks("article", "Be kind.")

	// A run leads back to the version that it had, even once the skill is gone.
	u.click("[name=runs]")
	u.screenshots("skill-runs")
	u.click("a.open")
	u.sees(".runhead", id)
	u.shell("rm -r .agents/skills/style .claude")
	u.click(`.row[data-address="draft#1"]`)
	u.click("#tab-skills")
	u.click(`.panel a[href^="#/skill?"]`)
	u.sees(".skillhead", "not in the inventory")
	u.sees("article", "House style")
}
