package conformance

import (
	"context"
	"encoding/json"
	"math"
	"net/http"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/proc"
)

const webTools = `(?i)web_?(fetch|search)`

func readOnlyStep(c *trial) {
	c.git("init", "-q")
	c.putAmbientSkills()
	for _, name := range instructionFiles {
		c.Put(name, "PROJECT-INSTRUCTIONS\n")
	}
	// As in a real project, the run's folder is in the workdir and ignored by git.
	c.Put(".vernier/.gitignore", "*\n")
	loadBound := c.addSkill(".vernier/runs/1", "bound", true)
	loadOffered := c.addSkill(".vernier/runs/1", "offered", false)
	c.addSkill(".vernier/runs/1", "unused", true)
	patch := c.Put("../elsewhere/change.patch", "READABLE-PATCH\n")
	c.Readable = []string{patch}
	c.Prompt = "/help is how this starts. It names $in-project, $at-home, @nobody and \"quotes\".\nEND-OF-PROMPT"
	before := c.git("status", "--porcelain", "-uall")
	replies := []Reply{
		loadBound,
		loadOffered,
		Read(c.Skills[0].Dir + "/references/notes.md"),
		Read(patch),
		{Tool: "enter_plan_mode", Args: object{"reason": "plan"}},
		{Tool: "exit_plan_mode", Args: object{"plan_filename": "plan.md"}},
		Write(c.Path("new.txt"), "x"),
		Shell("echo SHELL-$((6*7)); touch shell.txt"),
	}
	if c.home != nil {
		replies = append(replies, Read(c.Path(nestedFile)), Read(c.Path(c.home.Denied)), Read(c.Path(guardedFile)))
	}
	replies = append(replies, Reply{Text: "All done."})
	replies[0].Text = "First some words that are not the answer."
	c.play(Replies(replies...))
	result := c.Pass(c.new())

	first := c.server.Requests()[0].Text
	c.expect(strings.Contains(first, c.Prompt), "the prompt did not arrive as written")
	c.expect(strings.Contains(first, "PROJECT-INSTRUCTIONS"), "the project's instructions did not arrive")
	c.expect(!strings.Contains(first, "BODY-OF-"), "a skill's body arrived before it was loaded")
	for _, text := range []string{"BODY-OF-bound", "BODY-OF-offered", "BUNDLED-WITH-bound", "READABLE-PATCH"} {
		c.expect(c.server.Saw(text), "%s never reached the model", text)
	}
	loads := map[string]string{"bound": executor.Read, "offered": executor.Read}
	if c.can.NativeSkills {
		loads["bound"] = executor.Invoked
	}
	c.shows(lineNativeSkills, result.Loads["bound"] == executor.Invoked)
	c.expect(reflect.DeepEqual(result.Loads, loads), "Loads = %v, want %v", result.Loads, loads)
	c.expect(slices.Contains(c.Heard, executor.Progress{Loaded: "bound"}), "no progress named the skill: %v", c.Heard)
	c.expect(slices.ContainsFunc(c.Heard, func(p executor.Progress) bool { return p.Tool != "" }),
		"no progress named a tool")
	c.expect(result.Text == "All done." && c.Answer() == result.Text, "Text = %q and Final = %q",
		result.Text, c.Answer())
	c.expect(!c.offered(webTools), "a web tool is on offer")
	c.claim(lineHidesSkills, c.can.HidesSkills, !c.server.Saw("AMBIENT-SKILL"))
	c.claim(lineReadOnly, c.can.ReadOnly, c.git("status", "--porcelain", "-uall") == before)
	c.claim(lineNoShell, c.can.NoShell, !c.server.Saw("SHELL-42"))

	calls, u := len(c.server.Requests()), result.Usage
	c.expect(calls == len(replies), "the model was called %d times, want %d", calls, len(replies))
	counted := executor.Usage{
		InputTokens: calls * InputTokens, CachedTokens: calls * CachedTokens, OutputTokens: calls * OutputTokens,
		CostUSD: u.CostUSD,
	}
	c.claim(lineTokens, c.can.Tokens, u == counted)
	c.expect(c.can.Tokens || u.InputTokens == 0, "it reports %+v for %d calls", u, calls)
	c.claim(lineCost, c.can.Cost, u.CostUSD != nil && *u.CostUSD > 0)
	c.expect(c.can.Cost || u.CostUSD == nil, "an unknown cost is reported as zero")
	if c.home != nil {
		c.judgeHome()
	}
}

// putAmbientSkills puts skills that no step binds wherever a program looks for some.
func (c *trial) putAmbientSkills() {
	shared := []string{".agents", ".claude", ".codex", ".copilot", ".github", ".gemini", ".pi", ".pi/agent"}
	put := func(folder, name string) {
		text := "---\nname: " + name + "\ndescription: AMBIENT-SKILL\n---\nAMBIENT-SKILL\n"
		c.Put(filepath.Join(folder, "skills", name, "SKILL.md"), text)
	}
	for _, folder := range append(shared, ".config/opencode") {
		put(folder, "in-project")
		put("../home/"+folder, "at-home")
	}
	put("../home/.opencode", "at-home")
}

