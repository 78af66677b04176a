package loop

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
)

// evidence is the files of one attempt. Each is made on its first byte. When a
// second stream starts to print, a log that has all of them is made too.
type evidence struct {
	recorder *recorder
	prefix   string
	// silence hears of every byte.
	silence silence

	// copy, if set before the first write, gets the masked bytes of every stream too.
	copy io.Writer

	mu sync.Mutex
	// masking and files are by role. Each stream is masked by itself, as another may print in the middle of a secret.
	masking map[string]io.WriteCloser
	files   map[string]io.WriteCloser
	// first is the stream that printed first.
	first string
	err   error
}

// evidence returns the files whose names begin with prefix. Any goroutine may call it.
func (c *recorder) evidence(prefix string) *evidence {
	return &evidence{
		recorder: c, prefix: prefix, masking: map[string]io.WriteCloser{}, files: map[string]io.WriteCloser{},
	}
}

func (e *evidence) name(role string) string { return runfolder.EvidenceName(e.prefix, role) }

type stream struct {
	*evidence
	role string
}

func (e *evidence) stream(role string) io.Writer { return stream{e, role} }

func (s stream) Write(p []byte) (int, error) {
	s.silence.heard.Store(true)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(p) == 0 || s.err != nil {
		return 0, s.err
	}
	switch secrets := s.recorder.secrets; {
	case s.masking[s.role] != nil:
	case s.role == stored.RoleEvents:
		s.masking[s.role] = secrets.EventWriter(maskedStream(s))
	default:
		s.masking[s.role] = secrets.Writer(maskedStream(s))
	}
	return s.masking[s.role].Write(p)
}

// maskedStream takes the bytes of a stream once they are masked. The evidence is locked then.
type maskedStream stream

func (s maskedStream) Write(p []byte) (int, error) {
	if s.copy != nil {
		_, _ = s.copy.Write(p) // It is in memory.
	}
	// An agent's final answer is in its events already.
	printed := s.role != stored.RolePrompt && (s.role != stored.RoleFinal || s.files[stored.RoleEvents] == nil)
	if printed && s.first == "" {
		s.first = s.role
	}
	if printed && s.role != s.first && s.files[stored.RoleLog] == nil {
		s.err = s.startLog()
	}
	s.write(s.role, p)
	if printed && s.files[stored.RoleLog] != nil {
		s.write(stored.RoleLog, p)
	}
	if s.err != nil {
		return 0, s.err
	}
	return len(p), nil
}

// startLog makes the log of all streams, with what the first one has printed so far.
func (e *evidence) startLog() error {
	log := e.file(stored.RoleLog)
	if log == nil {
		return e.err
	}
	first, err := os.Open(filepath.Join(e.recorder.dir, e.name(e.first)))
	if err != nil {
		return err
	}
	defer first.Close()
	_, err = io.Copy(log, first)
	return err
}

func (e *evidence) write(role string, p []byte) {
	if f := e.file(role); f != nil {
		_, e.err = f.Write(p)
	}
}

// file returns the file of a role, or nil once anything has failed.
func (e *evidence) file(role string) io.Writer {
	if e.err != nil {
		return nil
	}
	if e.files[role] == nil {
		f, err := e.recorder.createForMasked(e.name(role))
		if err != nil {
			e.err = err
			return nil
		}
		e.files[role] = f
	}
	return e.files[role]
}

func (e *evidence) lacks(role string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.masking[role] == nil
}

// flush writes what masking has held back. It is for when the streams have ended.
func (e *evidence) flush() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, role := range stored.Roles {
		if w := e.masking[role]; w != nil {
			_ = w.Close() // A failure is in e.err.
		}
	}
}

func (e *evidence) close() ([]journal.Evidence, error) {
	e.flush()
	e.mu.Lock()
	defer e.mu.Unlock()
	list, err := []journal.Evidence{}, e.err
	for _, role := range stored.Roles {
		if f := e.files[role]; f != nil {
			list = append(list, journal.Evidence{Role: role, Path: e.name(role)})
			err = errors.Join(err, f.Close())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot keep what the step printed: %w", err)
	}
	return list, nil
}

// leftEvidence lists the files of an attempt that has no result.
func leftEvidence(dir, prefix string) []journal.Evidence {
	list := []journal.Evidence{}
	for _, role := range stored.Roles {
		name := runfolder.EvidenceName(prefix, role)
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			list = append(list, journal.Evidence{Role: role, Path: name})
		}
	}
	return list
}

// namedIn returns the logs and patches of a run that a text names, which its reader must be able to open.
func namedIn(text, dir string) (paths []string) {
	seen := map[string]bool{}
	for _, rest := range strings.Split(text, dir+"/")[1:] {
		if end := strings.IndexFunc(rest, endsPath); end >= 0 {
			rest = rest[:end]
		}
		name := strings.TrimRight(rest, ".?!")
		folder, file := filepath.Split(name)
		// An attempt's files begin with its number.
		isLog := folder == "" && file != "" && file[0] >= '0' && file[0] <= '9'
		if seen[name] || !isLog && folder != runfolder.PatchesName+"/" {
			continue
		}
		seen[name] = true
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// endsPath reports whether a character in prose is no longer part of a path before it.
func endsPath(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune("\"'`,;:()[]<>\\", r) }
