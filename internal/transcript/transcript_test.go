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
