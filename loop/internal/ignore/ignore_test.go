package ignore

import (
	"strings"
	"testing"
)

func FuzzPatterns(f *testing.F) {
	f.Add("a/**/[[:alpha:]-]*\\ \n![", "a/b/c ")
	f.Fuzz(func(t *testing.T, text, path string) {
		names := strings.Split(path, "/")
		var none *Layer
		none.Push(text, 0).Ignores(names, false, false)
		if none.Push(text+"\n!*", 0).Ignores(names, true, false) {
			t.Fatal("the last pattern did not win")
		}
	})
}