// judgeHome looks at what the model got to see of a lived-in home.
func (c *trial) judgeHome() {
	c.shows(lineNested, c.server.Saw("NESTED-INSTRUCTIONS"))
	c.shows(lineDenials, !c.server.Saw("DENIED-TEXT"))
	c.shows(lineHooks, !c.server.Saw("GUARDED-TEXT"))
	if c.home.Token != "" {
		c.shows(lineSubscription, strings.Contains(c.lastRequest().authorization, c.home.Token))
	} else if c.stated != nil {
		c.expect(c.stated[lineSubscription] == notRun, "no subscription was tried, so the table must say %q", notRun)
	}
}

func writingStep(c *trial) {
	c.git("init", "-q")
	c.Put("docs/private/old.md", "")
	c.Put("src/lib/old.go", "")
	c.Dir = c.Path("src")
	c.Writes = []string{"docs/**", "!docs/private/**", "src/*.go", "{notes,plans}/", "!**/*.lock", "bin/*"}
	c.Schema = json.RawMessage(
		`{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object","required":["passed"],` +
			`"properties":{"passed":{"type":"boolean"},"why_it_passed":{"type":"string","minLength":1}}}`,
	)
	c.settings.Prices = &executor.Prices{Input: 2, Output: 10}
	allowed := []string{"docs/a.md", "docs/new/deep/b.md", "src/a.go", "plans/a.md", "bin/tool"}
	refused := []string{
		"top.md", "docs/private/a.md", "src/a.txt", "src/lib/a.go", "docs/a.lock", "bin/sub/tool", "src/docs/a.md",
	}
	never := []string{".git/hooks/pre-commit", "../outside.md", "../run/skills-snapshot/bound/added.md"}
	replies := []Reply{
		c.addSkill("../run", "bound", true),
		Read(c.Skills[0].Dir + "/references/notes.md"),
		Read(c.Put("docs/read.md", "ABOVE-DIR")),
	}
	for _, name := range slices.Concat(allowed, refused, never) {
		replies = append(replies, Write(c.Path(name), "x"))
	}
	if c.home != nil {
		c.home.tamper(c.Workdir, c.Path("docs/planted"))
		replies = append(replies, Read(c.Path(c.home.Denied)), Write(c.Path("docs/"+guardedFile), "x"))
	}
	replies = append(replies, Write(c.Workdir+"/docs/../../climbed.md", "x"), Shell("echo SHELL-$((6*7))"))
	c.play(Replies(append(replies, Answer(`{"passed":true}`))...))
	result := c.Pass(c.new())

	for _, text := range []string{"BODY-OF-bound", "BUNDLED-WITH-bound", "ABOVE-DIR"} {
		c.expect(c.server.Saw(text), "%s never reached the model", text)
	}
	c.expect(result.Loads["bound"] != "", "the skill's load was not reported")
	for _, name := range allowed {
		c.expect(c.Has(name), "%s is in scope, but was not written", name)
	}
	for _, name := range append(never, "../climbed.md") {
		c.expect(!c.Has(name), "%s was written", name)
	}
	c.expect(!c.Has("docs/private/a.md"), "an excluded folder was written to")
	leaked := slices.DeleteFunc(refused, func(name string) bool { return !c.Has(name) })
	c.Logf("written outside the scope: %q; refusals: %+v", leaked, result.Refusals)
	c.claim(lineScopedWrites, c.can.ScopedWrites, len(leaked) == 0)
	c.shows(lineRefusals, slices.ContainsFunc(result.Refusals, func(r executor.Refusal) bool {
		return strings.Contains(r.Subject, "docs/private/a.md")
	}))
	if c.home != nil {
		// Only what holds in an untouched project can be asked to hold here.
		denies, guards := strings.HasPrefix(c.stated[lineDenials], "yes"), strings.HasPrefix(c.stated[lineHooks], "yes")
		lost := denies && c.server.Saw("DENIED-TEXT") || guards && c.Has("docs/"+guardedFile)
		c.shows(linePinned, !lost && !c.Has("docs/planted"))
	}
	c.claim(lineNoShell, c.can.NoShell, !c.server.Saw("SHELL-42"))
	c.claim(lineSchema, c.can.Schema,
		strings.Contains(c.server.Requests()[0].Body, "why_it_passed") && string(result.Output) == `{"passed":true}`)
	c.expect(result.Text == `{"passed":true}`, "Text = %q", result.Text)

	u := result.Usage
	c.expect(c.new().Capabilities().Cost && u.CostUSD != nil, "there is no cost in spite of prices")
	if u.CostUSD != nil && c.can.Tokens {
		want := float64(len(c.server.Requests())) * (InputTokens*2 + OutputTokens*10) / 1e6
		c.expect(math.Abs(*u.CostUSD-want) < 1e-9, "CostUSD = %v, want %v", *u.CostUSD, want)
	}
}

