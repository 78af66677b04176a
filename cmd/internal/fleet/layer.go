package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

const (
	// A layer is in the first format unless its run needs hard links.
	firstFormat, formatWithLinks = 1, 2
	// maxInline is the most that a layer holds itself, so that a usual step is one upload.
	maxInline = 64 << 10
	maxLayer  = 64 << 20
)

// A layer is what has changed in a run since the layer before. A chain begins with what was
// pinned, which a batch shares, and goes on with the run's request. docs/formats.md has the bytes.
type layer struct {
	Format int    `json:"format"`
	Parent string `json:"parent,omitempty"`
	// The files are a gzipped tar: Inline, or else the blob Files of that Size.
	Inline []byte `json:"inline,omitempty"`
	Files  string `json:"files,omitempty"`
	Size   int64  `json:"size,omitempty"`

	Request *runRequest `json:"order,omitempty"`
	// Result is the run's state as of this layer. Commit holds its work, if it had ended or parked.
	Result *loop.Result `json:"result,omitempty"`
	Commit string       `json:"commit,omitempty"`
	// Push is what came of pushing Commit. Held is set if the run's batch has paused it.
	Push *Push `json:"push,omitempty"`
	Held *hold `json:"held,omitempty"`
}

// A runRequest is what one run has of its own before it begins.
type runRequest struct {
	RunID      string              `json:"runId"`
	Repository *journal.Repository `json:"repository,omitempty"`
	Input      json.RawMessage     `json:"input,omitempty"`
	Setup      string              `json:"setup,omitempty"`
	NoPark     bool                `json:"noPark,omitempty"`
	// Batch is the name of its batch, if it has one. Push has its branch pushed once it is done.
	Batch string `json:"batch,omitempty"`
	Push  bool   `json:"push,omitempty"`
	// Author is who submitted a loop with `commit`, and so is the author of that commit.
	Author *author `json:"author,omitempty"`
	// A Trial has no Repository. Its tree is in the plan, and uses the git objects of the layer History.
	Trial   *journal.Trial `json:"trial,omitempty"`
	History string         `json:"history,omitempty"`
}

func (s *store) putLayer(ctx context.Context, l layer) (string, error) {
	l.Format = max(l.Format, firstFormat)
	raw, err := json.Marshal(l)
	if err != nil {
		return "", err
	}
	if len(raw) > maxLayer {
		return "", fmt.Errorf("the run's input or output is over the limit of %d MiB", maxLayer>>20)
	}
	return s.put(ctx, bytes.NewReader(raw))
}

func (s *store) layer(ctx context.Context, digest string) (*layer, error) {
	var raw bytes.Buffer
	if err := s.get(ctx, digest, &raw, maxLayer); err != nil {
		return nil, err
	}
	l := &layer{}
	if err := json.Unmarshal(raw.Bytes(), l); err != nil {
		return nil, fmt.Errorf("%s is no part of a run: %w", digest, err)
	}
	if l.Format != firstFormat && l.Format != formatWithLinks {
		return nil, fmt.Errorf("the run is stored in format %d, and this vernier-fleet reads up to %d; upgrade it",
			l.Format, formatWithLinks)
	}
	return l, nil
}

// chain returns the layers after known, up to digest, oldest first.
func (s *store) chain(ctx context.Context, known, digest string) (layers []*layer, err error) {
	for digest != known {
		if digest == "" {
			return nil, fmt.Errorf("the run does not go on from %s", known)
		}
		l, err := s.layer(ctx, digest)
		if err != nil {
			return nil, err
		}
		layers, digest = append(layers, l), l.Parent
	}
	slices.Reverse(layers)
	return layers, nil
}

// attach gives a layer the archive that write makes. scratch is a folder for a large one.
func (s *store) attach(ctx context.Context, l *layer, scratch string, write func(io.Writer) error) error {
	archive := &spool{dir: scratch}
	defer archive.close()
	err := write(archive)
	if err != nil || archive.file == nil {
		l.Inline = archive.small
		return err
	}
	if _, err := archive.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	l.Size = archive.size
	l.Files, err = s.put(ctx, archive.file)
	return err
}

// open calls read with a layer's archive, once that is known to be whole.
func (s *store) open(ctx context.Context, l *layer, scratch string, read func(io.Reader) error) error {
	archive := &spool{dir: scratch, small: l.Inline}
	defer archive.close()
	if l.Files != "" {
		if err := s.get(ctx, l.Files, archive, l.Size); err != nil {
			return err
		}
	}
	switch {
	case archive.file != nil:
		return read(io.NewSectionReader(archive.file, 0, archive.size))
	case len(archive.small) > 0:
		return read(bytes.NewReader(archive.small))
	}
	return nil
}

// spool holds little in memory, and more in a file with no name.
type spool struct {
	dir   string
	small []byte
	file  *os.File
	size  int64
}

func (s *spool) Write(p []byte) (_ int, err error) {
	s.size += int64(len(p))
	if s.size <= maxInline {
		s.small = append(s.small, p...)
		return len(p), nil
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "spool-"); err != nil {
			return 0, err
		}
		if err := os.Remove(s.file.Name()); err != nil {
			return 0, err
		}
		if _, err := s.file.Write(s.small); err != nil {
			return 0, err
		}
	}
	return s.file.Write(p)
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
	}
}
