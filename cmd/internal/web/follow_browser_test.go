//go:build browser

package web

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/claude"
)

func TestOutputIsShownAsItIsPrintedAndStaysWhereItIsRead(t *testing.T) {
	u := newUser(t, map[string]string{"talk": `
steps:
  - {id: agent, prompt: 'DO echo "thinking about $A_TOKEN"; ` + after("answer") + `; echo answered'}
  - {id: test, run: 'seq 300; ` + after("more") + `; seq 301 600; ` + after("last") + `; echo last; echo oh >&2; ` +
		after("end") + `'}`})
	id := u.run("talk", "--detach")
	u.sees(".panel[aria-labelledby=tab-output]", "thinking about [secret:A_TOKEN]")
	u.allow("answer")

	const stream = "document.querySelector('.stream')"
	u.sees(".stream", "300")
	u.allow("more")
	u.sees(".stream", "600")
	u.await("%s.scrollTop > 1000 && isAtEnd(%[1]s)", stream)
	u.await("%s.scrollTop = 500", stream)
	u.allow("last")
	u.sees(".stream", "last")
	u.sees(".stream", "oh")
	u.await("%s.scrollTop === 500", stream)
	u.screenshots("live")
	u.allow("end")
	u.sees(".pill", "done")

	// The agent has reported no tokens.
	u.sees(".meter", "Tokens\n?\nunknown for 1 attempt")
	u.click(`nav a[href="#/runs"]`)
	u.sees(`td [title="1 attempt reported no tokens"]`, "?")
	u.openSaved(id)
	u.click(`.row[data-address="agent#1"]`)
	u.click("#tab-output")
	u.sees(".panel", "answered")
}

// The agent streams its answer in pieces, as Gemini CLI does, and gives a call's arguments late, as opencode does.
func TestAStreamedAnswerIsFollowedAndThenRendered(t *testing.T) {
	s, b := newSite(t), newBrowser(t)
	s.project.Executors["agent"] = claude.New(executor.Settings{
		Prompt: true, Env: map[string]string{"HOME": t.TempDir()},
		Command: []string{"sh", "-c", `echo '{"type":"message","role":"assistant","delta":true,"content":"It is **al"}'
			until test -e ../more; do sleep 0.02; done
			echo '{"type":"message","role":"assistant","delta":true,"content":"l done**."}'
			call() { echo '{"jsonrpc":"2.0","params":{"update":{"toolCallId":"c","kind":"execute",'"$1"'}}}'; }
			call '"sessionUpdate":"tool_call","title":"bash"'
			call '"sessionUpdate":"tool_call_update","status":"in_progress","rawInput":{"command":"make all"}'
			` + agentScript},
	})
	id, finish := s.start()
	b.open(s.URL() + "#/runs/" + id)
	b.sees(".transcript", "It is **al")
	check(t, os.WriteFile(filepath.Join(s.project.Dir, "../more"), nil, 0o644))
	b.sees(".transcript strong", "all done")
	b.sees(".transcript .call", "make all")
	b.await("document.querySelectorAll('.transcript .call').length === 2")
	finish()
}

func TestADiffFollowsItsRunAndAHugeFileHidesNoOther(t *testing.T) {
	u := newUser(t, map[string]string{"grow": `
steps:
  - {id: one, run: echo first > a.txt, writes: ["*"]}
  - {id: two, run: '` + after("go") + `; seq 200000 > huge.txt; echo last > z.txt', writes: ["*"]}
  - {id: three, run: '` + after("never") + `'}`})
	id := u.run("grow", "--detach")
	u.open(u.url + "#/runs/" + id + "?at=.&tab=diff")
	u.sees(".diff", "+first")
	u.sees(".panel", "changes appear here when it ends")
	u.allow("go")
	u.sees(".diff", "+last")
	u.sees(".diff .caption", "3 files")
	u.sees(".diff .caption", "+200,002")
	u.sees(".diff summary", "+200,000")
	u.screenshots("diff")
}

func TestAnUndoneAttemptShowsWhatWasUndone(t *testing.T) {
	u := newUser(t, map[string]string{"revert": `
steps: [{id: fix, run: echo oops > stray.txt, writes: [other.txt], outOfScope: revert}]`})
	id := u.run("revert")
	u.open(u.url + "#/runs/" + id + "?at=fix%231&tab=diff")
	u.sees(".panel", "Its changes were undone")
	u.sees(".panel section", "+oops")
}

func TestKeysWorkAtOnceAndATappedRowComesIntoSight(t *testing.T) {
	u := newUser(t, map[string]string{"many": `
input: {items: "integer[]"}
steps:
  - {id: all, each: {in: input.items}, steps: [{id: a, run: "true"}]}
  - {id: last, run: "true"}
  - {id: ship, ask: "Ship it?"}`})
	u.vernier("run", "many", "--input", `{"items": [`+strings.Repeat("1, ", 30)+`1]}`)
	u.open(u.url)
	u.sees("tbody tr", "many")
	u.press("ArrowDown", "Enter")
	u.sees(".detail h2", "ship#1")
	u.press("ArrowUp")
	u.sees(".detail h2", "last#1")
	u.sees(".panel", "Executor")
	u.press("Enter")
	u.await("document.activeElement.role === 'tab'")
	u.press("?")
	u.sees("dialog", "next problem")
	u.screenshots("keys")
	u.press("Escape")
	u.await("!document.querySelector('dialog')")

	u.resize(360, 640)
	u.click(`.row[data-address="ship#1"]`)
	u.sees(".panel", "Ship it?")
	u.await("document.querySelector('.panel').getBoundingClientRect().top < innerHeight / 2")
	u.await("document.documentElement.scrollWidth <= innerWidth")
	u.click(".back")
	u.await("document.querySelector('.tree').getBoundingClientRect().top >= 0")

	u.press("a", "Tab")
	u.await("document.activeElement.closest('.gate') !== null")
}
