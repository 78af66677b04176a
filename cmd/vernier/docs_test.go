package main

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/cmd/internal/scripttest"
	"github.com/vernier-loops/vernier/loop/spec"
)

// manual returns the text of each page by its path.
func manual(t *testing.T) map[string]string {
	paths, _ := filepath.Glob("../../docs/*.md")
	pages := map[string]string{}
	for _, path := range append(paths, "../../README.md", usingVernier) {
		pages[path] = readText(t, path)
	}
	return pages
}

func readText(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func writeText(t *testing.T, path, text string) string {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTutorial(t *testing.T) { follow(t, "tutorial.md", 10) }

func TestGuideToImproving(t *testing.T) { follow(t, "improving.md", 5) }

func TestGuideToANight(t *testing.T) { follow(t, "overnight.md", 12) }

const usingVernier = "../../skills/builtin/using-vernier/SKILL.md"

func TestSkillForUsingVernier(t *testing.T) {
	project := readText(t, "testdata/using-vernier-project.md")
	followText(t, project+strings.ReplaceAll(readText(t, usingVernier), " RUN", " last"), 13)
}

// follow saves each file that a page says to save, and types its console blocks into one shell.
func follow(t *testing.T, page string, leastCommands int) {
	followText(t, readText(t, "../../docs/"+page), leastCommands)
}

func followText(t *testing.T, page string, leastCommands int) {
	dir, home := t.TempDir(), t.TempDir()
	writeText(t, filepath.Join(home, ".gitconfig"), "[user]\nname = Tester\nemail = tester@example.com\n")
	env := []string{"HOME=" + home, "PATH=" + scripttest.PathWithoutAgents(t), "GIT_CONFIG_NOSYSTEM=1"}
	// Every process inherits this pipe, so it is closed once a detached run's driver has gone too.
	gone, inherited, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if t.Failed() {
			cancel := exec.Command("sh", "-c", "vernier cancel last")
			cancel.Dir, cancel.Env = dir, env
			_ = cancel.Run()
		}
		inherited.Close()
		_, _ = io.Copy(io.Discard, gone)
		gone.Close()
	}()
	typed := 0
	for _, e := range scripttest.Examples(page) {
		if e.SaveAs != "" {
			writeText(t, filepath.Join(dir, e.SaveAs), e.Text)
		}
		for _, x := range e.Exchanges() {
			sh := exec.Command("sh", "-c", x.Command+"\nprintf '\\0%s' \"$PWD\"")
			// The first extra file would make way for the pipe of --detach.
			sh.Dir, sh.Env, sh.ExtraFiles = dir, env, []*os.File{nil, inherited}
			out, err := sh.CombinedOutput()
			if err != nil {
				t.Fatal(err)
			}
			out, pwd, _ := bytes.Cut(out, []byte{0})
			dir = string(pwd)
			if !x.Fits(string(out)) {
				t.Fatalf("$ %s\nprinted:\n%s\nbut the page shows:\n%s", x.Command, out, x.Shown)
			}
			typed++
		}
	}
	if typed < leastCommands {
		t.Errorf("found only %d commands", typed)
	}
}

func TestManualsLoopsAndConfigsLoad(t *testing.T) {
	used := writeText(t, filepath.Join(t.TempDir(), "publish.loop.yaml"),
		"input: {notes: string}\nsteps: [{id: a, run: pwd}]\nreturns: {url: x}")
	loader := spec.Loader{Find: func(string) (string, []string) { return used, nil }}
	loops, configs := 0, 0
	for path, page := range manual(t) {
		for _, e := range scripttest.Examples(page) {
			var err error
			switch {
			case e.Language == "yaml" && strings.Contains("\n"+e.Text, "\nsteps:"):
				_, err = loader.Parse("example.loop.yaml", e.Text)
				loops++
			case strings.HasPrefix(e.Language, "json") && regexp.MustCompile(`(?m)^{? *"(bindings|executors|skillBindings|mcpServers)":`).MatchString(e.Text):
				_, err = config.Load(filepath.Dir(writeText(t, filepath.Join(t.TempDir(), config.FileName), e.Text)),
					"")
				configs++
			}
			if err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
	if loops < 10 || configs < 2 {
		t.Errorf("found only %d loops and %d configs", loops, configs)
	}
}

func TestManualNamesRealCommandsAndFlags(t *testing.T) {
	root := newRoot(&cli.App{})
	for path, page := range manual(t) {
		lines := regexp.MustCompile("`vernier ([^`]+)`").FindAllStringSubmatch(page, -1)
		for _, e := range scripttest.Examples(page) {
			if slices.Contains([]string{"sh", "console", "yaml"}, e.Language) {
				lines = append(
					lines,
					regexp.MustCompile(`(?m)(?:^|\$ |run: )vernier ([^#|&;\n]+)`).FindAllStringSubmatch(e.Text, -1)...)
			}
		}
		for _, line := range lines {
			words := strings.Fields(regexp.MustCompile(`"[^"]*"|'[^']*'|[][]`).ReplaceAllString(line[1], " "))
			cmd, _, _ := root.Find(words)
			if cmd == root && words[0] != "COMMAND" && words[0][0] != '-' {
				t.Errorf("%s: no such command: %s", path, line[0])
			}
			known := []string{"--json", "--quiet", "--config", "--help"}
			cmd.Flags().VisitAll(func(f *pflag.Flag) { known = append(known, "--"+f.Name) })
			for _, word := range words {
				if name, _, _ := strings.Cut(word,
					"="); strings.HasPrefix(name, "--") &&
					!slices.Contains(known, name) {
					t.Errorf("%s: no flag %s: %s", path, name, line[0])
				}
			}
		}
	}
}

func TestManualsLinksLeadSomewhere(t *testing.T) {
	for path, page := range manual(t) {
		for _, m := range regexp.MustCompile(`\]\(([^):# ]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(page, -1) {
			target := path
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(path), m[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if m[2] != "" && !slices.Contains(anchors(readText(t, target)), m[2]) {
				t.Errorf("%s: %s has no heading #%s", path, target, m[2])
			}
		}
	}
}

func anchors(page string) (all []string) {
	for _, m := range regexp.MustCompile(`(?m)^#+ (.+)`).FindAllStringSubmatch(page, -1) {
		all = append(all,
			strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
	}
	return all
}
