package gemini

import "testing"

func TestOnlyMentionsOfPathsAreEscaped(t *testing.T) {
	for prompt, want := range map[string]string{
		"See @gemini.go, and @testdata/grants.": `See \@gemini.go, and \@testdata/grants.`,
		"@gemini.go:10-20 @/etc/hosts":          `\@gemini.go:10-20 \@/etc/hosts`,
		`@"gemini.go" \@gemini.go`:              `\@"gemini.go" \@gemini.go`,
		"@nobody, a@example.com, @types/node @": "@nobody, a@example.com, @types/node @",
	} {
		if got := escapeMentions(prompt, []string{"."}); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
