package web

import (
	"net/http"

	"github.com/vernier-loops/vernier/internal/transcript"
)

// transcriptPage is a page of a transcript, with the Markdown of what the agent said.
type transcriptPage struct {
	*transcript.Page
	// Markdown is by the index of an entry.
	Markdown map[int][]node `json:"markdown,omitempty"`
}

// readEvents reads a page of one of a run's event files.
func readEvents(dir, name string, from int64) (*transcript.Page, error) {
	file, size, err := openInRun(dir, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return transcript.Read(file, size, from)
}

func readTranscript(dir, name string, from int64) (*transcriptPage, error) {
	page, err := readEvents(dir, name, from)
	if err != nil {
		return nil, err
	}
	shown := &transcriptPage{page, map[int][]node{}}
	for i, e := range page.Entries {
		if e.Kind == transcript.Text {
			shown.Markdown[i] = parseMarkdown(e.Text)
		}
	}
	return shown, nil
}

// showMarkdown is for a text that the page has put together from the pieces in which an agent streamed it.
func showMarkdown(r *http.Request) (any, error) {
	var q struct {
		Text string `json:"text"`
	}
	if err := readBody(r, &q); err != nil {
		return nil, err
	}
	return map[string][]node{"tree": parseMarkdown(q.Text)}, nil
}
