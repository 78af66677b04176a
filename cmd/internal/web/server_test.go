package web

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

// ask sends a request with the token, a POST if it has a body. change may alter it first.
func (s *site) ask(path, body string, change func(*http.Request)) (status int, text string) {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	r, err := http.NewRequest(method, fmt.Sprintf("http://%s%s", s.listener.Addr(), path), strings.NewReader(body))
	check(s.T, err)
	if r.URL.RawQuery += "&token=" + s.token; change != nil {
		change(r)
	}
	response, err := http.DefaultClient.Do(r)
	check(s.T, err)
	defer response.Body.Close()
	raw, err := io.ReadAll(response.Body)
	check(s.T, err)
	return response.StatusCode, string(raw)
}

func (s *site) approval(id string) string {
	_, text := s.ask("/api/runs/"+id, "", nil)
	var v runView
	check(s.T, json.Unmarshal([]byte(text), &v))
	return fmt.Sprintf(`{"verdict": "approve", "address": %q, "rev": %d, "input": "{\"version\": \"1\"}"}`,
		v.Gates[0].Address, v.Gates[0].Rev)
}

func TestOnlyThePageItselfIsAnswered(t *testing.T) {
	s := newSite(t)
	id, finish := s.start()
	finish()
	approval := s.approval(id)
	for what, c := range map[string]struct {
		change func(*http.Request)
		status int
	}{
		"no token":       {func(r *http.Request) { r.URL.RawQuery = "" }, http.StatusUnauthorized},
		"a wrong token":  {func(r *http.Request) { r.URL.RawQuery += "x" }, http.StatusUnauthorized},
		"a foreign Host": {func(r *http.Request) { r.Host = "127.0.0.1.example.com" }, http.StatusForbidden},
		"another Origin": {func(r *http.Request) { r.Header.Set("Origin", "http://127.0.0.1:1") }, http.StatusForbidden},
		"a null Origin":  {func(r *http.Request) { r.Header.Set("Origin", "null") }, http.StatusForbidden},
	} {
		for path, body := range map[string]string{"/": "", "/api/runs": "", "/api/runs/last/download?name=journal.jsonl": "", "/api/runs/last/resume": approval} {
			if status, text := s.ask(path, body, c.change); status != c.status || strings.Contains(text, id) {
				t.Errorf("%s with %s: %d %s", path, what, status, text)
			}
		}
	}
	if result, err := s.project.Inspect(id); err != nil || result.Status != journal.NeedsHuman {
		t.Errorf("after refused answers: %+v, %v", result, err)
	}
}

func TestAnAnswerCountsOnceAndOnlyForItsGate(t *testing.T) {
	s := newSite(t)
	id, finish := s.start()
	finish()
	approval := s.approval(id)
	for _, c := range []struct {
		body   string
		status int
	}{
		{strings.Replace(approval, `"rev": `, `"rev": 1`, 1), http.StatusConflict},
		{strings.Replace(approval, `version`, `other`, 1), http.StatusBadRequest},
		{approval, http.StatusOK},
		{approval, http.StatusConflict},
	} {
		if status, text := s.ask("/api/runs/"+id+"/resume", c.body, nil); status != c.status {
			t.Errorf("%s: %d %s", c.body, status, text)
		}
	}
}

func TestNoFileOutsideARunIsServed(t *testing.T) {
	s := newSite(t)
	id, finish := s.start()
	finish()
	secret := filepath.Join(s.project.Dir, "secret")
	check(t, os.WriteFile(secret, []byte("hunter2"), 0o600))
	check(t, os.Symlink(secret, filepath.Join(s.project.Root(), "runs", id, "link")))
	for _, route := range []string{"file", "download", "transcript"} {
		for name, want := range map[string]int{"0001-draft-events.jsonl": 200, "../../../secret": 404, secret: 404, "link": 404, ".": 404} {
			if status, text := s.ask("/api/runs/last/"+route+"?name="+url.QueryEscape(name), "",
				nil); status != want ||
				strings.Contains(text, "hunter2") {
				t.Errorf("%s %s: %d %s", route, name, status, text)
			}
		}
	}
}

func TestASavedPageHoldsItsRunAsTextAndLoadsNothing(t *testing.T) {
	s := newSite(t)
	id, finish := s.start()
	finish()
	var page strings.Builder
	check(t, WriteRun(&page, s.project, id))
	text := page.String()
	if strings.Contains(text, markup) || strings.Count(text, "</script>") != 2 ||
		!strings.Contains(text, `Write it. \u003cimg`) ||
		strings.Contains(text, s.token) {
		t.Error("the prompt is missing, or is there as markup")
	}
	for _, address := range regexp.MustCompile(`https?://[\w.]+`).FindAllString(text, -1) {
		if address != "http://www.w3.org" && address != "http://localhost" {
			t.Errorf("it names %s", address)
		}
	}
}

func TestARecordFromALaterVersionLeavesTheRunReadable(t *testing.T) {
	s := newStoredSite(t)
	before := s.get("runs/" + liveRun).(map[string]any)
	writer, _, err := journal.Open(filepath.Join(s.project.Root(), "runs", liveRun, journal.FileName))
	check(t, err)
	for _, address := range []string{"slow#1", "new[2]/step#1", ""} {
		var r journal.Record
		check(t, json.Unmarshal(fmt.Appendf(nil, `{"type":"later","address":%q,"news":1}`, address), &r))
		check(t, writer.Append(&r))
	}
	check(t, writer.Close())

	after := s.get("runs/" + liveRun).(map[string]any)
	if after["status"] != before["status"] || len(after["rows"].([]any)) != 3 || after["problem"] != nil {
		t.Errorf("the run was\n%v\nand is\n%v", before, after)
	}
	if row := fmt.Sprint(s.saved(liveRun)["runs/"+liveRun+"/row slow#1"]); !strings.Contains(row, "news:1") {
		t.Errorf("the saved page has %s", row)
	}
}

func TestABranchIsAnsweredWhileItsSiblingWorks(t *testing.T) {
	s := newSite(t)
	l, err := spec.Parse("two.loop.yaml", `
steps:
  - id: both
    parallel: true
    steps:
      - {id: draft, prompt: Write it., writes: ["*"]}
      - {id: ship, ask: "Ship it?", output: {version: string}}
`)
	check(t, err)
	plan, err := s.project.Plan(l, loop.Options{})
	check(t, err)
	run, err := plan.Start()
	check(t, err)
	asked, driven := make(chan struct{}), make(chan *loop.Result)
	go func() {
		result, _ := run.Drive(t.Context(), loop.Drive{OnRecord: func(r journal.Record) {
			if r.Question != nil {
				close(asked)
			}
		}})
		driven <- result
	}()
	<-asked
	approval := s.approval(run.ID())
	for _, want := range []int{http.StatusOK, http.StatusConflict} {
		if status, text := s.ask("/api/runs/last/resume", approval, nil); status != want {
			t.Errorf("got %d %s, want %d", status, text, want)
		}
	}
	check(t, os.WriteFile(filepath.Join(s.project.Dir, "../go"), nil, 0o644))
	if result := <-driven; result == nil || result.Status != journal.Done {
		t.Errorf("the run ended as %+v", result)
	}
}
