package secret

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
)

const (
	plain   = "ghp_01234x6789abcdef"
	awkward = `p<a"ss/wö\rd+😀`
	pem     = "-----BEGIN KEY-----\nMIIEvQIBADANBgkq\nhkiG9w0BAQEFAASC\n-----END KEY-----\n"
)

var environ = []string{
	"GH_TOKEN=" + plain, "LONGER_TOKEN=" + plain + "-and-more", "DB_PASSWORD=" + awkward, "SIGNING_KEY=" + pem,
	"PIN_SECRET=12345678", "ECHO_SECRET=abababab", "DATABASE_URL=postgres://u:pw@db/app",
	`CLOUD_KEY={"id": 7, "private": "inner-value-1"}`, "SHORT_TOKEN=1234567", "WIDE_TOKEN=äöüäöüä", "MONKEY=not-a-secret",
}

func testSet() *Set { return New([]string{"DATABASE_URL"}, environ) }

func TestMask(t *testing.T) {
	s := testSet()
	for text, want := range map[string]string{
		"a " + plain + " b" + plain:                      "a [secret:GH_TOKEN] b[secret:GH_TOKEN]",
		plain + "-and-more":                              "[secret:LONGER_TOKEN]",
		plain + "-and-":                                  "[secret:GH_TOKEN]-and-",
		"postgres://u:pw@db/app":                         "[secret:DATABASE_URL]",
		`postgres:\/\/u:pw@db\/app`:                      "[secret:DATABASE_URL]",
		awkward:                                          "[secret:DB_PASSWORD]",
		`p<a\"ss/wö\\rd+😀`:                               "[secret:DB_PASSWORD]",
		`p\u003ca\"ss/wö\\rd+😀`:                          "[secret:DB_PASSWORD]",
		`p<a\"ss/w\u00f6\\rd+\ud83d\ude00`:               "[secret:DB_PASSWORD]",
		`p<a\\\"ss/w\\u00f6\\\\rd+\\ud83d\\ude00`:        "[secret:DB_PASSWORD]",
		`p\u003Ca\u0022ss/w\u00F6\\rd\u002B\uD83D\uDE00`: "[secret:DB_PASSWORD]",
		pem: "[secret:SIGNING_KEY]",
		"  MIIEvQIBADANBgkq\r\n  hkiG9w0BAQEFAASC\r\n":     "  [secret:SIGNING_KEY]\r\n  [secret:SIGNING_KEY]\r\n",
		`{"id":7,"private":"inner-value-1"}`:               `{"id":7,"private":"[secret:CLOUD_KEY]"}`,
		"cut postgres://u... and …@db/app end":             "cut [secret:DATABASE_URL]... and …[secret:DATABASE_URL] end",
		"1234567 äöüäöüä not-a-secret ghp_0123 [secret:X]": "1234567 äöüäöüä not-a-secret ghp_0123 [secret:X]",
	} {
		if got := s.Mask(text); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

// A step's text is cut to its limit before it is recorded.
func TestNoPieceIsLeftAtACut(t *testing.T) {
	s := testSet()
	for shift := range len(awkward) + 1 {
		text := executor.Text{Limit: 400}
		fmt.Fprint(&text, strings.Repeat(".", shift), strings.Repeat(plain+" ", 100), strings.Repeat(".", shift))
		cut := text.String()
		masked := roundTrip(t, s, journal.Record{Result: &journal.Result{Text: cut}}).Result.Text
		for i := range len(plain) - minPiece + 1 {
			if strings.Contains(masked, plain[i:i+minPiece]) {
				t.Fatalf("%q is left in %q", plain[i:i+minPiece], masked)
			}
		}
	}
}

func stream(open func(io.Writer) io.WriteCloser, text string, size func() int) string {
	var out bytes.Buffer
	w := open(&out)
	for rest := []byte(text); len(rest) > 0; {
		part := bytes.Clone(rest[:min(size(), len(rest))])
		rest = rest[len(part):]
		_, _ = w.Write(part)
		clear(part) // A writer may not keep what it is given.
	}
	_ = w.Close()
	return out.String()
}

// naive masks as the Writer should, by trying every needle at every position.
func naive(s *Set, text string) string {
	var b strings.Builder
	for text != "" {
		i := slices.IndexFunc(s.finder().needles, func(n *needle) bool {
			return len(text) >= len(n.text) && text[:len(n.text)] == string(n.text)
		})
		if i < 0 {
			b.WriteByte(text[0])
			text = text[1:]
			continue
		}
		n := s.finder().needles[i]
		b.WriteString(MaskOf(n.variable.name))
		text = text[len(n.text):]
	}
	return b.String()
}

func checkSplits(t *testing.T, s *Set, text string, random *rand.Rand) {
	t.Helper()
	want, events := naive(s, text), stream(s.EventWriter, text, func() int { return len(text) })
	for _, most := range []int{1, 3, 17, 1000} {
		size := func() int { return 1 + random.IntN(most) }
		if got := stream(func(w io.Writer) io.WriteCloser { return s.Writer(w) }, text, size); got != want {
			t.Fatalf("%q in writes of up to %d gave\n%q, want\n%q", text, most, got, want)
		}
		if got := stream(s.EventWriter, text, size); got != events {
			t.Fatalf("%q as events, in writes of up to %d, gave\n%q, want\n%q", text, most, got, events)
		}
	}
}

func stored(t *testing.T, r journal.Record) (read journal.Record) {
	t.Helper()
	r.Type = journal.TypeStepResult
	raw, err := json.Marshal(r)
	if err == nil {
		err = json.Unmarshal(raw, &read)
	}
	if err != nil {
		t.Fatal(err)
	}
	return read
}

// roundTrip returns the record as a journal holds it, and fails unless it can be restored from that.
func roundTrip(t *testing.T, s *Set, r journal.Record) journal.Record {
	t.Helper()
	whole := stored(t, r)
	masked := stored(t, s.MaskRecord(r))
	if !reflect.DeepEqual(stored(t, r), whole) {
		t.Fatal("masking changed its argument")
	}
	// A process that lacks the values passes the masks on as they were.
	none := New(nil, nil)
	carried := stored(t, none.MaskRecord(none.Restore(masked, nil)))
	for _, from := range []journal.Record{masked, carried} {
		got := s.Restore(from, nil).Result
		if got.Text != whole.Result.Text || !sameJSON(got.Output, whole.Result.Output) {
			t.Fatalf("%q and %s came back as\n%q and %s", whole.Result.Text, whole.Result.Output, got.Text, got.Output)
		}
	}
	return masked
}

func sameJSON(a, b []byte) bool {
	var x, y any
	return bytes.Equal(a, b) || json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}

func checkRecord(t *testing.T, s *Set, text string) {
	t.Helper()
	output, _ := json.Marshal(map[string]any{text: []any{text, 12345678, "[secret:GH_TOKEN]", -912345678.5}})
	masked := roundTrip(t, s, journal.Record{Result: &journal.Result{Text: text, Output: output}})
	if len(masked.Masks) == 0 && masked.Result.Text != text {
		t.Fatalf("%q has no secret, and became %q", text, masked.Result.Text)
	}
}

func TestAnySplitGivesTheSameAndRecordsComeBackWhole(t *testing.T) {
	// The shortest secret sets the stride of the search.
	sets := []*Set{testSet(), New(nil, environ[:3]), New(nil, environ[:2])}
	bits := []string{"[secret:", "[secret:GH_TOKEN]", "]", "...", "…", "\n", `"`, `\`, "ab", " ", `{"delta":"`, "\"}\n"}
	for seed := range uint64(300) {
		s, random := sets[seed%3], rand.New(rand.NewPCG(seed, 1))
		var b strings.Builder
		for range random.IntN(12) {
			n := string(s.finder().needles[random.IntN(len(s.finder().needles))].text)
			cut := random.IntN(len(n))
			b.WriteString([]string{n, n[:cut], n[cut:], plain, bits[random.IntN(len(bits))], bits[random.IntN(len(bits))]}[random.IntN(6)])
		}
		checkSplits(t, s, b.String(), random)
		text := strings.ToValidUTF8(b.String(), "?")
		checkRecord(t, s, text)
		for _, n := range s.finder().needles {
			if strings.Contains(s.Mask(text), string(n.text)) {
				t.Fatalf("seed %d: %q is left in %q", seed, n.text, s.Mask(text))
			}
		}
	}
}

func FuzzMask(f *testing.F) {
	f.Add(plain, "a"+plain+"[secret:A_TOKEN]"+plain[:9]+"...", uint64(1))
	f.Add(awkward, `{"delta":"p<a\"ss"}`+"\n"+`{"delta":"/wö\\rd+😀"}`, uint64(2))
	f.Add("[secret:A_TOKEN]", "[secret:[secret:A_TOKEN]]", uint64(3))
	f.Add("12345678", "112345678", uint64(4))
	f.Add(strings.Repeat("J", 1000)+"x", "$$J$", uint64(5))
	f.Fuzz(func(t *testing.T, value, text string, seed uint64) {
		s := New(nil, []string{"A_TOKEN=" + value})
		for _, v := range s.variables {
			v.checks[s.salt] = s.salt + ".000000" // Computing it would take most of the time.
		}
		text = strings.ReplaceAll(text, "$", value)
		checkSplits(t, s, text, rand.New(rand.NewPCG(seed, 1)))
		if utf8.ValidString(text) && utf8.ValidString(value) {
			checkRecord(t, s, text)
		}
	})
}

func TestASecretInThePiecesOfAnAnswer(t *testing.T) {
	s := testSet()
	for _, shape := range []string{
		`{"type":"message","role":"assistant","content":%[1]q,"delta":true}`,
		`{"update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":%[1]q}}}`,
		`{"type":"text_delta","delta":%[1]q,"partial":{"content":[{"text":%[2]q}]}}`,
	} {
		for size := 1; size < len(plain); size++ {
			var events, sofar, joined string
			for piece := range slices.Chunk([]byte("it is "+plain+"! not ghp_0"), size) {
				sofar += string(piece)
				events += fmt.Sprintf(shape, string(piece), sofar) + "\n"
			}
			masked := stream(s.EventWriter, events, func() int { return 50 })
			for line := range strings.Lines(masked) {
				_, piece := pieceOf([]byte(line))
				joined += piece
				if !json.Valid([]byte(line)) || strings.Contains(line, "ghp_01") {
					t.Fatalf("pieces of %d gave the event %s", size, line)
				}
			}
			if joined != "it is [secret:GH_TOKEN]! not ghp_0" || strings.Count(masked, "\n") != strings.Count(events, "\n") {
				t.Fatalf("pieces of %d join to %q:\n%s", size, joined, masked)
			}
		}
	}
}

func TestAChangedValueIsNotRestored(t *testing.T) {
	masked := testSet().MaskRecord(journal.Record{Result: &journal.Result{Text: "use " + plain}})
	was, today := masked.Masks[0].Secret, New(nil, []string{"GH_TOKEN=another-value"})
	if lacking := Lacking([]any{today.Restore(masked, nil).Result.Text}); !slices.Equal(lacking, []journal.Secret{was}) {
		t.Errorf("it lacks %v, want %v", lacking, was)
	}
	for now, want := range map[string]string{today.Check("GH_TOKEN"): "use another-value", "": "use [secret:GH_TOKEN]"} {
		if got := today.Restore(masked, []journal.Replaced{{Secret: was, Now: now}}).Result.Text; got != want {
			t.Errorf("once replaced it is %q, want %q", got, want)
		}
	}
}

func TestNamesOfThingsStayAsTheyAre(t *testing.T) {
	s := New(nil, []string{"A_PASSWORD=completed", "B_PASSWORD=postgres"})
	for _, r := range []journal.Record{
		{Place: journal.Place{Address: "postgres#1"}, Result: &journal.Result{Status: "completed", Evidence: []journal.Evidence{{Path: "postgres"}}}},
		{Meta: &journal.Meta{RunID: "postgres-1", Workdir: "/home/postgres", Worktree: &journal.Worktree{Branch: "postgres"}}},
		{Effects: &journal.Effects{Observation: journal.Observation{Changed: []string{"postgres/init.sql"}}}},
	} {
		if masked := s.MaskRecord(r); !reflect.DeepEqual(masked, r) {
			t.Errorf("it masked %v", masked.Masks)
		}
	}
}

// BenchmarkWriter masks a log in writes of 32 KiB, with 20 secrets known.
func BenchmarkWriter(b *testing.B) {
	var pairs []string
	for i := range 20 {
		pairs = append(pairs, fmt.Sprintf("N%d_TOKEN=sk-%x/%[2]x", i, rand.New(rand.NewPCG(uint64(i), 1)).Uint64()))
	}
	s := New(nil, pairs)
	_, value, _ := strings.Cut(pairs[0], "=")
	line := `{"type":"assistant","text":"ok github.com/example/project/internal/server 0.412s, see sk-tests"}` + "\n"
	for name, text := range map[string]string{"no secret": line, "one in each line": value + " " + line} {
		chunk := []byte(strings.Repeat(text, 32<<10/len(text)))
		for kind, w := range map[string]io.Writer{"output": s.Writer(io.Discard), "events": s.EventWriter(io.Discard)} {
			b.Run(kind+"/"+name, func(b *testing.B) {
				b.SetBytes(int64(len(chunk)))
				b.ReportAllocs()
				for b.Loop() {
					_, _ = w.Write(chunk)
				}
			})
		}
	}
}
