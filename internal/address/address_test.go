package address

import (
	"slices"
	"strings"
	"testing"
)

func TestReading(t *testing.T) {
	for _, c := range []struct {
		address, step, block, parent Address
		attempt                      int
		last                         Part
	}{
		{"", "", "", "", 0, Part{}},
		{"a", "a", "a", "", 0, Part{ID: "a"}},
		{"a#12", "a", "a", "a", 12, Part{ID: "a"}},
		{"a[0]", "a[0]", "a", "a", 0, Part{"a", 0, true}},
		{"a[2]/b", "a[2]/b", "a[2]/b", "a[2]", 0, Part{ID: "b"}},
		{"a[2]/b[10]", "a[2]/b[10]", "a[2]/b", "a[2]/b", 0, Part{"b", 10, true}},
		{"a[2]/b#1", "a[2]/b", "a[2]/b", "a[2]/b", 1, Part{ID: "b"}},
	} {
		a := c.address
		if a.Step() != c.step || a.Block() != c.block || a.Parent() != c.parent {
			t.Errorf("%q has step %q, block %q and parent %q", a, a.Step(), a.Block(), a.Parent())
		}
		if a.Attempt() != c.attempt || a.Last() != c.last {
			t.Errorf("%q has attempt %d and last part %v", a, a.Attempt(), a.Last())
		}
	}
}

func TestMaking(t *testing.T) {
	a := Address("").Child("repair").WithIndex(2).Child("implement").WithAttempt(1)
	if a != "repair[2]/implement#1" || a.FileName() != "repair-2.implement-1" {
		t.Errorf("got %q, and the file name %q", a, a.FileName())
	}
	want := []Part{{"repair", 2, true}, {ID: "implement"}}
	if got := slices.Collect(a.Parts()); !slices.Equal(got, want) {
		t.Errorf("its parts are %v", got)
	}
}

func TestWithin(t *testing.T) {
	const a Address = "repair[12]/test#1"
	for outer, want := range map[Address]bool{
		a: true, "repair[12]/test": true, "repair[12]": true, "repair": true,
		"rep": false, "repair[1": false, "repair[1]": false, "test": false,
	} {
		if a.Within(outer) != want {
			t.Errorf("within %q: want %v", outer, want)
		}
	}
	if !a.Names("test") || !a.Names("repair") || a.Names("rep") {
		t.Error("it names other steps than its own")
	}
}

// FuzzAddress reads any text, as a person may type one, and then an address that is made from it.
func FuzzAddress(f *testing.F) {
	for _, text := range []string{"", "repair[2]/implement#1", "a[", "]#[/", "a#1#2", "a[1][2]//"} {
		f.Add(text, uint16(3))
	}
	f.Fuzz(func(t *testing.T, text string, n uint16) {
		a := Address(text)
		if parts := slices.Collect(a.Parts()); a != "" && parts[len(parts)-1] != a.Last() {
			t.Errorf("%q has the parts %v, and the last part %v", a, parts, a.Last())
		}
		if parent := a.Parent(); a != "" && len(parent) >= len(a) || parent != "" && !a.Within(parent) {
			t.Errorf("%q has the parent %q", a, parent)
		}
		if strings.ContainsAny(a.FileName(), "/[]#") {
			t.Errorf("%q has the file name %q", a, a.FileName())
		}
		step := a.Step().Child("id")
		item := step.WithIndex(int(n))
		attempt := item.WithAttempt(int(n))
		if attempt.Attempt() != int(n) || attempt.Parent() != item || item.Parent() != step ||
			attempt.Last() != (Part{"id", int(n), true}) {
			t.Errorf("%q does not read back", attempt)
		}
	})
}
