package web

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/journal"
)

var update = flag.Bool("update", false, "write the golden files from what the server answers now")

const (
	fixtures = "../../../testdata"
	liveRun  = "live-20261226115642-ce2472"
	nodeRun  = "docs-20260301090000-a1b2c3"
)

// newStoredSite serves the runs of the fixtures, and one of the Node.js tool.
func newStoredSite(t *testing.T) *site {
	t.Setenv("HOME", t.TempDir())
	s := newSite(t)
	home := s.project.Root()
	check(t, os.CopyFS(home, os.DirFS(fixtures+"/format-1/home")))
	check(t, os.CopyFS(home, os.DirFS(fixtures+"/every-record")))
	node, err := os.ReadFile(fixtures + "/node-journal.jsonl")
	check(t, err)
	check(t, os.Mkdir(filepath.Join(home, "runs", nodeRun), 0o700))
	check(t, os.WriteFile(filepath.Join(home, "runs", nodeRun, journal.FileName), node, 0o600))
	return s
}

// get returns an answer of the API, with a word in place of the test's own folder.
func (s *site) get(path string) any {
	if !strings.Contains(path, "?") {
		path += "?"
	}
	_, text := s.ask("/api/"+path, "", nil)
	return s.decode(text)
}

func (s *site) decode(text string) (value any) {
	check(s.T, json.Unmarshal([]byte(strings.ReplaceAll(text, s.project.Dir, "$PROJECT")), &value))
	return value
}

// saved returns the answers that the saved page of a run holds.
func (s *site) saved(id string) map[string]any {
	var page strings.Builder
	check(s.T, WriteRun(&page, s.project, id))
	data := regexp.MustCompile(`id="boot">(.*)</script>`).FindStringSubmatch(page.String())[1]
	return s.decode(data).(map[string]any)["stored"].(map[string]any)
}

// routeOf returns the request that a saved page answers under key.
func routeOf(key string) string {
	words := strings.Split(key, " ")
	switch filepath.Base(words[0]) {
	case "row", "diff":
		return words[0] + "?address=" + url.QueryEscape(words[1])
	case "file", "transcript", "patch", "artifact":
		return words[0] + "?name=" + url.QueryEscape(words[1])
	}
	return key
}

func TestTheJSONOfEachRunIsAsReleased(t *testing.T) {
	s := newStoredSite(t)
	runs, err := os.ReadDir(filepath.Join(s.project.Root(), "runs"))
	check(t, err)
	for _, run := range runs {
		answers := s.saved(run.Name())
		for key, stored := range answers {
			if served := s.get(routeOf(key)); !reflect.DeepEqual(served, stored) {
				t.Errorf("%s: the server gives\n%v\nand the saved page\n%v", key, served, stored)
			}
			// The journal's own tests hold a record's fields.
			records, _ := stored.(map[string]any)["records"].([]any)
			for i, record := range records {
				records[i] = record.(map[string]any)["type"]
			}
		}
		golden(t, run.Name(), answers)
	}
}

func TestTheJSONOfTheOtherRoutesIsAsReleased(t *testing.T) {
	s := newStoredSite(t)
	answers := map[string]any{}
	for _, path := range []string{
		"runs", "runs?trials=1&loop=job&status=done", "runs?q=ship", "runs/71b41c?since=70", "runs/none",
		"runs/71b41c/row?address=none", "runs/71b41c/row?address=ship%231", "evals",
		"evals/job-draft-20261226070906-38ee94",
	} {
		answers[path] = s.get(path)
	}
	skill := filepath.Join(s.project.Dir, ".agents/skills/style")
	answers["skill"] = s.get("skill?dir=" + url.QueryEscape(skill))
	inventory := s.get("skills").(map[string]any)
	inventory["skills"] = slices.DeleteFunc(inventory["skills"].([]any), func(skill any) bool {
		return skill.(map[string]any)["name"] != "style"
	})
	answers["skills"] = inventory
	_, answers["download"] = s.ask("/api/runs/afd87a/download?name=saved/both-1.patch", "", nil)
	_, refusal := s.ask("/api/runs/71b41c/resume", "{}", nil)
	answers["resume"] = s.decode(refusal)
	golden(t, "routes", answers)
}

func TestTheJSONOfALiveRunIsAsReleased(t *testing.T) {
	s := newStoredSite(t)
	dir := filepath.Join(s.project.Root(), "runs", liveRun)
	lock, err := journal.Acquire(dir)
	check(t, err)
	defer func() { check(t, lock.Release()) }()
	writer, records, err := journal.Open(filepath.Join(dir, journal.FileName))
	check(t, err)
	last := records[len(records)-1]
	check(t, writer.Append(&journal.Record{
		Type: journal.TypeSkill, At: last.At.Add(time.Second), Place: last.Place,
		SkillEvent: &journal.SkillEvent{Event: "activated", Skill: "extra"},
	}))
	check(t, writer.Close())

	run := s.get("runs/" + liveRun).(map[string]any)
	// The clock of a live run goes on from its last record.
	if clock := run["clock"].(float64); clock < 1000 {
		t.Errorf("the clock stands at %v ms", clock)
	}
	delete(run, "clock")
	golden(t, "live", map[string]any{"run": run, "row": s.get("runs/" + liveRun + "/row?address=slow%231")})
}

// golden holds answers to a file in testdata. They may have gained fields, as a release allows.
func golden(t *testing.T, name string, answers map[string]any) {
	t.Helper()
	path := filepath.Join("testdata", name+".json")
	if *update {
		check(t, os.WriteFile(path, append(layOut(answers, 0), '\n'), 0o644))
	}
	text, err := os.ReadFile(path)
	check(t, err)
	var want any
	check(t, json.Unmarshal(text, &want))
	for _, difference := range differences(name, want, answers) {
		t.Error(difference)
	}
}

func differences(path string, want, got any) (found []string) {
	wantFields, isObject := want.(map[string]any)
	gotFields, _ := got.(map[string]any)
	wantItems, _ := want.([]any)
	gotItems, _ := got.([]any)
	switch {
	case isObject && gotFields != nil:
		for name, value := range wantFields {
			found = append(found, differences(path+" > "+name, value, gotFields[name])...)
		}
	case len(wantItems) > 0 && len(wantItems) == len(gotItems):
		for i, value := range wantItems {
			found = append(found, differences(fmt.Sprint(path, " > ", i), value, gotItems[i])...)
		}
	case !reflect.DeepEqual(want, got):
		found = append(found, fmt.Sprintf("%s is %v, want %v", path, got, want))
	}
	return found
}

// layOut writes JSON with each short or deep value on one line, so that a change is easy to see.
func layOut(value any, depth int) []byte {
	line, _ := json.Marshal(value) // It was JSON before.
	if len(line) <= 200 || depth >= 3 {
		return line
	}
	var parts [][]byte
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, fmt.Appendf(nil, "%q: %s", name, layOut(value[name], depth+1)))
		}
	case []any:
		for _, item := range value {
			parts = append(parts, layOut(item, depth+1))
		}
	default:
		return line
	}
	indent := "\n" + strings.Repeat(" ", depth)
	inside := bytes.Join(parts, []byte(","+indent+" "))
	return fmt.Appendf(nil, "%c%s %s%s%c", line[0], indent, inside, indent, line[len(line)-1])
}