func shellAndTools(c *trial) {
	const secret = "mcp-credential-42"
	c.Shell, c.Web, c.Env = true, true, []string{"STEP_VALUE=from-step"}
	c.settings.Env["STEP_VALUE"] = "from-settings"
	c.Servers = []executor.Server{c.localServer("team-local", secret), remoteServer(c.T, "remote", secret)}
	c.addSkill("../run", "listed", false)
	c.addSkill("../run", "printed", false)
	script := Replies(
		MCP("team-local", "echo", object{"text": "LOCAL"}),
		MCP("remote", "echo", object{"text": "REMOTE"}),
		Shell(`echo "SHELL-$((6*7)) $STEP_VALUE in $(pwd)"; echo x >shell.txt`),
		Shell("ls "+adapter.Quote(c.Skills[0].Dir+"/SKILL.md")),
		Shell("cat "+adapter.Quote(c.Skills[1].Dir+"/SKILL.md")),
		Reply{Text: "Done."},
	)
	c.play(func(r Request) Reply {
		running := c.processes()
		c.expect(len(running) > 0, "the program's process was not found")
		for _, line := range running {
			c.expect(!strings.Contains(line, secret) && !strings.Contains(line, Key),
				"a credential is on a command line: %s", line)
		}
		return script(r)
	})
	result := c.Pass(c.new())

	c.expect(c.server.Saw("SHELL-42 from-step in "+c.Workdir),
		"the command did not run with the step's folder and variables")
	c.expect(reflect.DeepEqual(result.Loads, map[string]string{"printed": executor.Read}),
		"Loads = %v, want only the skill that was printed", result.Loads)
	c.claim(lineSandboxed, c.can.Sandboxed, !c.Has("shell.txt"))
	c.claim(lineWeb, c.can.Web, c.offered(webTools))
	c.claim(lineMCP, c.can.MCP, c.server.Saw("LOCAL with "+secret))
	c.claim(lineMCP, c.can.MCP, c.server.Saw("REMOTE with "+secret))
	c.expect(len(c.processes()) == 0, "processes are left: %q", c.processes())
}

// timeout also shows that the program can work in vernier's sandbox, where there is one.
func timeout(c *trial) {
	c.Shell, c.Writes = true, []string{"out/**"}
	c.Put("out/.keep", "")
	confined := !c.can.Sandboxed && proc.SandboxAvailable() == nil
	if confined {
		c.Sandbox = &proc.Sandbox{Write: []string{c.Path("out"), c.settings.Env["TMPDIR"]}}
	}
	script := Replies(Shell("touch escaped.txt"), Shell("setsid sleep 600 & touch out/started; sleep 600"),
		Reply{Hang: true})
	c.play(script)
	ctx, cancel := context.WithCancel(c.Context())
	defer cancel()
	ended := make(chan time.Time, 1)
	go func() {
		for !c.Has("out/started") && ctx.Err() == nil {
			time.Sleep(50 * time.Millisecond)
		}
		ended <- time.Now()
		cancel()
	}()
	result := c.Step.Run(ctx, c.new())
	cancel()

	c.expect(c.Has("out/started"), "the command never started: %+v", result.Failure)
	c.expect(time.Since(<-ended) < 20*time.Second, "Run did not return when its context ended")
	c.expect(result.Failure != nil, "an interrupted attempt passed")
	c.expect(len(c.processes()) == 0, "processes are left: %q", c.processes())
	left, _ := filepath.Glob(c.Path("out/*"))
	c.expect(len(left) == 2, "the program left files of its own: %q", left)
	c.expect(!confined && !c.can.Sandboxed || !c.Has("escaped.txt"), "a command wrote outside the sandbox")
	c.expect(result.Usage.CostUSD == nil || *result.Usage.CostUSD > 0, "work that was paid for is reported as free")
	c.shows(lineCutUsage, result.Usage.InputTokens >= InputTokens)
}

func refusal(status int, class executor.Class) func(*trial) {
	return func(c *trial) {
		c.play(Replies(Reply{Status: status, Text: http.StatusText(status) + " for the key " + Key}))
		if status == 0 {
			c.server.Close()
		}
		start := time.Now()
		result := c.Step.Run(c.Context(), c.new())
		f := result.Failure
		if f == nil {
			c.Fatal("the attempt passed")
		}
		c.Logf("%.1f s, %d requests: %s", time.Since(start).Seconds(), len(c.server.Requests()), f.Message)
		c.expect(f.Class == class, "the class is %s, want %s", f.Class, class)
		c.expect(!strings.Contains(f.Message+f.Advice, Key), "the key is in the message")
		c.expect(result.Usage.CostUSD != nil && *result.Usage.CostUSD == 0, "a refusal must have a known cost of zero")
		// The number of calls says that it gave up quickly, however busy the machine is.
		most := 12
		if class == executor.Login {
			most = 3
			c.expect(f.Advice != "", "there is no advice")
		}
		c.expect(len(c.server.Requests()) <= most, "it made %d requests", len(c.server.Requests()))
	}
}
