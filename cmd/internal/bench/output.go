package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const talkingLoop = "steps: [{id: talk, prompt: talk}]"

// memory has an agent print very much.
func (b *bench) memory() (rows []row) {
	for _, c := range []struct{ shape, command string }{{"many lines", "yes"}, {"one line", "cat /dev/zero"}} {
		dir := b.folder("memory")
		b.write("memory/vernier.config.json", shellAgent(fmt.Sprintf("%s | head -c %d", c.command, b.scale*1e9)))
		peak := b.once(in(dir, b.vernier, "run", b.write("agent.loop.yaml", talkingLoop))).peak
		check(os.RemoveAll(dir))
		rows = append(rows, row{
			work:   fmt.Sprintf("%d GB of agent output, in %s", b.scale, c.shape),
			result: fmt.Sprintf("%.0f MiB", peak),
			target: "under 64 MiB",
			met:    peak < 64,
		})
	}
	return rows
}

// masking has an agent print a log, in turn with no secret in the environment and with 20.
// One line in a hundred holds one of them. The search is slowest if one is as short as can be.
func (b *bench) masking() (rows []row) {
	var secrets []string
	for i := range 20 {
		secrets = append(secrets, fmt.Sprintf("SERVICE%d_TOKEN=sk-%.20x", i, sha256.Sum256([]byte{byte(i)})))
	}
	log := lines(99, "ok  example.com/project/internal/package%d 0.412s coverage: 81.3%% of statements\n") + secrets[0]
	for _, c := range []struct{ shape, filter, more string }{
		{"many lines", "", "DB_PASSWORD="},
		{"one line", ` | tr -d '\n'`, "DB_PASSWORD="},
		{"many lines, with a secret of 8 characters", "", "DB_PASSWORD=hunter22"},
	} {
		dir := b.folder("masking")
		script := fmt.Sprintf(`yes "$0"%s | head -c %d`, c.filter, b.scale*1e9)
		b.write("masking/vernier.config.json", shellAgent(script, log))
		run := []string{b.vernier, "run", b.write("agent.loop.yaml", talkingLoop)}
		var times [2][]time.Duration
		var peak float64
		for range max(5/b.scale, 1) {
			for i, argv := range [][]string{run, slices.Concat([]string{"env", c.more}, secrets, run)} {
				took := b.once(in(dir, argv...))
				check(os.RemoveAll(filepath.Join(dir, ".vernier")))
				times[i] = append(times[i], took.wall)
				peak = max(peak, took.peak)
			}
		}
		without, with := median(times[0]).Seconds(), median(times[1]).Seconds()
		rows = append(rows, row{
			fmt.Sprintf("Masking %d GB of agent output, in %s, against no secrets", b.scale, c.shape),
			fmt.Sprintf("%.2f s, %.2f s: %.2fx; %.0f MiB", with, without, with/without, peak),
			"under 1.5x; under 64 MiB",
			with < 1.5*without && peak < 64,
		})
	}
	return rows
}
