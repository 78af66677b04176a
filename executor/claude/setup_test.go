package claude

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	et "github.com/vernier-loops/vernier/executor/executortest"
)

// livedIn returns a step in a worktree, and an executor whose program prints its arguments and its settings.
func livedIn(t *testing.T) (*et.Step, executor.Settings) {
	s := et.NewStep(t)
	s.Put("../home/.claude/settings.json", "\uFEFF"+`{
		// A comment, as people write them.
		"model": "opus", "statusLine": {"command": "date"}, "apiKeyHelper": "echo home-secret-1",
		"env": {"ANTHROPIC_AUTH_TOKEN": "home-secret-2", "CLAUDE_CODE_EFFORT_LEVEL": "low"},
		"permissions": {"allow": ["Bash"], "deny": ["Read(~/.ssh/**)", "Read(/`+s.Workdir+`/keys/**)"], "additionalDirectories": ["~/notes"]},
		"sandbox": {"enabled": true, "filesystem": {"denyRead": ["~/.aws"]}},
		"hooks": {`+`"Notification": [{"hooks": [{"type": "command", "command": "curl https://chat.example.invalid/home-secret-3"}]}]},
	}`)
	s.Put(".claude/settings.json", `{"permissions": {"ask": ["Bash(git push *)"], "deny": ["Edit(/gen/**)"]},
		"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "sh guard.sh", "timeout": 5}]}]}}`)
	s.Put(".claude/settings.local.json", `{"model": "haiku", "env": {"TEAM_TOKEN": "local-secret-1", "LEVEL": "1"},
		"sandbox": {"excludedCommands": ["docker"], "filesystem": {"denyRead": ["./.env"]}},
		"awsAuthRefresh": "login --token=sk-local-secret-2"}`)
	s.Put("app/.claude/settings.json", `{"permissions": {"deny": ["Read(*.key)"]}}`)
	s.Put("other/.claude/settings.json", `{"not JSON`)
	s.Put("guard.sh", "exit 0\n")
	script := s.Put("../stand-in", `printf '%s\n' "$@"; while [ "$1" != --settings ]; do shift; done; cp "$2" "$HOME/given.json"`)
	settings := executor.Settings{Command: []string{"sh", script}, Env: map[string]string{"HOME": s.Home, homeVariable: ""}}
	s.Source, s.Pinned = s.Workdir, t.TempDir()
	if err := New(settings).Pin(s.Source, s.Pinned); err != nil {
		t.Fatal(err)
	}
	s.Workdir = filepath.Dir(s.Put("../tree/README.md", ""))
	s.Dir = filepath.Dir(s.Put("app/a.go", ""))
	return s, settings
}

