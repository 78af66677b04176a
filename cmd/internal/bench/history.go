package main

import (
	"fmt"
	"path/filepath"

	"github.com/vernier-loops/vernier/journal"
)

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
		check(w.Close())
	}
	for _, name := range []string{"runs", "stats"} {
		took := b.medians(15, in(dir, b.vernier, name))[0]
		rows = append(rows, under(fmt.Sprintf("`%s` with %d runs", name, n), took, 100*b.scale))
	}
	return rows
}

const parkingLoop = `steps:
  - {id: r, repeat: {max: %d}, steps: [{id: s, run: ["true"]}]}
  - {id: gate, ask: "Go on?"}
`

// resume picks up a run that is parked at a question, and parks it again.
func (b *bench) resume() []row {
	const parked = 1
	dir, n := b.folder("resume"), 10_000*b.scale
	file := b.write("long.loop.yaml", fmt.Sprintf(parkingLoop, n))
	b.once(command{dir: dir, argv: []string{b.vernier, "run", file}, exit: parked})
	took := b.medians(9, command{dir: dir, argv: []string{b.vernier, "resume", "last"}, exit: parked})[0]
	return []row{under(fmt.Sprintf("Resume after %d attempts", n), took, 300*b.scale)}
}
