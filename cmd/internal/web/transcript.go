package web

import "github.com/vernier-loops/vernier/internal/transcript"

const (
	entryCall = transcript.Call
	pageText  = transcript.PageText
)

// readTranscript reads a page of one of a run's event files.
func readTranscript(dir, name string, from int64) (*transcript.Page, error) {
	file, size, err := openInRun(dir, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return transcript.Read(file, size, from)
}
