package spec

import (
	"fmt"
	"iter"
	"path"
	"strings"

	"github.com/expr-lang/expr/checker/nature"
	"github.com/expr-lang/expr/conf"

	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/language"
)

// reader turns the tree of one loop file into a Loop.
type reader struct {
	document.Reader
	*loading
	name string

	input      nature.Nature
	draft      bool
	placements map[string]*placement
	// stepDefaults is the loop's `defaults`, and defaultsTaken has the keys of it that a step has taken.
	stepDefaults  *document.Node
	defaultsTaken map[string]bool
	// sharedDefaults has those that have been read, and inDefault is the one being read.
	sharedDefaults map[defaultUse]*sharedDefault
	inDefault      *sharedDefault
	// stepTypes has the fields of each type of step. recalled and remembered are the outputs of those kinds.
	stepTypes            map[stepType]fields
	recalled, remembered *nature.Nature
	// clock orders the steps and expressions of the file as a run reaches them.
	clock int
	// size and depth count steps and nesting, through the loops that it uses.
	size, depth int
	// later holds the checks that need every step to be known, in the order in which they must run.
	later  []func()
	config *conf.Config
}

func (s *loading) reader(name, content string) *reader {
	return &reader{
		Reader:     document.Reader{Doc: document.New(s.show(name), content), Faults: &s.faults},
		loading:    s,
		name:       name,
		placements: map[string]*placement{},
		stepTypes:  map[stepType]fields{},
		recalled:   object(fields{"rules": listOf(text())}),
		remembered: object(fields{"id": text()}),
	}
}

func (r *reader) parse() *document.Node {
	return r.Parse(document.Format{MaxBytes: maxFile, MaxDepth: maxNesting, Lenient: r.pinned})
}

// vetting reports whether to make the checks that only guard against a likely mistake, and build nothing.
// A pinned loop passed those of its own time, and a later one must not keep its run from going on.
func (s *loading) vetting() bool { return !s.pinned }

func get(n *document.Node, key string) *document.Node { return document.Get(n, key) }

func pairs(n *document.Node) iter.Seq2[*document.Node, *document.Node] { return document.Pairs(n) }

// pathOf resolves a path that this file names.
func (r *reader) pathOf(ref string) string {
	if path.IsAbs(ref) {
		return path.Clean(ref)
	}
	return path.Join(path.Dir(r.name), ref)
}

// fixed reads text that is needed before the run, and so cannot hold an expression.
func (r *reader) fixed(n *document.Node, key string) string {
	text := r.Text(n, key)
	if strings.Contains(text, "${{") {
		r.Faultf(n, "`%s` is fixed when the loop is loaded, so it cannot hold ${{ }}", key)
		return ""
	}
	return text
}

// idFault says what is wrong with the id of a loop or a step. Ids become parts of file names.
func idFault(id string) string {
	const most = 100
	switch {
	case id == "" || strings.ContainsFunc(id, func(c rune) bool { return !isWord(c) && c != '-' }):
		return "may hold only letters, digits, _ and -"
	case len(id) > most:
		return fmt.Sprintf("has %d characters, over the limit of %d", len(id), most)
	}
	return ""
}

func isWord(c rune) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '_'
}

func isIdentifier(name string) bool {
	return name != "" && (name[0] < '0' || name[0] > '9') &&
		!strings.ContainsFunc(name, func(c rune) bool { return !isWord(c) })
}

// defaults are the values of the keys that the loop leaves out.
func (s *loading) defaults() language.Defaults { return s.bundle.Language.Defaults }
