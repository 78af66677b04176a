//go:build browser

package web

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestFollowARunAndApproveItsGate(t *testing.T) {
	s, b := newSite(t), newBrowser(t)
	b.open(s.URL())
	b.sees("main", "No runs")
	id, finish := s.start()
	b.sees("tbody tr", "running")
	b.click("a.open")
	b.sees(".row[data-state=running]", "Write "+markup)

	finish()
	b.sees(".gate", "Ship it?")
	b.sees(".meters", "$0.25")
	b.click(`.row[data-address="draft#1"]`)
	b.sees(".panel", "Wrote "+markup)
	for tab, text := range map[string]string{
		"prompt": "Write it. " + markup, "diff": "+</script>" + markup, "checks": markup, "transcript": markup, "skills": "embedded", "records": "step_started",
	} {
		b.click("#tab-" + tab)
		b.sees(".panel[aria-labelledby=tab-"+tab+"]", text)
	}

	// By keyboard: the field, the note, the button.
	b.click("textarea[name=version]")
	b.find("button[name=approve]")
	b.press("1", ".", "2", "Tab", "O", "K", "Tab", "Enter")
	b.sees(".pill", "done")
	if result, err := s.project.Inspect(id); err != nil || string(result.Output) != `{"version":"1.2"}` {
		t.Errorf("the run gave %+v, %v", result, err)
	}
}

func TestSavedPagesWorkWithNoServer(t *testing.T) {
	s, b := newSite(t), newBrowser(t)
	id, finish := s.start()
	finish()
	show := func(write func(*bytes.Buffer) error) {
		var page bytes.Buffer
		check(t, write(&page))
		path := filepath.Join(t.TempDir(), "page.html")
		check(t, os.WriteFile(path, page.Bytes(), 0o644))
		b.open("file://" + path)
	}

	show(func(w *bytes.Buffer) error { return WriteRun(w, s.project, id) })
	b.sees(".gate", "Ship it?")
	b.await("!document.querySelector('button[name=approve]')")
	b.sees(".detail h2", "ship#1")
	b.press("k")
	b.sees(".detail h2", "draft#1")
	b.click("#tab-diff")
	b.sees(".diff summary", markup)
}

func TestThePageWritesAmountsAsTheTerminalDoes(t *testing.T) {
	s, b := newSite(t), newBrowser(t)
	b.open(s.URL())
	b.sees("main", "No runs")
	table, err := os.ReadFile(fixtures + "/amounts.json")
	check(t, err)
	wrong := b.await(`Object.entries(%s).flatMap(([name, cases]) => {
		const write = {percent, points, usd, tokens, bytes, duration}[name];
		return cases.filter(([n, want]) => write(n) !== want).map(([n]) => [name, n, write(n)]);
	})`, table)
	if string(wrong) != "[]" {
		t.Errorf("the page writes %s", wrong)
	}
}

func TestEveryStoredRunCanBeShown(t *testing.T) {
	s, b := newStoredSite(t), newBrowser(t)
	for run, rows := range map[string]map[string]string{
		"71b41c": {"limited#1": "again", "repair[1]/fix#1": "failed", "ship#1": "approved", "never": "skipped"},
		"60ea6a": {"both": "needs_human", "both[1]/sure#1": "needs_human", "both[2]/broken#1": "needs_human"},
		"afd87a": {"both[1]": "passed", "stray#2": "failed"},
		"ce2472": {"slow#1": "interrupted"},
	} {
		b.open(s.URL() + "#/runs/" + run)
		b.sees(".runhead", run)
		for address, state := range rows {
			b.click(fmt.Sprintf(".row[data-address=%q][data-state=%s] .name", address, state))
			b.sees(".detail h2", address)
			b.await("document.querySelector('.panel .story, .panel dl')")
		}
	}
	b.open(s.URL() + "#/runs/71b41c")
	b.sees(".runhead", "1 of 3 failed")
	b.open(s.URL() + "#/runs?q=71b41c")
	b.sees("tbody tr", "1 of 3 failed")
}
