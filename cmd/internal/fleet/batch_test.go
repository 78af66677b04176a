package fleet

import (
	"slices"
	"testing"
	"time"
)

// A later version that gave other ids would queue a stored batch's lines again. These follow docs/formats.md.
func TestTheIDsOfABatchsRunsNeverChange(t *testing.T) {
	b := &Batch{Loop: "job", CreatedAt: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Seed: "SEED"}
	target := Target{URL: "https://example.com/app.git", Ref: "main"}
	ids, err := b.runIDs([]Job{
		{Target: target, given: []byte(`{"a":1.0,"b":"x"}`)},
		{Target: target, given: []byte(`{ "b": "\u0078", "a": 1.0 }`)},
	})
	want := []string{"job-20260102030405-8ebf7b5cfd4b8b", "job-20260102030405-9de7ce12ff2ae2"}
	if !slices.Equal(ids, want) || err != nil {
		t.Errorf("the ids are %q (%v), want %q", ids, err, want)
	}
}
