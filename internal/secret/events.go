package secret

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
)

// Some agents send their answer in pieces, one JSON event for each. A secret may then be in no event whole,
// and yet show when a transcript joins them. Such an event has one of pieceWords, and its piece
// is under the first of pieceKeys that it has.
var (
	pieceWords = []string{"delta", "chunk"}
	pieceKeys  = []string{"deltaContent", "delta", "text", "content"}
)

// maxHeld bounds both an event that is looked into, and all events that wait for the next piece.
const maxHeld = 1 << 20

// EventWriter is Writer for JSON lines. It also masks a secret that is spread over the pieces of an answer.
func (s *Set) EventWriter(to io.Writer) io.WriteCloser {
	if s.Empty() {
		return s.Writer(to)
	}
	p := &pieces{finder: s.finder(), to: to}
	return eventWriter{s.Writer(p), p}
}

type eventWriter struct {
	*Writer
	pieces *pieces
}

func (w eventWriter) Close() error { return errors.Join(w.Writer.Close(), w.pieces.close()) }

// pieces holds events back while their pieces may be the beginning of a secret.
type pieces struct {
	finder *finder
	to     io.Writer
	// line has the start of a line. tooLong says that this has been passed on, and so will the rest be.
	line    []byte
	tooLong bool
	// held are the events that wait, size is their bytes, and joined their pieces.
	held   []event
	size   int
	joined []byte
	// out collects what one write passes on.
	out []byte
}

// event is a line with a piece, which is its token number index.
type event struct {
	raw         []byte
	index, size int
}

func mayHavePiece(text []byte) bool {
	return slices.ContainsFunc(pieceWords, func(word string) bool { return bytes.Contains(text, []byte(word)) })
}

func (p *pieces) Write(text []byte) (int, error) {
	plain := !mayHavePiece(text)
	for rest := text; len(rest) > 0; {
		if plain && len(p.line) == 0 && bytes.IndexByte(rest, '\n') >= 0 {
			whole := bytes.LastIndexByte(rest, '\n') + 1
			p.release()
			p.out, rest, p.tooLong = append(p.out, rest[:whole]...), rest[whole:], false
			continue
		}
		end := bytes.IndexByte(rest, '\n') + 1
		if end == 0 {
			end = len(rest)
		}
		p.take(rest[:end])
		rest = rest[end:]
	}
	return len(text), p.flush()
}

// take is for a line, or a part of one.
func (p *pieces) take(part []byte) {
	ended := part[len(part)-1] == '\n'
	switch {
	case p.tooLong || len(p.line)+len(part) > maxHeld:
		p.release()
		p.out = append(append(p.out, p.line...), part...)
		p.line, p.tooLong = p.line[:0], !ended
	case !ended:
		p.line = append(p.line, part...)
	case len(p.line) == 0:
		p.add(part)
	default:
		p.add(append(p.line, part...))
		p.line = p.line[:0]
	}
}

func (p *pieces) add(line []byte) {
	index, piece := -1, ""
	if mayHavePiece(line) {
		index, piece = pieceOf(line)
	}
	if index < 0 {
		p.release()
		p.out = append(p.out, line...)
		return
	}
	p.held = append(p.held, event{bytes.Clone(line), index, len(piece)})
	p.joined, p.size = append(p.joined, piece...), p.size+len(line)
	if p.size > maxHeld || p.finder.undecided(p.joined, 0) == len(p.joined) {
		p.release()
	}
}

// pieceOf returns the piece of an event and the number of its token, which is -1 if it has none.
func pieceOf(line []byte) (index int, piece string) {
	best, count, key := len(pieceKeys), 0, ""
	index = -1
	editTokens(line, func(t token) token {
		if rank := slices.Index(pieceKeys, key); rank >= 0 && rank < best && !t.key && !t.number {
			best, index, piece = rank, count, t.text
		}
		count++
		if key = ""; t.key {
			key = t.text
		}
		return t
	})
	return index, piece
}

// release passes the held events on. A secret's mask goes in the piece where it began.
func (p *pieces) release() {
	if len(p.held) == 0 {
		return
	}
	var matches []match
	next := func(from int) (match, bool) { return p.finder.next(p.joined, from, len(p.joined)) }
	for m, found := next(0); found; m, found = next(m.end) {
		matches = append(matches, m)
	}
	from := 0
	for _, e := range p.held {
		if matches != nil {
			e.raw = p.rewrite(e, maskedPart(p.joined, from, from+e.size, matches))
		}
		p.out, from = append(p.out, e.raw...), from+e.size
	}
	p.held, p.joined, p.size = p.held[:0], p.joined[:0], 0
}

// maskedPart returns a text from one position to another, without the matches, and with the masks of those that
// begin there.
func maskedPart(text []byte, from, to int, matches []match) string {
	var b strings.Builder
	for _, m := range matches {
		if m.start >= from && m.start < to {
			b.Write(text[from:m.start])
			b.WriteString(MaskOf(m.variable.name))
		}
		if m.start < to {
			from = max(from, min(m.end, to))
		}
	}
	b.Write(text[from:to])
	return b.String()
}

// rewrite gives an event another piece. It also masks the answer so far, which some agents repeat in each event.
func (p *pieces) rewrite(e event, piece string) []byte {
	count := 0
	return editTokens(e.raw, func(t token) token {
		count++
		if count-1 == e.index {
			t.text = piece
		} else if n, size := p.finder.headBefore([]byte(t.text)); n != nil && !t.key && !t.number {
			t.text = t.text[:len(t.text)-size] + MaskOf(n.variable.name)
		}
		return t
	})
}

func (p *pieces) flush() (err error) {
	if len(p.out) > 0 {
		_, err = p.to.Write(p.out)
	}
	p.out = p.out[:0]
	return err
}

func (p *pieces) close() error {
	if len(p.line) > 0 {
		p.add(p.line)
		p.line = nil
	}
	p.release()
	return p.flush()
}
