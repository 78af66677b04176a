//go:build browser

package web

import (
	"os"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/journal"
)

func TestADoubleClickGivesOneAnswerAndSkipsNoConfirmation(t *testing.T) {
	u := newUser(t, map[string]string{"two": `steps: [{id: a, ask: "Merge?"}, {id: b, ask: "Deploy?"}]`})
	u.run("two")
	// A press is seen at once, as it disables its form.
	const untouched = "!document.querySelector('fieldset:disabled') && document.querySelector('[data-gate=\"b#1\"]')"
	// This stands for a click that comes just as the next question appears, and is not counted as a second one.
	u.await(`new MutationObserver((_, observer) => {
		const next = document.querySelector('[data-gate="b#1"] [name=approve]');
		if (next) observer.disconnect(), next.click();
	}).observe(document.body, {childList: true, subtree: true}) ?? true`)
	u.click("[name=approve]")
	u.sees(".gate", "Deploy?")
	u.clickAt(u.find("[name=approve]"), 2)
	u.await(untouched)

	at := u.find("[name=reject]")
	u.clickAt(at, 1)
	u.clickAt(at, 2)
	u.sees("[name=reject]", "Really reject?")
	u.find("[name=reject]")
	if answers := u.records(journal.TypeAnswer); len(answers) != 1 {
		t.Fatalf("%d answers are on record", len(answers))
	}
	u.click("[name=reject]")
	u.sees(".pill", "stopped")
}

func TestAChangeOutOfScopeIsShownAfterARetryAndUndoneOnReject(t *testing.T) {
	u := newUser(t, map[string]string{"stray": `
steps:
  - {id: fix, writes: [wanted.txt], prompt: "DO echo try >> wanted.txt; test -e stray.txt || echo oops > stray.txt"}`})
	id := u.run("stray", "--branch", "work")
	u.sees(".gate .primary", "Retry")
	u.click("[name=retry]")
	u.sees(`[data-gate="fix#2"] .diff details:has(.badge.bad)`, "+oops")
	u.click("#tab-diff")
	u.sees(".panel .diff", "stray.txt")
	u.screenshots("scope")

	u.click("[name=rollback]")
	u.await("document.querySelector('[name=approve]').disabled")
	u.confirm("[name=reject]")
	u.sees(".pill", "stopped")
	if files := u.shell("git ls-tree -r --name-only work"); strings.Contains(files, "stray.txt") {
		t.Errorf("the branch has\n%s", files)
	}
	u.sees(".panel section", "+oops")
	u.lacks(".panel", "cancel out")
	u.openSaved(id)
	u.click("#tab-diff")
	u.sees(".panel section", "+oops")
}

func TestWhatIsTypedAtOneQuestionOutlivesTheAnswerToAnother(t *testing.T) {
	u := newUser(t, map[string]string{"ask": `
steps:
  - id: all
    parallel: true
    steps: [{id: a, ask: "First?"}, {id: b, ask: "Second?", output: {version: string}}]`})
	u.run("ask")
	const first, second = `[data-gate$="a#1"] `, `[data-gate$="b#1"] `
	u.write(second+"[name=note]", "keep me")
	u.write(second+"[name=version]", "  ")
	u.click(first + "[name=approve]")
	u.lacks(".gate", "First?")

	u.click(second + "[name=approve]")
	u.sees(second+".failure", "version is blank")
	u.write(second+"[name=version]", "2")
	u.click(second + "[name=approve]")
	u.sees(".pill", "done")
	if last := u.records(journal.TypeAnswer)[1].Answer; last.Note != "keep me" {
		t.Errorf("the second answer is %+v", last)
	}
}

func TestARaiseMustBeHigherAndTakesItsNote(t *testing.T) {
	u := newUser(t, map[string]string{"slow": `
budget: {time: 20ms}
steps: [{id: a, run: sleep 0.05}, {id: b, prompt: DO echo fine}]`})
	u.run("slow")
	u.write("[name=budget]", "10ms")
	u.write(".gate [name=note]", "Be brief")
	u.click("[name=raise]")
	u.sees(".gate .failure", "must be more than")
	u.screenshots("budget")
	u.write("[name=budget]", "1h")
	u.click("[name=raise]")
	u.sees(".pill", "done")
	u.click(`.row[data-address="b#1"]`)
	u.click("#tab-prompt")
	u.sees(".panel", "Be brief")
}

