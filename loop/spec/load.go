package spec

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/language"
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
		return nil, source.Pos{File: name}.
			Faultf("the loop has %d bytes, over the limit of %s", len(text), source.Size(maxFile))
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
	root := r.parse()
	if root != nil {
		// The faults of a file that has a tree are for Load to report.
		s.faults = document.Faults{Most: maxFaults}
	}
	if r.IsMap(root, "a loop") {
		h = r.header(root)
	}
	return h, s.faults.Err(r.Doc.File)
}

const (
	maxFile   = 4 << 20
	maxBlocks = 16
	// maxNesting bounds lists and maps. It leaves room for a schema inside the deepest block.
	maxNesting = 128
	// maxSteps bounds a loop with each `uses` expanded.
	maxSteps  = 1_000_000
	maxFaults = 100
)

// loading is the work of loading one loop with all that it names. Files go by their names in the bundle.
type loading struct {
	bundle *Bundle
	pinned bool   // only the bundle may be read
	shown  string // the bundle's folder, as messages name it
	find   func(id string) (string, []string)

	loops   map[string]*Loop // nil for one with faults
	stack   []string         // the loops being read
	schemas map[string]typedSchema
	faults  document.Faults
	// itemsAsText is set once a number in the list of an `each` has been kept as text.
	itemsAsText bool
}

func (l Loader) open(path string) (*loading, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	b := &Bundle{Main: filepath.Base(abs), Dir: filepath.Dir(abs), Files: map[string]string{}}
	b.Language = language.Today()
	return newLoading(b, filepath.Dir(filepath.Clean(path)), l.Find), nil
}

func newLoading(b *Bundle, shown string, find func(id string) (string, []string)) *loading {
	return &loading{
		bundle:  b,
		shown:   shown,
		find:    find,
		loops:   map[string]*Loop{},
		schemas: map[string]typedSchema{},
		faults:  document.Faults{Most: maxFaults},
	}
}

func (s *loading) run() (*Loop, error) {
	text, err := s.read(s.bundle.Main)
	if err != nil {
		return nil, source.Pos{File: s.show(s.bundle.Main)}.Faultf("%v", err)
	}
	loop := s.loop(s.bundle.Main, text)
	err = s.faults.Err(s.show(s.bundle.Main))
	if err == nil {
		s.noteArtifactsFolder()
		return loop, nil
	}
	if s.itemsAsText && !s.pinned {
		// If the loop is sound with those items as numbers, then it computes with them.
		s.bundle.Language.NumericItems = true
		if loop, err := newLoading(s.bundle, s.shown, s.find).run(); err == nil {
			return loop, nil
		}
	}
	return nil, err
}

func (s *loading) loop(name, text string) *Loop {
	before := s.faults.Failures
	s.stack = append(s.stack, name)
	r := s.reader(name, text)
	root := r.parse()
	var loop *Loop
	if r.IsMap(root, "a loop") {
		loop = r.loop(root)
	}
	s.stack = s.stack[:len(s.stack)-1]
	if s.faults.Failures > before {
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
	if !s.pinned && !s.faults.Full() {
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
