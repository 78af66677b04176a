package spec

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/artifactname"
	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/source"
)

// UsesArtifacts reports whether the loop, or one that it uses, has artifacts or names their folder.
// Only then does a run have that folder.
func (l *Loop) UsesArtifacts() bool { return l.bundle.usesArtifacts }

// noteArtifactsFolder notes a file that names the folder of artifacts, even if no step may write there.
func (s *loading) noteArtifactsFolder() {
	for _, text := range s.bundle.Files {
		if strings.Contains(text, "run.artifacts") || strings.Contains(text, "VERNIER_ARTIFACTS") {
			s.bundle.usesArtifacts = true
		}
	}
}

// ArtifactNames renders the step's `artifacts`, or its `edit`. One whole expression may give a list of names.
func (s *Step) ArtifactNames(env Env) (names []string, err error) {
	for _, t := range s.artifactTemplates() {
		list := t.whole()
		if s.Edit != nil {
			list = nil // `edit` takes one name.
		}
		texts, err := t.paths(env, list, "an artifact needs a name", func(text string) string { return text })
		if err != nil {
			return nil, err
		}
		for _, text := range texts {
			name, err := artifactname.Clean(text)
			if err != nil {
				return nil, t.from.Pos(0).Faultf("%s gives no name for an artifact: %v", t, err)
			}
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (s *Step) artifactTemplates() []*Template {
	if s.Edit != nil {
		return []*Template{s.Edit}
	}
	return s.Artifacts
}

// MayName reports whether two names of artifacts can be the same, whatever their expressions give.
func (t *Template) MayName(other *Template) bool {
	if t.Static() && other.Static() {
		a, _ := artifactname.Clean(t.sample()) // They have been checked.
		b, _ := artifactname.Clean(other.sample())
		return a == b
	}
	start, end := t.fixedEnds()
	otherStart, otherEnd := other.fixedEnds()
	return (strings.HasPrefix(start, otherStart) || strings.HasPrefix(otherStart, start)) &&
		(strings.HasSuffix(end, otherEnd) || strings.HasSuffix(otherEnd, end))
}

// fixedEnds returns the text before the first expression, and that after the last.
func (t *Template) fixedEnds() (start, end string) {
	text, _ := t.join(func(part) (string, error) { return "\x00", nil })
	start, _, _ = strings.Cut(strings.TrimPrefix(text, "./"), "\x00")
	return start, strings.TrimSpace(text[strings.LastIndexByte(text, 0)+1:])
}

// Pos returns where the template was written.
func (t *Template) Pos() source.Pos { return t.from.Pos(0) }

func (r *reader) artifacts(n *document.Node, at site) (names []*Template) {
	for _, item := range r.List(n, "artifacts") {
		if name := r.artifactName(item, "artifacts", at); name != nil {
			names = append(names, name)
		}
	}
	return names
}

func (r *reader) artifactName(n *document.Node, key string, at site) *Template {
	name := r.filled(n, key, at)
	if name == nil {
		return nil
	}
	r.bundle.usesArtifacts = true
	text := name.sample()
	_, err := artifactname.Clean(strings.TrimSuffix(text, "\n"))
	switch {
	case strings.Contains(name.String(), "run.artifacts") || strings.Contains(text, "VERNIER_ARTIFACTS"):
		r.Faultf(n, "`%s` takes a name in the folder of artifacts, without that folder", key).
			Hintf("write only the name, such as plan.md")
	case err != nil:
		r.Faultf(n, "`%s`: %v", key, err)
	case strings.Contains(text, "*"):
		r.Faultf(n, "`%s` takes the name of a file, and %q is a pattern", key, name).
			Hintf("name each file; an expression such as ${{ item }} can be part of a name")
	case r.vetting() && strings.Contains(text, ", "):
		r.Faultf(n, "`%s` has %q as one name", key, name).
			Hintf("`artifacts` takes a list, as in [plan.md, notes.md], and `edit` takes one name")
	default:
		return name
	}
	return nil
}

// artifactWriter is a step, and one of its artifacts whose name is known before the run.
type artifactWriter struct {
	step *Step
	name *Template
}

func artifactWriters(steps []*Step, seen map[*Loop]bool) (found []artifactWriter) {
	for _, s := range steps {
		for _, name := range s.artifactTemplates() {
			if name.Static() {
				found = append(found, artifactWriter{s, name})
			}
		}
		inner := slices.Concat(s.Steps, s.Finally)
		if s.Loop != nil && !seen[s.Loop] {
			seen[s.Loop], inner = true, slices.Concat(s.Loop.Steps, s.Loop.Finally)
		}
		found = append(found, artifactWriters(inner, seen)...)
	}
	return found
}

// separateArtifacts refuses concurrent branches that write the same artifact. They share that folder even
// if each has its own tree.
func (r *reader) separateArtifacts(block *Step) {
	if block.Concurrency < 2 || !r.bundle.usesArtifacts || !r.vetting() {
		return
	}
	if block.Kind == Each {
		for _, w := range artifactWriters(block.Steps, map[*Loop]bool{}) {
			r.Fail(w.name.Pos().
				Faultf("the items of %q run %d at a time, and their artifacts overlap: step %q writes %q in each",
					block.ID, block.Concurrency, w.step.ID, w.name).
				Hintf("put ${{ index }} or ${{ item }} in the name"))
		}
		return
	}
	earlier := writtenArtifacts{exactly: map[string]artifactWriter{}, inFolder: map[string]artifactWriter{}}
	for branch := range block.Steps {
		own := artifactWriters(block.Steps[branch:branch+1], map[*Loop]bool{})
		for _, w := range own {
			other, found := earlier.overlapping(w)
			if !found || r.Full() {
				continue
			}
			r.Fail(w.name.Pos().
				Faultf("steps %q and %q run at the same time in %q, and their artifacts overlap: %q and %q",
					other.step.ID, w.step.ID, block.ID, other.name, w.name).
				Hintf("give each a name of its own"))
		}
		for _, w := range own {
			earlier.add(w)
		}
	}
}

// writtenArtifacts has the first writer of each name, and the first that writes in each folder.
// It finds what artifactname.Overlap would, without comparing each pair.
type writtenArtifacts struct{ exactly, inFolder map[string]artifactWriter }

// key is the name in one spelling and one case.
func (w artifactWriter) key() string {
	name, _ := artifactname.Clean(w.name.sample()) // It has been checked.
	return path.Clean(strings.ToLower(name))
}

func (a writtenArtifacts) add(w artifactWriter) {
	name := w.key()
	a.exactly[name] = cmp.Or(a.exactly[name], w)
	for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
		a.inFolder[folder] = cmp.Or(a.inFolder[folder], w)
	}
}

func (a writtenArtifacts) overlapping(w artifactWriter) (other artifactWriter, found bool) {
	name := w.key()
	other, found = a.inFolder[name]
	for ; !found && name != "."; name = path.Dir(name) {
		other, found = a.exactly[name]
	}
	return other, found
}
