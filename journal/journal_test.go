package journal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/vernier-loops/vernier/internal/seeded"
)

type failer interface {
	Helper()
	Fatal(...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// attempt is the four records of one command.
func attempt(n int, text string) []Record {
	place := Place{StepID: "test", Address: fmt.Sprintf("repair[%d]/test#1", n), Iteration: n, Attempt: 1}
	tree := strings.Repeat("ab", 20)
	return []Record{
		{
			Type:    TypeStepStarted,
			Place:   place,
			Started: &Started{ExecutorID: ScriptExecutor, Checkpoint: tree, Files: "0001-test"},
		},
		{Type: TypeStepResult, Place: place, Result: &Result{
			Status: AttemptCompleted, Text: text, OutputValid: true, Usage: Usage{CostUSD: new(0.0), DurationMs: 3},
			Evidence: []Evidence{{"stdout", "0001-test-stdout.log"}},
		}},
		{Type: TypeEffects, Place: place, Effects: &Effects{
			Observation: Observation{
				Changed:    []string{},
				Allowed:    true,
				Unexpected: []string{},
			},
			Before: tree,
			After:  tree,
		}},
		{Type: TypeDecision, Place: place, Decision: &Decision{Kind: Continue, Summary: `step "test" passed`}},
	}
}

func sample(texts ...string) []Record {
	records := []Record{{Type: TypeMeta, Meta: &Meta{RunID: "fix-1", LoopID: "fix", Inputs: json.RawMessage(`{}`)}}}
	for i, text := range texts {
		records = append(records, attempt(i+1, text)...)
	}
	return records
}

// store writes a new journal, which fills in the records, and returns its bytes.
func store(t failer, path string, records []Record) []byte {
	t.Helper()
	os.Remove(path)
	w, err := Create(path)
	must(t, err)
	for i := range records {
		must(t, w.Append(&records[i]))
	}
	must(t, w.Close())
	raw, err := os.ReadFile(path)
	must(t, err)
	return raw
}

func scratch(t testing.TB) string { return filepath.Join(t.TempDir(), FileName) }

var allTypes = []Type{
	TypeMeta, TypeStepStarted, TypeStepResult, TypeEffects, TypeContract, TypeDecision, TypeSkipped, TypeBlockStarted,
	TypeBlockEnded, TypeCheckpoint, TypeMerge, TypeRollback, TypeRollbackRequested, TypeWait, TypeQuestion, TypeAnswer, TypeSkill,
	TypeArtifactsEdited,
	TypeResumed, TypeRebind, TypeReload, TypeRedo, TypeStatus, TypeWaitEnded, TypeNote, TypeNoteDelivered,
	TypeSetupStarted, TypeSetupEnded,
}

// fill sets everything in v to something other than its zero value.
func fill(v reflect.Value, text string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(1)
	case reflect.Float64:
		v.SetFloat(0.1)
	case reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		fill(v.Elem(), text)
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Time]() {
			v.Set(reflect.ValueOf(time.Unix(1e9, 0).UTC()))
			return
		}
		for i := range v.NumField() {
			fill(v.Field(i), text)
		}
	case reflect.Map:
		element := reflect.New(v.Type().Elem()).Elem()
		fill(element, text)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("key"), element)
	case reflect.Slice:
		if v.Type() == reflect.TypeFor[json.RawMessage]() {
			v.SetBytes([]byte(`{"a":[1,null,"<b>"],"sum":"x"}`))
			return
		}
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), text)
	}
}

func everything(text string) []Record {
	var records []Record
	for _, kind := range allTypes {
		r := Record{Type: kind, Reused: true}
		payload, _ := r.payload()
		fill(reflect.ValueOf(payload), text)
		fill(reflect.ValueOf(&r.Place), text+"!")
		r.Iteration, r.Attempt = 2, 3
		records = append(records, r)
	}
	return records
}

func TestEveryFieldOfEveryTypeComesBack(t *testing.T) {
	path := scratch(t)
	payloads := 0
	for field := range reflect.TypeFor[Record]().Fields() {
		if field.Type.Kind() == reflect.Pointer {
			payloads++
		}
	}
	if payloads != len(allTypes) {
		t.Fatalf("Record has %d payloads, and %d types are tested", payloads, len(allTypes))
	}
	seeded.Check(t, func(t *rapid.T) {
		want := everything(rapid.String().Draw(t, "text"))
		lines := bytes.Split(store(t, path, want), []byte("\n"))
		got, err := Read(path)
		must(t, err)
		for i := range want {
			if !reflect.DeepEqual(got[i], want[i]) {
				t.Fatalf("line %s\ncame back as %+v", lines[i], got[i])
			}
			var plain Record
			if err := json.Unmarshal(lines[i], &plain); err != nil || !reflect.DeepEqual(plain, want[i]) {
				t.Fatalf("line %s\nis unmarshalled as %+v, %v", lines[i], plain, err)
			}
			if again, _ := got[i].MarshalJSON(); !bytes.Equal(again, lines[i]) {
				t.Fatalf("line %s\nis marshalled as %s", lines[i], again)
			}
		}
	})
}

func TestTheLineIsAsDocumented(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	got := store(t, scratch(t), []Record{
		{Type: TypeResumed, At: at},
		{
			Type:     TypeContract,
			At:       at,
			Place:    Place{StepID: "a", Address: "a#1", Iteration: 1, Attempt: 1},
			Contract: &Contract{Valid: true},
		},
	})
	// The sums are from sha256sum.
	want := `{"type":"resumed","seq":1,"at":"2026-01-02T03:04:05.000Z","sum":"711d8ad49c3141bb"}
{"type":"contract","seq":2,"at":"2026-01-02T03:04:05.000Z","stepId":"a","address":"a#1","iteration":1,"attempt":1,"result":{"valid":true,"checks":[]},"sum":"33766ca6bb5a0d43"}
`
	if string(got) != want {
		t.Errorf("got\n%s", got)
	}
}

func TestTheManualNamesEveryTypeAndField(t *testing.T) {
	manual, err := os.ReadFile("../docs/journal.md")
	must(t, err)
	words := strings.FieldsFunc(string(manual), func(r rune) bool { return strings.ContainsRune(" \n`{}[],:?.", r) })
	var check func(reflect.Type)
	check = func(of reflect.Type) {
		switch of.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			check(of.Elem())
		case reflect.Struct:
			for field := range of.Fields() {
				if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && !slices.Contains(words, name) {
					t.Errorf("docs/journal.md lacks the field %s of %s", name, of.Name())
				}
				if field.IsExported() {
					check(field.Type)
				}
			}
		}
	}
	check(reflect.TypeFor[Record]())
	for _, kind := range allTypes {
		if !bytes.Contains(manual, []byte("`"+kind+"`")) {
			t.Errorf("docs/journal.md lacks the type %s", kind)
		}
	}
}
