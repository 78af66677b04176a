package adapter

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/seeded"
)

func TestClassify(t *testing.T) {
	for message, want := range map[string]executor.Class{
		"unexpected status 401 Unauthorized, url: http://127.0.0.1:503/v1":    executor.Login,
		"Not logged in · Please run /login":                                   executor.Login,
		`{"error":{"code":400,"message":"API key not valid"}}`:                executor.Login,
		"429 Too many requests for this API key":                              executor.RateLimit,
		"You've hit your usage limit":                                         executor.RateLimit,
		"429 You exceeded your current quota, check your plan":                executor.Setup,
		"429 You exceeded your current quota. Please retry in 3s":             executor.RateLimit,
		"400 Your credit balance is too low":                                  executor.Setup,
		"API Error: 404 no such model":                                        executor.Setup,
		"API Error: 529 Overloaded":                                           executor.Outage,
		"connect ECONNREFUSED 127.0.0.1:429":                                  executor.Outage,
		"400 The prompt has 500 tokens too many for the rate limit's example": executor.Failed,
		"cannot parse line 401":                                               executor.Failed,
	} {
		if got := Classify(0, message).Class; got != want {
			t.Errorf("%q is %s, want %s", message, got, want)
		}
	}
	if got := Classify(429, "Please try again in 1.5s.").RetryAfter; got != 1500*time.Millisecond {
		t.Errorf("RetryAfter = %v", got)
	}
}

func TestRedact(t *testing.T) {
	t.Setenv("SOME_API_KEY", "inherited-value")
	p := Program{Settings: executor.Settings{Env: map[string]string{"ACCESS": "configured-value", "DEBUG": "1"}}}
	turn := p.newTurn(t.Context(), executor.Request{
		Servers: []executor.Server{{Headers: map[string]string{"X": "Bearer ${ABSENT:-header-value}"}}},
	})
	for text, want := range map[string]string{
		"inherited-value, configured-value, header-value, 1": "$SOME_API_KEY, $ACCESS, $X, 1",
		"Incorrect key: sk-proj-****abcd.":                   "Incorrect key: [hidden].",
		"Authorization: Bearer abcdefgh12":                   "Authorization: Bearer [hidden]",
		"GET https://me:pw@host/v1?key=abcdefgh12&alt=sse":   "GET https://[hidden]@host/v1?key=[hidden]&alt=sse",
		`{"api_key": "abcdefgh12"}`:                          `{"api_key": "[hidden]"}`,
		"task-management has 12345678 input tokens":          "task-management has 12345678 input tokens",
	} {
		if got := turn.Redact(text); got != want {
			t.Errorf("Redact(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestLinesDoNotDependOnHowTheyArrive(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		text := rapid.StringOfN(rapid.RuneFrom([]rune("{{a\n")), 0, 60, -1).Draw(t, "text")
		var events, other, wantEvents, wantOther bytes.Buffer
		var heard, wantHeard []string
		l := &lines{
			limit: 5,
			json:  &events,
			other: &other,
			hear:  func(line []byte) { heard = append(heard, string(line)) },
		}
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "size")
			_, _ = l.Write([]byte(rest[:n]))
			rest = rest[n:]
		}
		l.close()
		for line := range strings.Lines(text) {
			if line[0] != '{' {
				wantOther.WriteString(line)
				continue
			}
			wantEvents.WriteString(line)
			if line = strings.TrimSuffix(line, "\n"); len(line) <= 5 {
				wantHeard = append(wantHeard, line)
			}
		}
		if events.String() != wantEvents.String() || other.String() != wantOther.String() ||
			!reflect.DeepEqual(heard, wantHeard) {
			t.Fatalf("events %q, other %q, heard %q", &events, &other, heard)
		}
	})
}

func FuzzValue(f *testing.F) {
	for _, seed := range []string{`\ud83d\ude00`, `é😀`, `\\\"\n`, `\ud83d`, `\uDE00\u00e9`} {
		for offset := range 14 {
			f.Add(seed, uint8(offset))
		}
	}
	f.Fuzz(func(t *testing.T, text string, offset uint8) {
		// The text lies across the place where the first piece would end.
		raw := []byte(`"` + strings.Repeat("a", 16<<10-int(offset)) + text + `"`)
		var want string
		var value Value
		if len(text) > 8<<10 || json.Unmarshal(raw, &want) != nil || !Decode(raw, &value) {
			t.Skip()
		}
		var got strings.Builder
		if value.CopyTo(&got); got.String() != want {
			t.Errorf("got …%q", strings.TrimLeft(got.String(), "a"))
		}
	})
}

type counter int

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

func TestHugeEventsLeaveTheHeapSmall(t *testing.T) {
	block := []byte(strings.Repeat(`line\n`, 1<<20/6))
	event := func(blocks int) io.Reader {
		parts := []io.Reader{strings.NewReader(`{"text":"`)}
		for range blocks {
			parts = append(parts, bytes.NewReader(block))
		}
		return io.MultiReader(append(parts, strings.NewReader("\"}\n"))...)
	}
	var events, final counter
	var heard int
	var memory runtime.MemStats
	req := executor.Request{Events: &events, Stdout: io.Discard, Final: &final}
	result := Program{}.Replay(req, io.MultiReader(event(17), event(15), event(17)), func(turn *Turn) func([]byte) {
		return func(line []byte) {
			var e struct{ Text Value }
			Decode(line, &e)
			e.Text.CopyTo(&turn.Answer)
			turn.Finish()
			heard++
			runtime.GC()
			runtime.ReadMemStats(&memory)
			runtime.KeepAlive(e)
		}
	})
	if heard != 1 || int(events) != 49*len(block)+36 || int(final) != 15*len(block)/6*5 || !result.Truncated ||
		memory.HeapAlloc > 10<<20 {
		t.Errorf("heard %d events; %d bytes of Events, %d of Final, %d on the heap",
			heard, events, final, memory.HeapAlloc)
	}
}

func TestReal(t *testing.T) {
	dir := Real(t.TempDir())
	for link, target := range map[string]string{"up": "..", "dangling": "absent/file", "loop": "loop", "knot": "knot/x", "a": "absent/../a"} {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Fatal(err)
		}
	}
	for name, want := range map[string]string{"new/file": "new/file", "up/new": "../new", "dangling": "absent/file", "loop": "loop", "knot/y": "knot/y", "a": "a"} {
		if got := Real(filepath.Join(dir, name)); got != filepath.Join(dir, want) {
			t.Errorf("Real(%s) = %s, want %s", name, got, want)
		}
	}
}

func TestMerge(t *testing.T) {
	decode := func(text string) (values map[string]any) {
		Decode([]byte(text), &values)
		return values
	}
	const earlier = `{"a": {"off": ["x"], "list": [1], "kept": 1}, "b": {"off": true}}`
	first, merged := decode(earlier), map[string]any{}
	Merge(merged, first, "off")
	Merge(merged, decode(`{"a": {"off": ["y"], "list": [2]}}`), "off")
	want := decode(`{"a": {"off": ["x", "y"], "list": [2], "kept": 1}, "b": {"off": true}}`)
	if !reflect.DeepEqual(merged, want) || !reflect.DeepEqual(first, decode(earlier)) {
		t.Errorf("merged is %v, and the earlier settings are now %v", merged, first)
	}
}
