package fleet

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

// memoryFile holds, in the part plan, the submitter's rules, and in the part extra those that the run has added.
const memoryFile = "memory.jsonl"

// recalls reports whether a plan has any use for the memory, which otherwise is not uploaded.
func recalls(plan *loop.Plan) bool {
	return slices.ContainsFunc(plan.Steps, func(s *loop.Step) bool { return s.Kind == spec.Recall })
}

func pinMemory(project *loop.Project, dir string) error {
	var rules bytes.Buffer
	if err := project.Memory().Export(&rules); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, memoryFile), rules.Bytes(), 0o600)
}

func importMemory(project *loop.Project, path string) (added int, err error) {
	rules, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(rules) == 0 {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	counted, err := project.Memory().Import(path, bytes.NewReader(rules))
	return counted.Added, err
}

func (c *runCopy) loadMemory(project *loop.Project) error {
	if _, err := importMemory(project, c.path(partPlan, memoryFile)); err != nil {
		return err
	}
	_, err := importMemory(project, c.path(partExtra, memoryFile))
	return err
}

// saveMemory writes the rules that this run has added to the part extra.
func (c *runCopy) saveMemory(base *loop.Project) error {
	rules, err := c.project(base).Memory().List()
	if err != nil {
		return err
	}
	var own bytes.Buffer
	for _, rule := range rules {
		if rule.RunID == c.request.RunID {
			_ = json.NewEncoder(&own).Encode(rule) // A rule is only text and a time.
		}
	}
	path := c.path(partExtra, memoryFile)
	if before, _ := os.ReadFile(path); bytes.Equal(before, own.Bytes()) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, own.Bytes(), 0o600)
}
