package fleet

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAStoreOutlivesItsMarker(t *testing.T) {
	dir := t.TempDir()
	s, err := openStore(t.Context(), dir, true)
	check(t, err)
	_, err = s.put(t.Context(), strings.NewReader("one"))
	check(t, err)
	check(t, os.Remove(filepath.Join(dir, marker)))

	s, err = openStore(t.Context(), dir, false)
	check(t, err)
	_, err = s.put(t.Context(), strings.NewReader("two"))
	check(t, err)

	check(t, os.RemoveAll(filepath.Join(dir, "blobs")))
	if _, err := s.put(t.Context(), strings.NewReader("three")); err == nil {
		t.Error("a store whose mount is missing took a blob")
	}
	if _, err := openStore(t.Context(), dir, false); err == nil {
		t.Error("an empty folder was taken for a store")
	}
}

// Most servers that are compatible with S3 send no checksum with an object.
func TestTheS3LibraryWritesNothingToStderr(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte("sha256:1"))
	}))
	defer server.Close()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_ACCESS_KEY_ID", "dummy")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "dummy")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	said, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	check(t, err)
	defer func(was *os.File) { os.Stderr = was }(os.Stderr)
	os.Stderr = said

	s, err := openStore(t.Context(), "s3://runs/team?region=us-east-1&use_path_style=true&endpoint="+server.URL, false)
	check(t, err)
	digest, err := s.published(t.Context(), "run")
	check(t, errors.Join(err, said.Close()))
	if text, _ := os.ReadFile(said.Name()); digest != "sha256:1" || len(text) > 0 {
		t.Errorf("got %q, and on stderr: %s", digest, text)
	}
}
