package web

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"regexp"
	"strings"

	"github.com/vernier-loops/vernier/eval"
	"github.com/vernier-loops/vernier/loop"
)

func (s *Server) addEvalRoutes(mux *http.ServeMux) {
	mux.Handle("GET /api/evals", endpoint(s.listEvals))
	mux.Handle("GET /api/evals/{eval}", endpoint(s.showEval))
	mux.Handle("GET /api/improvements", endpoint(s.listImprovements))
}

func (s *Server) listEvals(*http.Request) (any, error) { return eval.List(s.project) }

func (s *Server) listImprovements(*http.Request) (any, error) {
	reports, err := eval.ListImprovements(s.project)
	for _, r := range reports {
		r.Patch, r.Candidates = "", []eval.Candidate{}
	}
	return reports, err
}

// showEval answers for a search too, since a search's trials have its id as that of their eval.
func (s *Server) showEval(r *http.Request) (any, error) {
	project, ref := s.project, r.PathValue("eval")
	report, err := eval.ReadReport(project, ref)
	if errors.Is(err, fs.ErrNotExist) {
		if search, searchErr := eval.ReadImprovement(project, ref); !errors.Is(searchErr, fs.ErrNotExist) {
			if searchErr != nil {
				return nil, searchErr
			}
			return viewImprovement(project, search)
		}
	}
	return report, err
}

// improvementView is a search for a better version of a skill.
type improvementView struct {
	Search *eval.ImprovementReport `json:"search"`
	// Stages are the evals that it has run, in order.
	Stages []*eval.Report `json:"stages"`
	// Patch is the search's, in the form that the page reads. Edits has one for each candidate.
	Patch string     `json:"patch"`
	Edits []editView `json:"edits"`
}

type editView struct {
	Patch     string `json:"patch"`
	WordsTree []node `json:"wordsTree,omitempty"`
}

func viewImprovement(project *loop.Project, r *eval.ImprovementReport) (*improvementView, error) {
	v := &improvementView{Search: r, Patch: inGitForm(r.Patch), Edits: []editView{}}
	for _, c := range r.Candidates {
		v.Edits = append(v.Edits, editView{inGitForm(c.Patch), parseMarkdown(c.Words)})
	}
	var err error
	v.Stages, err = eval.ReadStages(project, r.ID)
	return v, err
}

// inGitForm gives each file of a unified diff the lines with which git begins it.
func inGitForm(patch string) string {
	start := regexp.MustCompile(`(?m)^--- (?:a/(.*?)\t?|/dev/null)\n\+\+\+ (?:b/(.*?)\t?|/dev/null)\n@@`)
	return start.ReplaceAllStringFunc(patch, func(lines string) string {
		names := start.FindStringSubmatch(lines)
		return gitHeader(names[1], names[2]) + lines
	})
}

// gitHeader begins the diff of a file, which has no name on a side that lacks it.
func gitHeader(before, after string) string {
	name, mark := after, ""
	if before == "" {
		mark = "new file mode 100644\n"
	} else if after == "" {
		name, mark = before, "deleted file mode 100644\n"
	}
	name = strings.ReplaceAll(name, "\n", `\n`)
	return "diff --git a/" + name + " b/" + name + "\n" + mark
}

// WriteEval writes an eval's report as one page that needs no server.
func WriteEval(w io.Writer, report *eval.Report) error { return writeReport(w, report.EvalID, report) }

// WriteImprovement does the same for a search.
func WriteImprovement(w io.Writer, project *loop.Project, report *eval.ImprovementReport) error {
	v, err := viewImprovement(project, report)
	if err != nil {
		return err
	}
	return writeReport(w, report.ID, v)
}

func writeReport(w io.Writer, id string, report any) error {
	raw, err := json.Marshal(report)
	if err != nil {
		return err
	}
	home := "evals/" + id
	return writePage(w, id+" · vernier", boot{Home: home, Stored: map[string]json.RawMessage{home: raw}})
}
