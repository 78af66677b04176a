package view

import (
	"encoding/json"
	"os"
	"testing"
)

// A browser test holds the page to the same table.
func TestAmounts(t *testing.T) {
	text, err := os.ReadFile("../../../testdata/amounts.json")
	if err != nil {
		t.Fatal(err)
	}
	var table map[string][][2]any
	if err := json.Unmarshal(text, &table); err != nil {
		t.Fatal(err)
	}
	writers := map[string]func(float64) string{
		"percent": Percent, "points": Points, "usd": USD,
		"tokens":   func(n float64) string { return Tokens(int(n)) },
		"bytes":    func(n float64) string { return Bytes(int64(n)) },
		"duration": func(ms float64) string { return Duration(Millis(int64(ms))) },
	}
	for name, cases := range table {
		for _, c := range cases {
			if got := writers[name](c[0].(float64)); got != c[1] {
				t.Errorf("%s of %v is %q, want %q", name, c[0], got, c[1])
			}
		}
	}
}

func TestAnUnknownCostNeverLooksLikeZero(t *testing.T) {
	for got, want := range map[string]string{Cost(0.41, 1): "$0.41+?", Cost(0, 2): "$?", Cost(0, 0): "$0.00"} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
