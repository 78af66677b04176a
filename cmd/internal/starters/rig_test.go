//go:build agents

package starters_test

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	model "github.com/vernier-loops/vernier/executor/executortest"
)

func TestMain(m *testing.M) { model.Main(m) }

// buildVernier returns the folder that holds the program. It goes with the scratch home of the tests.
var buildVernier = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(os.Getenv("HOME"), "bin")
	build := exec.Command(filepath.Join(os.Getenv("VERNIER_TEST_GOROOT"), "bin", "go"),
		"build", "-buildvcs=false", "-o", dir+"/", "../../vernier")
	build.Env = os.Environ()
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOFLAGS", "CGO_ENABLED"} {
		build.Env = append(build.Env, name+"="+os.Getenv("VERNIER_TEST_"+name))
	}
	if out, err := build.CombinedOutput(); err != nil {
		return "", errors.Join(err, errors.New(string(out)))
	}
	return dir, nil
})

// rig is a user's npm project with a remote, and one real agent whose model is a script.
type rig struct {
	*testing.T
	project, home string
	env           []string
	server        *model.Server
}

func onEachAgent(t *testing.T, script model.Script, test func(*rig)) {
	t.Parallel()
	for _, program := range []string{"claude", "codex"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			test(newRig(t, program, script))
		})
	}
}

func newRig(t *testing.T, program string, script model.Script) *rig {
	dir := t.TempDir()
	r := &rig{T: t, project: filepath.Join(dir, "project"), home: filepath.Join(dir, "home")}
	r.server = model.NewServer(t, script)
	files, err := txtar.ParseFile("testdata/project.txtar")
	r.must(err)
	r.must(txtar.Write(files, dir))
	bin, err := buildVernier()
	r.must(err)

	s := model.Settings(t, program, r.server, r.home)
	entry := map[string]any{"command": s.Command, "env": s.Env}
	if s.Model != "" {
		entry["model"] = s.Model
	}
	config, err := json.Marshal(map[string]any{"executors": map[string]any{program: entry}})
	r.must(err)
	r.must(txtar.Write(&txtar.Archive{Files: []txtar.File{
		{Name: ".config/vernier/config.json", Data: config},
		{Name: ".gitconfig", Data: []byte("[user]\nname = Ada\nemail = ada@example.com\n")},
		{Name: ".npmrc", Data: []byte("offline=true\naudit=false\nfund=false\nupdate-notifier=false\n")},
	}}, r.home))
	path := strings.Join([]string{bin, filepath.Join(dir, "tools"), s.Env["PATH"]}, ":")
	r.env = []string{"HOME=" + r.home, "PATH=" + path, "GIT_CONFIG_NOSYSTEM=1", "USER=ada"}
	r.ok(". ../tools/prepare.sh")
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// sh types a command in the project, and returns all that it printed.
func (r *rig) sh(command string) (string, error) {
	sh := exec.CommandContext(r.Context(), "sh", "-ec", command)
	sh.Dir, sh.Env = r.project, r.env
	out, err := sh.CombinedOutput()
	r.Logf("$ %s\n%s", command, out)
	return strings.TrimSpace(string(out)), err
}

func (r *rig) ok(command string) string {
	r.Helper()
	out, err := r.sh(command)
	r.must(err)
	return out
}

func (r *rig) prints(command, want string) {
	r.Helper()
	if got := r.ok(command); got != want {
		r.Errorf("%s printed:\n%s\nwant:\n%s", command, got, want)
	}
}

// follow types the commands under a heading of the guide, and holds them to what it shows. "…" stands for any text.
func (r *rig) follow(heading string) {
	r.Helper()
	page, err := os.ReadFile("../../../docs/issue-to-pr.md")
	r.must(err)
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n\n## ")
	blocks := regexp.MustCompile("(?s)```console(\n.*?)\n```").FindAllStringSubmatch(section, -1)
	if len(blocks) == 0 {
		r.Fatalf("the guide has no commands under %q", heading)
	}
	for _, block := range blocks {
		for _, exchange := range strings.Split(block[1], "\n$ ")[1:] {
			command, shown, _ := strings.Cut(exchange, "\n")
			out, _ := r.sh(command) // A run that parks exits with 1.
			pattern := strings.NewReplacer("…", ".*", "\n", "$(?s:.*)^ *").Replace(regexp.QuoteMeta(shown))
			if shown == "" || !regexp.MustCompile("(?m)^ *"+pattern+"$").MatchString(out) {
				r.Fatalf("for %s the guide shows:\n%s", command, shown)
			}
		}
	}
}

// turn is one request to the scripted model.
type turn struct{ model.Request }

func (t turn) has(text string) bool { return strings.Contains(t.Text, text) }

// find returns what the group of a pattern matches in the request.
func (t turn) find(pattern string) string {
	return append(regexp.MustCompile(pattern).FindStringSubmatch(t.Text), "", "")[1]
}

func (t turn) got(text string) bool {
	return slices.ContainsFunc(t.Results, func(result string) bool { return strings.Contains(result, text) })
}

// needs reports whether a skill is yet to be loaded. Only Claude Code's model has to do that.
func (t turn) needs(skill string) bool { return t.Program == "claude" && !t.got(skill) }

// answer is model.Answer for a conversation that may have been answered before.
func (t turn) answer(document string) model.Reply {
	var body struct{ Messages []json.RawMessage }
	_ = json.Unmarshal([]byte(t.Body), &body) // Only Claude Code's has messages.
	if len(body.Messages) == 0 || strings.Contains(string(body.Messages[len(body.Messages)-1]), "Structured output") {
		return model.Reply{Text: document}
	}
	return model.Reply{Tool: "StructuredOutput", Args: json.RawMessage(document)}
}

// review reads the patch, and passes it if it has the wanted text.
func (t turn) review(wanted string) model.Reply {
	switch {
	case t.needs("patch-review"):
		return model.Invoke("patch-review")
	case !t.got("diff --git") && len(t.Results) < 3:
		return model.Read(t.find(`Review the patch in (\S+)`))
	case t.got(wanted):
		return t.answer(`{"feedback": "Good.", "passed": true}`)
	}
	return t.answer(`{"feedback": "SENT-BACK", "passed": false}`)
}

// edit is a command that the model runs once its conversation has some text in it.
type edit struct{ after, command string }

// implement makes each edit that is due, and then answers.
func (t turn) implement(answer string, edits ...edit) model.Reply {
	if t.needs("focused-change") {
		return model.Invoke("focused-change")
	}
	for i, e := range edits {
		if mark := "EDIT-" + string(rune('A'+i)); t.has(e.after) && !t.got(mark) {
			return model.Shell(e.command + "; echo " + mark)
		}
	}
	return t.answer(answer)
}
