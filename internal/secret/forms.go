package secret

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// form is one way in which a value, or a part of it, can stand in text.
// Records hold its name, so no name may change its meaning. The value itself has the name "".
type form struct{ name, text string }

// style is how one family of JSON encoders escapes text.
type style struct {
	name string
	// coded are the characters that it writes as \u0000, besides the control characters.
	coded string
	// ascii says that it writes all beyond ASCII so, slash that it writes \/, and upper that its digits are capitals.
	ascii, slash, upper bool
}

var styles = []style{
	{name: "json"},
	{name: "ascii", ascii: true},
	{name: "go", coded: "<>&\u2028\u2029"},
	{name: "slash", slash: true},
	{name: "php", slash: true, ascii: true},
	{name: "gson", coded: "<>&='\u2028\u2029"},
	{name: "dotnet", coded: "<>&'\"+`", ascii: true, upper: true},
}

func (s style) escape(text string) string {
	const special, letters = "\"\\\b\f\n\r\t", `"\bfnrt`
	code := `\u%04x`
	if s.upper {
		code = `\u%04X`
	}
	var b strings.Builder
	for _, r := range text {
		short := strings.IndexRune(special, r)
		switch {
		case strings.ContainsRune(s.coded, r), r < ' ' && short < 0, s.ascii && r > '~':
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&b, code, unit)
			}
		case short >= 0:
			b.WriteString(`\` + letters[short:short+1])
		case r == '/' && s.slash:
			b.WriteString(`\/`)
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}

// formsOf lists a value and its parts: as they are, JSON-escaped, and escaped twice,
// as they are when an agent's event holds what a tool printed. No text is listed twice.
func formsOf(value string) (forms []form) {
	seen := map[string]bool{}
	add := func(name, text string) {
		if !seen[text] && utf8.RuneCountInString(text) >= MinLength {
			seen[text], forms = true, append(forms, form{name, text})
		}
	}
	add("", value)
	// A line may be indented or shown alone, and a value that was read from a file may end in a line end.
	for i, line := range strings.Split(value, "\n") {
		add(fmt.Sprint("line", i+1), strings.TrimSpace(line))
	}
	// A value that is JSON may be printed with other spacing, or parsed as a step's output.
	if strings.HasPrefix(strings.TrimSpace(value), "{") && json.Valid([]byte(value)) {
		count := 0
		editTokens([]byte(value), func(t token) token {
			if !t.key && !t.number {
				count++
				add(fmt.Sprint("string", count), t.text)
			}
			return t
		})
	}
	from := 0
	for range 2 {
		unescaped := slices.Clone(forms[from:])
		from = len(forms)
		for _, f := range unescaped {
			for _, s := range styles {
				add(strings.TrimPrefix(f.name+"+"+s.name, "+"), s.escape(f.text))
			}
		}
	}
	return forms
}

// cutForm names the bytes of a form that were left where a text was cut.
func cutForm(name string, from, to int) string { return fmt.Sprintf("%s@%d-%d", name, from, to) }

// written returns the text of a form, by its name.
func (v *variable) written(name string) (text string, ok bool) {
	name, span, isCut := strings.Cut(name, "@")
	steps := strings.Split(name, "+")
	text = v.value
	if i := slices.IndexFunc(v.forms(), func(f form) bool { return f.name == steps[0] }); i >= 0 {
		text, steps = v.forms()[i].text, steps[1:]
	}
	// After a value has been replaced, the new one may have no such form of its own.
	for _, step := range steps {
		i := slices.IndexFunc(styles, func(s style) bool { return s.name == step })
		if i < 0 {
			return "", false
		}
		text = styles[i].escape(text)
	}
	if !isCut {
		return text, true
	}
	var from, to int
	if _, err := fmt.Sscanf(span, "%d-%d", &from, &to); err != nil || from < 0 || from > to || to > len(text) {
		return "", false
	}
	return text[from:to], true
}
