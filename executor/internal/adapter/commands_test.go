package adapter

import "testing"

func TestListed(t *testing.T) {
	patterns := []string{"go test *", "make", "npm run lint*"}
	reads := func(words []string) bool { return words[0] == "tail" }
	for text, want := range map[string]bool{
		"go test":                              true,
		`go  test -run 'A|B' "$PKG"`:           true,
		"go test ./... 2>&1 | tail -3 && make": true,
		"npm run lint:css >/dev/null":          true,
		`"go test /../bin/rm" a`:               false,
		"go testify":                           false,
		"make install":                         false,
		"make; touch a":                        false,
		"make\ntouch a":                        false,
		"make & touch a":                       false,
		"go test $(touch a)":                   false,
		"go test \"`touch a`\"":                false,
		"go test <(touch a)":                   false,
		"go test ${A:=b}":                      false,
		"go test <<E\n$(touch a)\nE":           false,
		"go test <<E\n$(touch a)\n":            false,
		"go test <<E \n\ntouch a\n":            true,
		"go test <<E\nE\ntouch a":              false,
		"go test >a":                           false,
		"go test >&a":                          false,
		"GOFLAGS=-exec=x go test":              false,
		"PATH=.":                               false,
		"make() { touch a; }":                  false,
		"tail $FLAG":                           false,
		"tail -{f,n}":                          false,
		"go test 'unclosed":                    false,
	} {
		if got := Listed(patterns, text, reads); got != want {
			t.Errorf("%q: listed is %t", text, got)
		}
	}
}
