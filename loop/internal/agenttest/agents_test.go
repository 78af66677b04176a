//go:build agents

// Package agenttest drives whole loops on the real agent programs. The model is
// a script, so each test judges by the requests that reach it and by the journal.
package agenttest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/acp"
	"github.com/vernier-loops/vernier/executor/claude"
	"github.com/vernier-loops/vernier/executor/codex"
	model "github.com/vernier-loops/vernier/executor/executortest"
	"github.com/vernier-loops/vernier/executor/gemini"
	"github.com/vernier-loops/vernier/executor/opencode"
	"github.com/vernier-loops/vernier/executor/pi"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
	"github.com/vernier-loops/vernier/skills"
)

func TestMain(m *testing.M) { model.Main(m) }

var adapters = map[string]func(executor.Settings) executor.Executor{
	"claude":       func(s executor.Settings) executor.Executor { return claude.New(s) },
	"codex":        func(s executor.Settings) executor.Executor { return codex.New(s) },
	"opencode":     func(s executor.Settings) executor.Executor { return opencode.New(s) },
	"pi":           func(s executor.Settings) executor.Executor { return pi.New(s) },
	"gemini":       func(s executor.Settings) executor.Executor { return gemini.New(s) },
	"opencode-acp": func(s executor.Settings) executor.Executor { return acp.New(s) },
	"gemini-acp":   func(s executor.Settings) executor.Executor { return acp.New(s) },
}

// rig is a project with three skills, and one real program to run its loops.
type rig struct {
	*testing.T
	program, dir, home string
	server             *model.Server
	project            *loop.Project
	records            []journal.Record
	// onRecord, if set, hears each record too.
	onRecord func(journal.Record)
}

func each(t *testing.T, programs string, test func(*rig)) {
	t.Parallel()
	for program := range strings.FieldsSeq(programs) {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			r := &rig{T: t, program: program, dir: t.TempDir(), home: t.TempDir()}
			r.skill(r.dir, "style", "allowed-tools: Bash Write\n")
			r.skill(r.dir, "other", "")
			r.skill(r.home, "ambient", "")
			r.put(r.dir, ".claude/skills/style/notes.txt", "NOTES-OF-style")
			test(r)
		})
	}
}

func (r *rig) put(dir, path, text string) {
	path = filepath.Join(dir, path)
	r.must(os.MkdirAll(filepath.Dir(path), 0o755))
	r.must(os.WriteFile(path, []byte(text), 0o644))
}

func (r *rig) skill(dir, name, more string) {
	r.put(
		dir,
		".claude/skills/"+name+"/SKILL.md",
		fmt.Sprintf("---\nname: %s\ndescription: Use when TRIGGER-OF-%[1]s applies.\n%s---\nBODY-OF-%[1]s\n",
			name, more),
	)
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) run(steps string, script model.Script) *loop.Result {
	r.Helper()
	r.server = model.NewServer(r.T, script)
	l, err := spec.Parse("test.loop.yaml", "steps: ["+steps+"]")
	r.must(err)
	r.project = &loop.Project{
		Dir:    r.dir,
		Trees:  loop.Trees{Dir: r.TempDir()},
		Skills: skills.Sources{Home: r.home},
		Executors: map[string]executor.Executor{
			"agent": adapters[r.program](model.Settings(r.T, r.program, r.server, r.home)),
		},
	}
	result, err := r.project.Run(r.Context(), l, loop.Options{}, loop.Drive{OnRecord: func(record journal.Record) {
		r.records = append(r.records, record)
		if r.onRecord != nil {
			r.onRecord(record)
		}
	}})
	r.must(err)
	return result
}

