//go:build browser

package web

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// The home folder is read before any test changes it.
var axeFile = filepath.Join(
	cmp.Or(os.Getenv("VERNIER_TEST_TOOLS"), filepath.Join(os.Getenv("HOME"), ".cache/vernier-test-tools")),
	"axe/node_modules/axe-core/axe.min.js")

// faults returns what axe-core holds to be serious or critical in an element, by all its rules or by those named.
func (b *browser) faults(within string, rules ...string) (found []string) {
	b.Helper()
	if string(b.await("typeof axe")) == `"undefined"` {
		source, err := os.ReadFile(axeFile)
		if err != nil {
			b.Fatalf("%v; run .ci/install-browser", err)
		}
		b.call("Runtime.evaluate", object{"expression": string(source)}, nil)
	}
	options := object{"resultTypes": []string{"violations"}, "preload": false}
	if rules != nil {
		options["runOnly"] = rules
	}
	text, _ := json.Marshal(options)
	var answer struct {
		Result           struct{ Value []string }
		ExceptionDetails json.RawMessage
	}
	b.call("Runtime.evaluate", object{"awaitPromise": true, "returnByValue": true, "expression": `
		axe.run(` + strconv.Quote(within) + ", " + string(text) + `).then(({violations}) => violations
			.filter(v => v.impact === 'serious' || v.impact === 'critical')
			.flatMap(v => v.nodes.slice(0, 3).map(n => v.id + ' at ' + n.target + ': ' + n.failureSummary)))`,
	}, &answer)
	if answer.ExceptionDetails != nil {
		b.Fatalf("axe-core failed: %s", answer.ExceptionDetails)
	}
	return answer.Result.Value
}

// audit holds the page as it stands to axe-core in both themes, and to the width of a phone.
// It leaves the page at that width. A theme changes only colours and a width only the layout, so each gets those rules.
func (b *browser) audit(name string) {
	b.Helper()
	b.auditPart(name, "html")
}

// auditPart is audit for the one part of a page that has changed since the last.
func (b *browser) auditPart(name, selector string) {
	b.Helper()
	report := func(where string, faults []string) {
		b.Helper()
		for _, fault := range faults {
			b.Errorf("%s, %s: %s", name, where, strings.Join(strings.Fields(fault), " "))
		}
	}
	b.await("!document.querySelector('.loading')")
	b.screenshots("audit-" + name)
	b.resize(1400, 900)
	b.await("document.documentElement.dataset.theme = 'dark'")
	report("dark", b.faults(selector, "color-contrast", "link-in-text-block"))
	b.await("document.documentElement.dataset.theme = 'light'")
	report("light", b.faults(selector))

	b.resize(360, 740)
	report("at 360 px", b.faults(selector, "scrollable-region-focusable", "button-name", "link-name", "label"))
	if width := string(b.await("document.documentElement.scrollWidth - document.documentElement.clientWidth + ''")); width != `"0"` {
		b.Errorf("%s is %s px wider than a phone", name, width)
	}
}

// reach presses Tab until an element has the focus, which must then be marked, in sight and uncovered.
func (b *browser) reach(selector string) {
	b.Helper()
	b.await("document.querySelector(%q)?.matches(':not(:disabled, [aria-disabled=true])')", selector)
	for presses := 0; string(b.await("document.activeElement.matches(%q) + ''", selector)) != `"true"`; presses++ {
		if presses == 100 {
			b.Fatalf("Tab does not lead to %s", selector)
		}
		b.press("Tab")
	}
	b.await(`(e => {
		const r = e.getClientRects()[0], top = Math.max(r.top, 0), bottom = Math.min(r.bottom, innerHeight);
		return r.left >= 0 && r.right <= innerWidth && getComputedStyle(e).outlineStyle !== 'none' &&
			e.contains(document.elementFromPoint(r.left + r.width / 2, (top + bottom) / 2));
	})(document.activeElement)`)
}

// use works a link or a button by keyboard.
func (b *browser) use(selector string) {
	b.Helper()
	b.reach(selector)
	b.press("Enter")
}

func (b *browser) enter(selector, text string) {
	b.Helper()
	b.reach(selector)
	b.press(strings.Split(text, "")...)
}

func TestAxeCoreFindsAFaultThatIsThere(t *testing.T) {
	s, b := newSite(t), newBrowser(t)
	b.open(s.URL())
	b.sees("main", "No runs")
	b.await("document.body.append(h('button'), h('p', {style: {color: 'var(--line)'}}, 'Faint')) ?? true")
	if found := strings.Join(b.faults("html"), "\n"); !strings.Contains(found, "button-name") || !strings.Contains(found, "color-contrast") {
		t.Errorf("it finds\n%s", found)
	}
}
