package main

import "fmt"

// tree times runs and trials in a large git tree. The cost of one more step or trial is the difference of two sizes.
func (b *bench) tree() []row {
	const more = 20
	dir := b.largeTree()
	oneStep := in(dir, b.vernier, "run", b.trueSteps(1))
	manySteps := in(dir, b.vernier, "run", b.trueSteps(1+more))
	first := b.once(oneStep)
	runs := b.medians(7, oneStep, manySteps, in(dir, "git", "status", "--porcelain"))
	step, status := (runs[1]-runs[0])/more, runs[2]

	config := b.write("agent.json", shellAgent("cat >> d0/d0/f0.txt; echo done"))
	edit := b.write("edit.loop.yaml", `steps: [{id: a, prompt: p, writes: ["**"]}]`)
	b.once(in(dir, b.vernier, "--config", config, "run", edit, "--workdir", dir))
	eval := func(trials int) command {
		return in(dir, b.vernier, "--config", config,
			"eval", "last", "a", "--variant", "none=", "--trials", fmt.Sprint(trials))
	}
	evals := b.medians(3, eval(1), eval(1+more))
	trial := under("A trial of an eval in that tree, after the first", (evals[1]-evals[0])/more, 500*b.scale)
	trial.result += fmt.Sprintf("; an eval of one %.0f ms", evals[0])

	return []row{
		{
			work:   fmt.Sprintf("A step in a git tree of %d files, against `git status`", treeFiles*b.scale),
			result: fmt.Sprintf("%.1f ms, %.1f ms: %.2fx", step, status, step/status),
			target: "at most 1x",
			met:    step <= status,
		},
		under("The first run in that tree", milliseconds(first.wall), 1000*b.scale),
		trial,
	}
}
