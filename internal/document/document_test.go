package document

import (
	"strings"
	"testing"
)

func TestStandardizeKeepsOffsets(t *testing.T) {
	const text = `{"a": [1,], /* é */ "b": 2} // end`
	raw, fault := Standardize("f", text)
	if fault != nil || strings.Index(string(raw), `"b"`) != strings.Index(text, `"b"`) {
		t.Fatalf("%q, %v", raw, fault)
	}
	if fields, err := Fields(raw); err != nil || string(fields["b"]) != "2" {
		t.Errorf("%q, %v", fields, err)
	}
}

func TestJSONFaultsSayWhereAndWhatToDo(t *testing.T) {
	for text, want := range map[string]string{
		"// a comment\n{\"a\": 1 \"b\": 2}": "f:2:9: |is a comma missing",
		`{"é": hunter2}`:                    "f:1:7: |double quotes",
		"{\n<<<<<<< ours":                   "f:2:1: |merge conflict",
		`{"a": “b”}`:                        "f:1:7: |plain double quotes",
		`{"a": [1`:                          "f:1:9: |not closed",
		strings.Repeat("[", 1<<20):          "limit of",
	} {
		r := Reader{Doc: NewJSON("f", text), Faults: &Faults{Most: 1}}
		r.Parse(Format{MaxBytes: 1 << 20, MaxDepth: 8})
		_, fault := Standardize("f", text)
		for part := range strings.SplitSeq(want, "|") {
			if !strings.Contains(fault.Error(), part) || !strings.Contains(r.Err("f").Error(), part) {
				t.Errorf("%.40q: got %.200v and %.200v, want %q", text, fault, r.Err("f"), part)
			}
		}
		if strings.Contains(fault.Message, "hunter2") {
			t.Errorf("the message quotes the text: %s", fault.Message)
		}
	}
}

func TestWhatPastingLeavesIsNamed(t *testing.T) {
	for _, c := range [][3]string{
		{"f.json", "```json\n{}\n```", "code fence"},
		{"f.yaml", "```yaml\na: b\n```", "code fence"},
		{"f.yaml", "a: b\nc:\u00a0d\ne: f", "f.yaml:2:3: a no-break space"},
		{"f.yaml", "a:\u00a0b\nc: d", "f.yaml:1:3: a no-break space"},
	} {
		r := Reader{Doc: New(c[0], c[1]), Faults: &Faults{Most: 1}}
		r.Parse(Format{MaxBytes: 1 << 10, MaxDepth: 8})
		if err := r.Err(c[0]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q: got %v, want %q", c[1], err, c[2])
		}
	}
}
