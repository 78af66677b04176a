package fleet

import (
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/journal"
)

func TestABatchCountsEachCallOnce(t *testing.T) {
	store, err := openStore(t.Context(), t.TempDir(), true)
	if err != nil {
		t.Fatal(err)
	}
	workers := []*Pool{{store: store}, {store: store}, {store: store}}
	for _, c := range []struct {
		worker          int
		address, status string
		usd             *float64
	}{
		// Work that was given up and done again is paid for twice.
		{0, "a#1", journal.AttemptCompleted, new(1.0)},
		{1, "a#1", journal.AttemptCompleted, new(2.0)},
		// Two workers find one attempt cut short.
		{0, "b#1", journal.AttemptInterrupted, nil},
		{1, "b#1", journal.AttemptInterrupted, nil},
		// The one that ran it knows its cost.
		{0, "b#2", journal.AttemptInterrupted, nil},
		{1, "b#2", journal.AttemptInterrupted, new(0.5)},
		{2, "b#2", journal.AttemptInterrupted, nil},
	} {
		r := journal.Record{Result: &journal.Result{Status: c.status, Usage: journal.Usage{CostUSD: c.usd}}}
		r.Address = c.address
		if err := workers[c.worker].accountOf("up").add(t.Context(), chargesOf("run", r)); err != nil {
			t.Fatal(err)
		}
	}
	got, err := (&Batch{Name: "up", pool: workers[0]}).Cost(t.Context())
	if want := (Cost{USD: 3.5, Unpriced: 1, HighestUSD: 2}); got != want || err != nil {
		t.Errorf("the cost is %+v (%v), want %+v", got, err, want)
	}
}

func TestWhenABatchIsOverItsBudget(t *testing.T) {
	for name, c := range map[string]struct {
		cost   Cost
		budget journal.Budget
		want   string
	}{
		"no limit":             {Cost{USD: 9, Tokens: 9, Unreported: true}, journal.Budget{}, ""},
		"below":                {Cost{USD: 4.99, HighestUSD: 1}, journal.Budget{USD: 5}, ""},
		"at":                   {Cost{USD: 5, HighestUSD: 1}, journal.Budget{USD: 5}, "$5.00 is spent"},
		"unknown at the worst": {Cost{USD: 3, Unpriced: 1, HighestUSD: 2}, journal.Budget{USD: 5}, "is spent"},
		"only a killed call":   {Cost{Unpriced: 1}, journal.Budget{USD: 5}, ""},
		"no cost at all":       {Cost{Unpriced: 1, Unreported: true}, journal.Budget{USD: 5}, "cannot be held"},
		"tokens":               {Cost{Tokens: 10, Unreported: true}, journal.Budget{Tokens: 10}, "10 tokens is spent"},
	} {
		if got := c.cost.Over(c.budget); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}
