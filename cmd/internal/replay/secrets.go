package replay

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"

	"github.com/vernier-loops/vernier/internal/secret"
	"github.com/vernier-loops/vernier/journal"
)

// A recording is committed, so it has a mark for each secret. A replay puts in the value that the variable has then.
// Where it has none, the mark stays, and serves as the value.

// secretMark stands for a variable's value, in one of the forms of package secret.
func secretMark(name, form string) string {
	return "<vernier:secret." + strings.TrimSpace(name+" "+form) + ">"
}

var secretMarks = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`<vernier:secret\.([\w.-]+)(?: ([\w+@-]+))?>`)
})

// withSecretMarks returns a record with a mark for each of its masks. That needs no value.
func withSecretMarks(r journal.Record) *journal.Record {
	return new(secret.Unmask(r, func(m journal.Mask) string { return secretMark(m.Name, m.Form) }))
}

// revealSecrets puts values in the place of the marks.
func revealSecrets(secrets *secret.Set, s string) string {
	if !strings.Contains(s, "<vernier:secret.") {
		return s
	}
	return secretMarks().ReplaceAllStringFunc(s, func(mark string) string {
		parts := secretMarks().FindStringSubmatch(mark)
		if value, ok := secrets.Value(parts[1], parts[2]); ok {
			return value
		}
		return mark
	})
}

// asInEvidence writes each mark as evidence has its secret, so that a prompt compares with or without the value.
func asInEvidence(s string) string { return secretMarks().ReplaceAllString(s, secret.MaskOf("$1")) }

// revealer returns the function that turns a recorded text into that of a replay.
func revealer(m marks, secrets *secret.Set) func(text) string {
	return func(t text) string { return revealSecrets(secrets, m.reveal(t)) }
}

// revealJSON is a revealer for JSON, in which a value needs its escapes.
func revealJSON(m marks, secrets *secret.Set, t text) []byte {
	return secret.EditJSON([]byte(m.reveal(t)), func(s string) string { return revealSecrets(secrets, s) })
}

// hide puts marks in the place of secrets, and then of the machine's paths.
func (t *transcriber) hide(s string) text { return t.marks.hide(t.secrets.Replace(s, secretMark)) }

// fileOf describes a file, with marks for its secrets. One that cannot hold a mark is a fault.
func (t *transcriber) fileOf(path string, was, now version) file {
	f := fileOf(path, was, now, t.hide)
	if f.Base64 == "" {
		return f
	}
	found, _ := t.secrets.Count(func(w io.Writer) error { _, err := w.Write(now.data); return err })
	for s := range found {
		t.faults = append(t.faults,
			fmt.Errorf("%s holds the value of %s, and is no text in which that could be masked", path, s.Name))
	}
	return f
}

// checkSecrets refuses changes that hold a value which this process cannot find in them.
func (t *transcriber) checkSecrets(e *journal.Effects) {
	for _, file := range e.Secrets {
		if !t.secrets.Has(file.Secret) && !t.lacking[file.Secret] {
			t.lacking[file.Secret] = true
			t.faults = append(t.faults, fmt.Errorf("%s holds the value that %s had in the run; "+
				"set %[2]s to that value, so that it can be masked", file.Path, file.Name))
		}
	}
}
