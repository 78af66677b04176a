package eval

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/vernier-loops/vernier/eval/internal/edit"
	"github.com/vernier-loops/vernier/eval/internal/search"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/loop"
)

// The files in a search's folder, beside its report.
const (
	stateFile = "search.json"
	patchFile = "skill.patch"
)

// prunedFolder lies beside the searches. It has the state of each pruned one that had begun its test.
const prunedFolder = "pruned"

// improvementState is all of a search but the bytes in its folder.
type improvementState struct {
	Format int `json:"format"`
	// Suite has the search's id and limits, and each case once.
	Suite design `json:"suite"`
	Skill string `json:"skill"`
	// Place is where the user's skill is. Inside the project it is relative, so that a project can move.
	Place edit.Place `json:"place,omitzero"`
	// NotOwn is the origin of a skill that is not the user's to edit.
	NotOwn string `json:"notOwn,omitempty"`
	// Key is the same for searches with the same skill, cases and options. CaseKeys are by a case's name.
	Key      string            `json:"key"`
	CaseKeys map[string]string `json:"caseKeys"`
	// JudgedBefore counts the earlier tests of this skill that used some of the test cases.
	JudgedBefore int `json:"judgedBefore,omitempty"`

	Search *search.Search `json:"search"`
	// Edits has what the author made of each candidate.
	Edits []authored `json:"edits"`
	// Stages counts the finished tasks. Each is an eval, in a folder of that number.
	Stages int `json:"stages"`
	// TimeMs is how long stages have run. It lacks one that a kill has cut short.
	TimeMs int64 `json:"timeMs,omitempty"`

	// Apply says that a better version is to be written over the skill.
	Apply   bool `json:"apply,omitempty"`
	Applied bool `json:"applied,omitempty"`
	// Ended says that the search has its verdict, and that nothing is half applied.
	Ended bool `json:"ended,omitempty"`
}

// authored is the result of one of the author's turns.
type authored struct {
	RunID string `json:"runId"`
	// Words is the author's answer.
	Words string `json:"words,omitempty"`
	// Patch is from the candidate's parent.
	Patch string `json:"patch,omitempty"`
	// Changed and WholePatch are from today's skill. A refused edit has neither.
	Changed    []string `json:"changed,omitempty"`
	WholePatch string   `json:"wholePatch,omitempty"`
}

func (s *improvementState) time() time.Duration { return time.Duration(s.TimeMs) * time.Millisecond }

func (s *improvementState) testKeys() (keys []string) {
	for _, name := range s.Search.Plan.Test.Cases {
		keys = append(keys, s.CaseKeys[name])
	}
	return keys
}

func (s *improvementState) hasBegunTest() bool {
	return s.Search.Tested != nil || s.Search.Due != nil && s.Search.Due.Kind == search.Test
}

// improvementFolder returns a search's folder, or with no id the one that holds them all.
func improvementFolder(project *loop.Project, id string) string {
	return filepath.Join(runfolder.Root(project.Root()).Improvements(), id)
}

// suite is an eval that never runs. It holds the loop and the starting point of every case.
func (m *Improvement) suite() *Eval {
	return &Eval{design: m.state.Suite, dir: filepath.Join(m.dir, "suite")}
}

// authorDir holds the author's pinned loop.
func (m *Improvement) authorDir() string { return filepath.Join(m.dir, "author") }

func (m *Improvement) stageDir(n int) string { return filepath.Join(m.dir, "stages", strconv.Itoa(n)) }

// versionDir holds today's skill, or a candidate.
func (m *Improvement) versionDir(n int) string {
	return filepath.Join(m.dir, "versions", strconv.Itoa(n), m.state.Skill)
}

// save stores the state, and then what other readers want.
func (m *Improvement) save(r *ImprovementReport) error {
	if err := writeJSON(filepath.Join(m.dir, stateFile), m.state); err != nil {
		return err
	}
	if r.Patch != "" {
		if err := disk.WriteFile(r.PatchFile, []byte(r.Patch), 0o600); err != nil {
			return err
		}
	}
	return writeJSON(filepath.Join(m.dir, reportFile), r)
}

func readState(dir string) (s improvementState, err error) {
	path := filepath.Join(dir, stateFile)
	if err := readJSON(path, searchFormat, &s); err != nil {
		return s, err
	}
	if s.Search == nil || len(s.Search.Versions) != len(s.Edits)+1 {
		return s, fmt.Errorf("%s is damaged: its candidates are missing", path)
	}
	return s, nil
}

// storedSearches returns the states of a project's searches that can be read, the pruned ones too, oldest first.
func storedSearches(project *loop.Project) (all []improvementState) {
	// Where the folder cannot be read, Start says so.
	ids, _ := idsIn(improvementFolder(project, ""))
	pruned, _ := os.ReadDir(improvementFolder(project, prunedFolder))
	for _, entry := range pruned {
		if !slices.Contains(ids, entry.Name()) {
			ids = append(ids, filepath.Join(prunedFolder, entry.Name()))
		}
	}
	for _, id := range ids {
		if s, err := readState(improvementFolder(project, id)); err == nil {
			all = append(all, s)
		}
	}
	slices.SortFunc(all, func(a, b improvementState) int { return a.Suite.StartedAt.Compare(b.Suite.StartedAt) })
	return all
}

// ListImprovements returns the reports of a project's searches, newest first.
// It leaves out one that cannot be read; ReadImprovement says why.
func ListImprovements(project *loop.Project) ([]*ImprovementReport, error) {
	startedAt := func(r *ImprovementReport) time.Time { return r.StartedAt }
	return newestFirst(improvementFolder(project, ""), readImprovement, startedAt)
}

// ReadImprovement returns a search's report, given its id, a unique prefix or suffix
// of that, or "last". If there is no such search, the error is an fs.ErrNotExist.
func ReadImprovement(project *loop.Project, ref string) (*ImprovementReport, error) {
	dir, err := findImprovement(project, ref)
	if err != nil {
		return nil, err
	}
	return readImprovement(dir)
}

// ReadStages returns the reports of the evals that a search has run or begun, in order. Ref is as for ReadImprovement.
func ReadStages(project *loop.Project, ref string) ([]*Report, error) {
	dir, err := findImprovement(project, ref)
	if err != nil {
		return nil, err
	}
	m, stages := &Improvement{dir: dir}, []*Report{}
	for {
		stage, err := readReport(m.stageDir(len(stages)))
		if errors.Is(err, fs.ErrNotExist) {
			return stages, nil
		} else if err != nil {
			return nil, err
		}
		stages = append(stages, stage)
	}
}

func readImprovement(dir string) (*ImprovementReport, error) {
	r := &ImprovementReport{}
	if err := readReportFile(dir, r, &r.Status, &r.Summary); err != nil {
		return nil, err
	}
	r.placePatch(dir)
	return r, nil
}

func findImprovement(project *loop.Project, ref string) (dir string, err error) {
	if ref == "last" {
		reports, err := ListImprovements(project)
		if err != nil {
			return "", err
		}
		if len(reports) == 0 {
			return "", notFound("there are no searches yet; `vernier improve SKILL` starts one")
		}
		ref = reports[0].ID
	}
	return pick(improvementFolder(project, ""), ref, "improvement", "vernier improve --list")
}
