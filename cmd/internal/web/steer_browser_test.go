//go:build browser

package web

import (
	"strings"
	"syscall"
	"testing"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
)

func TestARunThatIsStartedInThePageOutlivesItsServer(t *testing.T) {
	u := newUser(t, map[string]string{"broken": "steps: 3", "fix": `
summary: Fix one issue
input: {task: string, issue: integer}
steps: [{id: sure, ask: "Sure?"}, {id: work, run: '` + after("go") + `'}]
returns: {issue: "${{ input.issue }}"}`})
	u.put("uncommitted.txt", "x")
	u.open(u.url)
	u.click(`a[href="#/start"]`)
	u.sees("main", "Fix one issue")
	u.write("[name=task]", "--help $(reboot)")
	u.write("[name=issue]", "1.5")
	u.click("[name=worktree]")
	u.click("[name=start]")
	u.sees(".failure", "issue")
	u.lacks(".failure", "--input")
	u.screenshots("start")
	u.write("[name=issue]", "12345678901234567891")
	at := u.find("[name=start]")
	u.clickAt(at, 1)
	u.clickAt(at, 2)
	u.sees(".runhead", "--help $(reboot)")
	u.sees(".notice", "uncommitted")
	u.sees(".pill", "needs a person")
	u.click("[name=approve]")
	u.sees(".row[data-state=running]", "work")

	u.stopServer()
	u.allow("go")
	result := u.vernier("watch", "last")
	if result.Status != journal.Done || result.Worktree == nil || u.shell("ls .vernier/runs") != result.RunID+"\n" {
		t.Errorf("the run ended as %+v, among\n%s", result, u.shell("ls .vernier/runs"))
	}
	u.openSaved(result.RunID)
	u.sees(".panel section", `"issue": 12345678901234567891`)
}

func TestALoopWithNoInputIsStartedByKeyboard(t *testing.T) {
	u := newUser(t, map[string]string{"plain": `steps: [{id: a, run: "true"}]`})
	u.open(u.url + "#/start")
	u.await("document.querySelector('[name=start]') && !document.querySelector('textarea')")
	u.await("document.querySelector('[name=loop]').focus() ?? true")
	u.press("Tab", " ", "Tab", "Enter")
	u.sees(".pill", "done")
	u.sees(".runhead", "on vernier/")
}

func TestALiveRunIsToldAndCancelled(t *testing.T) {
	u := newUser(t, map[string]string{"long": `
steps:
  - {id: first, run: '` + after("go") + `'}
  - {id: work, prompt: 'DO echo working; ` + after("never") + `'}
finally: [{id: tidy, run: 'touch $OUTSIDE/tidied'}]`})
	u.run("long", "--detach")
	u.click(".controls [name=note]")
	u.write("[name=text]", "Leave the lock file alone")
	u.click("[name=tell]")
	u.sees(".tell", "Note 1 waits for the next agent attempt")
	u.sees(".notice", "Leave the lock file alone")
	u.screenshots("tell")
	u.allow("go")
	u.sees(".detail h2", "work#1")
	u.click("#tab-prompt")
	u.sees(".panel", "Leave the lock file alone")

	u.confirm("[name=cancel]")
	u.sees(".notice", "cancelled")
	u.sees(".pill", "stopped")
	u.shell("test -e $OUTSIDE/tidied")
}

func TestANoteThatNoAgentGotIsToldOnce(t *testing.T) {
	u := newUser(t, map[string]string{"ask": `steps: [{id: sure, ask: "Go?"}, {id: work, prompt: DO true}]`})
	id := u.run("ask")
	u.vernier("tell", id, "Leave the lock file alone")
	u.sees(".notice", "1 note that no agent has got yet")
	u.vernier("reject", id)
	u.sees(".notice", "no agent got note 1")
	if times := u.await(`document.querySelector('.notices').innerText.match(/lock file/g).length`); string(times) != "1" {
		t.Errorf("the note is told %s times", times)
	}
}

func TestAWaitIsEndedAndAnInterruptedRunIsResumedWithTodaysLoop(t *testing.T) {
	u := newUser(t, map[string]string{"poll": `
steps:
  - {id: poll, repeat: {max: 2, until: iteration == 2, every: 1h}, steps: [{id: look, run: "true"}]}
  - {id: slow, run: 'test -e $OUTSIDE/again || { touch $OUTSIDE/again; echo begun; sleep 600; }'}
  - {id: say, run: echo old}`})
	u.run("poll", "--detach")
	u.sees(".notice", "Waits until")
	u.click("[name=now]")
	u.sees(".stream", "begun")
	running, err := history.List(u.root(), history.Filter{})
	check(t, err)
	check(t, syscall.Kill(running[0].PID, syscall.SIGTERM))
	u.sees(".pill", "interrupted")

	u.shell("sed -i 's/echo old/echo new/' loops/poll.loop.yaml")
	u.click("input[name=reload]")
	u.click("[name=resume]")
	u.sees(".pill", "done")
	u.click(`.row[data-address="say#1"]`)
	u.sees(".panel .code", "new")
}

func TestACancelledQuestionNotifies(t *testing.T) {
	u := newUser(t, map[string]string{"ask": `steps: [{id: a, ask: "Go?"}]`})
	u.run("ask")
	u.confirm("[name=cancel]")
	u.sees(".pill", "stopped")
	u.stopServer()
	if heard := u.shell("cat $OUTSIDE/notices"); !strings.Contains(heard, `"event":"stopped"`) {
		t.Errorf("the notices are\n%s", heard)
	}
}

func TestTheListSaysWhatNeedsMeAndFailedItemsRunAgain(t *testing.T) {
	u := newUser(t, map[string]string{
		"ask": `{input: {task: string}, steps: [{id: do, prompt: DO true, skills: [style]}, {id: ship, ask: "Ship it?"}]}`,
		"all": `
input: {names: "string[]"}
steps:
  - id: all
    each: {in: input.names}
    allowFailure: true
    steps: [{id: port, env: {NAME: "${{ item }}"}, run: 'test $NAME != lexer -o -e $OUTSIDE/mended'}]`,
	})
	u.put(".agents/skills/style/SKILL.md", "---\nname: style\ndescription: Use it.\n---\nIndent.\n")
	u.vernier("run", "ask", "-i", "task=Add a login"+strings.Repeat(" and more", 40)+" with passkeys")
	id := u.vernier("run", "all", "--input", `{"names": ["parser", "lexer", "cache"]}`).RunID
	u.open(u.url)
	u.sees("tbody tr", "task: Add a login")
	u.sees("tbody tr", "ship asks: Ship it?")
	u.sees("tbody tr", "1 of 3 failed")
	u.screenshots("list")
	const onlyAsk = "document.querySelectorAll('tbody tr').length === 1 && document.querySelector('a.open').text === 'ask'"
	for _, filter := range []string{"?q=Passkeys", "?q=style", "?needs=1"} {
		u.open(u.url + "#/runs?q=nothing")
		u.sees("main", "No run fits")
		u.open(u.url + "#/runs" + filter)
		u.await(onlyAsk)
	}

	u.open(u.url + "#/runs/" + id)
	u.sees(".failed li", "lexer")
	u.allow("mended")
	u.click("[name=plan-redo]")
	u.sees(".notice form", "runs again what failed: all[1] lexer")
	u.screenshots("redo")
	u.click("[name=redo]")
	u.sees(".runhead", "redoes the failures of")
	u.sees(".pill", "done")
	u.lacks("main", "failed")
	u.open(u.url + "#/runs")
	u.sees("tbody .badge", "rerun")
	u.lacks("tbody .badge", "fork")
}
