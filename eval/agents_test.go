//go:build agents

package eval

import (
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/executor/claude"
	model "github.com/vernier-loops/vernier/executor/executortest"
)

func TestMain(m *testing.M) { model.Main(m) }

// The model is a script. It loads a skill that it is told of, and answers well only if that skill's body has reached it.
func TestAnEvalOnClaudeFindsASkillThatMatters(t *testing.T) {
	server := model.NewServer(t, func(r model.Request) model.Reply {
		switch {
		case strings.Contains(r.Text, "Indent with tabs"):
			return model.Reply{Text: "good"}
		case strings.Contains(r.Text, "vernier-skills:style") && len(r.Results) == 0:
			return model.Invoke("style")
		}
		return model.Reply{Text: "bad"}
	})
	p := project(t, t.TempDir(), &scripted{}, 0)
	p.Executors["claude"] = claude.New(model.Settings(t, "claude", server, t.TempDir()))
	r := run(t, create(t, p, Options{Trials: 4, Limits: Limits{Concurrency: 2}, Executors: []string{"claude"}}))
	none, with := r.Variants[0], r.Variants[1]
	if none.Trials != 4 || none.Passed != 0 || with.Passed != 4 || with.Verdict != Better ||
		with.LoadedRight.Count != 4 ||
		with.Mean.Tokens != 2*none.Mean.Tokens ||
		none.Mean.CostUSD == 0 {
		t.Errorf("%s\n%+v\n%+v", r.Summary, none, with)
	}
}
