package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/journal"
)

func lines(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func (b *bench) trueSteps(n int) string {
	return b.write(fmt.Sprintf("true%d.loop.yaml", n), "steps:\n"+lines(n, "  - {id: s%d, run: \"true\"}\n"))
}

func (b *bench) memory() (rows []row) {
	for _, c := range []struct{ shape, command string }{{"many lines", "yes"}, {"one line", "cat /dev/zero"}} {
		dir := b.folder("memory")
		b.write(
			"memory/vernier.config.json",
			fmt.Sprintf(`{"executors": {"agent": {"type": "command", "command": ["sh", "-c", "%s | head -c %d"]}}}`,
				c.command, b.scale*1e9),
		)
		_, peak := b.once(in(dir, b.vernier, "run", b.write("agent.loop.yaml", "steps: [{id: talk, prompt: talk}]")))
		check(os.RemoveAll(dir))
		rows = append(
			rows,
			row{
				fmt.Sprintf("%d GB of agent output, in %s", b.scale, c.shape),
				fmt.Sprintf("%.0f MiB", peak),
				"under 64 MiB",
				peak < 64,
			},
		)
	}
	return rows
}

func (b *bench) each() []row {
	dir, n := b.folder("each"), 1000*b.scale
	over := func(items int) command {
		return in(
			dir,
			b.vernier,
			"run",
			b.write(fmt.Sprintf("each%d.loop.yaml", items),
				fmt.Sprintf(`steps: [{id: all, each: {in: "1..%d"}, steps: [{id: s, run: ["true"]}]}]`, items)),
		)
	}
	// The long run is its own average.
	took, peak := b.once(over(10 * n))
	t := append(b.medians(3, over(n)), took.Seconds()*1000)
	sleepers := "steps:\n- id: all\n  parallel: true\n  steps:\n" + lines(8, "  - {id: s%d, run: sleep 1}\n")
	sleep := b.medians(3, in(dir, b.vernier, "run", b.write("sleep.loop.yaml", sleepers)))[0]
	return []row{
		{
			fmt.Sprintf("`each` over %d items, against %d", 10*n, n),
			fmt.Sprintf("%.0f ms, %.0f ms: %.1fx; %.0f MiB", t[1], t[0], t[1]/t[0], peak),
			"8x to 12x; under 128 MiB",
			t[1]/t[0] >= 8 && t[1]/t[0] <= 12 && peak < 128,
		},
		{"Eight branches that sleep 1 s", fmt.Sprintf("%.0f ms", sleep), "about 1 s", sleep < 1200},
	}
}

func (b *bench) steps() (rows []row) {
	for _, n := range []int{1, 100 * b.scale, 1000 * b.scale} {
		dir := b.folder(fmt.Sprint("steps", n))
		tasks := "  default: {cmds: ['true']}\n"
		if n > 1 {
			tasks = "  default:\n    cmds:\n" + lines(n, "      - task: s%d\n") + lines(n, "  s%d: {cmds: ['true']}\n")
		}
		task := in(dir, "task", "-d", dir, "-t", b.write("Taskfile.yml", "version: '3'\ntasks:\n"+tasks))
		t := b.medians(max(40/n, 7), in(dir, b.vernier, "run", b.trueSteps(n)), task)
		result := fmt.Sprintf("%.1f ms, %.1f ms: %.2fx", t[0], t[1], t[0]/t[1])
		if n == 1 {
			rows = append(rows, row{"One `true` step, against Task", result, "at most 0.25x", t[0] <= t[1]/4})
		} else {
			rows = append(rows, row{fmt.Sprintf("%d `true` steps, against Task", n), result, "under 1x", t[0] < t[1]})
		}
	}
	return rows
}

const treeFiles = 20_000

func (b *bench) largeTree() string { return b.repository("tree", treeFiles*b.scale) }

// repository returns one with a commit of that many files, twenty to a folder, in which vernier has not run.
func (b *bench) repository(name string, files int) string {
	dir := b.folder(name)
	check(os.RemoveAll(filepath.Join(dir, ".vernier")))
	if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
		return dir
	}
	for i := range files {
		path := fmt.Sprintf("%s/d%d/d%d/f%d.txt", name, i/1000, i/20%50, i)
		b.write(path, strings.Repeat(fmt.Sprintln("line", i), 100))
	}
	// git reads again any file that is as new as its index.
	time.Sleep(2 * time.Second)
	const commit = "git -c gc.auto=0 -c user.name=bench -c user.email=bench@example.com commit -qm tree && sync"
	b.once(in(dir, "sh", "-c", "git init -q && git add -A && "+commit))
	return dir
}

