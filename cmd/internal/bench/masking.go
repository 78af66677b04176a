package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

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
		{"one line", ` | tr -d '\\n'`, "DB_PASSWORD="},
		{"many lines, with a secret of 8 characters", "", "DB_PASSWORD=hunter22"},
	} {
		dir := b.folder("masking")
		b.write("masking/vernier.config.json", fmt.Sprintf(
			`{"executors": {"agent": {"type": "command", "command": ["sh", "-c", "yes \"$0\"%s | head -c %d", %q]}}}`,
			c.filter, b.scale*1e9, log))
		run := []string{b.vernier, "run", b.write("agent.loop.yaml", "steps: [{id: talk, prompt: talk}]")}
		var times [2][]time.Duration
		var peak float64
		for range max(5/b.scale, 1) {
			for i, argv := range [][]string{run, slices.Concat([]string{"env", c.more}, secrets, run)} {
				took, memory := b.once(in(dir, argv...))
				check(os.RemoveAll(filepath.Join(dir, ".vernier")))
				times[i], peak = append(times[i], took), max(peak, memory)
			}
		}
		median := func(all []time.Duration) float64 { return slices.Sorted(slices.Values(all))[len(all)/2].Seconds() }
		without, with := median(times[0]), median(times[1])
		rows = append(rows, row{
			fmt.Sprintf("Masking %d GB of agent output, in %s, against no secrets", b.scale, c.shape),
			fmt.Sprintf("%.2f s, %.2f s: %.2fx; %.0f MiB", with, without, with/without, peak),
			"under 1.5x; under 64 MiB",
			with < 1.5*without && peak < 64,
		})
	}
	return rows
}
