package main

import "fmt"

// steps times loops of `true` beside Task, which runs that command inside its own process.
func (b *bench) steps() (rows []row) {
	for _, n := range []int{100 * b.scale, 1000 * b.scale} {
		dir := b.folder(fmt.Sprint("steps", n))
		taskfile := b.write("Taskfile.yml", "version: '3'\ntasks:\n  default:\n    cmds:\n"+
			lines(n, "      - task: s%d\n")+
			lines(n, "  s%d: {cmds: ['true']}\n"))
		got := b.compare(7, dir, []string{"run", b.trueSteps(n)}, "task", "-d", dir, "-t", taskfile)
		rows = append(rows, row{
			work:   fmt.Sprintf("%d `true` steps, against Task", n),
			result: got.String(),
			target: "under 1x",
			met:    got.ratio() < 1,
		})
	}
	return rows
}

// each sees that the cost of items grows with their number, and that branches run at the same time.
func (b *bench) each() []row {
	dir, n := b.folder("each"), 1000*b.scale
	over := func(items int) command {
		loop := fmt.Sprintf(`steps: [{id: all, each: {in: "1..%d"}, steps: [{id: s, run: ["true"]}]}]`, items)
		return in(dir, b.vernier, "run", b.write(fmt.Sprintf("each%d.loop.yaml", items), loop))
	}
	// The long run is its own average.
	long := b.once(over(10 * n))
	short := b.medians(3, over(n))[0]
	ratio := milliseconds(long.wall) / short

	sleepers := "steps:\n- id: all\n  parallel: true\n  steps:\n" + lines(8, "  - {id: s%d, run: sleep 1}\n")
	sleep := b.medians(3, in(dir, b.vernier, "run", b.write("sleep.loop.yaml", sleepers)))[0]
	return []row{
		{
			work:   fmt.Sprintf("`each` over %d items, against %d", 10*n, n),
			result: fmt.Sprintf("%.0f ms, %.0f ms: %.1fx; %.0f MiB", milliseconds(long.wall), short, ratio, long.peak),
			target: "8x to 12x; under 128 MiB",
			met:    ratio >= 8 && ratio <= 12 && long.peak < 128,
		},
		under("Eight branches that sleep 1 s", sleep, 1200),
	}
}
