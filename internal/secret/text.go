package secret

import (
	"crypto/rand"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/vernier-loops/vernier/journal"
)

// A stand-in takes the place of a value that cannot be restored. It lives only in memory, and holds a word that is
// made anew for each process, so no step's text can look like one. Masking turns it back into the mask that it was.
var (
	standInsMade   atomic.Bool
	standInWord    = sync.OnceValue(rand.Text)
	standInPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(regexp.QuoteMeta(opening) + `([\w.-]*) ` + standInWord() +
			` ([\w.]*) ([\w+@-]*)( number)?\]`)
	})
)

func standIn(m journal.Mask) string {
	unsafe := func(r rune) bool { return r != '+' && r != '@' && safeName(string(r)) != string(r) }
	if strings.ContainsFunc(m.Form, unsafe) || strings.Contains(m.Form, ".") {
		m.Form = "unknown"
	}
	standInsMade.Store(true)
	check := strings.ReplaceAll(safeName(m.Check), "-", "_")
	words := []string{safeName(m.Name), standInWord(), check, m.Form}
	if m.Number {
		words = append(words, "number")
	}
	return MaskOf(strings.Join(words, " "))
}

func standInsOf(text string) [][]int {
	if !strings.Contains(text, opening) || !strings.Contains(text, standInWord()) {
		return nil
	}
	return standInPattern().FindAllStringSubmatchIndex(text, -1)
}

// Lacking returns the secrets that could not be restored in a text, or anywhere in a value that JSON gave.
func Lacking(value any) (lacking []journal.Secret) {
	switch v := value.(type) {
	case string:
		for _, at := range standInsOf(v) {
			lacking = append(lacking, journal.Secret{Name: v[at[2]:at[3]], Check: v[at[4]:at[5]]})
		}
	case []any:
		for _, inner := range v {
			lacking = append(lacking, Lacking(inner)...)
		}
	case map[string]any:
		for key, inner := range v {
			lacking = slices.Concat(lacking, Lacking(key), Lacking(inner))
		}
	}
	return lacking
}

// part is a stretch of a text: plain text, a secret that was found, or a stand-in.
type part struct {
	plain    string
	variable *variable
	// mask has the name and the form of a secret. That of a stand-in has its check too.
	mask journal.Mask
}

// split returns the parts of a text, or nil if it has nothing to mask.
func (s *Set) split(text string) (parts []part) {
	if len(text) < MinLength {
		return nil
	}
	done := 0
	findUpTo := func(end int) {
		if s.Empty() {
			return
		}
		from := done
		for _, m := range s.finder().all([]byte(text[from:end])) {
			mask := journal.Mask{Secret: journal.Secret{Name: m.variable.name}, Form: m.form}
			parts = append(parts, part{plain: text[done : from+m.start]}, part{variable: m.variable, mask: mask})
			done = from + m.end
		}
	}
	for _, at := range standInsOf(text) {
		findUpTo(at[0])
		lacking := journal.Secret{Name: text[at[2]:at[3]], Check: text[at[4]:at[5]]}
		mask := journal.Mask{Secret: lacking, Form: text[at[6]:at[7]], Number: at[8] >= 0}
		parts = append(parts, part{plain: text[done:at[0]]}, part{mask: mask})
		done = at[1]
	}
	findUpTo(len(text))
	if parts == nil {
		return nil
	}
	return append(parts, part{plain: text[done:]})
}

// Replace puts what with returns in the place of each secret in a text.
func (s *Set) Replace(text string, with func(name, form string) string) string {
	parts := s.split(text)
	if parts == nil {
		return text
	}
	var b strings.Builder
	for _, p := range parts {
		b.WriteString(p.plain)
		if p.mask.Name != "" {
			b.WriteString(with(p.mask.Name, p.mask.Form))
		}
	}
	return b.String()
}

// Mask returns a text with its secrets masked, for good.
func (s *Set) Mask(text string) string {
	return s.Replace(text, func(name, _ string) string { return MaskOf(name) })
}

// MaskJSON is Mask for each text and number of a JSON value. The result is JSON too.
func (s *Set) MaskJSON(raw []byte) []byte { return EditJSON(raw, s.Mask) }
