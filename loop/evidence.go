package loop

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
)

// evidenceFiles gives each role the end of its file's name, in the order of a record.
var evidenceFiles = [...]struct{ role, suffix string }{
	{"prompt", "-prompt.md"}, {"events", "-events.jsonl"}, {"final", "-final.md"},
	{"stdout", "-stdout.log"}, {"stderr", "-stderr.log"}, {"log", "-output.log"},
}

// evidence is the files of one attempt. Each is made on its first byte. When a
// second stream starts to print, a log that has all of them is made too.
type evidence struct {
	dir, prefix string

	mu    sync.Mutex
	files map[string]*os.File
	// first is the stream that printed first.
	first string
	err   error
}

func newEvidence(dir, prefix string) *evidence { return &evidence{dir: dir, prefix: prefix} }

type stream struct {
	*evidence
	role string
}

func (e *evidence) stream(role string) io.Writer { return stream{e, role} }

func (s stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(p) == 0 || s.err != nil {
		return 0, s.err
	}
	// An agent's final answer is in its events already.
	printed := s.role != "prompt" && (s.role != "final" || s.files["events"] == nil)
	if printed && s.first == "" {
		s.first = s.role
	}
	if printed && s.role != s.first && s.files["log"] == nil {
		if log := s.file("log"); log != nil {
			_, s.err = io.Copy(log, io.NewSectionReader(s.files[s.first], 0, 1<<62))
		}
	}
	s.write(s.role, p)
	if printed && s.files["log"] != nil {
		s.write("log", p)
	}
	if s.err != nil {
		return 0, s.err
	}
	return len(p), nil
}

func (e *evidence) write(role string, p []byte) {
	if f := e.file(role); f != nil {
		_, e.err = f.Write(p)
	}
}

func (e *evidence) file(role string) *os.File {
	if e.err != nil {
		return nil
	}
	if e.files == nil {
		e.files = map[string]*os.File{}
	}
	for _, kind := range evidenceFiles {
		if kind.role == role && e.files[role] == nil {
			e.files[role], e.err = os.OpenFile(filepath.Join(e.dir, e.prefix+kind.suffix),
				os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
		}
	}
	return e.files[role]
}

func (e *evidence) lacks(role string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.files[role] == nil
}

func (e *evidence) close() ([]journal.Evidence, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	list, err := []journal.Evidence{}, e.err
	for _, kind := range evidenceFiles {
		if f := e.files[kind.role]; f != nil {
			list, err = append(
				list, journal.Evidence{Role: kind.role, Path: e.prefix + kind.suffix},
			), errors.Join(
				err,
				f.Close(),
			)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot keep what the step printed: %w", err)
	}
	return list, nil
}

// leftEvidence lists the files of an attempt whose driver died.
func leftEvidence(dir, prefix string) []journal.Evidence {
	list := []journal.Evidence{}
	for _, kind := range evidenceFiles {
		if _, err := os.Stat(filepath.Join(dir, prefix+kind.suffix)); err == nil {
			list = append(list, journal.Evidence{Role: kind.role, Path: prefix + kind.suffix})
		}
	}
	return list
}

// namedIn returns the logs and patches of a run that a text names, which its reader must be able to open.
func namedIn(text, dir string) (paths []string) {
	seen := map[string]bool{}
	for _, rest := range strings.Split(text, dir+"/")[1:] {
		end := strings.IndexFunc(rest,
			func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune("\"'`,;:()[]<>\\", r) })
		if end >= 0 {
			rest = rest[:end]
		}
		name := strings.TrimRight(rest, ".?!")
		folder, file := filepath.Split(name)
		if (folder == "" || folder == "patches/") && file != "" && (folder != "" || file[0] >= '0' && file[0] <= '9') &&
			!seen[name] {
			if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() {
				seen[name], paths = true, append(paths, filepath.Join(dir, name))
			}
		}
	}
	return paths
}

// sharedText collects what several streams print.
type sharedText struct {
	mu   sync.Mutex
	text executor.Text
}

func (s *sharedText) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}
