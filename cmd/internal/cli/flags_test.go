package cli

import (
	"encoding/json"
	"errors"
	"math/big"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/internal/source"
)

// An age that overflowed would be short or negative, and `prune` would delete runs that it was told to keep.
func FuzzParseAge(f *testing.F) {
	for _, seed := range []string{"12h", "1h30m", "30d", "2w", "0", "-1d", "d", "1.5d", "106751d", "106752d", "15251w"} {
		f.Add(seed)
	}
	days := regexp.MustCompile(`^([+-]?[0-9]+)([dw])$`)
	f.Fuzz(func(t *testing.T, text string) {
		want, err := time.ParseDuration(text)
		valid := err == nil && want >= 0
		if m := days.FindStringSubmatch(text); m != nil {
			exact, _ := new(big.Int).SetString(m[1], 10)
			exact.Mul(exact, big.NewInt(map[string]int64{"d": 1, "w": 7}[m[2]]*int64(24*time.Hour)))
			want, valid = time.Duration(exact.Int64()), exact.IsInt64() && exact.Sign() >= 0
		}
		if got, err := ParseAge(text); valid != (err == nil) || valid && got != want {
			t.Errorf("%q gives %v, %v; want %v, valid: %v", text, got, err, want, valid)
		}
	})
}

// An input is refused with a position, or is an object. One that was plain JSON already keeps its values.
func FuzzInputObject(f *testing.F) {
	for _, seed := range []string{
		`{"task": "Fix the login", "n": 12345678901234567890}`, "{\r\n// why\r\n\"a\": [1, 2,], /* x */}",
		`{"a": 1, "\u0061": 2}`, `[1]`, `null`, `{'a': 1}`, `{} {}`, " ",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		raw, err := inputObject("input.json", text)
		if err != nil {
			if _, ok := errors.AsType[*source.Fault](err); !ok {
				t.Fatalf("%q is refused without a position: %v", text, err)
			}
			return
		}
		decode := func(text string) (object map[string]any) {
			d := json.NewDecoder(strings.NewReader(text))
			d.UseNumber()
			if err := d.Decode(&object); err != nil || object == nil || !json.Valid([]byte(text)) {
				t.Fatalf("%q is taken, and is no JSON object: %v", text, err)
			}
			return object
		}
		if got := decode(string(raw)); json.Valid([]byte(text)) && !reflect.DeepEqual(got, decode(text)) {
			t.Errorf("%q became %q", text, raw)
		}
	})
}
