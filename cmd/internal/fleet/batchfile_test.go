package fleet

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestParseTarget(t *testing.T) {
	dir := t.TempDir()
	check(t, os.Mkdir(filepath.Join(dir, "app@2"), 0o700))
	for text, want := range map[string]string{
		"https://example.com/a.git":                    "https://example.com/a.git ",
		"https://example.com/a.git@feature/x":          "https://example.com/a.git feature/x",
		"https://ann:secret@example.com:8443/a.git@v1": "https://example.com:8443/a.git v1",
		"ssh://git@example.com/a.git":                  "ssh://git@example.com/a.git ",
		"git@example.com:team/a.git@main":              "git@example.com:team/a.git main",
		".@main":                                       dir + " main",
		"app@2":                                        dir + "/app@2 ",
		"app@2@v1":                                     dir + "/app@2 v1",
		"https://example.com/a.git@":                   "",
		"https://ann:sec/ret@example.com/a.git":        "",
		"https://example.com/a.git?token=secret":       "",
		"--upload-pack=x":                              "",
		"ext::sh -c x":                                 "",
	} {
		target, err := ParseTarget(text, dir)
		if got := target.URL + " " + target.Ref; want == "" &&
			(err == nil || strings.Contains(err.Error(), "secret")) ||
			want != "" && got != want {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func testBatch() BatchFile {
	return BatchFile{
		File:    "b.jsonl",
		Dir:     "/",
		Default: Job{Target: Target{URL: "/default"}, Input: json.RawMessage(`{"a":1,"b":1}`)},
		Check:   func(input []byte) (json.RawMessage, error) { return input, nil },
	}
}

func TestBatch(t *testing.T) {
	for text, want := range map[string]string{
		"{}": `/default {"a":1,"b":1}`,
		"\r\n# note\r\n{\"repo\": \"x\", \"input\": {\"b\": 2}}\r\n": `/x {"a":1,"b":2}`,
		`{"input": {"a": 12345678901234567890}}`:                     `/default {"a":12345678901234567890,"b":1}`,
		"":                                                           "has no runs",
		"{}\n{} {}":                                                  "b.jsonl:2:1: it is not valid JSON",
		"[\n{},\n{}\n]":                                              "each run takes one whole line",
		`["x"]`:                                                      "not a JSON object",
		`{"repo": "x", "repo": "y"}`:                                 `the key "repo" twice`,
		`{"input": {"a": 1, "a": 2}}`:                                `the key "a" twice`,
		`{"repo": 7}`:                                                "must be text",
		strings.Repeat("[", 1<<20):                                   "not valid JSON",
		strings.Repeat("{}\n", maxJobs+1):                            "limit of 100000 runs",
	} {
		var got string
		if jobs, err := testBatch().Parse(text); err != nil {
			got = err.Error()
		} else {
			got = jobs[0].Target.URL + " " + string(jobs[0].Input)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%.60q: got %q, want %q", text, got, want)
		}
	}
}

func FuzzBatch(f *testing.F) {
	f.Add(`{"repo": "https://ann:secret@example.com/a.git@v1", "input": {"a": [1]},} // note`)
	f.Add("{\"repo\": \"git@example.com:a\"}\n{}\n{}")
	// Each line of a file that is taken gets a run id of its own.
	runIDs := func(t *testing.T, jobs []Job) []string {
		ids, err := (&Batch{}).runIDs(jobs)
		if err != nil || len(slices.Compact(slices.Sorted(slices.Values(ids)))) != len(jobs) {
			t.Fatalf("%d lines have the ids %q: %v", len(jobs), ids, err)
		}
		return ids
	}
	f.Fuzz(func(t *testing.T, text string) {
		jobs, err := testBatch().Parse(text)
		if err != nil {
			return
		}
		for _, job := range jobs {
			if !json.Valid(job.Input) || job.Target.URL == "" || job.Target.URL[0] == '-' {
				t.Errorf("took %+v", job)
			}
			if u, err := url.Parse(job.Target.URL); err == nil {
				if _, has := u.User.Password(); has && strings.HasPrefix(job.Target.URL[len(u.Scheme):], "://") {
					t.Errorf("%s would be stored", job.Target.URL)
				}
			}
		}
		again, err := testBatch().Parse("# A comment\r\n" + strings.ReplaceAll(text, "\n", " \r\n\r\n"))
		if err != nil || !slices.Equal(runIDs(t, again), runIDs(t, jobs)) {
			t.Errorf("with other line ends, it has other runs: %v", err)
		}
	})
}