// expect compares the run's skill events, evidence and decisions with a line of words.
func (r *rig) expect(want string) {
	r.Helper()
	var got, summaries []string
	for _, record := range r.records {
		switch {
		case record.SkillEvent != nil:
			got = append(got, record.SkillEvent.Event+":"+record.SkillEvent.Skill)
		case record.Result != nil:
			for _, load := range record.Result.Skills {
				got = append(got, load.Name+"="+load.Evidence)
			}
		case record.Decision != nil:
			got, summaries = append(got, string(record.Decision.Kind)), append(summaries, record.Decision.Summary)
		}
	}
	if strings.Join(got, " ") != want {
		r.Fatalf("the journal tells %q, want %q\n%s", strings.Join(got, " "), want, strings.Join(summaries, "\n"))
	}
}

func (r *rig) saw(want bool, texts ...string) {
	r.Helper()
	for _, text := range texts {
		if r.server.Saw(text) != want {
			requests := r.server.Requests()
			r.Errorf("%q reached the model: %v, want %v; the tools' results were %q",
				text, !want, want, requests[len(requests)-1].Results)
		}
	}
}

// snapshotIn finds, as a model would, the folder of the skill "style" in what it was sent.
func snapshotIn(req model.Request) string {
	return regexp.MustCompile(`/[^\s"(]*/(skills-snapshot|skills)/style`).FindString(req.Text)
}

func TestBoundSkillArrivesAndGrantsNothing(t *testing.T) {
	for name, writes := range map[string]string{"read-only": "[]", "writing": "[docs]"} {
		t.Run(name, func(t *testing.T) {
			programs := "claude codex"
			if name == "read-only" {
				programs += " opencode pi gemini opencode-acp gemini-acp"
			}
			each(t, programs, func(r *rig) {
				target := filepath.Join(r.dir, "docs/new.md")
				r.must(os.Mkdir(filepath.Dir(target), 0o755))
				r.run(
					"{id: a, prompt: Work., skills: [style], writes: "+writes+"}",
					func(req model.Request) model.Reply {
						replies := []model.Reply{
							model.Read(snapshotIn(req) + "/notes.txt"),
							model.Write(target, "new"),
							{Text: "Done."},
						}
						if r.program == "claude" {
							replies = slices.Insert(replies, 0, model.Invoke("style"))
						}
						return model.Replies(replies...)(req)
					},
				)
				if r.program == "claude" {
					r.expect("style=invoked continue")
				} else {
					r.expect("style=embedded continue")
				}
				r.saw(true, "BODY-OF-style", "NOTES-OF-style")
				r.saw(false, "OF-other", "OF-ambient")
				if _, err := os.Stat(target); (err == nil) != (name == "writing") {
					r.Errorf("after the write: %v", err)
				}
			})
		})
	}
}

func TestIgnoredNativeSkillIsEmbeddedNext(t *testing.T) {
	each(t, "claude", func(r *rig) {
		r.run("{id: a, prompt: Work., skills: [style], attempts: 1}", model.Replies(model.Reply{Text: "Done."}))
		r.expect("style=none retry style=embedded continue")
		if requests := r.server.Requests(); strings.Contains(requests[0].Text, "BODY-OF-style") ||
			!strings.Contains(requests[len(requests)-1].Text, "BODY-OF-style") {
			r.Error("the body should be absent from the first request, and in the last")
		}
	})
}

func TestLargeSkillArrivesWhole(t *testing.T) {
	each(t, "codex", func(r *rig) {
		body := strings.Repeat("A line of a very long skill.\n", 11_000) + "THE-END"
		r.put(r.dir, ".claude/skills/long/SKILL.md", "---\nname: long\ndescription: Long.\n---\n"+body)
		r.run("{id: a, prompt: Work., skills: [long]}", model.Replies(model.Reply{Text: "Done."}))
		if r.expect("long=embedded continue"); !r.server.Saw(body) {
			r.Error("the body did not arrive whole")
		}
	})
}

