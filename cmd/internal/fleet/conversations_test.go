package fleet

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/vernier-loops/vernier/internal/secret"
)

func TestAConversationWithASecretIsNotStored(t *testing.T) {
	dir := t.TempDir()
	filter := &conversationFilter{secrets: secret.New(nil, []string{"A_TOKEN=0123456789"})}
	stored := func(name, text string) (names []string) {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		files, err := list(nil, partRun, dir, everything)
		if err != nil {
			t.Fatal(err)
		}
		for _, f := range filter.apply(files) {
			names = append(names, f.name)
		}
		return names
	}
	const talk, saved = "0001-a-conversation/log.jsonl", "saved/a/.env"
	if !slices.Contains(stored(talk, "hello"), "run/"+talk) {
		t.Error("a conversation without a secret was left out")
	}
	if slices.Contains(stored(talk, "hello 0123456789"), "run/"+talk) {
		t.Error("a conversation with a secret was stored")
	}
	if !slices.Contains(stored(saved, "0123456789"), "run/"+saved) {
		t.Error("a saved file was left out")
	}
}
