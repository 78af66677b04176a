package mine

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/eval/internal/suite"
	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/source"
)

// suiteFile is a suite as it is written.
type suiteFile struct {
	Setup text        `json:"setup,omitempty" yaml:"setup,omitempty"`
	Cases []suiteCase `json:"cases"`
}

type suiteCase struct {
	ID     string          `json:"id"`
	Input  map[string]text `json:"input"`
	Commit string          `json:"commit"`
	Hidden suiteHidden     `json:"hidden"`
	Check  text            `json:"check"`
}

type suiteHidden struct {
	Commit string   `json:"commit"`
	Paths  []string `json:"paths" yaml:"paths,flow"`
}

// text is written so that it reads back the same.
type text string

// MarshalYAML quotes text that begins with white space, which the library can write as a block that is not YAML.
func (t text) MarshalYAML() (any, error) {
	if strings.TrimSpace(string(t)) == string(t) {
		return string(t), nil
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(t)}, nil
}

func (m *Mining) writeSuite() error {
	file := suiteFile{Setup: text(m.options.Setup)}
	for i, c := range m.cases {
		file.Cases = append(file.Cases, suiteCase{
			ID:     c.ID,
			Input:  map[string]text{"task": text(m.result.Cases[i].Task)},
			Commit: c.Commit,
			Hidden: suiteHidden(c.Hidden),
			Check:  text(c.Check),
		})
	}
	raw, err := file.encode(m.options.File)
	if err != nil {
		return err
	}
	if len(raw) > suite.MaxFile {
		return fmt.Errorf("%d cases take more than the %s that a suite may have; lower --limit",
			len(m.cases), source.Size(suite.MaxFile))
	}
	return m.progress.replace(m.options.File, raw)
}

func (f suiteFile) encode(name string) ([]byte, error) {
	if strings.EqualFold(filepath.Ext(name), ".json") {
		return document.Encode(f, "  ")
	}
	out := bytes.NewBufferString("# Made by `vernier cases`. Read each task: it must say all that its tests expect.\n")
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	err := encoder.Encode(f)
	err = errors.Join(err, encoder.Close())
	return out.Bytes(), err
}
