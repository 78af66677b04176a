package secret

import (
	"io"

	"github.com/vernier-loops/vernier/journal"
)

// Writer masks a stream. However that is split into writes, the result is the same.
// It holds back only an end that may be the beginning of a secret.
type Writer struct {
	set *Set
	to  io.Writer
	// held is undecided, and out is the buffer for a write that has masks.
	held, out []byte
	// counts has how often each variable was masked.
	counts map[*variable]int
}

// Writer returns a writer that masks what it passes on. It must be closed.
func (s *Set) Writer(to io.Writer) *Writer { return &Writer{set: s, to: to} }

func (w *Writer) Write(p []byte) (int, error) {
	if w.set.Empty() {
		return w.to.Write(p)
	}
	text := p
	if len(w.held) > 0 {
		w.held = append(w.held, p...)
		text = w.held
	}
	if err := w.pass(text, false); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Close passes on what was held back. It does not close the writer behind it.
func (w *Writer) Close() error {
	if len(w.held) == 0 {
		return nil
	}
	return w.pass(w.held, true)
}

// pass writes as much of a text as is decided, and holds the rest.
func (w *Writer) pass(text []byte, last bool) (err error) {
	f, done, decided := w.set.finder(), 0, len(text)
	if !last {
		decided = f.undecided(text, 0)
	}
	w.out = w.out[:0]
	for {
		m, found := f.next(text, done, decided)
		if !found {
			break
		}
		w.out = append(w.out, text[done:m.start]...)
		w.out = append(append(append(w.out, opening...), m.variable.name...), ']')
		w.count(m.variable)
		if done = m.end; done > decided {
			decided = f.undecided(text, done)
		}
	}
	ready := text[:decided]
	if done > 0 {
		w.out = append(w.out, text[done:decided]...)
		ready = w.out
	}
	if len(ready) > 0 {
		_, err = w.to.Write(ready)
	}
	w.held = append(w.held[:0], text[decided:]...)
	return err
}

func (w *Writer) count(v *variable) {
	if w.counts == nil {
		w.counts = map[*variable]int{}
	}
	w.counts[v]++
}

// Count returns how often each secret is in what write writes.
func (s *Set) Count(write func(io.Writer) error) (map[journal.Secret]int, error) {
	w := s.Writer(io.Discard)
	if err := write(w); err != nil {
		return nil, err
	}
	_ = w.Close() // Nothing fails to discard.
	counts := map[journal.Secret]int{}
	for v, n := range w.counts {
		counts[s.describe(v)] = n
	}
	return counts, nil
}
