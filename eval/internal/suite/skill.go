package suite

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/document"
)

// SkillEval is an entry of a skill's evals/evals.json.
type SkillEval struct {
	// ID is its own, or else its number.
	ID               string
	prompt, expected string
	files            []inputFile
	assertions       []assertion
}

// The tools that write evals.json have several names for one thing. The first of each list is the Agent Skills guide's.
var (
	evalsKeys     = []string{"evals", "test_cases", "cases", "tests", "evaluations", "scenarios"}
	promptKeys    = []string{"prompt", "query", "input", "task"}
	filesKeys     = []string{"files", "input_files"}
	assertionKeys = []string{
		"assertions", "expectations", "expected_behavior", "expected_behaviors", "scorers", "checks",
		"criteria", "evaluation_criteria", "success_criteria",
	}
	// remarkKeys only describe an eval to its readers.
	remarkKeys = []string{"name", "eval_name", "title", "description", "category", "tags", "difficulty", "notes"}
)

const skillForm = `the form is {"evals": [{"id": 1, "prompt": "...", "files": ["..."], "assertions": ["..."]}]}`

// skillReader takes evals from the tree of their file.
type skillReader struct {
	reader
	skillDir string
	warnings []string
}

// An object is a JSON object whose keys, in lower case, are crossed off as they are read.
type object struct {
	values map[string]*document.Node
	unread []string
}

func objectOf(n *document.Node) *object {
	o := &object{values: map[string]*document.Node{}}
	for key, value := range document.Pairs(n) {
		if name := strings.ToLower(key.Value); !document.IsNull(value) {
			o.values[name], o.unread = value, append(o.unread, name)
		}
	}
	return o
}

// take returns the value of the first of some keys that the object has, or nil.
func (o *object) take(keys ...string) *document.Node {
	for _, key := range keys {
		if value := o.values[key]; value != nil {
			o.skip(key)
			return value
		}
	}
	return nil
}

func (o *object) skip(keys ...string) {
	o.unread = slices.DeleteFunc(o.unread, func(key string) bool { return slices.Contains(keys, key) })
}

// ParseSkillEvals reads the evals/evals.json of the skill in skillDir. The warnings name all of it that is not used.
func ParseSkillEvals(file Source, skillDir string) (evals []SkillEval, warnings []string, err error) {
	r := &skillReader{skillDir: skillDir}
	r.Reader = document.Reader{Doc: document.NewJSON(file.Name, file.Text), Faults: &document.Faults{Most: 50}}
	root := r.Parse(document.Format{MaxBytes: MaxFile, MaxDepth: 128})
	if root == nil {
		return nil, nil, r.Err(file.Name)
	}
	list := root
	if root.Kind != yaml.SequenceNode {
		list = objectOf(root).take(evalsKeys...)
	}
	if list == nil || list.Kind != yaml.SequenceNode || len(list.Content) == 0 {
		return nil, nil, fmt.Errorf("%s has no evals; %s", file.Name, skillForm)
	}
	seen := map[string]bool{}
	for i, n := range list.Content {
		if n.Kind != yaml.MappingNode {
			r.Faultf(n, "an eval cannot be %s", document.Describe(n)).Hintf(skillForm)
			continue
		}
		e := r.eval(n, i)
		if seen[e.ID] {
			r.Faultf(n, "eval %s: an earlier eval has the same id", e.ID)
		}
		seen[e.ID] = true
		evals = append(evals, e)
	}
	return evals, r.warnings, r.Err(file.Name)
}

func (r *skillReader) eval(n *document.Node, index int) SkillEval {
	before, o := r.Failures, objectOf(n)
	e := SkillEval{
		ID:       cmp.Or(asText(o.take("id")), strconv.Itoa(index+1)),
		prompt:   r.text(o.take(promptKeys...), "prompt"),
		expected: asText(o.take("expected_output", "expected")),
		files:    r.files(o.take(filesKeys...)),
	}
	for _, key := range assertionKeys {
		e.assertions = append(e.assertions, r.assertions(o.take(key))...)
	}
	if len(e.assertions) == 0 && e.expected != "" {
		e.assertions = []assertion{statement("The result is as expected: " + e.expected)}
	}
	switch {
	case r.Failures > before:
	case strings.TrimSpace(e.prompt) == "":
		r.Faultf(n, "eval %s: it has no `prompt`", e.ID)
	case len(e.assertions) == 0:
		r.Faultf(n, "eval %s: it has neither `assertions` nor an `expected_output`, so nothing can grade it", e.ID)
	}
	o.skip(remarkKeys...)
	r.warnOfUnread(o, "an eval")
	return e
}

// asText returns a plain value as it was written, and any other as JSON.
func asText(n *document.Node) string {
	switch {
	case n == nil:
		return ""
	case n.Kind == yaml.ScalarNode:
		return n.Value
	}
	return string(document.AppendJSON(nil, n))
}

func (r *skillReader) warnOfUnread(o *object, what string) {
	for _, key := range o.unread {
		r.warnf("the key %.80q of %s is not used", key, what)
	}
}

func (r *skillReader) warnf(format string, args ...any) {
	warning := r.Doc.File + ": " + fmt.Sprintf(format, args...)
	if !slices.Contains(r.warnings, warning) {
		r.warnings = append(r.warnings, warning)
	}
}
