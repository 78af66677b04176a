package spec

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/internal/suggest"
)

// Loader loads loops that may use others by id.
type Loader struct {
	// Find returns the file of the loop with this id, or "" and the ids that there are. It may be nil.
	Find func(id string) (path string, known []string)
}

// Load reads and checks a loop file, and the prompts, schemas and loops that it names.
// The error joins a *source.Fault for each mistake.
func (l Loader) Load(path string) (*Loop, error) {
	s, err := l.open(path)
	if err != nil {
		return nil, err
	}
	return s.run()
}

// Parse is Load for a loop that has no file. name says whether the text is YAML or JSON,
// gives the default id, and is where relative paths start from.
func (l Loader) Parse(name, text string) (*Loop, error) {
	if len(text) > maxFile {
		return nil, source.Pos{
			File: name,
		}.Faultf("the loop has %d bytes, over the limit of %s",
			len(text), source.Size(maxFile))
	}
	s, err := l.open(name)
	if err != nil {
		return nil, err
	}
	s.bundle.Inline, s.bundle.Files[s.bundle.Main] = true, source.Decode([]byte(text))
	return s.run()
}

// Load loads a loop file that uses other loops only by path.
func Load(path string) (*Loop, error) { return Loader{}.Load(path) }

// Parse loads the text of a loop that uses other loops only by path.
func Parse(name, text string) (*Loop, error) { return Loader{}.Parse(name, text) }

// Header is what a loop file says of itself.
type Header struct{ ID, Version, Summary, Trust string }

// Peek reads the header of a loop file without checking its steps. With an error,
// the header still has the best id that is known, so that a broken loop can be named.
func Peek(path string) (Header, error) {
	h := Header{ID: defaultID(filepath.Base(path)), Trust: "active"}
	s, err := Loader{}.open(path)
	if err != nil {
		return h, err
	}
	text, err := s.read(s.bundle.Main)
	if err != nil {
		return h, source.Pos{File: path}.Faultf("%v", err)
	}
	r := s.reader(s.bundle.Main, text)
	root, faults := r.doc.parse()
	if root == nil {
		s.fail(faults...)
	} else if r.isMap(root, "a loop") {
		h = r.header(root)
	}
	return h, s.err()
}

// maxFaults bounds a report: past it, more faults help nobody and only cost time.
const maxFaults = 100

// loading is the work of loading one loop with all that it names. Files go by their names in the bundle.
type loading struct {
	bundle *Bundle
	pinned bool   // only the bundle may be read
	shown  string // the bundle's folder, as messages name it
	find   func(id string) (string, []string)

	loops   map[string]*Loop // nil for one with faults
	stack   []string         // the loops being read
	schemas map[string]typedSchema
	faults  []*source.Fault
	seen    map[string]bool
	// failures counts faults, repeated ones too.
	failures int
}

func (l Loader) open(path string) (*loading, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	b := &Bundle{Main: filepath.Base(abs), Dir: filepath.Dir(abs), Files: map[string]string{}}
	return &loading{bundle: b, shown: filepath.Dir(filepath.Clean(path)), find: l.Find}, nil
}

func (s *loading) run() (*Loop, error) {
	s.loops, s.schemas = map[string]*Loop{}, map[string]typedSchema{}
	text, err := s.read(s.bundle.Main)
	if err != nil {
		return nil, source.Pos{File: s.show(s.bundle.Main)}.Faultf("%v", err)
	}
	loop := s.loop(s.bundle.Main, text)
	if err := s.err(); err != nil {
		return nil, err
	}
	return loop, nil
}

func (s *loading) loop(name, text string) *Loop {
	before := s.failures
	s.stack = append(s.stack, name)
	r := s.reader(name, text)
	root, faults := r.doc.parse()
	s.fail(faults...)
	var loop *Loop
	if root != nil && r.isMap(root, "a loop") {
		loop = r.loop(root)
	}
	s.stack = s.stack[:len(s.stack)-1]
	if s.failures > before {
		loop = nil
	}
	s.loops[name] = loop
	return loop
}

func (s *loading) read(name string) (string, error) {
	if text, ok := s.bundle.Files[name]; ok {
		return text, nil
	}
	if s.pinned {
		return "", fmt.Errorf("%s is not among the pinned files", name)
	}
	text, err := source.Read(s.bundle.path(name), maxFile)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s does not exist", s.show(name))
	} else if err != nil {
		return "", err
	}
	s.bundle.Files[name] = text
	return text, nil
}

// nearFile suggests a file beside one that could not be read.
func (s *loading) nearFile(name string) string {
	var names []string
	if !s.pinned && !s.full() {
		entries, _ := os.ReadDir(filepath.Dir(s.bundle.path(name)))
		for _, e := range entries {
			names = append(names, e.Name())
		}
	}
	return cmp.Or(suggest.DidYouMean(path.Base(name), names), "a path is relative to the file that names it")
}

func (s *loading) show(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return filepath.Join(s.shown, name)
}

func (s *loading) full() bool { return len(s.faults) > maxFaults }

// fail records faults. One that comes again, through an alias or a shared prompt file, is kept once.
func (s *loading) fail(faults ...*source.Fault) {
	for _, f := range faults {
		s.failures++
		if key := f.String() + f.Message; !s.full() && !s.seen[key] {
			if s.seen == nil {
				s.seen = map[string]bool{}
			}
			s.seen[key], s.faults = true, append(s.faults, f)
		}
	}
}

func (s *loading) err() error {
	slices.SortStableFunc(s.faults, func(a, b *source.Fault) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Col, b.Col))
	})
	var all []error
	for _, f := range s.faults[:min(len(s.faults), maxFaults)] {
		all = append(all, f)
	}
	if s.full() {
		all = append(all,
			source.Pos{File: s.show(s.bundle.Main)}.Faultf("there are more faults than these %d", maxFaults))
	}
	return errors.Join(all...)
}
