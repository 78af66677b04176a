package secret

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// needle is one form of one variable.
type needle struct {
	variable *variable
	form     string
	text     []byte
}

// match is a needle, or what a cut has left of it, in a text.
type match struct {
	start, end int
	variable   *variable
	form       string
}

// Every needle has at least MinLength bytes, so one of any stride positions in a row begins
// a gram of four bytes that lies within its first MinLength. The search looks at only those positions.
const (
	gram      = 4
	stride    = MinLength - gram + 1
	tableBits = 15
)

// finder searches for all needles in one pass, whose speed does not depend on their number.
type finder struct {
	// needles are ordered by length, the longest first, and so are those of byHead and byFirst.
	needles []*needle
	// offsets has, for the hash of a gram, a bit for each offset at which a needle has that gram.
	offsets [1 << tableBits]uint8
	// byHead has the needles by their first eight bytes, and byFirst by their first byte.
	byHead  map[uint64][]*needle
	byFirst [256][]*needle
	longest int
}

func hash(at []byte) uint32 { return binary.LittleEndian.Uint32(at) * 0x9E3779B1 >> (32 - tableBits) }

func newFinder(variables []*variable) *finder {
	f := &finder{byHead: map[uint64][]*needle{}}
	for _, v := range variables {
		for _, form := range v.forms() {
			f.needles = append(f.needles, &needle{v, form.name, []byte(form.text)})
		}
	}
	slices.SortStableFunc(f.needles, func(a, b *needle) int { return len(b.text) - len(a.text) })
	for _, n := range f.needles {
		for offset := range stride {
			f.offsets[hash(n.text[offset:])] |= 1 << offset
		}
		head := binary.LittleEndian.Uint64(n.text)
		f.byHead[head] = append(f.byHead[head], n)
		f.byFirst[n.text[0]] = append(f.byFirst[n.text[0]], n)
		f.longest = max(f.longest, len(n.text))
	}
	return f
}

// next returns the first match that starts at from or later. Of several that start together, it is the longest.
func (f *finder) next(text []byte, from int) (match, bool) {
	for at := from + stride - 1; at+gram <= len(text); at += stride {
		offsets := f.offsets[hash(text[at:at+gram])]
		if offsets == 0 {
			continue
		}
		for offset := stride - 1; offset >= 0; offset-- {
			start := at - offset
			if offsets&(1<<offset) == 0 || start+MinLength > len(text) {
				continue
			}
			for _, n := range f.byHead[binary.LittleEndian.Uint64(text[start:])] {
				if bytes.HasPrefix(text[start:], n.text) {
					return match{start, start + len(n.text), n.variable, n.form}, true
				}
			}
		}
	}
	return match{}, false
}

// undecided returns the first position, at from or later, where the rest of a text is the beginning of a needle.
// What stands there depends on the bytes that follow. With no such position it returns the text's length.
func (f *finder) undecided(text []byte, from int) int {
	for at := max(from, len(text)-f.longest+1); at < len(text); at++ {
		rest := text[at:]
		for _, n := range f.byFirst[rest[0]] {
			if len(n.text) > len(rest) && bytes.HasPrefix(n.text, rest) {
				return at
			}
		}
	}
	return len(text)
}

// all returns the matches in a whole text, in order, with the pieces that stand beside the mark of a cut.
func (f *finder) all(text []byte) (matches []match) {
	for from := 0; ; {
		m, found := f.next(text, from)
		if !found {
			return append(matches, f.atCuts(text, from, len(text))...)
		}
		matches = append(append(matches, f.atCuts(text, from, m.start)...), m)
		from = m.end
	}
}
