package suite

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func skillWithFile(t testing.TB) string {
	dir := filepath.Join(t.TempDir(), "tidy")
	if err := os.MkdirAll(filepath.Join(dir, "evals", "data"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "evals", "data", "in.csv"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestAFileKeepsThePathThatTheEvalGives(t *testing.T) {
	dir := skillWithFile(t)
	for files, want := range map[string]string{
		`["evals/data/in.csv"]`:                          "evals/data/in.csv",
		`"./data/in.csv"`:                                "data/in.csv",
		`["tidy/evals/data"]`:                            "tidy/evals/data",
		`["../evals/data/in.csv"]`:                       "evals/data/in.csv",
		`[{"path": "data/in.csv"}]`:                      "data/in.csv",
		`[{"source": "data/in.csv", "dest": "b/c.csv"}]`: "b/c.csv",
		`{"a/b.txt": "text"}`:                            "a/b.txt",
	} {
		text := "[{\"prompt\": \"x\",\r\n \"expected_output\": [\"y\"], \"files\": " + files + ",}]"
		evals, _, err := ParseSkillEvals(Source{Name: "evals.json", Text: text}, dir)
		if err != nil || len(evals[0].files) != 1 || evals[0].files[0].path != want {
			t.Errorf("%s gave %+v, %v; want %s", files, evals, err, want)
		}
	}
}

func TestAFaultyEvalIsRefusedWithItsPlace(t *testing.T) {
	dir := skillWithFile(t)
	for keys, want := range map[string]string{
		`"assertions": ["a"], "files": ["gone.csv"]`:                      `the file "gone.csv" is not in the skill`,
		`"assertions": ["a"], "files": ["../.."]`:                         "is not in the skill",
		`"assertions": ["a"], "files": [{"path": "../x", "content": ""}]`: "outside the trial's files",
		`"assertions": ["a"], "files": {".git/config": ""}`:               "outside the trial's files",
		`"assertions": [{"pattern": "a(?!b)"}]`:                           "no lookaround",
		`"assertions": [{"pattern": ""}]`:                                 "empty pattern",
		`"assertions": [{"pattern": "a", "flags": "x"}]`:                  "`flags` takes",
		`"assertions": [{"pattern": "a", "path": "/etc/passwd"}]`:         "outside the trial's files",
		`"assertions": [""]`:                                              "an assertion must be text",
		`"assertions": []`:                                                "nothing can grade it",
	} {
		_, _, err := ParseSkillEvals(Source{Name: "evals.json", Text: `[{"prompt": "x", ` + keys + `}]`}, dir)
		if err == nil || !strings.HasPrefix(err.Error(), "evals.json:1:") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v; want %q", keys, err, want)
		}
	}
}

// Whatever is read without a fault gives a loop that loads.
func FuzzParseSkillEvals(f *testing.F) {
	f.Add(`[{"prompt": "x", "assertions": ["${{ a }}", {"type": "must_not", "pattern": "${{", "path": "${{ b"}]}]`)
	f.Add(`{"evals": [{"id": 1, "prompt": "x", "files": ["data"], "checks": {"a": "b", "c": {"regex": ["d", "e"]}}}]}`)
	dir := skillWithFile(f)
	f.Fuzz(func(t *testing.T, text string) {
		evals, _, err := ParseSkillEvals(Source{Name: "evals.json", Text: text}, dir)
		if err != nil {
			return
		}
		for _, e := range evals {
			if _, _, err := e.Loop(dir, "tidy", false); err != nil {
				t.Error(err)
			}
		}
	})
}
