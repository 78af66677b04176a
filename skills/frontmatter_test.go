package skills

import (
	"cmp"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/vernier-loops/vernier/internal/seeded"
	"github.com/vernier-loops/vernier/internal/source"
)

func TestFrontmatterAsPeopleWriteIt(t *testing.T) {
	cjk := strings.Repeat("漢", 1000)
	for _, c := range []struct{ name, head, description, warning string }{
		{"double quotes", `description: " Say \"hi\": now "`, `Say "hi": now`, ""},
		{"single quotes", `description: 'It''s #1'`, "It's #1", ""},
		{"folded", "description: >-\n  one\n  two #3", "one two #3", ""},
		{"literal", "description: |\n  one\n  two\n", "one\ntwo", ""},
		{"plain lines", "description: one\n  two", "one two", ""},
		{"on the next line", "description:\n  one\n  two", "one two", ""},
		{"a colon", "description: Use when: tests fail", "Use when: tests fail", "line 3: description is not valid YAML"},
		{"a colon further down", "description: one\n  Use when: two", "one Use when: two", "line 3"},
		{"two brackets", "description: >\n  one\nargument-hint: [a] [b]", "one", "line 5: argument-hint is not valid YAML"},
		{"text after quotes", `description: "Go" to it`, `"Go" to it`, "line 3"},
		{"emphasis", "description: **Bold** start", "**Bold** start", "line 3"},
		{"a list by accident", "description: [draft]", "[draft]", "line 3"},
		{"a tag by accident", "description: !important rule", "!important rule", "line 3"},
		{"no space", "description:one", "one", "line 3"},
		{"a hash", "description: Fix issue #12 fast", "Fix issue", `line 3: YAML ends the description at " #"; put it in quotes`},
		{"a hash in a word", "description: Write C# well\n# a comment #2", "Write C# well", ""},
		{"dashes", "description: one --- two", "one --- two", ""},
		{"indented dashes", "description: |\n  one\n  ---\n  two", "one\n---\ntwo", ""},
		{"code points", "description: " + cjk, cjk, ""},
		{"an alias", "x: &d shared\ndescription: *d", "shared", ""},
		{"other keys", "description: d\nallowed-tools: [Read, Bash]\nlicense: {a: 1}\ncompatibility:\nmodel: x\nmetadata:\n  a:\n    b: [c]", "d", ""},
		{"tools with commas", "description: d\nallowed-tools: Read, Bash(git add:*)", "d", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, err := configured(
				tree(t, map[string]string{"a/SKILL.md": "---\nname: a\n" + c.head + "\n--- \nup\n---\ndown\n"}),
			).Find(
				"a",
			)
			try(t, err)
			equal(t, "description", s.Description, c.description)
			mentions(t, "warnings", strings.Join(s.Warnings, "\n"), c.warning)
			equal(t, "body", must(s.Body()), "up\n---\ndown")
		})
	}
}

func TestEncodingsGiveTheSameSkillAndKeepTheirBytes(t *testing.T) {
	clean := "---\nname: a\ndescription: Café 漢\n---\n\none\ntwo\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	for name, raw := range map[string]string{
		"BOM": "\ufeff" + clean, "CRLF": crlf,
		"UTF-16LE": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)),
		"UTF-16BE": must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)),
	} {
		for _, path := range []string{"a/SKILL.md", "a.md", "a.MD"} {
			s, err := configured(tree(t, map[string]string{path: raw})).Find("a")
			try(t, err)
			equal(t, name+" description", s.Description, "Café 漢")
			equal(t, name+" body", must(s.Body()), "one\ntwo")
			dir, _ := snapshot(t, s)
			equal(t, name+" snapshot", string(must(os.ReadFile(filepath.Join(dir, "SKILL.md")))), raw)
		}
	}
}

func TestNumbersStayAsTyped(t *testing.T) {
	s := must(
		configured(
			tree(
				t,
				map[string]string{
					"007/SKILL.md": "---\nname: 007\ndescription: 1.50\nmetadata: {v: 1.10, a: {b: [no]}}\n---\n",
				},
			),
		).Find(
			"007",
		),
	)
	equal(t, "fields", s.DeclaredName()+" "+s.Description+" "+s.Metadata["v"]+" "+s.Metadata["a.b.0"],
		"007 1.50 1.10 no")
}

