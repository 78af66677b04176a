package adapter

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/vernier-loops/vernier/executor"
)

// maxMessage is the longest message of a failure, in bytes.
const maxMessage = 2000

// A secret is a value that must not be shown, and the name that stands in for it.
type secret struct{ name, value string }

var (
	credentialShape = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\b(?:sk-[\w*-]{8,}|AIza[\w-]{20,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|` +
			`A[KS]IA[A-Z0-9]{16}|ya29\.[\w.-]{20,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)`)
	})
	credentialContext = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(\bbearer |authorization: basic |` +
			`[?&][\w-]*(?:key|token|secret|password|signature)=|` +
			`(?:api[_-]?key|token|secret|password)\\?["']? *[:=] *\\?["']|` +
			`(?:api[_-]?key|[_-]token|secret|password)\\?"?[:=] ?)[\w.~+/=%-]{8,}|(://)[^/\s@]+(@)`)
	})
	colour = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`) })
)

func secretName(name string) bool {
	name = strings.ToUpper(name)
	return slices.ContainsFunc([]string{"KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL", "AUTH", "HEADERS", "COOKIE"},
		func(word string) bool { return strings.Contains(name, word) }) && !strings.Contains(name, "AUTHOR_")
}

// secrets lists the variables that are named like credentials, and whatever the
// config gives to the executor and to MCP servers, since that is never stored.
func (p Program) secrets(env []string, servers []executor.Server) (all []secret) {
	add := func(name, value string) {
		// A short value, such as "1" or "true", would garble the message and hides nothing.
		if len(value) >= 8 || len(value) >= 6 && secretName(name) {
			all = append(all, secret{"$" + name, value})
		}
	}
	for _, entry := range env {
		if name, value, _ := strings.Cut(entry, "="); secretName(name) {
			add(name, value)
		}
	}
	given := []map[string]string{p.Settings.Env}
	for _, server := range servers {
		given = append(given, server.Env, server.Headers)
	}
	for _, values := range given {
		for name, value := range values {
			add(name, value)
			add(name, strings.TrimPrefix(value, "Bearer "))
		}
	}
	// A secret may hold another.
	slices.SortFunc(all, func(a, b secret) int { return len(b.value) - len(a.value) })
	return all
}

// Conceal adds a variable from the program's own settings to those that Redact hides.
func (t *Turn) Conceal(name, value string) {
	if secretName(name) && len(value) >= 6 {
		t.concealed = append(t.concealed, name+"="+value)
	}
}

// HoldsCredential reports whether a value seems to hold a credential, by its look or by its variable's name.
func HoldsCredential(name, value string) bool {
	return secretName(name) && len(value) >= 6 || redact(value, nil) != value
}

// Redact takes credentials out of text.
func (t *Turn) Redact(text string) string {
	return redact(text, t.program.secrets(slices.Concat(t.env, t.concealed), t.Servers))
}

func redact(text string, secrets []secret) string {
	for _, s := range secrets {
		text = strings.ReplaceAll(text, s.value, s.name)
	}
	text = credentialShape().ReplaceAllString(text, "[hidden]")
	return credentialContext().ReplaceAllString(text, "$1$2[hidden]$3")
}

// tidy takes colours and control characters out of what a program said.
func tidy(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, colour().ReplaceAllString(text, "")))
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len("…")], "") + "…"
}
