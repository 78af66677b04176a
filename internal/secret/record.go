package secret

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/journal"
)

// MaskRecord returns a record with its secrets masked, and with Masks that say where. Text that only looks like
// a mask stays as it is, and is not among those. The payload of r is not changed.
func (s *Set) MaskRecord(r journal.Record) journal.Record {
	if s.Empty() && !standInsMade.Load() {
		r.Masks = nil
		return r
	}
	type key struct {
		field, form string
		secret      journal.Secret
		number      bool
	}
	var masks []journal.Mask
	var index map[key]int
	r = editRecord(r, func(f *field, t token) token {
		parts := s.split(t.text)
		if parts == nil {
			f.openings += strings.Count(t.text, opening)
			return t
		}
		if index == nil {
			index = map[key]int{}
		}
		var b strings.Builder
		path := f.String()
		for _, p := range parts {
			b.WriteString(p.plain)
			f.openings += strings.Count(p.plain, opening)
			m := p.mask
			if m.Name == "" {
				continue
			}
			if p.variable != nil {
				m.Secret = s.describe(p.variable)
			}
			m.Field, m.Number = path, m.Number || t.number
			k := key{m.Field, m.Form, m.Secret, m.Number}
			if _, known := index[k]; !known {
				index[k], masks = len(masks), append(masks, m)
			}
			masks[index[k]].At = append(masks[index[k]].At, f.openings)
			f.openings++
			b.WriteString(MaskOf(m.Name))
		}
		return token{text: b.String()}
	})
	r.Masks = masks
	return r
}

// Restore returns a record as it was before it was masked. A value that the Set lacks becomes a stand-in,
// which Lacking finds, unless a person has had it replaced.
func (s *Set) Restore(r journal.Record, replaced []journal.Replaced) journal.Record {
	return Unmask(r, func(m journal.Mask) string {
		v := s.lookUp(m.Secret)
		for _, by := range replaced {
			if v != nil || by.Secret != m.Secret {
				continue
			}
			if by.Now == "" {
				return MaskOf(m.Name)
			}
			m.Check = by.Now
			v = s.lookUp(m.Secret)
		}
		if v == nil {
			return standIn(m)
		}
		if text, ok := v.written(m.Form); ok {
			return text
		}
		return MaskOf(m.Name)
	})
}

// Unmask returns a record in which what with returns has taken the place of each mask.
// The payload of r is not changed.
func Unmask(r journal.Record, with func(journal.Mask) string) journal.Record {
	if len(r.Masks) == 0 {
		return r
	}
	type replacement struct {
		mask, text string
		number     bool
	}
	byField := map[string]map[int]replacement{}
	for _, m := range r.Masks {
		if byField[m.Field] == nil {
			byField[m.Field] = map[int]replacement{}
		}
		one := replacement{MaskOf(m.Name), with(m), m.Number}
		for _, at := range m.At {
			byField[m.Field][at] = one
		}
	}
	r.Masks = nil
	return editRecord(r, func(f *field, t token) token {
		if !strings.Contains(t.text, opening) {
			return t
		}
		var b strings.Builder
		replacements, rest := byField[f.String()], t.text
		for i := strings.Index(rest, opening); i >= 0; i = strings.Index(rest, opening) {
			one, isMask := replacements[f.openings]
			if !isMask || !strings.HasPrefix(rest[i:], one.mask) {
				one = replacement{mask: opening, text: opening}
			}
			f.openings++
			b.WriteString(rest[:i])
			b.WriteString(one.text)
			rest, t.number = rest[i+len(one.mask):], t.number || one.number
		}
		t.text = b.String() + rest
		t.number = t.number && isNumber(t.text)
		return t
	})
}

func isNumber(text string) bool {
	return text != "" && strings.Trim(text, "0123456789+-.eE") == "" && json.Valid([]byte(text))
}

// Listed returns the variables that a run's records treat as secrets, whatever today's config says.
func Listed(records []journal.Record) (names []string) {
	add := func(name string) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for i := range records {
		r := &records[i]
		for _, m := range r.Masks {
			add(m.Name)
		}
		switch {
		case r.Meta != nil:
			for _, name := range r.Meta.Secrets {
				add(name)
			}
		case r.Effects != nil:
			for _, file := range r.Effects.Secrets {
				add(file.Name)
			}
		}
	}
	return names
}
