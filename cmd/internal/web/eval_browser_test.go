//go:build browser

package web

import (
	"os"
	"path/filepath"
	"testing"
)

// These two differ only in their ends, which a cut name would lack.
const (
	longBaseline = "the-house-style-of-the-platform-team-before"
	longVariant  = "the-house-style-of-the-platform-team-after"
)

var evalArgs = []string{
	"eval", "tabs", "--variant", longBaseline + "=", "--variant", longVariant + "=tabs", "--trials", "3", "--seed", "1",
}

func TestAnEvalSaysWhyATrialFailedAndLeadsToItsRunsAndSkills(t *testing.T) {
	u := newMeasurer(t)
	u.allow("hold")
	running := u.command(evalArgs...)
	check(t, running.Start())
	t.Cleanup(func() { _, _ = os.WriteFile(u.outside+"/go", nil, 0o644), running.Wait() })
	u.open(u.url + "#/evals")
	u.sees("tbody tr", "1/1")
	u.click("a.open")
	u.sees(".findings", "That is provisional")
	u.click("[name=Failed]")
	u.allow("go")
	check(t, running.Wait())
	u.sees(".pill", "done")
	u.lacks("main", "provisional")
	u.await("document.querySelectorAll('svg circle').length > 2")
	u.await("document.activeElement.name === 'Failed' && document.querySelectorAll('.trial').length === 3")
	u.sees(".trial blockquote", "The judge: Line 1 has spaces. "+markup)
	u.lacks(".trial", longVariant)
	// A `command` agent reports no tokens.
	u.sees(".meter:last-child", "?")
	u.lacks("main", "0 tokens")
	u.screenshots("eval")

	u.resize(360, 740)
	u.sees(".skillsof", "tabs")
	u.await(`[...document.querySelectorAll('td.who')].every(name => name.scrollWidth <= name.clientWidth)`)
	u.find(".trial:last-child a")
	top := u.await("scrollY")
	u.click(".trial:last-child a")
	u.sees(".timeline", "grade")
	u.await("history.back() ?? true")
	u.await("scrollY === %s && document.activeElement.matches('.trial:nth-child(3):last-child a')", top)

	// A trial's copy of a skill lacks its evals, and is the current version all the same.
	u.click(".skillsof a")
	u.sees("article", "Indent with tabs.")
	u.click("[name=versions]")
	u.await("document.querySelector('tbody')?.children.length === 1")
	u.sees("tbody tr:has(time)", "current")
	u.click("[name=runs]")
	u.sees("main", "Only evals have used it, in 3 trials.")
	u.click("[name=evals]")
	u.click("a.open")
	u.sees(".findings", longVariant)

	saved := filepath.Join(u.outside, "eval.html")
	u.do("eval", "--report", "last", "--html", saved)
	u.open("file://" + saved)
	u.sees(".project", "saved page")
	u.click("[name=failures]")
	u.await("document.querySelectorAll('.trial').length === 3 && !document.querySelector('main a')")
	u.sees(".trial blockquote", "Line 1 has spaces.")
	runID := u.await("document.querySelector('.trial .about .mono').innerText")
	u.shell("test -d .vernier/runs/" + string(runID))
}

var improveArgs = []string{"improve", "style", "--suite", "style.eval.yaml", "--trials", "17"}

func TestASearchShowsItsEditsAndItsPatchAndIsFoundFromATrial(t *testing.T) {
	u := newMeasurer(t)
	saved := filepath.Join(u.outside, "search.html")
	u.do(append(improveArgs, "--html", saved)...)
	seesTheSearch := func() {
		u.sees(".findings", "Better: edit 2 is better than today's skill")
		u.sees(".diff", "+Indent with tabs.")
		u.sees("main", "vernier has not applied it")
		u.sees(".edits", "the link to lost.md is broken")
		u.sees(".edits .rendered strong", "one line")
		u.click(".edits summary")
		u.sees(".edits .diff", "+See [this](lost.md).")
		u.sees(".trial", "it uses tabs")
	}
	u.open("file://" + saved)
	seesTheSearch()
	u.open(u.url + "#/runs?trials=1")
	u.click("a.open")
	u.click(`.runhead a[href^="#/evals/"]`)
	seesTheSearch()
	u.await("scrollTo(0, 0) ?? true")
	u.screenshots("search")
	u.click("h1 a")
	u.click("[name=evals]")
	u.sees("tbody tr", "improving style")
	u.click(`nav a[href="#/evals"]`)
	u.sees(".evals tbody tr", "better")
	u.screenshots("evals")
}
