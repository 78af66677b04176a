package web

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/loop"
)

// artifactView is an artifact as it is now, with any edit that no record has yet.
type artifactView struct {
	Text     string `json:"text"`
	Markdown []node `json:"markdown,omitempty"`
	Size     int    `json:"size"`
	// Sum must come back with an edit, so that none replaces a version that its author has not seen.
	Sum string `json:"sum"`
	// Absent says that nothing has written it yet.
	Absent bool `json:"absent,omitempty"`
	// Inexact says why Text is not the file's exact content. The page cannot edit it then.
	Inexact string `json:"inexact,omitempty"`
}

// artifact also returns the file's exact content.
func (f *followed) artifact(name string, limit int) (*artifactView, []byte, error) {
	content, err := f.project.ReadArtifact(f.id, name)
	absent := errors.Is(err, fs.ErrNotExist)
	if err != nil && !absent {
		return nil, nil, badRequest(err)
	}
	secrets, err := f.secretsForArtifact(name)
	if err != nil {
		return nil, nil, err
	}
	v := &artifactView{Text: secrets.Mask(string(content)), Size: len(content), Absent: absent}
	switch {
	case !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0:
		v.Text, v.Inexact = "", "it is not UTF-8 text"
	case len(v.Text) > limit:
		v.Text = strings.ToValidUTF8(v.Text[:limit], "")
		v.Inexact = "only its first " + source.Size(int64(limit)) + " are shown"
	case v.Text != string(content):
		v.Inexact = "it holds a secret, which is masked here"
	}
	// That of the exact content would let a reader confirm a guess at a secret.
	v.Sum = fmt.Sprintf("%x", sha256.Sum256([]byte(v.Text)))
	if ending := strings.ToLower(path.Ext(name)); ending == ".md" || ending == ".markdown" {
		v.Markdown = parseMarkdown(v.Text)
	}
	return v, content, nil
}

func showArtifact(f *followed, r *http.Request) (any, error) {
	v, _, err := f.artifact(r.URL.Query().Get("name"), maxText)
	return v, err
}

// artifactEdit replaces the artifact that a question offers.
type artifactEdit struct {
	// Gate is the question's Seq, and Was the Sum of the version that was edited.
	Gate int    `json:"gate"`
	Was  string `json:"was"`
	Text string `json:"text"`
}

// saveArtifact answers as showArtifact would afterwards.
func saveArtifact(f *followed, r *http.Request) (any, error) {
	var edit artifactEdit
	if err := readBody(r, &edit); err != nil {
		return nil, err
	}
	name := ""
	for _, g := range f.view(noRows).Gates {
		if g.Seq == edit.Gate {
			name = g.Edit
		}
	}
	if name == "" {
		return nil, conflict(errors.New("the edit was not saved, as no question offers that artifact now"))
	}
	now, content, err := f.artifact(name, maxText)
	switch {
	case err != nil:
		return nil, err
	case now.Inexact != "":
		return nil, conflict(fmt.Errorf("%s cannot be edited in the page, as %s; `vernier approve %s --edit` opens it",
			name, now.Inexact, f.id))
	case now.Sum != edit.Was:
		return nil, conflict(fmt.Errorf("the edit of %s was not saved: %w\n"+
			"copy your text, and then Discard shows the file as it is now", name, loop.ErrArtifactChanged))
	}
	if err := f.project.SaveArtifact(f.id, edit.Gate, content, []byte(edit.Text)); err != nil {
		return nil, conflict(err)
	}
	saved, _, err := f.artifact(name, maxText)
	return saved, err
}
