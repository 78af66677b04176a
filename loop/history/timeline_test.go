package history

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/journal"
)

const everyRecord = "../../testdata/every-record/runs/"

func ExampleTimeline() {
	timeline := Timeline{Keep: true}
	err := journal.Scan(everyRecord+"parked-20261226115642-60ea6a/journal.jsonl", func(r *journal.Record) {
		timeline.Add(r)
	})
	if err != nil {
		panic(err)
	}
	status, _ := timeline.Status(false)
	fmt.Println(status, "after", timeline.Run().Spent.Tokens, "tokens")
	for _, row := range timeline.Rows {
		if !row.IsBlock() {
			fmt.Println(row.Address, row.State)
		}
	}
	// Output:
	// needs_human after 2500 tokens
	// first#1 passed
	// both[0]/second again
	// both[1]/sure#1 needs_human
	// both[2]/broken again
	// both[0]/second#1 passed
	// both[2]/broken#1 needs_human
}

func TestTheIndexAndTheTimelineAgreeOnWhatARunSpent(t *testing.T) {
	dirs, err := filepath.Glob(everyRecord + "[bpt]*")
	must(t, err)
	if len(dirs) != 4 {
		t.Fatalf("the runs with no open attempt are %v", dirs)
	}
	for _, dir := range dirs {
		var timeline Timeline
		must(t, journal.Scan(filepath.Join(dir, journal.FileName), func(r *journal.Record) { timeline.Add(r) }))
		totals, spent, usd := Describe(dir).Totals, timeline.Run().Spent, 0.0
		if totals.CostUSD != nil {
			usd = *totals.CostUSD
		}
		if totals.InputTokens+totals.OutputTokens != spent.Tokens || totals.UnknownCostAttempts != spent.Unpriced || math.Abs(usd-spent.USD) > 1e-9 {
			t.Errorf("%s: the index has %+v and $%g, and the timeline %+v", dir, totals, usd, spent)
		}
	}
}

func TestAWaitLastsUntilTheNextAttempt(t *testing.T) {
	all, err := journal.Read(everyRecord + "blocks-20261226115640-71b41c/journal.jsonl")
	must(t, err)
	var timeline Timeline
	for _, r := range all {
		timeline.Add(&r)
		row := timeline.FirstWait()
		if (row != nil) != (r.Wait != nil) || row != nil && (row.State != Waiting || row.Until.Sub(r.At).Seconds() != 1) {
			t.Errorf("after record %d (%s), the first wait is %+v", r.Seq, r.Type, row)
		}
	}
	if state := timeline.Row("limited#1").State; state != Again {
		t.Errorf("the attempt that waited is %s", state)
	}
}

func TestARecordOfAnUnknownTypeChangesNoRow(t *testing.T) {
	timeline := Timeline{Keep: true}
	for _, r := range append(records{{Type: journal.TypeMeta, Meta: &journal.Meta{Format: 1}}}, try{step: "a"}.records()...) {
		timeline.Add(&r)
	}
	rows := len(timeline.Rows)
	for address, want := range map[string]string{"r[1]/a#1": "r[1]/a#1", "new[3]/b#1": "", "": ""} {
		var r journal.Record
		must(t, json.Unmarshal(fmt.Appendf(nil, `{"type":"later","address":%q,"status":"done"}`, address), &r))
		if row := timeline.Add(&r); row.Address != want || row.Records[len(row.Records)-1].Type != "later" {
			t.Errorf("a record about %q went to %+v", address, row)
		}
	}
	if len(timeline.Rows) != rows || timeline.Outcome != nil || timeline.Row("r[1]/a#1").State != Passed {
		t.Errorf("it has %d rows for %d, and the outcome %v", len(timeline.Rows), rows, timeline.Outcome)
	}
}

func TestATimelineLetsGoOfEarlierPasses(t *testing.T) {
	var timeline Timeline
	timeline.Add(&journal.Record{
		Type: journal.TypeBlockStarted, Place: journal.Place{Address: "r"}, Block: &journal.Block{Kind: "repeat"},
	})
	for pass := 1; pass <= 100; pass++ {
		for _, r := range (try{step: "a", pass: pass, usage: used(1, 1, nil)}).records() {
			timeline.Add(&r)
		}
	}
	if held := len(timeline.byAddress) + len(timeline.byStep); held > 6 || timeline.Row("r").Spent.Tokens != 200 {
		t.Errorf("it holds %d rows, and has spent %+v", held, timeline.Row("r").Spent)
	}
	if name := timeline.Row("r[100]").Name; !strings.HasSuffix(name, " 100") {
		t.Errorf("the last pass is %q", name)
	}
}

// BenchmarkTimeline gives the time for one record, which must not grow with the run.
func BenchmarkTimeline(b *testing.B) {
	for _, attempts := range []int{1000, 100_000} {
		var all records
		for pass := range attempts {
			all = append(all, try{step: "a", pass: pass + 1}.records()...)
		}
		b.Run(fmt.Sprint(attempts, " attempts"), func(b *testing.B) {
			for b.Loop() {
				var timeline Timeline
				for i := range all {
					timeline.Add(&all[i])
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(all)), "ns/record")
		})
	}
}
