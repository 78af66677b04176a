package main

import (
	"fmt"
	"strings"
)

// skills times a project with very many skills, beside one with a single skill.
func (b *bench) skills() []row {
	n := 10_000 * b.scale
	many, paths := b.skillProject("many", n)
	single, _ := b.skillProject("single", 1)
	b.write("paths", strings.Join(paths, "\n"))
	listing := b.compare(9, many, []string{"skills"}, "sh", "-c", "xargs cat < ../paths")

	bind := b.write("bind.loop.yaml", "steps: [{id: a, prompt: p, skills: [s0]}]")
	binding := func(work string, flags ...string) row {
		run := append([]string{b.vernier, "run", bind}, flags...)
		t := b.medians(9, in(many, run...), in(single, run...))
		return row{
			work:   work,
			result: fmt.Sprintf("%.0f ms, %.0f ms", t[0], t[1]),
			target: fmt.Sprintf("adds under %d ms", 60*b.scale),
			met:    t[0]-t[1] < float64(60*b.scale),
		}
	}
	return []row{
		{
			work:   fmt.Sprintf("`skills` with %d skills, against `cat`", n),
			result: listing.String(),
			target: "at most 2.5x",
			met:    listing.ratio() <= 2.5,
		},
		binding("A run that binds one of them, against one installed", "--workdir", b.folder("empty")),
		binding("The same, with all of them in its watched workdir, outside git"),
	}
}

// skillProject returns a folder with that many skills of ordinary length, and their SKILL.md files.
func (b *bench) skillProject(name string, skills int) (dir string, paths []string) {
	const head = "---\nname: s%d\n" +
		"description: Use when a task is about subject number %[1]d, or touches its files.\n---\n"
	body := lines(80, "Instruction %d of this skill, in a line of ordinary length.\n")
	for i := range skills {
		path := fmt.Sprintf("%s/.agents/skills/s%d/SKILL.md", name, i)
		paths = append(paths, b.write(path, fmt.Sprintf(head, i)+body))
	}
	b.write(name+"/vernier.config.json", `{"executors": {"agent": {"type": "command", "command": ["cat"]}}}`)
	return b.folder(name), paths
}
