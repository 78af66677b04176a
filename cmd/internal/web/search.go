package web

import (
	"bufio"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/secret"
	"github.com/vernier-loops/vernier/loop/history"
)

// maxSearchedInput bounds the text of one run's input that a search looks at.
const maxSearchedInput = 16 << 10

// search finds runs by words. The index has only the start of an input, so it reads the rest from the journals, once.
type search struct {
	root runfolder.Root

	mu sync.Mutex
	// inputs are in lower case, by run.
	inputs map[string]string
}

// matches reports whether a run has each of the words, which are in lower case.
func (s *search) matches(run history.Run, words []string) bool {
	if len(words) == 0 {
		return true
	}
	fields := append(run.Skills(), run.RunID, run.LastStep, run.EvalID, run.About, run.Needs)
	summary := strings.ToLower(strings.Join(fields, " "))
	return !slices.ContainsFunc(words, func(word string) bool {
		return !strings.Contains(summary, word) && (run.About == "" || !strings.Contains(s.input(run.RunID), word))
	})
}

func (s *search) input(runID string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	text, known := s.inputs[runID]
	if !known {
		text = strings.ToLower(readInput(s.root.Run(runID)))
		s.inputs[runID] = text
	}
	return text
}

// readInput returns the texts and numbers of a run's input, as its first record has them. A damaged one has none.
func readInput(run runfolder.Folder) string {
	file, _, err := openInRun(string(run), runfolder.JournalName)
	if err != nil {
		return ""
	}
	defer file.Close()
	line, _ := bufio.NewReader(file).ReadBytes('\n')
	var meta struct{ Inputs json.RawMessage }
	if json.Unmarshal(line, &meta) != nil || meta.Inputs == nil {
		return ""
	}
	var text strings.Builder
	secret.EditJSON(meta.Inputs, func(value string) string {
		if room := maxSearchedInput - text.Len(); room > 0 {
			text.WriteString(value[:min(len(value), room)] + "\n")
		}
		return value
	})
	return text.String()
}
