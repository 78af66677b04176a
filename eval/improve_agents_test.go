//go:build agents

package eval

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/claude"
	model "github.com/vernier-loops/vernier/executor/executortest"
	"github.com/vernier-loops/vernier/loop"
)

const wordsHistory = `commit() { git add .; git -c user.name=Tester -c user.email=tester@example.com commit -q --allow-empty -m "$1"; }
git init -q; commit Begin
for word in ant bee cat dog eel fox gnu hen; do
  echo $word | tr a-z A-Z > $word.sh
  echo "grep -q $(cat $word.sh) $word.sh || { echo 'it is in small letters'; exit 1; }" > ${word}_test.sh
  commit "Add the word $word"
done
mkdir -p .agents/skills/style`

// The model is a script, so this shows that the parts work together, and no gain. As an agent it writes capitals
// only if a skill has told it to. As the author it adds that only if it has been shown a transcript and a check.
func TestFromAHistoryToAnAppliedPatchOnClaude(t *testing.T) {
	const rule = "Write the word in capitals."
	done := model.Reply{Text: "Done."}
	server := model.NewServer(t, func(r model.Request) model.Reply {
		if strings.Contains(r.Text, "Improve the skill") {
			for _, needed := range []string{"[call] Write", "it is in small letters", "Improving a skill from its failures"} {
				if len(r.Results) > 0 && !strings.Contains(r.Text, needed) {
					t.Errorf("the author was not shown %q", needed)
					return done
				}
			}
			edit := model.Write("SKILL.md", plainSkill+rule+"\n")
			return model.Replies(model.Invoke("improving-skills"), model.Read("SKILL.md"), edit, done)(r)
		}
		// The last match is the task. Earlier ones are commits that the program lists.
		words := regexp.MustCompile(`(?m)^Add the word (\w+)`).FindAllStringSubmatch(r.Text, -1)
		word := words[len(words)-1][1]
		content := word
		if strings.Contains(r.Text, rule) {
			content = strings.ToUpper(word)
		}
		return model.Replies(model.Invoke("style"), model.Write(word+".sh", content), done)(r)
	})
	agent := claude.New(model.Settings(t, "claude", server, t.TempDir()))
	p := &improvable{Project: &loop.Project{
		Dir: t.TempDir(), Home: t.TempDir(), Executors: map[string]executor.Executor{"agent": agent},
	}}
	history := exec.Command("sh", "-ec", wordsHistory)
	history.Dir = p.Dir
	if out, err := history.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	check(t, os.WriteFile(p.skillFile(), []byte(plainSkill), 0o644))

	cases, err := PlanCases(p.Project, CasesOptions{Test: "sh $VERNIER_TESTS", File: filepath.Join(p.Dir, "style.eval.yaml")})
	check(t, err)
	_, err = cases.Run(t.Context())
	check(t, err)
	r := p.improve(t, Options{Trials: 15, Bindings: map[string]string{"author": "agent"}, Limits: Limits{Concurrency: 2}})

	applied, err := os.ReadFile(p.skillFile())
	check(t, err)
	if r.Verdict != Better || !r.Applied || string(applied) != plainSkill+rule+"\n" || r.Test.Winner.Mean.CostUSD == 0 {
		t.Errorf("%+v\n%s", r, applied)
	}
}
