package suite

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/scope"
	"github.com/vernier-loops/vernier/internal/suggest"
)

// reader takes a suite from the tree of its file.
type reader struct{ document.Reader }

// Parse reads a suite's file, and reports all its faults.
func Parse(file, text string) (*Suite, error) {
	r := &reader{document.Reader{Doc: document.New(file, text), Faults: &document.Faults{Most: 50}}}
	root := r.Parse(document.Format{MaxBytes: MaxFile, MaxDepth: 128, MayBeEmpty: true})
	if root == nil {
		return nil, cmp.Or(r.Err(file), fmt.Errorf("%s is empty; a suite needs `variants` and `cases`", file))
	}
	top := r.fields(root, "a suite", slices.Concat(inherited, []string{"trials", "variants", "executors", "cases"})...)
	s := &Suite{Executors: r.texts(top["executors"], "executors")}
	if n := top["trials"]; n != nil {
		trials, err := strconv.Atoi(n.Value)
		if err != nil || trials < 1 {
			r.Faultf(n, "`trials` must be a whole number, at least 1")
		}
		s.Trials = trials
	}
	r.IsMap(top["variants"], "`variants`")
	for name, value := range document.Pairs(top["variants"]) {
		if name.Value == "" {
			r.Faultf(name, "a variant needs a name")
		}
		s.Variants = append(s.Variants, r.variant(name.Value, value))
	}
	if top["cases"] == nil || top["cases"].Kind != yaml.SequenceNode || len(top["cases"].Content) == 0 {
		r.Faultf(root, "a suite needs `cases`, a list of at least one")
		return nil, r.Err(file)
	}
	seen, defaults := map[string]bool{}, r.inheritedKeys(top, Case{})
	for i, n := range top["cases"].Content {
		if i == MaxCases {
			r.Faultf(n, "a suite may have at most %d cases", MaxCases)
			break
		}
		c := r.oneCase(n, defaults, i)
		if seen[c.ID] {
			r.Faultf(n, "two cases have the id %q", c.ID)
		}
		seen[c.ID] = true
		s.Cases = append(s.Cases, c)
	}
	return s, r.Err(file)
}

// variant reads a list of skills, or a map of `skills` and `offer`.
func (r *reader) variant(name string, n *document.Node) Variant {
	if n.Kind != yaml.MappingNode {
		return Variant{Name: name, Skills: r.texts(n, name)}
	}
	fields := r.fields(n, "a variant", "skills", "offer")
	v := Variant{Name: name, Skills: r.texts(fields["skills"], "skills")}
	for _, ref := range r.texts(fields["offer"], "offer") {
		v.Skills = append(v.Skills, OfferPrefix+ref)
	}
	return v
}

// inherited are the keys that a case may leave to the top of the file.
var inherited = []string{"loop", "step", "tree", "commit", "setup", "hidden", "check"}

// inheritedKeys reads those over what c has.
func (r *reader) inheritedKeys(fields map[string]*document.Node, c Case) Case {
	read := func(key string, into *string) {
		if fields[key] != nil {
			*into = r.text(fields[key], key)
		}
	}
	read("loop", &c.Loop)
	read("step", &c.Step)
	read("tree", &c.Tree)
	read("commit", &c.Commit)
	read("setup", &c.Setup)
	read("check", &c.Check)
	if strings.Contains(c.Check, "${{") && fields["check"] != nil {
		r.Faultf(fields["check"], "`check` is shell text, which cannot hold ${{ }}")
	}
	if n := fields["hidden"]; n != nil {
		c.Hidden = r.hidden(n)
	}
	return c
}

func (r *reader) hidden(n *document.Node) Hidden {
	if document.IsNull(n) {
		return Hidden{}
	}
	before := r.Failures
	fields := r.fields(n, "`hidden`", "commit", "paths")
	h := Hidden{Commit: r.text(fields["commit"], "commit"), Paths: r.texts(fields["paths"], "paths")}
	if r.Failures == before && (h.Commit == "" || len(h.Paths) == 0) {
		r.Faultf(n, "`hidden` needs a `commit`, and the `paths` to take from it")
	}
	for _, glob := range h.Paths {
		if err := scope.Check(glob); err != nil {
			r.Faultf(fields["paths"], "`paths`: %v", err)
		}
	}
	return h
}

func (r *reader) oneCase(n *document.Node, defaults Case, index int) Case {
	fields := r.fields(n, "a case", slices.Concat([]string{"id", "input", "skill"}, inherited)...)
	c := r.inheritedKeys(fields, defaults)
	c.Pos = r.Doc.Pos(n)
	c.ID = cmp.Or(r.text(fields["id"], "id"), strconv.Itoa(index+1))
	if c.Loop == "" && (fields["input"] == nil || document.Get(fields["input"], "task") == nil) {
		r.Faultf(n, "case %q needs a `loop`, here or at the top of the file, or else an `input` with a `task`", c.ID)
	}
	if c.Hidden.Commit != "" && strings.TrimSpace(c.Check) == "" {
		r.Faultf(n, "case %q has `hidden` files, but no `check` that would use them", c.ID)
	}
	c.Skill = r.text(fields["skill"], "skill")
	if fields["skill"] != nil && (c.Skill == "" || c.Skill == "none") {
		c.Skill, c.Control = "", true
	}
	if input := fields["input"]; input != nil && !document.IsNull(input) {
		c.Input = document.AppendJSON(nil, input)
	}
	return c
}

// fields reads a map that may have only the known keys.
func (r *reader) fields(n *document.Node, what string, known ...string) map[string]*document.Node {
	fields := map[string]*document.Node{}
	r.IsMap(n, what)
	for key, value := range document.Pairs(n) {
		fields[key.Value] = value
		if !r.Full() && !slices.Contains(known, key.Value) {
			r.Faultf(key, "%s has no key %.80q", what, key.Value).
				Hintf("%s it takes: %s", suggest.DidYouMean(key.Value, known), strings.Join(known, ", "))
		}
	}
	return fields
}

// text reads text, for which null or nothing may stand.
func (r *reader) text(n *document.Node, key string) string {
	if n == nil || document.IsNull(n) || !r.IsText(n, key) {
		return ""
	}
	return n.Value
}

// texts reads a list, for which one text may stand.
func (r *reader) texts(n *document.Node, key string) (list []string) {
	for _, item := range r.List(n, key) {
		if text := r.text(item, key); text != "" {
			list = append(list, text)
		}
	}
	return list
}
