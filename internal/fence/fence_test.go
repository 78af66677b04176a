package fence

import "testing"

func TestAFenceIsLongerThanAnyInItsText(t *testing.T) {
	for text, want := range map[string]string{
		"": "```", "a `b` ``c``": "```", "```go": "````", "```\n`````\n````": "``````",
	} {
		if got := For(text, 3); got != want {
			t.Errorf("%q gets %s, want %s", text, got, want)
		}
	}
}
