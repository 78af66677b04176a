package secret

import (
	"bytes"
	"slices"
)

// minPiece is the fewest bytes of a secret that are masked beside the mark of a cut.
const minPiece = 4

// vernier shortens a long text before the recorder sees it, and the cut may go through a secret.
// These are the marks that follow the head of such a text, and those that precede its tail.
var (
	afterHead  = []string{"\n[... ", " …", "…", "..."}
	beforeTail = []string{" ...]\n", "… ", "…"}
)

// atCuts returns the pieces of needles that stand beside such marks, between two positions of a text.
func (f *finder) atCuts(text []byte, from, to int) (pieces []match) {
	gap := text[from:to]
	if !bytes.Contains(gap, []byte("...")) && !bytes.Contains(gap, []byte("…")) {
		return nil
	}
	var found []match
	for _, mark := range afterHead {
		for _, at := range positions(gap, mark) {
			if n, size := f.headBefore(gap[:at]); n != nil {
				found = append(found, match{from + at - size, from + at, n.variable, cutForm(n.form, 0, size)})
			}
		}
	}
	for _, mark := range beforeTail {
		for _, at := range positions(gap, mark) {
			at += len(mark)
			if n, size := f.tailAfter(gap[at:]); n != nil {
				form := cutForm(n.form, len(n.text)-size, len(n.text))
				found = append(found, match{from + at, from + at + size, n.variable, form})
			}
		}
	}
	slices.SortStableFunc(found, func(a, b match) int { return a.start - b.start })
	for _, m := range found {
		if m.start >= from {
			pieces, from = append(pieces, m), m.end
		}
	}
	return pieces
}

// positions lists where a mark begins. A row of dots counts once.
func positions(text []byte, mark string) (all []int) {
	for from := 0; ; {
		i := bytes.Index(text[from:], []byte(mark))
		if i < 0 {
			return all
		}
		all = append(all, from+i)
		from = len(text) - len(bytes.TrimLeft(text[from+i+len(mark):], "."))
	}
}

// headBefore returns the needle whose beginning ends a text, and how many of its bytes do.
func (f *finder) headBefore(text []byte) (best *needle, size int) {
	for _, n := range f.needles {
		window := text[max(len(text)-len(n.text), 0):]
		for len(window) > size {
			i := bytes.Index(window, n.text[:minPiece])
			if i < 0 {
				break
			}
			if window = window[i:]; len(window) > size && bytes.HasPrefix(n.text, window) {
				best, size = n, len(window)
			}
			window = window[1:]
		}
	}
	return best, size
}

// tailAfter returns the needle whose end begins a text, and how many of its bytes do.
func (f *finder) tailAfter(text []byte) (best *needle, size int) {
	for _, n := range f.needles {
		window := text[:min(len(text), len(n.text))]
		for len(window) > size {
			i := bytes.LastIndex(window, n.text[len(n.text)-minPiece:])
			if i < 0 {
				break
			}
			if window = window[:i+minPiece]; len(window) > size && bytes.HasSuffix(n.text, window) {
				best, size = n, len(window)
			}
			window = window[:len(window)-1]
		}
	}
	return best, size
}
