package meter

import (
	"strings"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/journal"
)

// recordOf makes a record from words such as "start a#1".
func recordOf(words string) *journal.Record {
	what, address, _ := strings.Cut(words, " ")
	r := map[string]journal.Record{
		"meta":      {Meta: &journal.Meta{}},
		"start":     {Started: &journal.Started{}},
		"pass":      {Decision: &journal.Decision{Kind: journal.Continue}},
		"retry":     {Decision: &journal.Decision{Kind: journal.Retry}},
		"escalate":  {Decision: &journal.Decision{Kind: journal.Escalate}},
		"stop":      {Decision: &journal.Decision{Kind: journal.Stop}},
		"wait":      {Wait: &journal.Wait{}},
		"check":     {Checkpoint: &journal.Checkpoint{}},
		"merge":     {Merge: &journal.Merge{}},
		"ask":       {Question: &journal.Question{}},
		"answer":    {Answer: &journal.Answer{}},
		"park":      {Outcome: &journal.Outcome{Status: journal.NeedsHuman}},
		"interrupt": {Outcome: &journal.Outcome{Status: journal.Interrupted}},
		"resume":    {Resumed: &journal.Resumed{}},
		"unknown":   {},
	}[what]
	r.Address = address
	return &r
}

// Records are a second apart. The second before one that is marked "+" counts. "now" is a look at a live run.
func TestWhichTimeCounts(t *testing.T) {
	for name, records := range map[string]string{
		"an attempt":                  "+start a#1, +pass a#1, +now",
		"a timed wait":                "+start a#1, +retry a#1, +wait a#1, +now",
		"a question":                  "+ask q#1, answer q#1, +pass q#1, +now",
		"an open question":            "+ask q#1, now",
		"a parked run":                "+start a#1, +escalate a#1, park, resume, answer a#1, +retry a#1, +now",
		"a raised budget":             "+escalate a, park, resume, +start a#1, +pass a#1, +now",
		"a killed driver":             "+start a#1, resume, +retry a#1, +now",
		"a question beside work":      "+ask q#1, +start a#1, +answer q#1, +pass q#1, +now",
		"a question that outlasts it": "+ask q#1, +start a#1, +pass a#1, answer q#1, +now",
		"a question beside a wait":    "+ask q#1, +start a#1, +retry a#1, +wait a#1, +answer q#1, +now",
		"a question beside a check":   "+ask q#1, +check r, +answer q#1, +now",
		"a question beside a merge":   "+ask q#1, +merge b[0], now",
		"two questions":               "+ask p#1, +ask q#1, answer p#1, +pass p#1, answer q#1, +now",
		"a cancel at a question":      "+ask q#1, stop, +now",
		"Ctrl-C at a question":        "+ask q#1, interrupt, resume, now",
		"other news at a question":    "+ask q#1, unknown, answer q#1, +now",
	} {
		var m Meter
		now, want := time.Unix(1e9, 0), int64(0)
		for words := range strings.SplitSeq("meta, "+records, ", ") {
			now = now.Add(time.Second)
			words, counts := strings.CutPrefix(words, "+")
			if counts {
				want += 1000
			}
			got := m.TimeMsAt(now)
			if words != "now" {
				r := recordOf(words)
				r.At = now
				m.Add(r)
				got = m.TimeMs
			}
			if got != want {
				t.Errorf("%s: the clock is at %d ms after %q, want %d", name, got, words, want)
				break
			}
		}
	}
}

func TestASystemClockThatGoesBackCountsNoTimeTwice(t *testing.T) {
	var m Meter
	for _, second := range []int64{100, 110, 50, 105, 112} {
		m.Add(&journal.Record{At: time.Unix(second, 0)})
	}
	if m.TimeMs != 12_000 {
		t.Errorf("the clock is at %d ms", m.TimeMs)
	}
}