func TestRules(t *testing.T) {
	described := func(n int) string { return "---\nname: a\ndescription: " + strings.Repeat("é", n) + "\n---\n" }
	longest := strings.Repeat("a", 64)
	for _, c := range []struct {
		name, path, text, reason string
		waived                   bool
	}{
		{name: "upper case", text: md("A", ""), reason: "a-z, 0-9 and single inner hyphens", waived: true},
		{name: "two hyphens", path: "a--b/SKILL.md", text: md("a--b", ""), reason: "single inner hyphens", waived: true},
		{name: "last hyphen", path: "a-/SKILL.md", text: md("a-", ""), reason: "single inner hyphens", waived: true},
		{name: "unlike the folder", text: md("b", ""), reason: `name "b" must equal the folder's name, "a"`, waived: true},
		{name: "a path", text: md("../x", ""), reason: `name "../x"`, waived: true},
		{name: "no name", text: "---\ndescription: d\n---\n", reason: "add `name: a`", waived: true},
		{name: "longest name", path: longest + "/SKILL.md", text: md(longest, "")},
		{name: "long name", path: longest + "a/SKILL.md", text: md(longest+"a", ""), reason: "65 characters, over the limit of 64", waived: true},
		{name: "longest description", text: described(1024)},
		{name: "long description", text: described(1068), reason: "1068 characters, over the limit of 1024", waived: true},
		{name: "lower-case file", path: "a/skill.md", text: md("a", ""), reason: "has skill.md but no SKILL.md; rename it"},
		{name: "upper-case file", path: "a/SKILL.MD", text: md("a", ""), reason: "has SKILL.MD but no SKILL.md; rename it"},
		{name: "no frontmatter", text: "# A\n---\n", reason: "has no frontmatter"},
		{name: "old Mac line ends", text: strings.ReplaceAll(md("a", ""), "\n", "\r"), reason: "lone CR"},
		{name: "empty file", reason: "has no frontmatter"},
		{name: "no closing fence", text: "---\nname: a\ndescription: d --- \n----\n", reason: "no closing ---"},
		{name: "empty description", text: "---\nname: a\ndescription: ' '\n---\n", reason: "description is missing or empty"},
		{name: "null description", text: "---\nname: a\ndescription: ~\n---\n", reason: "description is missing or empty"},
		{name: "largest file", text: md("a", strings.Repeat("x", 2<<20-len(md("a", ""))))},
		{name: "large file", text: md("a", strings.Repeat("x", 2<<20+1-len(md("a", "")))), reason: "SKILL.md has 2097153 bytes, over the limit of 2 MiB"},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := cmp.Or(c.path, "a/SKILL.md")
			root, folder := tree(t, map[string]string{path: c.text}), filepath.Dir(path)
			strict, _ := listed(t, configured(root))
			mentions(t, "reason", strict[0].Reason, c.reason)
			equal(t, "ok", strict[0].OK, c.reason == "")
			equal(t, "points to lenient", strings.Contains(strict[0].Reason, `"skillRules": "lenient"`), c.waived)
			s, err := Open(Sources{Config: []string{root}, Lenient: true}).Find(folder)
			if c.reason != "" && !c.waived {
				fails(t, err, c.reason)
				return
			}
			try(t, err)
			equal(t, "name", s.Name, folder)
			mentions(t, "warning", strings.Join(s.Warnings, "\n"), c.reason)
		})
	}
}

func TestHostileYAMLIsHarmless(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for c := 'a'; c < 'z'; c++ {
		laughs += strings.NewReplacer("N", string(c+1), "P", string(c)).Replace("N0: &N0 [*P0, *P0, *P0, *P0]\n")
	}
	for _, head := range []string{laughs + "metadata: *z0\n", "metadata: &m {a: *m}\n", "metadata: " + strings.Repeat("[", 40_000) + "\n"} {
		equal(t, "description", parseFrontmatter(head+"description: d\n").description, "d")
	}
}

func agree(t interface{ Fatalf(string, ...any) }, head string) {
	if quick, ok := parsePlain(head); ok {
		if full := parseYAML(head); !reflect.DeepEqual(quick, full) {
			t.Fatalf("%q:\nplain %+v\n YAML %+v", head, quick, full)
		}
	}
}

func TestTheQuickParserAgreesWithYAML(t *testing.T) {
	pieces := rapid.SampledFrom(
		[]string{
			"a",
			"b c",
			" ",
			"  ",
			":",
			"#",
			"'",
			`"`,
			`\`,
			"-",
			"null",
			"true",
			"1.0",
			"é",
			"[",
			"}",
			",",
			"\t",
			"\u2028",
			"<<",
			"=",
		},
	)
	seeded.Check(t, func(t *rapid.T) {
		var head string
		for _, key := range rapid.SliceOfN(rapid.SampledFrom([]string{"name", "description", "disable-model-invocation", "x"}), 1, 2).Draw(t, "keys") {
			head += key + ": " + strings.Join(rapid.SliceOfN(pieces, 1, 4).Draw(t, "value"), "") + "\n"
		}
		agree(t, head)
	})
}

func FuzzFrontmatter(f *testing.F) {
	f.Add([]byte(md("a", "body")))
	f.Add([]byte("---\nname: 'a'\ndescription: \"b: c\"\n---\n"))
	f.Add([]byte("\ufeff---\r\ndescription: Use when: x #1\r\n  more\r\nmetadata: &m {v: [1.10, *m]}\r\n---"))
	f.Add([]byte("\ufeff---\nname: caf\xe9\n---"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		text := source.Decode(raw)
		head, body, err := split(text)
		if err != nil {
			return
		}
		if !strings.HasSuffix(text, body) || strings.Contains("\n"+head, "\n---\n") {
			t.Fatalf("%q was split into %q and %q", text, head, body)
		}
		if d := parseFrontmatter(head).description; d != strings.TrimSpace(d) {
			t.Fatalf("description %q is not trimmed", d)
		}
		agree(t, head)
	})
}
