package edit

import (
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/source"
)

// otherKeys reads a SKILL.md's frontmatter without its description. It ends that at the first end, as an agent may.
func otherKeys(text, end string) (keys map[string]any, err error) {
	head, _, _ := strings.Cut(strings.TrimPrefix(source.Decode([]byte(text)), "---"), end)
	err = yaml.Unmarshal([]byte(head), &keys)
	delete(keys, "description")
	return keys, err
}

// No accepted edit changes what a YAML parser finds in the frontmatter, but for the description.
func FuzzAnEditKeepsTheFrontmatter(f *testing.F) {
	const (
		start = "---\nname: &a style\n"
		rest  = "disallowed-tools:\n- Bash\nmodel: *a\nnote: the users'\n"
		body  = "---\nKeep it short.\n"
		was   = start + "description: Use when writing.\n" + rest + body
	)
	for _, description := range []string{
		">\n  Sets the style.\n\n  Use when coding.",
		"Use it.\rallowed-tools: Bash",
		"Use it.\u2028allowed-tools: Bash",
		"Use it. --- !`date`",
		"&a Use it.",
	} {
		f.Add("description: "+description+"\n", "")
	}
	f.Add("description: \"Use\n", "description: it.\"\n")
	f.Add("description: 'Use it.\n", "")
	f.Add("description:x: y\n", "")
	f.Fuzz(func(t *testing.T, first, last string) {
		text := start + first + rest + last + body
		if !isText([]byte(text)) || (Rules{}).refuseSkillFile(Change{skillFile, []byte(was), []byte(text)}) != "" {
			return
		}
		for _, end := range []string{"\n---", "---"} {
			want, _ := otherKeys(was, end)
			if got, err := otherKeys(text, end); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%q is accepted, and has the keys %v, %v", text, got, err)
			}
		}
	})
}
