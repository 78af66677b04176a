package contract_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

// tree has two kinds of node, and each may hold another. more is added to both kinds.
func tree(head, more string) string {
	kind := `{"type": "object", "required": ["k"], "properties": {"c": {"$ref": "#/$defs/n"}, "k": {"const": %q}}%s}`
	return fmt.Sprintf(`{%s"$ref": "#/$defs/n", "$defs": {"n": {"anyOf": [`+kind+`, `+kind+`]}}}`, head, "a", more, "b", more)
}

func nested(depth int, last string) string {
	return strings.Repeat(`{"k":"b","c":`, depth) + `{"k":"` + last + `"}` + strings.Repeat("}", depth)
}

func TestADeepValueOfARecursiveSchemaIsJudged(t *testing.T) {
	for _, head := range []string{"", `"$schema": "http://json-schema.org/draft-07/schema#", `} {
		s := compile(t, tree(head, ""))
		var all errgroup.Group
		for range 4 {
			all.Go(func() error { _, err := s.Conform([]byte(nested(60, "b"))); return err })
		}
		if err := all.Wait(); err != nil {
			t.Fatal(err)
		}
		got := outcome(s.Conform([]byte(nested(26, "z"))))
		if want := strings.Repeat("c.", 26) + `k: value must be "a"`; !strings.Contains(got, want) || len(got) > 8000 {
			t.Errorf("%d bytes: %.9000s", len(got), got)
		}
	}
}

func TestEqualValuesAreJudgedWhereTheyAre(t *testing.T) {
	s := compile(t, `{"items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "object", "required": ["k"]}}}`)
	got := outcome(s.Conform([]byte(`[{}, {"k": 1}, {}, [], [], {"x": 1}, {"x": 1}]`)))
	for i, fails := range []bool{true, false, true, true, true, true, true} {
		if strings.Contains(got, fmt.Sprintf("[%d]: ", i)) != fails {
			t.Errorf("item %d: %s", i, got)
		}
	}
}

func TestAReferenceStillMarksWhatItEvaluated(t *testing.T) {
	s := compile(t, `{"anyOf": [{"$ref": "#/$defs/a", "required": ["z"]}, {"$ref": "#/$defs/a"}],
		"unevaluatedProperties": false, "$defs": {"a": {"properties": {"a": true}}}}`)
	for value, want := range map[string]string{`{"a":1}`: `{"a":1}`, `{"b":1}`: "error: b: not allowed"} {
		if got := outcome(s.Conform([]byte(value))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// With unevaluatedProperties nothing can be remembered, so the work doubles with each level.
func TestEndlessValidationIsEnded(t *testing.T) {
	s, why := compile(t, tree("", `, "unevaluatedProperties": false`)), errors.New("it timed out")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(why)
	if _, err := s.WithContext(ctx).Extract("Here: " + nested(26, "b")); !errors.Is(err, why) {
		t.Errorf("with a context that has ended: %v", err)
	}
	if got := outcome(s.Conform([]byte(nested(26, "b")))); !strings.Contains(got, "references of the schema, which is the limit") {
		t.Errorf("with none: %.300s", got)
	}
	if _, err := s.Conform([]byte(nested(3, "b"))); err != nil {
		t.Errorf("afterwards: %v", err)
	}
}
