package web

import (
	"bytes"
	"io"
	"strings"
)

// maxDiffFiles bounds the files that a diff lists.
const maxDiffFiles = 2000

// patch is a diff as far as it fits. Where it is too long, its longest files lose their ends.
type patch struct {
	Text string `json:"text"`
	Cut  bool   `json:"cut,omitempty"`
	// Files has an entry for each file of Text, and Total counts those that are left out too.
	Files []*patchFile `json:"files"`
	Total patchTotal   `json:"total"`
	// Undone is what rollbacks have taken back.
	Undone *patch `json:"undone,omitempty"`
}

type lineCounts struct {
	Added   int `json:"added"`
	Removed int `json:"removed"`
}

type patchTotal struct {
	Files int `json:"files"`
	lineCounts
}

// patchFile is the part of a patch that is about one file. Its counts include the lines that are cut.
type patchFile struct {
	lineCounts
	Cut bool `json:"cut,omitempty"`

	// head ends where the first hunk, or binary data, begins the body.
	head, body     []byte
	inBody, binary bool
}

// trim cuts the body to whole lines within a size.
func (f *patchFile) trim(size int) {
	if len(f.body) > size {
		f.body, f.Cut = bytes.Clone(f.body[:bytes.LastIndexByte(f.body[:size], '\n')+1]), true
	}
}

// patchCutter reads a git patch of any size, and keeps up to limit bytes of its files' bodies.
type patchCutter struct {
	limit int
	// only, if set, is the first line of the one file to keep.
	only string

	patch
	// notes are the lines before the first file.
	notes []byte
	// share is the most that one body may have. It halves whenever kept, their sum, is over the limit.
	share, kept int
	// file is the one being read, and line the start of its current line.
	file *patchFile
	line []byte
	// skipping is set in a file that only excludes, and unlisted in one past maxDiffFiles.
	skipping, unlisted bool
}

// cutPatch returns what fits of the patch that write writes.
func cutPatch(limit int, only string, write func(io.Writer) error) (*patch, error) {
	c := &patchCutter{limit: limit, share: limit, only: only, patch: patch{Files: []*patchFile{}}}
	if err := write(c); err != nil {
		return nil, err
	}
	if len(c.line) > 0 {
		c.take(c.line)
	}
	var text strings.Builder
	text.Write(c.notes)
	for _, f := range c.Files {
		text.Write(f.head)
		text.Write(f.body)
		c.Cut = c.Cut || f.Cut
	}
	c.Text = text.String()
	return &c.patch, nil
}

func (c *patchCutter) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		// One byte past the limit shows that a line does not fit.
		c.line = append(c.line, part[:min(len(part), c.limit+1-len(c.line))]...)
		if part[len(part)-1] == '\n' {
			c.take(c.line)
			c.line = c.line[:0]
		}
	}
	return len(p), nil
}

func (c *patchCutter) take(line []byte) {
	begins := func(prefix string) bool { return bytes.HasPrefix(line, []byte(prefix)) }
	if begins("diff --git ") {
		c.beginFile(line)
	}
	f := c.file
	switch {
	case c.skipping:
	case f == nil && len(c.notes)+len(line) > c.limit/4:
		c.Cut = true
	case f == nil:
		c.notes = append(c.notes, line...)
	case !f.inBody && !begins("@@"):
		f.head = append(f.head, line...)
		f.Cut = f.Cut || len(line) > c.limit
		f.binary = begins("GIT binary patch")
		f.inBody = f.binary
	default:
		f.inBody = true
		c.count(line)
		c.keep(line)
	}
}

func (c *patchCutter) beginFile(line []byte) {
	c.file = &patchFile{}
	if c.skipping = c.only != "" && string(line) != c.only+"\n"; c.skipping {
		return
	}
	c.Total.Files++
	if c.unlisted = len(c.Files) == maxDiffFiles; c.unlisted {
		c.Cut = true
	} else {
		c.Files = append(c.Files, c.file)
	}
}

func (c *patchCutter) count(line []byte) {
	switch {
	case c.file.binary:
	case line[0] == '+':
		c.file.Added++
		c.Total.Added++
	case line[0] == '-':
		c.file.Removed++
		c.Total.Removed++
	}
}

func (c *patchCutter) keep(line []byte) {
	f := c.file
	if f.Cut = f.Cut || c.unlisted || len(f.body)+len(line) > c.share; f.Cut {
		return
	}
	f.body = append(f.body, line...)
	for c.kept += len(line); c.kept > c.limit; {
		c.share, c.kept = c.share/2, 0
		for _, file := range c.Files {
			file.trim(c.share)
			c.kept += len(file.body)
		}
	}
}

// diff gives the changes at an address, or only those of the file whose part begins with the line only.
func (f *followed) diff(address, only string, limit int) (*patch, error) {
	p, err := f.maskedPatch(address, only, limit, func(w io.Writer) error { return f.project.Diff(w, f.id, address) })
	if err != nil || !f.hasRollback(address) {
		return p, err
	}
	p.Undone, err = f.maskedPatch(address, only, limit, func(w io.Writer) error {
		return f.project.DiffUndone(w, f.id, address)
	})
	return p, err
}

// savedPatch is diff for a patch that is a file of the run.
func (f *followed) savedPatch(name, only string, limit int) (*patch, error) {
	file, _, err := openInRun(f.dir, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return f.maskedPatch("", only, limit, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
}

func (f *followed) maskedPatch(address, only string, limit int, write func(io.Writer) error) (*patch, error) {
	p, err := cutPatch(limit, only, write)
	if err != nil {
		return nil, err
	}
	// Asked afterwards, so that it knows of every change that is in the patch.
	mask, err := f.patchMasker(address)
	if err != nil {
		return nil, err
	}
	p.Text = mask(p.Text)
	return p, nil
}

// hasRollback reports whether any changes at an address were undone. The address may be a step's.
func (f *followed) hasRollback(address string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, place := range f.rollbacks {
		if address == "" || place.Within(address) {
			return true
		}
	}
	return false
}
