package contract_test

import (
	"runtime"
	"testing"
)

func TestASchemaThatWasLetGoJudgesTheSame(t *testing.T) {
	s := compile(t, `{"properties": {"n": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "integer", "default": 3}}}`)
	runtime.GC()
	for value, want := range map[string]string{`{}`: `{"n":3}`, `{"n":"x"}`: `error: n: expected integer, but got string "x"`} {
		if got := outcome(s.Conform([]byte(value))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
