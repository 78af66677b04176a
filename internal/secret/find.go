package secret

import (
	"bytes"
	"encoding/binary"
	"math/bits"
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

// The search looks at only every stride-th position of a text. The stride is so short that one such position
// begins a gram which lies whole within any needle that is there.
const (
	gram      = 4
	maxStride = 16
	tableBits = 14
)

// finder searches for all needles in one pass, whose speed does not depend on their number.
type finder struct {
	// needles are ordered by length, the longest first, and so are those of byHead and byFirst.
	needles []*needle
	// offsets has, for the hash of a gram, a bit for each offset at which a needle has that gram.
	offsets [1 << tableBits]uint16
	stride  int
	// byHead has the needles by their first eight bytes, and byFirst by their first byte.
	byHead  map[uint64][]*needle
	byFirst [256][]*needle
	longest int
}

func hash(text []byte, at int) uint32 {
	return binary.LittleEndian.Uint32(text[at:at+gram:at+gram]) * 0x9E3779B1 >> (32 - tableBits)
}

func newFinder(variables []*variable) *finder {
	f := &finder{byHead: map[uint64][]*needle{}, stride: maxStride}
	for _, v := range variables {
		for _, form := range v.forms() {
			f.needles = append(f.needles, &needle{v, form.name, []byte(form.text)})
			f.stride = min(f.stride, len(form.text)-gram+1)
		}
	}
	slices.SortStableFunc(f.needles, func(a, b *needle) int { return len(b.text) - len(a.text) })
	for _, n := range f.needles {
		for offset := range f.stride {
			f.offsets[hash(n.text, offset)] |= 1 << offset
		}
		head := binary.LittleEndian.Uint64(n.text)
		f.byHead[head] = append(f.byHead[head], n)
		f.byFirst[n.text[0]] = append(f.byFirst[n.text[0]], n)
		f.longest = max(f.longest, len(n.text))
	}
	return f
}

// next returns the first match that starts at from or later, and before limit.
// Of several that start together, it is the longest.
func (f *finder) next(text []byte, from, limit int) (match, bool) {
	for at := f.skip(text, from+f.stride-1); at+gram <= len(text); at = f.skip(text, at+f.stride) {
		for offsets := f.offsets[hash(text, at)]; offsets != 0; {
			// The highest offset is the earliest start.
			offset := bits.Len16(offsets) - 1
			offsets &^= 1 << offset
			start := at - offset
			if start >= limit || start+MinLength > len(text) {
				return match{}, false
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

// skip returns the first position, in strides from at, whose gram may be a needle's or lies past the end.
// Nearly all the time of masking is spent here, so it takes four strides at once.
func (f *finder) skip(text []byte, at int) int {
	table, stride := &f.offsets, f.stride
	for end := len(text) - 3*stride - gram; at <= end; at += 4 * stride {
		first := table[hash(text, at)] | table[hash(text, at+stride)]
		if first|table[hash(text, at+2*stride)]|table[hash(text, at+3*stride)] != 0 {
			break
		}
	}
	for at+gram <= len(text) && table[hash(text, at)] == 0 {
		at += stride
	}
	return at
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
		m, found := f.next(text, from, len(text))
		if !found {
			return append(matches, f.atCuts(text, from, len(text))...)
		}
		matches = append(append(matches, f.atCuts(text, from, m.start)...), m)
		from = m.end
	}
}
