package memory

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	bolt "go.etcd.io/bbolt"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// holding returns a store of rules that are written as "topic: rule".
func holding(t testing.TB, rules ...string) *Store {
	s := At(filepath.Join(t.TempDir(), "root", FileName))
	var lines strings.Builder
	for _, r := range rules {
		topic, rule, _ := strings.Cut(r, ": ")
		fmt.Fprintf(&lines, "{\"topic\":%q,\"rule\":%q}\n", topic, rule)
	}
	if len(rules) > 0 {
		_, err := s.Import("rules", strings.NewReader(lines.String()))
		must(t, err)
	}
	return s
}

func numbered(n int) (rules []string) {
	for i := range n {
		rules = append(rules, fmt.Sprintf("topic %d: always run the tests of package %d before a commit", i%50, i))
	}
	return rules
}

func TestRememberIsIdempotent(t *testing.T) {
	s := holding(t)
	if rules, err := s.Recall("go", 5); err != nil || len(rules) != 0 {
		t.Errorf("an absent store gave %v, %v", rules, err)
	}
	first, err := s.Remember(Rule{Topic: "Café", Rule: "Be brief.", RunID: "one"})
	must(t, err)
	again, err := s.Remember(Rule{Topic: " cafe\u0301", Rule: "be  brief.\n", RunID: "two"})
	if rules, _ := s.List(); err != nil || again != first || !slices.Equal(rules, []Rule{first}) {
		t.Errorf("got %v, then %v, %v; the store has %v", first, again, err, rules)
	}
	for _, r := range []Rule{{Topic: "t", Rule: " "}, {Rule: "r"}, {Topic: "t", Rule: strings.Repeat("x", maxField+1)}} {
		if _, err := s.Remember(r); err == nil {
			t.Errorf("%.20v was stored", r)
		}
	}
}

func TestRecallRanks(t *testing.T) {
	s := holding(
		t,
		"sql: A quote names",
		"db: B sql sql sql",
		"db: C sql and a good many other words that thin it out",
		"go: D errors wrap",
		"go: E style",
		"rust: F errors",
		"go: G format",
		"ΟΔΟΣ: H",
		"文档: I 测试要先运行",
		"net: J retry twice",
	)
	for topic, want := range map[string]string{
		"SQL": "ABC", "rust or go": "F", "go errors": "DF", "οδος": "H", "运行测试": "I", "ｓｑｌ!": "BAC", "retries": "J", "cooking": "", "": "",
	} {
		rules, err := s.Recall(topic, max(len(want), 1))
		must(t, err)
		got := ""
		for _, r := range rules {
			got += r.Rule[:1]
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", topic, got, want)
		}
	}
}

func TestRemoveTakesAllOrNone(t *testing.T) {
	s := holding(t, "a: one", "b: two")
	rules, _ := s.List()
	if _, err := s.Remove(rules[0].ID, "nothing"); !errors.Is(err, ErrNoRule) {
		t.Errorf("got %v", err)
	}
	removed, err := s.Remove(rules[0].ID[:6], rules[0].ID)
	if left, _ := s.List(); err != nil || !slices.Equal(removed, rules[:1]) || !slices.Equal(left, rules[1:]) {
		t.Errorf("removed %v, left %v, %v", removed, left, err)
	}
}

