package document

import (
	"slices"
	"strings"
	"testing"

	"github.com/tailscale/hujson"
	"github.com/vernier-loops/vernier/internal/source"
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

// sameTree reports whether n holds what hujson read, at the same position.
func sameTree(d *Document, n *Node, v hujson.Value) bool {
	var inner []hujson.Value
	text := ""
	switch v := v.Value.(type) {
	case *hujson.Object:
		for _, m := range v.Members {
			inner = append(inner, m.Name, m.Value)
		}
	case *hujson.Array:
		inner = v.Elements
	case hujson.Literal:
		text = v.String()
	}
	return n.Value == text && d.Pos(n) == source.At(d.File, d.Text, v.StartOffset) &&
		slices.EqualFunc(n.Content, inner, func(n *Node, v hujson.Value) bool { return sameTree(d, n, v) })
}

// FuzzJSON holds the reader of JSON with comments to hujson: both accept the same texts, and read the same from them.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{
		"// é\n{\"a\": [1, -2e3, true,], /* \"} */ \"é\\u00e9\\\"//\": {\"b\": null,},} // end",
		"[,]", "[1,,]", `{"a":,}`, "1/**/2", "[1] /* open", "// \u2028\n1", "/*/ 1", "\"\xff\"", "7",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if len(text) > 2000 {
			t.Skip("it may nest too deep for hujson")
		}
		want, err := hujson.Parse([]byte(text + "\n"))
		standard, fault := Standardize("f", text)
		if (err == nil) != (fault == nil) {
			t.Fatalf("hujson says %v, and Standardize %v", err, fault)
		}
		if err != nil {
			return
		}
		d := NewJSON("f", text)
		root, fault := d.parseJSON(Format{MaxDepth: len(text)})
		if fault != nil || !sameTree(d, root, want) {
			t.Fatalf("the tree differs: %v", fault)
		}
		if want.Standardize(); string(want.Pack()) != string(standard)+"\n" {
			t.Fatalf("got %q, want %q", standard, want.Pack())
		}
	})
}

func TestConsumeLeavesWhatAnAliasShares(t *testing.T) {
	r := Reader{Doc: New("f.yaml", "own: [a]\nfirst: &x {list: [b]}\nsecond: {<<: *x}"), Faults: &Faults{Most: 1}}
	root := r.Parse(Format{MaxBytes: 1 << 10, MaxDepth: 8})
	read := ""
	for _, list := range []*Node{Get(root, "own"), Get(Get(root, "first"), "list"), Get(Get(root, "second"), "list")} {
		for _, item := range Consume(list) {
			read += item.Value
		}
	}
	if kept := Get(root, "own").Content[0]; read != "abb" || kept != nil {
		t.Errorf("read %q, and kept %v", read, kept)
	}
}
