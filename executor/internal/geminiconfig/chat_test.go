package geminiconfig

import (
	"os"
	"testing"
	"testing/fstest"
)

func TestAChatIsFoundBelowAFolderWithBrackets(t *testing.T) {
	h := &Home{folder: t.TempDir() + "/app [2]"}
	if err := os.CopyFS(h.folder, fstest.MapFS{"tmp/app/chats/a.jsonl": {Data: []byte("{}\n")}}); err != nil {
		t.Fatal(err)
	}
	heard := 0
	h.ScanChat(false, func([]byte, bool) { heard++ })
	if heard != 1 {
		t.Errorf("heard %d lines", heard)
	}
}
