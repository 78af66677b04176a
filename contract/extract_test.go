package contract_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/vernier-loops/vernier/internal/seeded"
)

const verdict = `{"type": "object", "required": ["passed"], "properties": {"passed": {"type": "boolean"}, "why": {"type": "string"}}}`

func TestExtract(t *testing.T) {
	const yes, no, fence = `{"passed":true}`, `{"passed":false}`, "```"
	const example = "A pass would be " + yes + ", but the tests fail.\n\n"
	for _, c := range []struct{ name, schema, text, want string }{
		{"bare", verdict, " " + no + "\n", no},
		{"fenced", verdict, "Done.\r\n" + fence + "json\r\n" + no + "\r\n" + fence + "\r\nBye.", no},
		{"in prose", verdict, "My verdict is " + no + ", sadly.", no},
		{"after code", verdict, "func f() { if a[0] { g(map[string]int{}) } }\nSo " + no + ".", no},
		{"braces and fences in a string", verdict, `See {"passed":false,"why":"a } and ` + fence + `"}.`, `{"passed":false,"why":"a } and ` + fence + `"}`},
		{"the last of two", verdict, "First I thought " + yes + " but now " + no + ".", no},
		{"a fence beats a later aside", verdict, fence + "\n" + no + "\n" + fence + "\nOnce fixed it will be " + yes + ".", no},
		{"the ending beats a quoted fence", verdict, fence + "\n" + yes + "\n" + fence + "\nThat was the fixture. Verdict: " + no, no},
		{"other JSON is passed over", verdict, no + "\nThe config was:\n" + `{"port": 1}`, no},
		{"a template before the answer", verdict, `The form is {"passed": bool}. So ` + no + ".", no},
		{"an unclosed template before the answer", verdict, "The form is {\"passed\": ...\n" + no, no},
		{"a draft does not pass for a wrong answer", verdict, yes + "\nFinal:\n" + `{"passed":"no"}`, "error: passed: expected boolean"},
		{"a draft does not pass for a broken answer", verdict, yes + "\nFinal:\n" + `{"passed":false,}`, "error: not valid JSON"},
		{"a part does not pass for a cut answer", verdict, `Here: {"passed":false,"parts":[` + yes, "error: not valid JSON: it ends"},
		{"a part does not pass for a broken answer", verdict, "{\"why\":\"a\nb\",\"parts\":[" + yes + `],"passed":false}`, "error: not valid JSON"},
		{"a part does not pass for a broken and cut answer", verdict, "{\"passed\":false,\"why\":\"a\nb\",\"parts\":[" + yes, "error: not valid JSON"},
		{"a part does not pass for a wrapper", verdict, `Here: {"result":` + yes + "}", `error: missing required field "passed"`},
		{"bare keys", verdict, example + "{passed: false}", "error: not valid JSON"},
		{"Python", verdict, example + "{'passed': False}\nBye.", "error: not valid JSON"},
		{"curly quotes", verdict, example + "So: {“passed”: false}.", "error: not valid JSON"},
		{"escaped quotes", verdict, example + `{\"passed\": false}`, "error: not valid JSON"},
		{"a comment first", verdict, example + "{ // mine\n\"passed\": false}", "error: not valid JSON"},
		{"another key first", verdict, yes + "\n{note: 'x', passed = false}", "error: not valid JSON"},
		{"bare keys, cut short", verdict, yes + "\n{passed: false, why: 'it", "error: not valid JSON"},
		{"JSON inside bare keys", verdict, "{passed: false, example: " + yes + "}", "error: not valid JSON"},
		{"JSON before a bare key", verdict, "{example: " + yes + ", passed: false}", "error: not valid JSON"},
		{"YAML", verdict, example + fence + "yaml\npassed: false\n" + fence, "error: after its JSON the answer says"},
		{"Markdown", verdict, yes + "\n- **passed**: False", "error: after its JSON the answer says"},
		{"prose that agrees", verdict, no + "\npassed: false\nwhy: it broke", no},
		{"code with other keys", verdict, no + "\nThe config was:\n{port: 1}", no},
		{"a loose template before the answer", verdict, "{passed: bool}\n" + no, no},
		{"a Python list", `{"type": "array"}`, "As in [\"a\"]:\n['b']", "error: not valid JSON"},
		{"brackets in prose", verdict, "[ {x} So " + no + ". }", no},
		{"none", verdict, "It passed [see above].", "error: the answer holds no JSON"},
		{"empty", verdict, " \n", "error: the answer is empty"},
		{"a list", `{"type": "array"}`, `Files: ["a"] and - [ ] a box, x[0].`, `["a"]`},
		{"a list and a footnote", `{"type": "array"}`, "Files:\n[\"a\"]\nas in [1].", `["a"]`},
		{"a fenced number", `{"type": "integer"}`, "As in [1], it is\n" + fence + "json\n42\n" + fence, "42"},
	} {
		if got := outcome(compile(t, c.schema).Extract(c.text)); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestExtractFindsAnyAnswerInAnyProse(t *testing.T) {
	s := compile(t, verdict)
	prose := rapid.SliceOf(
		rapid.SampledFrom(
			[]string{"word ", "\n", "{", "}", "[", "]", " {x} ", "[1]", "it's ", "é", ":", `see {"n": 1}`},
		),
	)
	seeded.Check(t, func(t *rapid.T) {
		answer, _ := json.Marshal(
			map[string]any{"passed": rapid.Bool().Draw(t, "passed"), "why": rapid.String().Draw(t, "why")},
		)
		wrap := rapid.SampledFrom([]string{"Verdict: %s. ", ".\n```json\n%s\n```\n", "Verdict:\n%s\n"}).Draw(t, "wrap")
		text := strings.Join(
			prose.Draw(t, "before"), "",
		) + fmt.Sprintf(
			wrap,
			answer,
		) + strings.Join(prose.Draw(t, "after"),
			"")
		if got := outcome(s.Extract(text)); got != string(answer) {
			t.Fatalf("%q gave %s", text, got)
		}
	})
}

func FuzzExtract(f *testing.F) {
	s := compile(f, verdict)
	for _, seed := range []string{`a {"passed":true} b`, "```\n[{\"\\", `{"passed":[[`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if raw, err := s.Extract(text); err == nil && outcome(s.Conform(raw)) != string(raw) {
			t.Fatalf("%s does not conform", raw)
		}
	})
}

// BenchmarkExtract shows that the time is linear: MB/s must not fall as the size grows.
func BenchmarkExtract(b *testing.B) {
	s := compile(b, verdict)
	for _, unit := range []string{"{", "[", "{}", `{"`, `{"a":`, `{"a":x`, "[x", "{ ", "{a:", "{a", "{#", `["\`} {
		for _, size := range []int{1 << 17, 1 << 20} {
			text := strings.Repeat(unit, size/len(unit))
			b.Run(fmt.Sprintf("%s/%d", unit, size), func(b *testing.B) {
				b.SetBytes(int64(size))
				for b.Loop() {
					_, _ = s.Extract(text)
				}
			})
		}
	}
}
