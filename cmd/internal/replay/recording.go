// Package replay tests loops without agents. A recording holds what agents and
// people gave a run. A replay gives the same to today's loop, whose commands and
// contracts really run, and compares. docs/evals.md describes the format.
package replay

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/language"
	"github.com/vernier-loops/vernier/internal/secret"
	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
)

// Where recordings are kept in a project, and how their names end.
const (
	Folder = "recordings"
	Suffix = ".recording.yaml"
)

const (
	// format is the newest. docs/formats.md says what it adds.
	format  = 2
	maxSize = 16 << 20
	heading = "# A vernier recording. `vernier test` replays it, and `vernier test --update` rewrites it.\n"
)

// Recording is one run, with nothing in it of the machine that it ran on.
type Recording struct {
	Format int `yaml:"format"`
	// Loop is an id, or a path from the project, as Workdir is.
	Loop    string `yaml:"loop"`
	Workdir string `yaml:"workdir,omitempty"`
	Input   text   `yaml:"input,omitempty"`
	// Language is what the loop meant to the recorded run. The zero value means the first release's.
	Language language.Rules `yaml:"language,omitempty,flow"`
	// Executors, Skills and Offer are what the run's flags bound, by step id.
	Executors map[string]string   `yaml:"executors,omitempty"`
	Skills    map[string][]string `yaml:"skills,omitempty"`
	Offer     map[string][]string `yaml:"offer,omitempty"`
	// Branch is that of the run's worktree. The replay's copy is put on it.
	Branch text `yaml:"branch,omitempty"`
	NoPark bool `yaml:"noPark,omitempty"`
	Setup  text `yaml:"setup,omitempty"`
	// Ignore holds patterns for what may differ between two prompts.
	Ignore []string `yaml:"ignore,omitempty"`

	// Start has each file that the run changed, as the run found it.
	Start  []file         `yaml:"start,omitempty"`
	Steps  []*entry       `yaml:"steps"`
	Status journal.Status `yaml:"status"`

	// mended says that it was just made of a run with a reload or a recheck, and is yet to be settled.
	mended bool

	// updating is set if the recording is to be brought up to today's language.
	updating bool
}

// entry is an attempt, a skipped step, or a block that did not simply end.
type entry struct {
	At      string `yaml:"at"`
	Outcome text   `yaml:"outcome"`
	// Skills and Offered map names to digests. Prompt is also the question of an `ask`.
	Skills  map[string]string `yaml:"skills,omitempty"`
	Offered map[string]string `yaml:"offered,omitempty"`
	Prompt  text              `yaml:"prompt,omitempty"`

	Agent    *reply   `yaml:"agent,omitempty"`
	Recalled []text   `yaml:"recalled,omitempty"`
	People   []answer `yaml:"people,omitempty"`
}

// reply is what an agent did in one attempt.
type reply struct {
	Answer text `yaml:"answer,omitempty"`
	Output text `yaml:"output,omitempty"`
	// Failure is the class of a failure, and Error its cause.
	Failure   string            `yaml:"failure,omitempty"`
	Error     text              `yaml:"error,omitempty"`
	Loaded    map[string]string `yaml:"loaded,omitempty"`
	Changes   []file            `yaml:"changes,omitempty"`
	Artifacts []file            `yaml:"artifacts,omitempty"`
	// Conversation is "kept" or "compacted" if the agent left one. It and Refused shape later prompts.
	Conversation string    `yaml:"conversation,omitempty"`
	Refused      []refusal `yaml:"refused,omitempty"`
}

// What became of an agent's conversation.
const (
	conversationKept      = "kept"
	conversationCompacted = "compacted"
)

type refusal struct {
	Tool    string `yaml:"tool"`
	Subject text   `yaml:"subject,omitempty"`
	Reason  text   `yaml:"reason,omitempty"`
}

type answer struct {
	Verdict  journal.Verdict `yaml:"verdict"`
	Note     text            `yaml:"note,omitempty"`
	Output   text            `yaml:"output,omitempty"`
	Rollback bool            `yaml:"rollback,omitempty"`
	// Artifacts are what the person changed before they answered.
	Artifacts []file `yaml:"artifacts,omitempty"`
}

// text is written as a block where that reads back the same, and quoted otherwise.
type text string

