package fleet

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/internal/suggest"
)

// The limits of a batch file.
const (
	MaxBatch  = 64 << 20
	maxJobs   = 100_000
	maxFaults = 20
)

const (
	lineForm    = "a line is like " + exampleLine
	exampleLine = `{"repo": "https://example.com/app.git@main", "input": {"task": "..."}}`
)

// BatchFile reads JSON Lines of repository and input.
type BatchFile struct {
	// File names it in messages, and a relative path in it starts at Dir.
	File, Dir string
	// Default gives a line the target and the input fields that it lacks.
	Default Job
	// Check returns an input with its defaults filled in, or says what is wrong with it.
	Check func(input []byte) (json.RawMessage, error)
}

// Parse returns the jobs, or the faults of the first lines that have any.
func (b BatchFile) Parse(text string) (jobs []Job, err error) {
	var faults []error
	number := 0
	for line := range strings.Lines(text) {
		number++
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' || strings.HasPrefix(line, "//") {
			continue
		}
		job, err := b.job(line)
		if err != nil {
			// The line may hold a password, so it is not shown.
			faults = append(faults, source.Pos{File: b.File, Line: number, Col: 1}.Faultf("%v", err))
		}
		jobs = append(jobs, job)
		if len(jobs) > maxJobs {
			return nil, fmt.Errorf("%s has more than the limit of %d runs; split it", b.File, maxJobs)
		}
		// One line of a document that spans many says all that there is to say.
		if len(faults) == maxFaults || line == "[" || line == "{" {
			break
		}
	}
	if len(jobs) == 0 {
		return nil, fmt.Errorf("%s has no runs; %s", b.File, lineForm)
	}
	return jobs, errors.Join(faults...)
}

func (b BatchFile) job(line string) (job Job, err error) {
	const wholeLine = "each run takes one whole line: " + exampleLine
	raw, fault := document.Standardize(b.File, line)
	if fault != nil {
		return job, fmt.Errorf("it is %s, at character %d\n%s", fault.Message, fault.Col, wholeLine)
	}
	fields, err := document.Fields(raw)
	if err != nil {
		return job, fmt.Errorf("%w\n%s", err, wholeLine)
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if key != "repo" && key != "input" {
			return job, fmt.Errorf("a line has no key %.80q\n%s",
				key, strings.TrimSpace(suggest.DidYouMean(key, []string{"repo", "input"})+" "+lineForm))
		}
	}
	job.Target = b.Default.Target
	if repo, given := fields["repo"]; given {
		var text string
		if json.Unmarshal(repo, &text) != nil {
			return job, errors.New("`repo` must be text: URL or URL@ref")
		}
		if job.Target, err = ParseTarget(text, b.Dir); err != nil {
			return job, err
		}
	} else if job.Target.URL == "" {
		return job, errors.New("the line has no `repo`, and no --repo is given")
	}
	input := map[string]json.RawMessage{}
	for _, layer := range []json.RawMessage{b.Default.Input, fields["input"]} {
		if layer == nil || string(layer) == "null" {
			continue
		}
		own, err := document.Fields(layer)
		if err != nil {
			return job, fmt.Errorf("`input`: %w", err)
		}
		maps.Copy(input, own)
	}
	if job.given, err = json.Marshal(input); err == nil {
		job.Input, err = b.Check(job.given)
	}
	if err != nil {
		return job, fmt.Errorf("bad input: %w", err)
	}
	return job, nil
}
