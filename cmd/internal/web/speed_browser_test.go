//go:build browser

package web

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/journal"
)

var measure = flag.Int("measure", 0, "log how long the page takes to open with this many runs, and attempts")

// TestMeasureOpening gives the figures of docs/performance.md. It judges none of them.
func TestMeasureOpening(t *testing.T) {
	many := *measure
	if many == 0 {
		t.Skip("it runs only with -measure")
	}
	u := newUser(t, map[string]string{
		"small": `{input: {task: string}, steps: [{id: a, prompt: DO echo hello}, {id: b, run: "true"}]}`,
		"big":   `{input: {items: "integer[]"}, steps: [{id: all, each: {in: input.items}, steps: [{id: a, run: "true"}]}]}`,
	})
	u.put("items.json", `{"items": [`+strings.Repeat("1,", many-1)+`1]}`)
	big := u.vernier("run", "big", "--input-file", "items.json").RunID
	u.timeOpening("a run of many attempts", "#/runs/"+big, ".row[data-address='all[1]']", 5)

	small, err := os.ReadFile(u.vernier("run", "small", "-i", "task=Add a login").Journal)
	check(t, err)
	for i := range many - 2 {
		dir := filepath.Join(u.root(), "runs", fmt.Sprintf("small-20260101000000-%06x", i))
		check(t, os.Mkdir(dir, 0o700))
		check(t, os.WriteFile(filepath.Join(dir, journal.FileName), small, 0o600))
	}
	u.timeOpening("many runs with no index", "#/runs", "a.open", 1)
	u.timeOpening("many runs", "#/runs", "a.open", 5)
	u.timeOpening("a search of their inputs", "#/runs?q=absent", ".blank", 5)
}

// timeOpening logs the medians from a navigation to the frame that has an element. Each round has a new server.
func (u *user) timeOpening(what, route, selector string, rounds int) {
	var script struct{ Identifier string }
	u.call("Page.addScriptToEvaluateOnNewDocument", object{"source": fmt.Sprintf(`
		new MutationObserver((_, observer) => {
			if (!document.querySelector(%q)) return;
			observer.disconnect();
			requestAnimationFrame(() => setTimeout(() => { window.openedAt = performance.now(); }));
		}).observe(document, {childList: true, subtree: true})`, selector)}, &script)
	defer u.call("Page.removeScriptToEvaluateOnNewDocument", object{"identifier": script.Identifier}, nil)
	var wall, server, page []time.Duration
	u.stopServer()
	for range rounds {
		u.open("about:blank")
		u.await("!window.openedAt")
		u.serve()
		u.call("Performance.enable", object{"timeDomain": "threadTicks"}, nil)
		u.open(u.url + route)
		var ms float64
		check(u.T, json.Unmarshal(u.await("window.openedAt"), &ms))
		u.stopServer()
		wall = append(wall, time.Duration(ms)*time.Millisecond)
		server = append(server, u.server.ProcessState.UserTime()+u.server.ProcessState.SystemTime())
		page = append(page, u.pageCPU())
	}
	median := func(all []time.Duration) time.Duration {
		return slices.Sorted(slices.Values(all))[len(all)/2].Round(time.Millisecond)
	}
	u.Logf("%s: open after %v; CPU of the server %v, of the page %v", what, median(wall), median(server), median(page))
}

// pageCPU returns what the page's own thread has used since it was enabled, and disables it.
func (b *browser) pageCPU() (used time.Duration) {
	var found struct {
		Metrics []struct {
			Name  string
			Value float64
		}
	}
	b.call("Performance.getMetrics", object{}, &found)
	b.call("Performance.disable", object{}, nil)
	for _, metric := range found.Metrics {
		if metric.Name == "TaskDuration" {
			used = time.Duration(metric.Value * float64(time.Second))
		}
	}
	return used
}
