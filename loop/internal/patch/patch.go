// Package patch compares and merges files by line, and writes what changed between checkpoints as a git patch.
package patch

import (
	"bufio"
	"cmp"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// Write writes the spans as `git diff --binary` would, with paths from the top
// of the repository. What git cannot apply, such as a hook or a FIFO, is named
// in comment lines that come first.
func Write(w io.Writer, store *checkpoint.Store, top string, spans []checkpoint.Span) error {
	var files []checkpoint.Difference
	var notes []string
	for _, span := range spans {
		from, to, err := store.Sides(span)
		if err != nil {
			return err
		}
		d := checkpoint.Difference{Path: from.Path, From: from.Leaf(), To: to.Leaf()}
		plain := func(v checkpoint.Version) bool { return v.Mode == 0 || v.HasContent() }
		switch {
		case d.From == d.To:
		case from.Unknown || to.Unknown:
			notes = append(notes, "ignored at one end, not in this patch: "+quote(d.Path))
		case disk.Within(d.Path, ".git") || !plain(d.From) || !plain(d.To):
			notes = append(notes, d.Kind()+", not in this patch: "+quote(d.Path))
		case d.From.ID == d.To.ID && d.From.Mode.InGit() == d.To.Mode.InGit():
			was, is := d.From.Mode&checkpoint.Permissions, d.To.Mode&checkpoint.Permissions
			notes = append(notes, fmt.Sprintf("mode %o to %o, not in this patch: %s", was, is, quote(d.Path)))
		case d.From.Mode != 0 && d.To.Mode != 0 && d.From.IsFile() != d.To.IsFile():
			files = append(files, checkpoint.Difference{Path: d.Path, From: d.From})
			files = append(files, checkpoint.Difference{Path: d.Path, To: d.To})
		default:
			files = append(files, d)
		}
	}
	p := writer{bufio.NewWriter(w), store.Blobs(top)}
	defer p.blobs.Close()
	slices.Sort(notes)
	for _, note := range notes {
		p.printf("# %s\n", note)
	}
	slices.SortStableFunc(files, checkpoint.ByPath)
	for _, d := range files {
		if err := p.file(d); err != nil {
			return fmt.Errorf("patch of %s: %w", quote(d.Path), err)
		}
	}
	return p.out.Flush()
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

// A writer leaves write errors to the final flush.
type writer struct {
	out   *bufio.Writer
	blobs *checkpoint.Blobs
}

func (p writer) printf(format string, args ...any) { _, _ = fmt.Fprintf(p.out, format, args...) }

func (p writer) file(d checkpoint.Difference) error {
	a, b := quote("a/"+d.Path), quote("b/"+d.Path)
	p.printf("diff --git %s %s\n", a, b)
	if strings.Contains(d.Path, " ") {
		a, b = a+"\t", b+"\t"
	}
	from, to, sameMode := d.From.Mode.InGit(), d.To.Mode.InGit(), ""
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
	if d.From.ID == d.To.ID {
		return nil
	}
	none := checkpoint.Sum(make([]byte, checkpoint.SumSize))
	p.printf("index %s..%s%s\n", cmp.Or(d.From.ID, none), cmp.Or(d.To.ID, none), sameMode)
	before, wasText, err := ReadLines(p.blobs, d.From.ID)
	if err != nil {
		return err
	}
	after, isText, err := ReadLines(p.blobs, d.To.ID)
	if err != nil {
		return err
	}
	if !wasText || !isText {
		p.printf("GIT binary patch\n")
		return cmp.Or(p.literal(d.To.ID), p.literal(d.From.ID))
	}
	if edits := diffLines(before, after); len(edits) > 0 {
		p.printf("--- %s\n+++ %s\n", a, b)
		p.hunks(before, edits)
	}
	return nil
}

func (p writer) hunks(old []string, edits []edit) {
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

func (p writer) lines(sign byte, lines []string) {
	for _, line := range lines {
		p.printf("%c%s", sign, line)
		if !strings.HasSuffix(line, "\n") {
			p.printf("\n\\ No newline at end of file\n")
		}
	}
}

func (p writer) literal(id checkpoint.Sum) error {
	c, err := p.blobs.Open(id)
	if err != nil {
		return err
	}
	p.printf("literal %d\n", c.Size)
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
		e.used, rest = e.used+n, rest[n:]
		if e.used == len(e.line) {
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
		for unit := uint32(85 * 85 * 85 * 85); unit > 0; unit /= 85 {
			text = append(text, digits[n/unit%85])
		}
	}
	e.used = 0
	_, err := e.out.Write(append(text, '\n'))
	return err
}