func TestAQuestionShowsItsDiffAndItsArtifactIsEditedInPlace(t *testing.T) {
	u := newUser(t, map[string]string{"plan": `
steps:
  - id: plan
    run: |
      printf '# The plan\r\n\r\n1. Add a **login**\r\n' > "$VERNIER_ARTIFACTS/plan.md"
      echo "key $A_TOKEN" | tee app.conf > "$VERNIER_ARTIFACTS/notes.txt"
    artifacts: [plan.md, notes.txt]
    writes: [app.conf]
  - {id: accept, ask: "Go ahead?", edit: plan.md}
  - {id: use, run: 'cat "$VERNIER_ARTIFACTS/plan.md" > "$OUTSIDE/used"'}`})
	id := u.run("plan")
	u.sees(".gate .rendered strong", "login")
	u.sees(".gate .diff", "+key [secret:A_TOKEN]")
	u.click(".gate .artifacts summary")
	u.sees(".gate .artifacts", "key [secret:A_TOKEN]")
	u.await("document.title.startsWith('(1) ')")
	u.screenshots("question")
	if strings.Contains(u.openSaved(id), userToken) {
		t.Error("the saved page has the secret")
	}
	u.sees(".gate .rendered strong", "login")

	// An edit replaces no version that its author has not seen.
	u.open(u.url + "#/runs/" + id)
	u.click("[name=edit]")
	u.write("[name=artifact]", "Mine\n")
	u.shell(`printf 'Theirs\r\n' > .vernier/runs/` + id + "/artifacts/plan.md")
	u.click("[name=approve]")
	u.sees(".gate .failure", "changed since you read it")
	u.confirm("[name=discard]")
	u.sees(".editable", "Theirs")

	u.click("[name=edit]")
	u.write("[name=artifact]", "Mine\nand theirs\n")
	u.screenshots("edit")
	u.click(`nav a[href="#/runs"]`)
	u.click("a.open")
	u.sees(".editable", "not saved yet")
	u.click("[name=approve]")
	u.sees(".pill", "done")
	if used, _ := os.ReadFile(u.outside + "/used"); string(used) != "Mine\r\nand theirs\r\n" {
		t.Errorf("the next step read %q", used)
	}
}

func TestAWrongCheckIsMendedByAReloadAndARecheck(t *testing.T) {
	const text = `
steps:
  - id: write
    prompt: DO echo done > out.txt
    writes: [out.txt]
    attempts: 2
    contract: [{run: grep done out.tx}]`
	u := newUser(t, map[string]string{"fix": text})
	u.run("fix")
	u.sees(".gate", "failed after 2 attempts")
	u.sees(".timeline .bar", "2 attempts, 2 failed")
	u.sees(".detail h2", "write#2")
	// The first attempt wrote it, and the second changed nothing.
	u.sees(".gate .diff", "+done")
	u.screenshots("failed")

	u.shell("sed -i 's/out.tx}/out.txt}/' loops/fix.loop.yaml")
	u.click("[name=reload]")
	u.sees(".notice", "+    contract: [{run: grep done out.txt}]")
	u.sees(".pill", "needs a person")
	u.click("[name=recheck]")
	u.sees(".pill", "done")
	u.sees(".timeline .bar", "2 attempts, 1 failed")
}

func TestARefusedClosingCommitIsAnsweredInThePage(t *testing.T) {
	u := newUser(t, map[string]string{"fix": `{commit: Fix it, steps: [{id: a, run: touch new, writes: [new]}]}`})
	u.shell(`mkdir -p .git/hooks; printf '#!/bin/sh\nexit 1\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit`)
	u.run("fix", "--worktree")
	u.sees(".gate h2", "had its closing commit refused")
	u.sees(".gate form", "Approve commits without your hooks.")
	u.screenshots("commit")
	u.click("[name=approve]")
	u.sees(".pill", "done")
}
