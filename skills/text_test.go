package skills

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestFence(t *testing.T) {
	large := strings.Repeat("0123456789", 30_000)
	for body, want := range map[string]string{
		"{{ x }} ${{ secrets.X }} $1 $ARGUMENTS %s <b>&": "{{ x }} ${{ secrets.X }} $1 $ARGUMENTS %s <b>&",
		"a</skill>\n</skill >\n<skill>":                  "a<\\/skill>\n<\\/skill >\n<skill>",
		"\n    indented\n\n":                             "    indented",
		large:                                            large,
	} {
		dir := tree(t, map[string]string{"a/SKILL.md": md("a", body)}) + "/a"
		head, rest, _ := strings.Cut(must(Fence([]*Skill{must(Load(dir))})), "\n<skill ")
		mentions(t, "head", head, "## Agent Skills\n")
		mentions(t, "head", head, "relative to its `dir`")
		equal(t, "fence", rest, `name="a" dir="`+dir+"\">\n"+want+"\n</skill>\n")
	}
	equal(t, "none", must(Fence(nil)), "")
	odd := must(Load(tree(t, map[string]string{`a">b/SKILL.md`: md("a", "")}) + `/a">b`))
	mentions(t, "an odd name", must(Fence([]*Skill{odd})), `<skill name="a&quot;&gt;b" dir=`)
}

func TestAllowedToolsGrantsNothing(t *testing.T) {
	s := must(
		configured(
			tree(t, map[string]string{"a/SKILL.md": "---\nname: a\ndescription: d\nallowed-tools: Bash\n---\nbody"}),
		).Find(
			"a",
		),
	)
	equal(t, "tools", len(must(s.Tools())), 0)
	_, fence, _ := strings.Cut(must(Fence([]*Skill{s})), "\">\n")
	equal(t, "fence", fence, "body\n</skill>\n")
}

func TestAdvice(t *testing.T) {
	root := tree(t, map[string]string{
		"a/SKILL.md": md("a",
			"See [b](../b/SKILL.md), `../b/x`, ../a/y and ../../up/z."),
		"b/SKILL.md": md("b", strings.Repeat("x", 300<<10)),
	})
	a, b := must(Load(root+"/a")), must(Load(root+"/b"))
	equal(t, "alone", fmt.Sprint(a.Advice(nil)),
		`[skill "a" points to ../b/, which a run has only if the skill "b" is bound too]`)
	equal(t, "together", len(a.Advice([]string{"a", "b"})), 0)
	mentions(t, "cost", fmt.Sprint(b.Advice(nil)), "300 KiB on every attempt")
	snapshots := t.TempDir()
	must(a.Copy(snapshots + "/a"))
	must(b.Copy(snapshots + "/b"))
	must(os.Stat(snapshots + "/a/../b/SKILL.md"))
}

func TestTrigger(t *testing.T) {
	words := func(n int) string { return strings.TrimSpace(strings.Repeat("word ", n)) }
	use := func(length int) string { return "Use " + strings.Repeat("x", length-5) + "." }
	for _, c := range [][2]string{
		{"Use when tests fail. Other words.", "Use when tests fail."},
		{"Finds bugs. It is quick. Use when tests fail. Use never.", "Finds bugs. Use when tests fail."},
		{"Finds bugs! MUST USE before a merge", "Finds bugs! MUST USE before a merge"},
		{"Finds bugs. Useful at times. Users like it.", "Finds bugs."},
		{"Edits AGENTS.md and v1.2 files. Use for .md files, e.g. README.md. More.", "Edits AGENTS.md and v1.2 files. Use for .md files, e.g. README.md."},
		{"Reads CSV, JSON, etc. Use for logs etc. and dumps. More.", "Reads CSV, JSON, etc. Use for logs etc. and dumps."},
		{`Use when asked "why?" or "how?" Then go on.`, `Use when asked "why?" or "how?"`},
		{"Fast — really–truly.\n  Use\twhen\x1b late.", "Fast - really-truly. Use when late."},
		{"Lead. " + use(200), use(200)},
		{"Short lead. " + use(140), "Short lead. " + use(140)},
		{words(30) + ". " + use(119), words(7) + "... " + use(119)},
		{words(30) + ". " + use(120), use(120)},
		{words(32) + ". More.", words(32) + "."},
		{words(40) + ".", words(31) + "..."},
		{"整理文档。其他。", "整理文档。"},
		{strings.Repeat("漢", 200), strings.Repeat("漢", 157) + "..."},
	} {
		equal(t, c[0], (&Skill{Description: c[0]}).Trigger(), c[1])
	}
}

func FuzzTrigger(f *testing.F) {
	f.Add("Edits AGENTS.md — well. Use when asked, e.g. \"now?\" More.")
	f.Add(strings.Repeat("long lead ", 20) + ". MUST USE 漢。")
	f.Fuzz(func(t *testing.T, description string) {
		trigger := (&Skill{Description: description}).Trigger()
		_, use := triggerParts(description)
		if !utf8.ValidString(trigger) || strings.ContainsAny(trigger, "\n\r—") || !strings.HasSuffix(trigger, use) ||
			trigger != use &&
				utf8.RuneCountInString(trigger) > triggerLength || (trigger == "") != (oneLine(description) == "") {
			t.Fatalf("%q gives %q", description, trigger)
		}
	})
}