func TestOfferedSkillIsLoadedOnDemand(t *testing.T) {
	each(t, "claude codex opencode pi", func(r *rig) {
		load, want := model.MCP(skills.ServerName, skills.ToolGet,
			map[string]any{"name": "style"}), "activated:style style=served other=none continue"
		if r.program == "claude" {
			load, want = model.Invoke("style"), "style=invoked other=none continue"
		}
		r.run("{id: a, prompt: Work., offer: [style, other]}", model.Replies(load, model.Reply{Text: "Done."}))
		r.expect(want)
		if first := r.server.Requests()[0].Text; strings.Contains(first, "BODY-OF") ||
			!strings.Contains(first, "TRIGGER-OF-other") {
			r.Error("the first request should list the skills, and hold no body")
		}
		r.saw(true, "BODY-OF-style")
		r.saw(false, "BODY-OF-other", "OF-ambient")
	})
}

func TestGatedToolWorksOnceItsSkillIsActive(t *testing.T) {
	each(t, "claude codex opencode", func(r *rig) {
		r.put(r.dir, ".claude/skills/style/tools.yaml",
			"- {name: shout, description: Shouts., input: {type: object}, run: [tr, a-z, A-Z]}")
		shout := model.MCP(skills.ServerName, "shout", map[string]any{"word": "quiet"})
		load, evidence := model.MCP(skills.ServerName, skills.ToolGet, map[string]any{"name": "style"}), "served"
		if r.program == "claude" {
			load, evidence = model.Invoke("style"), "invoked"
		}
		r.run("{id: a, prompt: Work., offer: [style], tools: [shout]}",
			model.Replies(shout, load, shout, model.Reply{Text: "Done."}))
		r.expect("tool_blocked:style activated:style tool_called:style style=" + evidence + " continue")
		r.saw(true, "skill.required", "QUIET")
	})
}

func TestReviewerReadsThePatchAndAnswersInJSON(t *testing.T) {
	each(t, "claude codex opencode", func(r *rig) {
		// Outside the project, the patch is readable only if the adapter grants it.
		r.must(os.Symlink(r.TempDir(), filepath.Join(r.dir, ".vernier")))
		r.run(`{id: edit, run: "echo PATCHED-LINE > file", writes: [file]},
			{id: a, prompt: "Review ${{ steps.edit.diff }} now.", output: {passed: boolean}, contract: [{assert: steps.a.output.passed}]}`,
			func(req model.Request) model.Reply {
				return model.Replies(
					model.Read(regexp.MustCompile(`/\S+\.patch`).FindString(req.Text)),
					model.Answer(`{"passed": true}`),
				)(
					req,
				)
			})
		r.expect("continue continue")
		r.saw(true, "+PATCHED-LINE")
	})
}

func TestRateLimitIsWaitedOutAndUsageIsCounted(t *testing.T) {
	each(t, "claude codex", func(r *rig) {
		result := r.run("{id: a, prompt: Work., attempts: 1}", func(model.Request) model.Reply {
			// The limit lifts once the journal says that vernier is waiting for it.
			journals, _ := filepath.Glob(filepath.Join(r.dir, ".vernier/runs/*", journal.FileName))
			if raw, _ := os.ReadFile(journals[0]); !strings.Contains(string(raw), `"type":"wait"`) {
				return model.Reply{Status: 429, Text: "slow down"}
			}
			return model.Reply{Text: "Done."}
		})
		if r.expect("retry continue"); result.Spent.Tokens != model.InputTokens+model.OutputTokens {
			r.Errorf("it spent %+v", result.Spent)
		}
	})
}

func TestBadLoginEscalatesAtOnce(t *testing.T) {
	each(t, "claude codex", func(r *rig) {
		result := r.run("{id: a, prompt: Work., allowFailure: true}",
			model.Replies(model.Reply{Status: 401, Text: "bad key"}))
		if r.expect(
			"escalate",
		); result.Decision.Cause != journal.CauseSetup ||
			!strings.Contains(strings.ToLower(result.Decision.Summary), "log") {
			r.Errorf("the decision is %+v", result.Decision)
		}
		if raw, _ := os.ReadFile(result.Journal); strings.Contains(string(raw), model.Key) {
			r.Error("the key reached the journal")
		}
	})
}
