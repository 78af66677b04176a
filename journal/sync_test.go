package journal

import (
	"os"
	"path/filepath"
	"testing"
)

// A pipe takes writes and cannot be synced, so only a Sync that asks the kernel fails on it.
func TestSyncAsksTheKernel(t *testing.T) {
	w, err := Create(filepath.Join(t.TempDir(), FileName))
	if err != nil {
		t.Fatal(err)
	}
	defer w.file.Close()
	reader, pipe, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	defer pipe.Close()
	w.file = pipe

	if err := w.Append(&Record{Type: TypeMeta}); err != nil {
		t.Fatal(err)
	}
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	// The file on disk is still empty, and that must not be why Sync fails.
	w.size = 0
	if w.Sync() == nil {
		t.Error("Sync succeeded on a file that cannot be made durable")
	}
}