func (b *bench) tree() []row {
	dir, files := b.largeTree(), treeFiles*b.scale
	one := in(dir, b.vernier, "run", b.trueSteps(1))
	first, _ := b.once(one)
	const more = 20
	t := b.medians(7, one, in(dir, b.vernier, "run", b.trueSteps(1+more)), in(dir, "git", "status", "--porcelain"))
	step := (t[1] - t[0]) / more
	config := b.write("agent.json",
		`{"executors": {"agent": {"type": "command", "command": ["sh", "-c", "cat >> d0/d0/f0.txt; echo done"]}}}`)
	vernier := func(args ...string) command {
		return in(dir, append([]string{b.vernier, "--config", config}, args...)...)
	}
	b.once(vernier("run", b.write("edit.loop.yaml", `steps: [{id: a, prompt: p, writes: ["**"]}]`), "--workdir", dir))
	trials := b.medians(3, vernier("eval", "last", "a", "--variant", "none=", "--trials", "1"),
		vernier("eval", "last", "a", "--variant", "none=", "--trials", fmt.Sprint(1+more)))
	trial := (trials[1] - trials[0]) / more
	return []row{
		{
			fmt.Sprintf("A step in a git tree of %d files, against `git status`", files),
			fmt.Sprintf("%.1f ms, %.1f ms: %.2fx", step, t[2], step/t[2]),
			"at most 1x",
			step <= t[2],
		},
		{
			"The first run in that tree",
			fmt.Sprintf("%d ms; later ones %.0f ms", first.Milliseconds(), t[0]),
			fmt.Sprintf("under %d s", b.scale),
			first < time.Duration(b.scale)*time.Second,
		},
		{
			"A trial of an eval in that tree, after the first",
			fmt.Sprintf("%.0f ms; an eval of one %.0f ms", trial, trials[0]),
			fmt.Sprintf("under %d ms", 500*b.scale),
			trial < float64(500*b.scale),
		},
	}
}

func (b *bench) skills() []row {
	n := 10_000 * b.scale
	var paths strings.Builder
	for name, count := range map[string]int{"many": n, "single": 1} {
		b.write(name+"/vernier.config.json", `{"executors": {"agent": {"type": "command", "command": ["cat"]}}}`)
		for i := range count {
			path := fmt.Sprintf("%s/.agents/skills/s%d/SKILL.md", name, i)
			const about = "Use when a task is about subject number %[1]d, or touches its files."
			head := fmt.Sprintf("---\nname: s%d\ndescription: "+about+"\n---\n", i)
			b.write(path, head+lines(80, "Instruction %d of this skill, in a line of ordinary length.\n"))
			if name == "many" {
				fmt.Fprintln(&paths, path)
			}
		}
	}
	many, single, bind := b.folder(
		"many",
	), b.folder(
		"single",
	), b.write("bind.loop.yaml",
		"steps: [{id: a, prompt: p, skills: [s0]}]")
	b.write("paths", paths.String())
	t := b.medians(
		9,
		in(many, b.vernier, "skills"),
		in(b.dir, "sh", "-c", "xargs cat < paths"),
		in(many, b.vernier, "run", bind),
		in(single, b.vernier, "run", bind),
		in(many, b.vernier, "run", bind, "--workdir",
			b.folder("empty")),
		in(single, b.vernier, "run", bind, "--workdir", b.folder("empty")),
	)
	return []row{
		{
			fmt.Sprintf("`skills` with %d skills, against `cat`", n),
			fmt.Sprintf("%.0f ms, %.0f ms: %.2fx", t[0], t[1], t[0]/t[1]),
			"at most 2.5x",
			t[0] <= 2.5*t[1],
		},
		{
			"A run that binds one of them, against one installed",
			fmt.Sprintf("%.0f ms, %.0f ms", t[4], t[5]),
			fmt.Sprintf("adds under %d ms", 60*b.scale),
			t[4]-t[5] < float64(60*b.scale),
		},
		{
			"The same, with all of them in its watched workdir, outside git",
			fmt.Sprintf("%.0f ms, %.0f ms", t[2], t[3]),
			fmt.Sprintf("adds under %d ms", 60*b.scale),
			t[2]-t[3] < float64(60*b.scale),
		},
	}
}

// history copies the journal of one real run of three steps under many ids.
func (b *bench) history() (rows []row) {
	dir, n := b.folder("history"), 10_000*b.scale
	b.once(in(dir, b.vernier, "run", b.trueSteps(3)))
	found, _ := filepath.Glob(filepath.Join(dir, ".vernier/runs/*", journal.FileName))
	records, err := journal.Read(found[0])
	check(err)
	for i := range n - 1 {
		id := fmt.Sprintf("true3-20260101000000-%06x", i)
		w, err := journal.Create(filepath.Join(b.folder("history/.vernier/runs/"+id), journal.FileName))
		check(err)
		records[0].Meta.RunID = id
		for _, r := range records {
			check(w.Append(&r))
		}
		check(w.Flush())
		check(w.Close())
	}
	for _, name := range []string{"runs", "stats"} {
		t := b.medians(15, in(dir, b.vernier, name))[0]
		rows = append(
			rows,
			row{
				fmt.Sprintf("`%s` with %d runs", name, n),
				fmt.Sprintf("%.0f ms", t),
				fmt.Sprintf("under %d ms", 100*b.scale),
				t < float64(100*b.scale),
			},
		)
	}
	return rows
}

// resume picks up a run that is parked at a question, and parks it again.
func (b *bench) resume() []row {
	dir, n := b.folder("resume"), 10_000*b.scale
	file := b.write(
		"long.loop.yaml",
		fmt.Sprintf(
			"steps:\n- {id: r, repeat: {max: %d}, steps: [{id: s, run: [\"true\"]}]}\n- {id: gate, ask: \"Go on?\"}",
			n,
		),
	)
	b.once(command{dir, []string{b.vernier, "run", file}, 1})
	t := b.medians(9, command{dir, []string{b.vernier, "resume", "last"}, 1})[0]
	return []row{
		{
			fmt.Sprintf("Resume after %d attempts", n),
			fmt.Sprintf("%.0f ms", t),
			fmt.Sprintf("under %d ms", 300*b.scale),
			t < float64(300*b.scale),
		},
	}
}
