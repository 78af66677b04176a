package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/vernier-loops/vernier/internal/seeded"
)

func TestACutAtAnyByteLosesOnlyTheTornRecord(t *testing.T) {
	path := scratch(t)
	records := sample("é\n\"✓")
	whole := store(t, path, records)
	for cut := range len(whole) + 1 {
		must(t, os.WriteFile(path, whole[:cut], 0o600))
		kept := bytes.Count(whole[:min(cut+1, len(whole))], []byte("\n"))
		w, got, err := Open(path)
		if err != nil || len(got) != kept {
			t.Fatalf("cut at %d: %d records, want %d; %v", cut, len(got), kept, err)
		}
		for _, r := range records[kept:] {
			must(t, w.Append(&r))
		}
		must(t, w.Flush())
		w.file.Close()
		if after, _ := os.ReadFile(path); !bytes.Equal(bytes.TrimSpace(after), bytes.TrimSpace(whole)) {
			t.Fatalf("cut at %d, then continued:\n%s", cut, after)
		}
	}
}

func TestOpenAloneChangesNothing(t *testing.T) {
	path := scratch(t)
	torn := append(store(t, path, sample()), `{"type":"ste`...)
	must(t, os.WriteFile(path, torn, 0o600))
	w, _, err := Open(path)
	must(t, err)
	must(t, w.Close())
	if after, _ := os.ReadFile(path); !bytes.Equal(after, torn) {
		t.Errorf("got %s", after)
	}
}

func TestDamageNamesItsLine(t *testing.T) {
	path := scratch(t)
	whole := store(t, path, sample("one", "two"))
	seeded.Check(t, func(t *rapid.T) {
		lines := slices.Collect(bytes.Lines(bytes.Clone(whole)))
		at := rapid.IntRange(0, len(lines)-2).Draw(t, "line")
		reason := "deleted, added or moved"
		switch rapid.SampledFrom([]string{"edit", "delete", "swap", "repeat"}).Draw(t, "damage") {
		case "edit":
			i := rapid.IntRange(0, len(lines[at])-1).Draw(t, "byte")
			lines[at][i] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
			reason = ""
			if bytes.HasSuffix(lines[at][:i], []byte(`"format":`)) {
				t.Skip("that is another format")
			}
		case "delete":
			lines = slices.Delete(lines, at, at+1)
		case "swap":
			lines[at], lines[at+1] = lines[at+1], lines[at]
		case "repeat":
			lines = slices.Insert(lines, at, lines[at])
			at++
		}
		must(t, os.WriteFile(path, bytes.Join(lines, nil), 0o600))
		w, got, err := Open(path)
		damage, ok := errors.AsType[*DamageError](err)
		if w != nil || !ok || damage.Line != at+1 || len(got) != at || !strings.Contains(damage.Reason, reason) {
			t.Fatalf("damage on line %d gave %d records and %v", at+1, len(got), err)
		}
	})
}

func TestAJournalSavedByAnEditorReadsTheSame(t *testing.T) {
	path := scratch(t)
	want := sample("one")
	whole := string(store(t, path, want))
	for name, text := range map[string]string{
		"BOM": "\ufeff" + whole, "CRLF": strings.ReplaceAll(whole, "\n", "\r\n"),
		"blank lines": strings.ReplaceAll(whole, "\n", "\n\n"), "no last line end": strings.TrimSpace(whole),
		"zeros after a power cut": whole + strings.Repeat("\x00", 4096),
	} {
		must(t, os.WriteFile(path, []byte(text), 0o600))
		if got, err := Read(path); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %d records, %v", name, len(got), err)
		}
	}
}

// sealed chains lines that lack their sum and their closing brace.
func sealed(bodies ...string) []byte {
	var c chain
	var out []byte
	for _, body := range bodies {
		c.sum = c.next([]byte(body))
		out = append(out, body+sumOpening+c.sum+sumClosing+"\n"...)
	}
	return out
}