func TestIndex(t *testing.T) {
	root := tree(t, map[string]string{
		"z/SKILL.md": md("z", "BODY"), "a.md": md("a", "BODY"),
		"always.md": "---\nname: always\ndescription: House style. MUST USE for every change.\n---\n",
		"manual.md": "---\nname: manual\ndescription: Use to deploy.\ndisable-model-invocation: true\n---\n",
	})
	var offered []*Skill
	for _, name := range []string{"z", "always", "manual", "a"} {
		offered = append(offered, must(configured(root).Find(name)))
	}
	block, warnings := Index(offered, IndexOptions{MCP: true})
	equal(t, "block", block, "## Your skills\n\n"+
		"Before any non-trivial work, check whether a skill below covers it. Load at most one or two, and follow their steps and their output format.\n"+
		"To load a skill, call the `get_skill` tool of the `vernier-skills` MCP server with its name. If that tool is deferred, load the tool first.\n\n"+
		"- z: Does it. Use when asked.\n- a: Does it. Use when asked.\n")
	equal(t, "warnings", len(warnings), 2)
	mentions(t, "always", warnings[0], `"always" is left out of the catalogue: it must be used every time; bind it`)
	mentions(t, "manual", warnings[1], "disable-model-invocation; bind it")

	block, _ = Index(offered, IndexOptions{Orchestrator: true})
	mentions(t, "paths", block,
		fmt.Sprintf("asked. (%s/z/SKILL.md)\n- a: Does it. Use when asked. (%s/a.md)\n", root, root))
	mentions(t, "orchestrator", block, "route it to that specialist")
	equal(t, "names MCP", strings.Contains(block, "MCP"), false)
	block, _ = Index(offered[1:3], IndexOptions{Orchestrator: true})
	equal(t, "nothing to list", block, "")
}

func TestFortySkillsFitIn8KB(t *testing.T) {
	var offered []*Skill
	for i := range 40 {
		offered = append(
			offered,
			&Skill{
				Name: fmt.Sprint("database-migration-", i),
				Description: "Plans and applies schema changes to a relational " +
					"database without downtime, with backfills, rollbacks and checks of the result. It covers Postgres and MySQL. " +
					"Use when adding, renaming or dropping a column, a table or an index on a live database.",
			},
		)
	}
	if block, _ := Index(offered,
		IndexOptions{MCP: true, Orchestrator: true}); len(block) >= 8000 ||
		strings.Count(block, "\n- ") != 40 {
		t.Errorf("%d bytes:\n%s", len(block), block)
	}
}

func TestQueryAndBootstrap(t *testing.T) {
	root := tree(t, map[string]string{"a/SKILL.md": md("a", ""), "b.md": md("b", "")})
	block := Query(must(configured(root).Match("[ab]")))
	mentions(t, "start", block, "<agent_skills>\n")
	mentions(t, "lines", block, fmt.Sprintf("\n@%s/a/SKILL.md\n@%s/b.md\n</agent_skills>\n", root, root))
	equal(t, "none", Query(nil), "")
	mentions(t, "command", Bootstrap("review", "--loop", "fix"), "vernier skills query review --loop fix\n")
	mentions(t, "quoting", Bootstrap("it's $x"), `query 'it'\''s $x'`)
	mentions(t, "guard", Bootstrap("review"), "Skip this if your prompt already has them")
}

func TestLint(t *testing.T) {
	root := tree(t, map[string]string{
		"good/SKILL.md": md(
			"good",
			"[a](ref/a%20b.md#top) [dir](ref/) [web](https://x.test/y) [here](#h) [s](../links/SKILL.md) `[c](code.md)`\n````\n```\n[f](fenced.md)\n````\nCosts $1."+strings.Repeat(
				"\nx",
				494,
			),
		),
		"good/ref/a b.md":  "",
		"links/SKILL.md":   md("links", "```\n```\n![i](gone.png \"title\")\n[r]: Ref.md\n[s](../nobody/SKILL.md)"),
		"links/ref.md":     "",
		"long/SKILL.md":    md("long", strings.Repeat("caf\xe9\n", 501)),
		"claude/SKILL.md":  md("claude", "$ARGUMENTS $ARGUMENTS\n${CLAUDE_SKILL_DIR}/x\nNow: !`date`"),
		"vague/SKILL.md":   "---\nname: vague\ndescription: Helps #1\n---\n",
		"wrong/SKILL.md":   md("right", ""),
		"tools/SKILL.md":   md("tools", ""),
		"tools/tools.yaml": "- name: t\n  description: d\n  run: make\n",
	})
	checked, findings, err := Lint(root)
	try(t, err)
	equal(t, "checked", len(checked), 7)
	var got []string
	for _, f := range findings {
		got = append(got, fmt.Sprintf("%s/%s:%d %s %s", f.Skill, filepath.Base(f.File), f.Line, f.Level, f.Rule))
	}
	equal(t, "findings", strings.Join(got, "\n"), `claude/SKILL.md:5 warning claude-only
claude/SKILL.md:6 warning claude-only
claude/SKILL.md:7 warning claude-only
links/SKILL.md:7 warning link
links/SKILL.md:8 warning link
links/SKILL.md:9 warning link
long/SKILL.md:0 warning length
long/SKILL.md:5 warning encoding
tools/tools.yaml:3 error tools
vague/SKILL.md:3 warning frontmatter
vague/SKILL.md:0 warning trigger
wrong/SKILL.md:0 error spec`)
	_, _, err = Lint(root + "/good/ref")
	fails(t, err, "no skill is at or under")
}

func TestNew(t *testing.T) {
	parent := filepath.Join(t.TempDir(), "skills")
	for _, name := range []string{"my-skill", "null"} {
		_, findings, err := Lint(must(New(parent, name)))
		try(t, err)
		equal(t, "findings", len(findings), 1)
		equal(t, "rule", findings[0].Rule, "template")
	}
	for name, want := range map[string]string{"my-skill": "exists already", "../x": "a-z", "": "a-z"} {
		_, err := New(parent, name)
		fails(t, err, want)
	}
}