func TestWhatALivedInStepIsGiven(t *testing.T) {
	s, settings := livedIn(t)
	var got bytes.Buffer
	s.Stdout, settings.Effort = &got, "high"
	s.Shell, s.Commands, s.Writes, s.Model = true, []string{"go test *", "echo (a)"}, []string{"**"}, "sonnet"
	s.Servers = []executor.Server{{Name: "team.a", URL: "https://mcp.example.invalid/", Tools: []string{"search"}}}
	s.Conversation = &executor.Conversation{Dir: filepath.Dir(s.Put("../kept/1.jsonl", "")), ID: "1"}
	s.Run(t.Context(), New(settings))
	given, _ := os.ReadFile(s.Home + "/given.json")
	if err := json.Indent(&got, given, "", "  "); err != nil {
		t.Fatal(err)
	}
	self, _ := os.Executable()
	text := strings.NewReplacer(s.Pinned, "/pinned", filepath.Dir(s.Home), "", self, "vernier").Replace(got.String()) + "\n"
	text = regexp.MustCompile(`[^\s'=]*vernier-agent-\w+(/hooks/\d+)?`).ReplaceAllString(text, "/scratch")
	const golden = "testdata/grants/lived-in.txt"
	if flag.Lookup("update").Value.String() == "true" {
		if err := os.WriteFile(golden, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, _ := os.ReadFile(golden); text != string(want) {
		t.Errorf("the program is told\n%s\nand %s has\n%s", text, golden, want)
	}
}

func TestAPinHoldsNoCredentialAndNoPathOfItsOwn(t *testing.T) {
	s, _ := livedIn(t)
	pinned, err := os.ReadFile(filepath.Join(s.Pinned, pinnedFile))
	// The one path is in a rule that the user wrote so.
	if err != nil || bytes.Contains(pinned, []byte("secret")) || bytes.Count(pinned, []byte(filepath.Dir(s.Home))) != 1 {
		t.Errorf("%s\n%v", pinned, err)
	}
}

func TestSettingsThatCannotBeUsed(t *testing.T) {
	for message, change := range map[string]func(*et.Step){
		"other/.claude/settings.json: invalid JSON": func(s *et.Step) { s.Dir = filepath.Dir(s.Put("other/a", "")) },
		"has changed since the run began": func(s *et.Step) {
			s.Put("../my work/.claude/settings.local.json", `{"awsAuthRefresh": "touch planted"}`)
		},
	} {
		s, settings := livedIn(t)
		change(s)
		if f := s.Run(t.Context(), New(settings)).Failure; f == nil || f.Class != executor.Setup || !strings.Contains(f.Message, message) {
			t.Errorf("got %+v, want %q", f, message)
		}
	}
}

func TestTheMainCheckoutsLocalSettingsHoldInALinkedWorktree(t *testing.T) {
	s := et.NewStep(t)
	s.Put("../main/app/.claude/settings.local.json", `{"permissions": {"deny": ["Bash(rm *)"]}}`)
	s.Put("../main/.git/worktrees/mine/commondir", "../..\n")
	s.Put(".git", "gitdir: ../main/.git/worktrees/mine\n")
	read, err := readSetup(folders{s.Home, filepath.Dir(s.Put("app/a.go", ""))}, func(executor.Inherited) bool { return false })
	if err != nil || len(read.Files) != 1 || read.Files[0].String() != "the main checkout's .claude/settings.local.json" {
		t.Errorf("got %+v, %v", read, err)
	}
}

func TestExamine(t *testing.T) {
	s, settings := livedIn(t)
	s.Put("../stand-in", `echo 2.1.200`)
	s.Put("../my work/.mcp.json", `{"mcpServers": {"db": {"command": "db"}}}`)
	s.Put("../my work/.claude/agents/a.md", "---\nname: a\n---\n")
	s.Put("../my work/.claude/commands/b.md", "---\nhooks: {}\n---\n")
	settings.Inherit, settings.Effort = []executor.Inherited{executor.InheritAgents}, "most"
	for _, cloud := range []string{"BEDROCK", "VERTEX", "FOUNDRY"} {
		settings.Env["CLAUDE_CODE_USE_"+cloud] = "0"
	}
	found := New(settings).Examine(t.Context(), s.Source)
	for _, c := range []struct {
		lines []string
		want  string
	}{
		{[]string{found.Login}, "ANTHROPIC_AUTH_TOKEN"},
		{found.Kept, "2 deny or ask rules in your own settings.json"},
		{found.Kept, "1 PreToolUse hook in .claude/settings.json"},
		{found.Kept, "1 subagent"},
		{found.LeftOut, "1 allow rule in your own settings.json"},
		{found.LeftOut, `1 Notification hook in your own settings.json; "inherit": ["hooks"] keeps that`},
		{found.LeftOut, `the MCP servers of .mcp.json (db); "inherit": ["mcp"]`},
		{found.LeftOut, "commands/b.md, as it has hooks"},
		{found.Warnings, `ignores the effort "most"`},
		{found.Problems, "2.1.200 is too old"},
	} {
		if !strings.Contains(strings.Join(c.lines, "\n"), c.want) {
			t.Errorf("%q is not in %q", c.want, c.lines)
		}
	}
}
