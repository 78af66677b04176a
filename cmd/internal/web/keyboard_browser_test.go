//go:build browser

package web

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/claude"
	"github.com/vernier-loops/vernier/loop/history"
)

// These tests do each job with no mouse on a screen 360 px wide, and audit each page that they come to.

func TestByKeyboardARunIsStartedToldAndAnswered(t *testing.T) {
	u := newUser(t, map[string]string{"plan": `
input: {task: string}
steps:
  - id: plan
    prompt: >-
      DO seq 60; echo thinking; ` + after("go") + `; echo new > app.conf;
      printf '# The plan\n\n1. Add a **login**\n' | tee $VERNIER_ARTIFACTS/plan.md
    skills: [style]
    artifacts: [plan.md]
    writes: [app.conf]
    contract: [{run: cat app.conf}]
  - {id: accept, ask: "Go ahead?", edit: plan.md, output: {version: string}}
  - {id: use, run: 'cat "$VERNIER_ARTIFACTS/plan.md" > "$OUTSIDE/used"'}`})
	u.put(styleSkill, skillText("style", "Indent."))
	u.resize(360, 740)
	u.open(u.url)
	u.sees("main", "No runs")
	u.use(`a[href="#/start"]`)
	u.enter("[name=task]", "Log in")
	u.audit("start")
	u.use("[name=start]")
	u.sees(".panel", "thinking")
	u.use(".controls [name=note]")
	u.enter("[name=text]", "Be brief")
	u.use("[name=tell]")
	u.sees(".notice", "Be brief")
	u.audit("live")

	u.allow("go")
	u.sees(".gate .rendered", "The plan")
	u.sees(".gate .diff", "+new")
	u.audit("question")
	u.press("Escape", "Escape", "k")
	u.sees(".detail h2", "plan#1")
	u.sees(".tabs", "Diff")
	u.reach("[role=tab][aria-selected=true]")
	for _, tab := range []string{"prompt", "skills", "output", "checks", "diff", "records"} {
		u.press("ArrowRight")
		u.reach("#tab-" + tab)
		u.auditPart("tab-"+tab, ".detail")
	}

	u.use("[name=edit]")
	u.enter("[name=artifact]", "Mine")
	u.enter("[name=version]", "2")
	u.auditPart("edit", ".gate")
	u.use("[name=approve]")
	u.sees(".pill", "done")
	if used, _ := os.ReadFile(u.outside + "/used"); !strings.Contains(string(used), "Mine") {
		t.Errorf("the next step read %q", used)
	}
	u.openSaved("last")
	u.sees(".pill", "done")
	u.audit("saved")
}

