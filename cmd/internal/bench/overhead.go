package main

import (
	"fmt"
	"slices"
	"time"
)

// overhead times what vernier adds to the work of its steps. Both sides of each row start the same programs.
func (b *bench) overhead() []row {
	return slices.Concat(b.startUp(), b.againstMake(), b.againstStatus())
}

func (b *bench) startUp() []row {
	plain, repository := b.folder("start"), b.repository("start-git", 30)
	step := b.listSteps(1)
	version := b.compare(41, plain, []string{"version"})
	one := b.compare(41, plain, []string{"run", step})
	worktree := b.compare(21, repository, []string{"run", step, "--worktree"})
	return []row{
		{"`vernier version`", version.String(), "under 12 ms", version.ours.wall < 12*time.Millisecond},
		{"One step", one.String(), "under 25 ms", one.ours.wall < 25*time.Millisecond},
		{"One step with `--worktree`", worktree.String(), "None", true},
	}
}

func (b *bench) againstMake() (rows []row) {
	n := 300 * b.scale
	targets := lines(n, " s%d")
	for _, c := range []struct{ how, dir, loop, recipe string }{
		{"`run: [true]`", b.folder("make"), b.listSteps(n), "true"},
		{"`run: [true]` in a repository", b.repository("make-git", 30), b.listSteps(n), "true"},
		// make starts a shell only for a recipe that has one of its characters.
		{"`run: true`, with a shell on both sides", b.folder("make"), b.trueSteps(n), "true;"},
	} {
		makefile := b.write("Makefile", ".PHONY: all"+targets+"\nall:"+targets+"\n"+lines(n, "s%d:\n\t"+c.recipe+"\n"))
		got := b.compare(9, c.dir, []string{"run", c.loop}, "make", "-f", makefile)
		rows = append(rows, row{
			fmt.Sprintf("%d steps of %s, against make", n, c.how), got.String(), "at most 1.75x", got.ratio() <= 1.75,
		})
	}
	return rows
}

// againstStatus gives git one look before the first step and one after each, as vernier takes.
func (b *bench) againstStatus() []row {
	const eleven = "for i in 0 1 2 3 4 5 6 7 8 9 10; do git status --porcelain; done"
	got := b.compare(9, b.largeTree(), []string{"run", b.listSteps(10)}, "sh", "-ec", eleven)
	work := fmt.Sprintf("Ten steps in a git tree of %d files, against eleven `git status`", treeFiles*b.scale)
	return []row{{work, got.String(), "at most 0.75x", got.ratio() <= 0.75}}
}

// A comparison has the median costs of one piece of work. Those that were not measured are zero.
type comparison struct{ ours, baseline, other cost }

// compare runs vernier with args, in turn with a baseline if there is one, and with the vernier of -against.
func (b *bench) compare(rounds int, dir string, args []string, baseline ...string) (c comparison) {
	commands, into := []command{in(dir, append([]string{b.vernier}, args...)...)}, []*cost{&c.ours}
	if len(baseline) > 0 {
		commands, into = append(commands, in(dir, baseline...)), append(into, &c.baseline)
	}
	if b.other != "" {
		commands, into = append(commands, in(dir, append([]string{b.other}, args...)...)), append(into, &c.other)
	}
	for i, median := range b.medianCosts(rounds, commands...) {
		*into[i] = median
	}
	return c
}

func (c comparison) ratio() float64 { return float64(c.ours.wall) / float64(c.baseline.wall) }

func (c comparison) String() string {
	text := inMilliseconds(c.ours)
	if c.baseline.wall > 0 {
		cpu := float64(c.ours.cpu) / float64(c.baseline.cpu)
		text += fmt.Sprintf(", %s: %.2fx (%.2fx)", inMilliseconds(c.baseline), c.ratio(), cpu)
	}
	if c.other.wall > 0 {
		text += "; the other vernier " + inMilliseconds(c.other)
	}
	return text
}

func inMilliseconds(c cost) string {
	return fmt.Sprintf("%.1f ms (%.1f of CPU)", milliseconds(c.wall), milliseconds(c.cpu))
}
