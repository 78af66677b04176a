// Package secret finds the values of secret variables in text, streams and records, and puts masks in their place.
// docs/secrets.md says what is masked, and docs/journal.md how a record says where its masks are.
package secret

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/vernier-loops/vernier/journal"
)

// MinLength is the fewest characters that a secret has. A shorter value would be found in ordinary text.
const MinLength = 8

// opening begins every mask.
const opening = "[secret:"

// MaskOf returns the text that stands for a variable's value.
func MaskOf(name string) string { return opening + name + "]" }

// Named reports whether a variable's name alone makes its value a secret.
func Named(name string) bool {
	name = strings.ToUpper(name)
	return slices.ContainsFunc([]string{"TOKEN", "SECRET", "PASSWORD", "_KEY"},
		func(end string) bool { return strings.HasSuffix(name, end) })
}

// ValidName reports whether a mask can hold a name as it is.
func ValidName(name string) bool { return name != "" && safeName(name) == name }

// safeName replaces what would need an escape in JSON, or would end a mask early.
func safeName(name string) string {
	return strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf && (r|0x20 >= 'a' && r|0x20 <= 'z' || r >= '0' && r <= '9' || r == '-' || r == '.') {
			return r
		}
		return '_'
	}, name)
}

// Set is the secrets that one process knows. It never changes, and its methods may be called concurrently.
type Set struct {
	listed    []string
	variables []*variable
	finder    func() *finder
	// salt is that of the checks which this Set makes.
	salt string
}

// variable is one value of a name. A name has several if an executor or a step sets it too.
type variable struct {
	name, value string
	forms       func() []form

	mu sync.Mutex
	// checks are by salt.
	checks map[string]string
}

// New returns the secrets among KEY=value pairs: those that are Named, and those that are listed.
func New(listed, environ []string) *Set {
	s := &Set{listed: listed, salt: strings.ToLower(rand.Text()[:8])}
	// The order decides which name a value gets that two variables have.
	for _, pair := range slices.Compact(slices.Sorted(slices.Values(environ))) {
		name, value, _ := strings.Cut(pair, "=")
		if utf8.RuneCountInString(value) < MinLength {
			continue
		}
		if Named(name) || slices.Contains(listed, name) {
			v := &variable{name: safeName(name), value: value, checks: map[string]string{}}
			v.forms = sync.OnceValue(func() []form { return formsOf(value) })
			s.variables = append(s.variables, v)
		}
	}
	s.finder = sync.OnceValue(func() *finder { return newFinder(s.variables) })
	return s
}

// With returns a Set that also has the secrets among more KEY=value pairs.
func (s *Set) With(environ []string) *Set {
	environ = slices.Clone(environ)
	for _, v := range s.variables {
		environ = append(environ, v.name+"="+v.value)
	}
	return New(s.listed, environ)
}

// Empty reports whether there is nothing to mask.
func (s *Set) Empty() bool { return len(s.variables) == 0 }

// Names lists the variables.
func (s *Set) Names() []string {
	names := []string{}
	for _, v := range s.variables {
		names = append(names, v.name)
	}
	return slices.Compact(names)
}

// A check tells whether a variable still has the value that was masked. It is slow to compute, and so short
// that many guesses at a value fit it.
const (
	checkRounds = 20_000
	checkBytes  = 3
)

func (v *variable) check(salt string) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.checks[salt] == "" {
		// It fails only for a length that is out of range.
		sum, _ := pbkdf2.Key(sha256.New, v.value, []byte("vernier secret "+salt), checkRounds, checkBytes)
		v.checks[salt] = salt + "." + hex.EncodeToString(sum)
	}
	return v.checks[salt]
}

func (s *Set) describe(v *variable) journal.Secret {
	return journal.Secret{Name: v.name, Check: v.check(s.salt)}
}

// lookUp returns the variable that has the value which a record describes, or nil.
func (s *Set) lookUp(wanted journal.Secret) *variable {
	salt, _, _ := strings.Cut(wanted.Check, ".")
	for _, v := range s.variables {
		if v.name == wanted.Name && v.check(salt) == wanted.Check {
			return v
		}
	}
	return nil
}

// Has reports whether the variable that a record describes still has that value.
func (s *Set) Has(wanted journal.Secret) bool { return s.lookUp(wanted) != nil }

func (s *Set) named(name string) *variable {
	for _, v := range s.variables {
		if v.name == name {
			return v
		}
	}
	return nil
}

// Check returns that of a variable's value today, or "" if it has none.
func (s *Set) Check(name string) string {
	if v := s.named(name); v != nil {
		return v.check(s.salt)
	}
	return ""
}

// Value returns a variable's value today, in one of its forms.
func (s *Set) Value(name, form string) (text string, ok bool) {
	if v := s.named(name); v != nil {
		return v.written(form)
	}
	return "", false
}