func TestExportAndImport(t *testing.T) {
	from := holding(t, "a: one\n<two>", "é: three")
	want, _ := from.List()
	var out bytes.Buffer
	must(t, from.Export(&out))
	to := holding(t)
	for i, text := range []string{"\ufeff" + strings.ReplaceAll(out.String(), "\n", "\r\n\r\n"), out.String()} {
		counted, err := to.Import("rules.jsonl", strings.NewReader(text))
		if got, _ := to.List(); err != nil || counted != (Imported{2 - 2*i, 2 * i}) || !slices.Equal(got, want) {
			t.Errorf("got %v, %+v, %v", got, counted, err)
		}
	}
	for line, fault := range map[string]string{
		`[1]`: "not a JSON object", `{"topic":"t","rules":"r"}`: `did you mean "rule"`, `{"topic":"t"}`: "the rule is empty",
		`{"topic":1}`: "must be a string", `{"topic":"t","rule":"r","at":"today"}`: "must be a time",
	} {
		_, err := to.Import("rules.jsonl", strings.NewReader(`{"topic":"new","rule":"sound"}`+"\n"+line))
		if got, _ := to.List(); err == nil || !strings.Contains(err.Error(), "rules.jsonl:2") ||
			!strings.Contains(err.Error(), fault) ||
			len(got) != 2 {
			t.Errorf("%s: got %v, and %d rules", line, err, len(got))
		}
	}
}

func TestConcurrentWritersLoseNothing(t *testing.T) {
	s := holding(t)
	var all sync.WaitGroup
	for i := range 32 {
		all.Go(func() {
			_, before := s.List()
			if _, err := s.Remember(Rule{Topic: "t", Rule: fmt.Sprint(i)}); errors.Join(before, err) != nil {
				t.Error(before, err)
			}
		})
	}
	all.Wait()
	if rules, err := s.List(); err != nil || len(rules) != 32 {
		t.Errorf("got %d rules, %v", len(rules), err)
	}
}

// refuses checks that s is neither read nor written.
func refuses(t *testing.T, s *Store, want string) {
	t.Helper()
	before, _ := os.ReadFile(s.path)
	_, reading := s.List()
	_, writing := s.Remember(Rule{Topic: "t", Rule: "r"})
	for _, err := range []error{reading, writing} {
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), s.path) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if after, _ := os.ReadFile(s.path); !bytes.Equal(before, after) {
		t.Error("the file was changed")
	}
}

func TestANewerStoreIsRefused(t *testing.T) {
	s := holding(t, "a: one")
	must(
		t,
		s.file().Update(
			func(tx *bolt.Tx) error { return tx.Bucket([]byte(metaBucket)).Put([]byte(versionKey), []byte("2")) },
		),
	)
	refuses(t, s, "upgrade vernier")
}

func TestADamagedStoreIsReportedAndKept(t *testing.T) {
	s := holding(t, numbered(60)...)
	sound, _ := os.ReadFile(s.path)
	want, _ := s.List()
	pageSize := os.Getpagesize()
	for _, text := range [][]byte{[]byte("my notes"), sound[:4*pageSize], bytes.ReplaceAll(sound, []byte("always"), []byte("never!"))} {
		must(t, os.WriteFile(s.path, text, 0o600))
		refuses(t, s, "damaged")
	}
	random, pages := rand.New(rand.NewPCG(1, 2)), len(bytes.TrimRight(sound, "\x00"))/pageSize+1
	for range 400 {
		at, harmed := random.IntN(pages)*pageSize+random.IntN(80), bytes.Clone(sound)
		harmed[at] ^= 1 << random.IntN(8)
		must(t, os.WriteFile(s.path, harmed, 0o600))
		if got, err := s.List(); err != nil {
			// A flipped version can only be taken for a newer one.
			refuses(t, s, "cannot use")
		} else if !slices.Equal(got, want) {
			t.Fatalf("a flip in byte %d silently left %d rules", at, len(got))
		}
	}
}

func FuzzImport(f *testing.F) {
	f.Add(`{"topic":"go 测试","rule":"ΟΔΟΣ","at":"2026-01-01T00:00:00Z"}`)
	f.Fuzz(func(t *testing.T, text string) {
		rules, _ := parse("rules", text)
		for _, r := range rules {
			if !slices.Contains(rank(rules, r.Topic), r) {
				t.Errorf("%+v is not recalled by its own topic", r)
			}
		}
	})
}

func BenchmarkRecallOf10000(b *testing.B) {
	s := holding(b, numbered(10000)...)
	for b.Loop() {
		_, err := s.Recall("tests of package 7", 10)
		must(b, err)
	}
}