func TestByKeyboardARunIsMendedResumedAndRedone(t *testing.T) {
	u := newUser(t, map[string]string{
		"slow": `{budget: {time: 20ms}, steps: [{id: a, run: sleep 0.05}, {id: b, ask: "Sure?"}]}`,
		"fix": `
steps:
  - {id: stray, writes: [wanted.txt], prompt: "DO test -e $OUTSIDE/tidy || echo oops > stray.txt"}
  - id: write
    prompt: DO echo done > out.txt
    writes: [out.txt]
    attempts: 1
    contract: [{run: seq 40; grep done out.tx}]
  - {id: poll, repeat: {max: 2, until: iteration == 2, every: 1h}, steps: [{id: look, run: "true"}]}`,
		"long": `steps: [{id: a, run: 'test -e $OUTSIDE/again || { touch $OUTSIDE/again; echo begun; sleep 600; }'}]`,
		"all": `
steps:
  - id: all
    each: {in: "['parser', 'lexer']"}
    allowFailure: true
    steps: [{id: port, env: {NAME: "${{ item }}"}, run: 'test $NAME != lexer -o -e $OUTSIDE/mended'}]`,
	})
	u.resize(360, 740)
	u.run("fix")
	u.sees(".gate .diff", "out of scope")
	u.audit("scope")
	u.allow("tidy")
	u.enter("[name=rollback]", " ")
	u.use("[name=retry]")
	u.sees(".gate", "write failed")
	u.shell("sed -i 's/out.tx}/out.txt}/' loops/fix.loop.yaml")
	u.use("[name=reload]")
	u.sees(".notice", "grep done out.txt")
	u.auditPart("reloaded", ".notice")
	u.use("[name=recheck]")
	u.use("[name=now]")
	u.sees(".pill", "done")

	u.run("long", "--detach")
	u.sees(".stream", "begun")
	running, err := history.List(u.root(), history.Filter{})
	check(t, err)
	check(t, syscall.Kill(running[0].PID, syscall.SIGTERM))
	u.sees(".pill", "interrupted")
	u.use("[name=resume]")
	u.sees(".pill", "done")

	u.run("all")
	u.allow("mended")
	u.use("[name=plan-redo]")
	u.sees(".notice form", "lexer")
	u.auditPart("redo", ".notice")
	u.use("[name=redo]")
	u.sees(".runhead", "redoes the failures of")

	u.vernier("run", "slow")
	u.use(`nav a[href="#/runs"]`)
	u.sees("tbody tr", "slow")
	u.audit("runs")
	u.press("/", "s", "l", "o", "w", "-")
	u.await("document.querySelectorAll('tbody tr').length === 1")
	u.press("Escape", "j", "Enter")
	u.enter("[name=budget]", "1h")
	u.use("[name=raise]")
	u.sees(".gate", "Sure?")
	u.use("[name=reject]")
	u.sees("[name=reject]", "Really")
	u.use("[name=reject]")
	u.sees(".pill", "stopped")

	u.run("slow")
	u.use("[name=cancel]")
	u.sees("[name=cancel]", "Really")
	u.use("[name=cancel]")
	u.sees(".pill", "stopped")
}

func TestByKeyboardATranscriptIsRead(t *testing.T) {
	s, b := newSite(t), newBrowser(t)
	long := `"content":"` + strings.Repeat("A long file. ", 200) + `","file_path"`
	s.project.Executors["agent"] = claude.New(executor.Settings{
		Prompt: true, Env: map[string]string{"HOME": t.TempDir()},
		Command: []string{"sh", "-c", strings.Replace(agentScript, `"file_path"`, long, 1)},
	})
	id, finish := s.start()
	defer finish()
	b.resize(360, 740)
	b.open(s.URL() + "#/runs/" + id)
	b.sees(".transcript", "Write")
	b.use(".transcript summary")
	b.sees(".transcript details[open]", "file_path")
	b.auditPart("transcript", ".detail")
}

func TestByKeyboardSkillsAndEvalsAreRead(t *testing.T) {
	u := newMeasurer(t)
	u.put(".claude/skills/style/SKILL.md", "No frontmatter.")
	u.vernier("run", "styled")
	u.do(evalArgs...)
	u.do(improveArgs...)
	u.resize(360, 740)
	u.open(u.url + "#/skills")
	u.sees(".skills", "invalid")
	u.audit("skills")
	u.use(".skillentry")
	u.sees("article", "House style")
	u.audit("skill")
	for _, tab := range [][2]string{{"versions", ".diff"}, {"runs", ".runs"}, {"evals", ".evals"}} {
		u.use("[name=" + tab[0] + "]")
		u.await("document.querySelector(%q) !== null && document.activeElement.name === %q", tab[1], tab[0])
		u.audit("skill-" + tab[0])
	}
	u.press("j", "Enter")
	u.use(".edits summary")
	u.use("[name=Failed]")
	u.audit("search")
	u.use(`nav a[href="#/evals"]`)
	u.sees(".evals", longVariant)
	u.audit("evals")
	u.press("j", "j", "Enter")
	u.use("[name=failures]")
	u.sees(".trial", "The judge")
	u.audit("eval")
	u.use(".trial a")
	u.sees(".timeline", "grade")
	u.sees(".panel", "Executor")
	u.audit("trial")
	u.press("?")
	u.sees("dialog", "next problem")
	u.auditPart("keys", "dialog")
}
