package transcript_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/vernier-loops/vernier/executor/acp"
	_ "github.com/vernier-loops/vernier/executor/claude"
	_ "github.com/vernier-loops/vernier/executor/codex"
	_ "github.com/vernier-loops/vernier/executor/copilot"
	_ "github.com/vernier-loops/vernier/executor/gemini"
	_ "github.com/vernier-loops/vernier/executor/opencode"
	_ "github.com/vernier-loops/vernier/executor/pi"
	"github.com/vernier-loops/vernier/internal/transcript"
)

// Each NAME.jsonl is what a real program printed against the scripted model, but for rare.jsonl, which was written
// in the programs' shapes. NAME.want is its transcript. Stored runs hold such files, so neither is ever made again.
func TestStoredEventsKeepTheirTranscripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.jsonl")
	if len(files) == 0 {
		t.Fatal("there are no event files")
	}
	for _, file := range files {
		events, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		page, err := transcript.Read(bytes.NewReader(events), int64(len(events)), 0)
		if err != nil {
			t.Fatal(err)
		}
		var got strings.Builder
		encoder := json.NewEncoder(&got)
		encoder.SetEscapeHTML(false)
		for _, entry := range page.Entries {
			_ = encoder.Encode(entry)
		}
		want, _ := os.ReadFile(strings.TrimSuffix(file, ".jsonl") + ".want")
		if got.String() != string(want) {
			t.Errorf("%s gives\n%s\nwant\n%s", file, &got, want)
		}
	}
}

// FuzzTranscript reads a file once it is whole, and again as a viewer does who first saw only a part of it.
func FuzzTranscript(f *testing.F) {
	files, _ := filepath.Glob("testdata/*.jsonl")
	for _, file := range files {
		events, _ := os.ReadFile(file)
		f.Add(events[:min(len(events), 4<<10)], uint16(700))
	}
	f.Fuzz(func(t *testing.T, events []byte, seen uint16) {
		read := func(size int, from int64) (text string, next int64) {
			for more := true; more; {
				page, err := transcript.Read(bytes.NewReader(events[:size]), int64(size), from)
				if err != nil || page.Next < from || page.Next > int64(size) || page.More && page.Next == from {
					t.Fatalf("from %d of %d bytes: %+v, %v", from, size, page, err)
				}
				for _, entry := range page.Entries {
					text += entry.Text
				}
				from, more = page.Next, page.More
			}
			return text, from
		}
		_, _ = read(len(events), -int64(seen))
		whole, end := read(len(events), 0)
		cut := min(int(seen), len(events))
		first, next := read(cut, 0)
		// A line without its end is taken for whole once it is JSON, as a last line may be.
		if next > 0 && events[next-1] != '\n' {
			return
		}
		if rest, last := read(len(events), next); first+rest != whole || last != end {
			t.Errorf("in two reads it is %q up to %d, and in one %q up to %d", first+rest, last, whole, end)
		}
	})
}
