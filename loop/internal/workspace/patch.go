package workspace

import (
	"bufio"
	"cmp"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Patch writes the spans as `git diff --binary` would, with paths from the top
// of the repository. What git cannot apply, such as a hook or a FIFO, is named
// in comment lines that come first.
func (t *Tree) Patch(w io.Writer, spans []Span) error {
	var files []difference
	var notes []string
	for _, span := range spans {
		from, to, err := t.store.sides(span)
		if err != nil {
			return err
		}
		d := difference{from.path, from.leaf(), to.leaf()}
		plain := func(v version) bool { return v.mode == 0 || v.hasContent() }
		switch {
		case d.from == d.to:
		case from.unknown || to.unknown:
			notes = append(notes, "ignored at one end, not in this patch: "+quote(d.path))
		case within(d.path, ".git") || !plain(d.from) || !plain(d.to):
			notes = append(notes, d.kind()+", not in this patch: "+quote(d.path))
		case d.from.id == d.to.id && d.from.mode.inGit() == d.to.mode.inGit():
			notes = append(
				notes,
				fmt.Sprintf("mode %o to %o, not in this patch: %s",
					d.from.mode&permissions, d.to.mode&permissions, quote(d.path)),
			)
		case d.from.mode != 0 && d.to.mode != 0 && d.from.mode.is(typeLink) != d.to.mode.is(typeLink):
			files = append(files, difference{path: d.path, from: d.from}, difference{path: d.path, to: d.to})
		default:
			files = append(files, d)
		}
	}
	p := patch{bufio.NewWriter(w), &blobs{tree: t}}
	defer p.blobs.close()
	slices.Sort(notes)
	for _, note := range notes {
		p.printf("# %s\n", note)
	}
	slices.SortStableFunc(files, byPath)
	for _, d := range files {
		if err := p.file(d); err != nil {
			return fmt.Errorf("patch of %s: %w", quote(d.path), err)
		}
	}
	return p.out.Flush()
}

func (m mode) inGit() mode {
	switch {
	case !m.is(typeFile):
		return m
	case m&0o100 != 0:
		return typeFile | 0o755
	}
	return typeFile | 0o644
}

// quote writes a path as git does by default.
func quote(path string) string {
	var b strings.Builder
	for _, c := range []byte(path) {
		if i := strings.IndexByte("\"\\\t\n", c); i >= 0 {
			b.WriteString(`\` + `"\tn`[i:i+1])
		} else if c < ' ' || c > '~' {
			fmt.Fprintf(&b, `\%03o`, c)
		} else {
			b.WriteByte(c)
		}
	}
	if b.Len() == len(path) {
		return path
	}
	return `"` + b.String() + `"`
}

// A patch leaves write errors to the final flush.
type patch struct {
	out   *bufio.Writer
	blobs *blobs
}

func (p patch) printf(format string, args ...any) { _, _ = fmt.Fprintf(p.out, format, args...) }

func (p patch) file(d difference) error {
	a, b := quote("a/"+d.path), quote("b/"+d.path)
	p.printf("diff --git %s %s\n", a, b)
	if strings.Contains(d.path, " ") {
		a, b = a+"\t", b+"\t"
	}
	from, to, sameMode := d.from.mode.inGit(), d.to.mode.inGit(), ""
	switch {
	case from == 0:
		a = "/dev/null"
		p.printf("new file mode %o\n", to)
	case to == 0:
		b = "/dev/null"
		p.printf("deleted file mode %o\n", from)
	case from != to:
		p.printf("old mode %o\nnew mode %o\n", from, to)
	default:
		sameMode = fmt.Sprintf(" %o", to)
	}
	if d.from.id == d.to.id {
		return nil
	}
	none := sum(make([]byte, len(sumOf(nil))))
	p.printf("index %s..%s%s\n", cmp.Or(d.from.id, none), cmp.Or(d.to.id, none), sameMode)
	before, wasText, err := p.blobs.lines(d.from.id)
	if err != nil {
		return err
	}
	after, isText, err := p.blobs.lines(d.to.id)
	if err != nil {
		return err
	}
	if !wasText || !isText {
		p.printf("GIT binary patch\n")
		return cmp.Or(p.literal(d.to.id), p.literal(d.from.id))
	}
	if edits := diffLines(before, after); len(edits) > 0 {
		p.printf("--- %s\n+++ %s\n", a, b)
		p.hunks(before, edits)
	}
	return nil
}

func (p patch) hunks(old []string, edits []edit) {
	const context = 3
	for shift := 0; len(edits) > 0; {
		n, growth := 0, 0
		for ; n == 0 || n < len(edits) && edits[n].start-edits[n-1].end <= 2*context; n++ {
			growth += len(edits[n].lines) - (edits[n].end - edits[n].start)
		}
		at, end := max(edits[0].start-context, 0), min(edits[n-1].end+context, len(old))
		p.printf("@@ -%s +%s @@\n", lineRange(at, end-at), lineRange(at+shift, end-at+growth))
		for _, e := range edits[:n] {
			p.lines(' ', old[at:e.start])
			p.lines('-', old[e.start:e.end])
			p.lines('+', e.lines)
			at = e.end
		}
		p.lines(' ', old[at:end])
		edits, shift = edits[n:], shift+growth
	}
}

func lineRange(start, count int) string {
	if count == 1 {
		return fmt.Sprint(start + 1)
	}
	return fmt.Sprintf("%d,%d", start+min(count, 1), count)
}

func (p patch) lines(sign byte, lines []string) {
	for _, line := range lines {
		if p.printf("%c%s", sign, line); !strings.HasSuffix(line, "\n") {
			p.printf("\n\\ No newline at end of file\n")
		}
	}
}

func (p patch) literal(id sum) error {
	c, err := p.blobs.open(id)
	if err != nil {
		return err
	}
	p.printf("literal %d\n", c.size)
	encoder := &base85{out: p.out}
	z, _ := zlib.NewWriterLevel(encoder, zlib.BestSpeed) // the level is valid
	if _, err := io.Copy(z, c); err != nil {
		return err
	}
	err = cmp.Or(z.Close(), encoder.flush())
	p.printf("\n")
	return err
}

// base85 writes the lines of a git binary patch: a letter for the length, then up to 52 bytes.
type base85 struct {
	out  io.Writer
	line [52]byte
	used int
}

func (e *base85) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		n := copy(e.line[e.used:], rest)
		if e.used, rest = e.used+n, rest[n:]; e.used == len(e.line) {
			if err := e.flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(data), nil
}

func (e *base85) flush() error {
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	if e.used == 0 {
		return nil
	}
	clear(e.line[e.used:])
	text := append(make([]byte, 0, 67), digits[9+e.used])
	for i := 0; i < e.used; i += 4 {
		n := binary.BigEndian.Uint32(e.line[i:])
		text = append(text, digits[n/(85*85*85*85)], digits[n/(85*85*85)%85], digits[n/(85*85)%85], digits[n/85%85],
			digits[n%85])
	}
	e.used = 0
	_, err := e.out.Write(append(text, '\n'))
	return err
}