func TestUnknownTypesAndFieldsDoNoHarm(t *testing.T) {
	path := scratch(t)
	text := sealed(
		`{"type":"meta","seq":1,"at":"2026-01-02T03:04:05.000Z","format":1,"runId":"r","colour":{"a":[1]}`,
		`{"type":"weather","seq":2,"at":"2026-01-02T03:04:05.000Z","stepId":"a","rain":[1,2],"status":7`)
	must(t, os.WriteFile(path, text, 0o600))
	w, records, err := Open(path)
	must(t, err)
	must(t, errors.Join(w.Append(&Record{Type: TypeResumed}), w.Close()))
	if again, _ := json.Marshal(records[1]); !bytes.Contains(text, again) || records[0].Meta.RunID != "r" {
		t.Errorf("the unknown record became %s", again)
	}
	after, _ := os.ReadFile(path)
	if records, err := Read(path); err != nil || len(records) != 3 || !bytes.HasPrefix(after, text) {
		t.Errorf("got %s, %v", after, err)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	path := scratch(t)
	must(t, os.WriteFile(path, []byte(`{"type":"meta","seq":1,"format":2,"blake":"x"}`+"\n"), 0o600))
	_, err := Read(path)
	if format, ok := errors.AsType[*FormatError](
		err,
	); !ok || format.Format != 2 ||
		!strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

func TestANodeJournalIsReadOnly(t *testing.T) {
	const path = "../testdata/node-journal.jsonl"
	records, err := Read(path)
	must(t, err)
	if len(records) != 11 || records[0].Meta.Format != 0 || records[0].Meta.LoopID != "docs" || records[10].Seq != 11 {
		t.Fatalf("got %+v", records)
	}
	failed, passed := records[2], records[6]
	if failed.Address != "draft#1" || failed.Result.Error != "timed out" || records[4].Decision.Cause != CauseFailed {
		t.Errorf("the failed attempt: %+v, %+v", failed, failed.Result)
	}
	if r := passed.Result; r.Text != "Wrote the page." || r.Usage.CostUSD != nil ||
		r.Evidence[0] != (Evidence{"prompt", "retry-2-codex-prompt.md"}) {
		t.Errorf("the passed attempt: %+v", r)
	}
	if !records[8].Contract.Valid || records[10].Decision.Cause != "" {
		t.Errorf("the end: %+v, %+v", records[8].Contract, records[10].Decision)
	}
	if w, _, err := Open(path); w != nil || err == nil || !strings.Contains(err.Error(), "Node.js") {
		t.Errorf("Open gave %v", err)
	}
}

func TestAFollowerSeesEachRecordOnce(t *testing.T) {
	path := scratch(t)
	want := sample("one", strings.Repeat("long", 100<<10))
	whole := store(t, path, want)
	seeded.Check(t, func(t *rapid.T) {
		cuts := rapid.SliceOfN(rapid.IntRange(0, 3000), 0, 6).Draw(t, "cuts")
		cuts = append(cuts, bytes.IndexByte(whole, '\n'), len(whole))
		slices.Sort(cuts)
		follower := Follow(path)
		var got []Record
		for _, cut := range cuts {
			must(t, os.WriteFile(path, whole[:cut], 0o600))
			more, err := follower.Next()
			must(t, err)
			got = append(got, more...)
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %d records", len(got))
		}
	})
}

func TestSyncNoticesInterference(t *testing.T) {
	for want, interfere := range map[string]func(path string) error{
		"deleted":         func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
		"replaced":        func(path string) error { return errors.Join(os.Remove(path), os.WriteFile(path, nil, 0o600)) },
		"another program": func(path string) error { return os.Truncate(path, 3) },
	} {
		path := scratch(t)
		w, err := Create(path)
		must(t, err)
		must(t, errors.Join(w.Append(&sample()[0]), w.Sync(), interfere(path), w.Append(&Record{Type: TypeResumed})))
		for _, err := range []error{w.Sync(), w.Append(&Record{Type: TypeResumed}), w.Close()} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("want %q, got %v", want, err)
			}
		}
	}
}

func TestAFullDiskIsNamed(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip("this system has no /dev/full")
	}
	w, err := Create(scratch(t))
	must(t, err)
	w.file.Close()
	w.file = full
	must(t, w.Append(&sample()[0]))
	for _, err := range []error{w.Sync(), w.Flush(), w.Close()} {
		if !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), "the disk is full") ||
			!strings.Contains(err.Error(), w.path) {
			t.Errorf("got %v", err)
		}
	}
}

// FuzzRead seals its input too, or nothing would get past the checksum.
func FuzzRead(f *testing.F) {
	path := scratch(f)
	for line := range bytes.Lines(store(f, path, everything("é\n"))) {
		f.Add(regexp.MustCompile(`"seq":\d+`).ReplaceAll(line[:len(line)-sumSize-1], []byte(`"seq":1`)))
	}
	node, _ := os.ReadFile("../testdata/node-journal.jsonl")
	f.Add(node)
	f.Fuzz(func(t *testing.T, data []byte) {
		must(t, os.WriteFile(path, data, 0o600))
		records, _ := Read(path)
		must(t, os.WriteFile(path, sealed(string(data)), 0o600))
		more, _ := Read(path)
		records = append(records, more...)
		for _, r := range records {
			if line, err := r.MarshalJSON(); err != nil || !json.Valid(line) {
				t.Fatalf("a record that was read is written as %s, %v", line, err)
			}
		}
	})
}

func BenchmarkRead10000Attempts(b *testing.B) {
	path := scratch(b)
	b.SetBytes(int64(len(store(b, path, sample(slices.Repeat([]string{"ok"}, 10000)...)))))
	for b.Loop() {
		if records, err := Read(path); err != nil || len(records) != 40001 {
			b.Fatal(len(records), err)
		}
	}
}

func BenchmarkAppendAndSyncAnAttempt(b *testing.B) {
	w, err := Create(scratch(b))
	must(b, err)
	defer w.Close()
	for b.Loop() {
		for _, r := range attempt(1, "ok") {
			must(b, w.Append(&r))
		}
		must(b, w.Sync())
	}
}