func (t text) MarshalYAML() (any, error) {
	s := string(t)
	blankAtAnEnd := strings.TrimLeft(s, " \t\n") != s || strings.HasSuffix(s, "\n\n")
	if utf8.ValidString(s) && (blankAtAnEnd || strings.ContainsAny(s, "\r\u0085\u2028\u2029") || s == "<<") {
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: s}, nil
	}
	return s, nil
}

// Read reads and checks a recording's file.
func Read(path string) (*Recording, error) {
	content, err := source.Read(path, maxSize)
	if err != nil {
		return nil, err
	}
	r, err := parse(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

func parse(content string) (*Recording, error) {
	var head struct{ Format int }
	if err := yaml.Unmarshal([]byte(content), &head); err != nil {
		return nil, plainYAML(err)
	}
	if head.Format == 0 {
		return nil, errors.New("it has no `format`, so it is no recording; `vernier test --record RUN` makes one")
	}
	if head.Format < 0 || head.Format > format {
		return nil, fmt.Errorf("it has format %d, and this vernier reads up to format %d", head.Format, format)
	}
	r, decoder := &Recording{}, yaml.NewDecoder(strings.NewReader(content))
	decoder.KnownFields(true)
	if err := decoder.Decode(r); err != nil {
		return nil, plainYAML(err)
	}
	var faults []error
	if r.Loop == "" {
		faults = append(faults, errors.New("it names no `loop`"))
	}
	for _, pattern := range r.Ignore {
		if _, err := regexp.Compile(pattern); err != nil {
			faults = append(faults, fmt.Errorf("`ignore`: %w", err))
		}
	}
	files, seen := slices.Clip(r.Start), map[string]bool{}
	for _, e := range r.Steps {
		if e == nil || e.At == "" || seen[e.At] {
			return nil, errors.New("each of its `steps` needs an `at` of its own")
		}
		seen[e.At] = true
		if e.Agent != nil {
			files = append(append(files, e.Agent.Changes...), e.Agent.Artifacts...)
		}
		for _, a := range e.People {
			files = append(files, a.Artifacts...)
		}
	}
	for _, f := range files {
		faults = append(faults, f.check())
	}
	return r, errors.Join(faults...)
}

// plainYAML takes Go's names out of a decoder's error.
func plainYAML(err error) error {
	unknownKey := regexp.MustCompile(`field (\S+) not found in type \S+`)
	wrongType := regexp.MustCompile(`cannot unmarshal !!(\w+)(.*) into .*`)
	message := unknownKey.ReplaceAllString(err.Error(), "there is no key `$1`")
	message = wrongType.ReplaceAllString(message, "a $1$2 does not belong here")
	return errors.New(strings.TrimSpace(strings.TrimPrefix(strings.TrimPrefix(message, "yaml: "), "unmarshal errors:")))
}

func (r *Recording) encode() ([]byte, error) {
	b := bytes.NewBufferString(heading)
	encoder := yaml.NewEncoder(b)
	encoder.SetIndent(2)
	if err := encoder.Encode(r); err != nil {
		return nil, err
	}
	if err := encoder.Close(); err != nil {
		return nil, err
	}
	if b.Len() > maxSize {
		return nil, fmt.Errorf("the recording would take %s, over the limit of %s; record a run that changes less",
			source.Size(int64(b.Len())), source.Size(maxSize))
	}
	return b.Bytes(), nil
}

// Write saves the recording.
func (r *Recording) Write(path string) error {
	raw, err := r.encode()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return disk.WriteFile(path, raw, 0o666)
}

// SetUpWith replaces the recording's setup command, unless command is empty. Each secret in it becomes a mark.
func (r *Recording) SetUpWith(command string, secrets *secret.Set) {
	r.Setup = cmp.Or(text(secrets.Replace(command, secretMark)), r.Setup)
}

// PrepareUpdate has a replay read the loop as a new run would, and not in the language of the recorded run.
func (r *Recording) PrepareUpdate() { r.updating = true }

// inLanguage returns today's loop as the recording's language reads it.
func (r *Recording) inLanguage(today *spec.Loop) (*spec.Loop, error) {
	if r.updating {
		r.Language = today.Language
	}
	rules, err := language.Stored(r.Language)
	// That follows from the loop's text, which may have changed.
	rules.NumericItems = today.Language.NumericItems
	if err != nil || rules == today.Language {
		return today, err
	}
	bundle := today.Bundle()
	bundle.Language = rules
	return bundle.Load()
}
