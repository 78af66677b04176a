package workspace

import (
	"fmt"
	"iter"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// timed is b.Loop that also reports the median and the processor time, children included, which hold up on a busy machine.
func timed(b *testing.B) iter.Seq[int] {
	cpu := func() (total int64) {
		for _, who := range []int{unix.RUSAGE_SELF, unix.RUSAGE_CHILDREN} {
			var usage unix.Rusage
			check(b, unix.Getrusage(who, &usage))
			total += usage.Utime.Nano() + usage.Stime.Nano()
		}
		return total
	}
	return func(yield func(int) bool) {
		var times []time.Duration
		used := cpu()
		for b.Loop() {
			start := time.Now()
			if !yield(len(times)) {
				return
			}
			times = append(times, time.Since(start))
		}
		slices.Sort(times)
		b.ReportMetric(float64(cpu()-used)/1e6/float64(len(times)), "cpu-ms/op")
		b.ReportMetric(float64(times[len(times)/2])/1e6, "median-ms")
	}
}

func manyFiles(t testing.TB, n int) *site {
	s := newSite(t, "")
	for i := range n {
		s.write(fmt.Sprintf("p%02d/q%d/f%d.go", i/400, i/20%20, i), strings.Repeat(fmt.Sprintf("line of file %d\n", i), 100))
	}
	s.sh(`printf '*.o\n/build\nnode_modules/\n' >.gitignore; git init -qb main; git add -A; git -c gc.auto=0 commit -qm first`)
	return s
}

func BenchmarkLargeTree(b *testing.B) {
	s := manyFiles(b, 20_000)
	time.Sleep(time.Second) // git rereads files that are as new as its index
	s.sh("git repack -adq; git update-index -q --really-refresh; git status -s; sync")
	id := s.checkpoint()
	b.Run("git status", func(b *testing.B) {
		for range timed(b) {
			check(b, exec.Command("git", "-C", s.dir, "status", "--porcelain").Run())
		}
	})
	b.Run("observe", func(b *testing.B) {
		for range timed(b) {
			s.observe(id)
		}
	})
	b.Run("observe a change", func(b *testing.B) {
		for n := range timed(b) {
			s.write("p00/q0/f0.go", fmt.Sprint(n))
			s.observe(id)
		}
	})
	b.Run("observe and git status in turn", func(b *testing.B) {
		var ratios []float64
		for b.Loop() {
			start := time.Now()
			s.observe(id)
			middle := time.Now()
			check(b, exec.Command("git", "-C", s.dir, "status", "--porcelain").Run())
			ratios = append(ratios, middle.Sub(start).Seconds()/time.Since(middle).Seconds())
		}
		slices.Sort(ratios)
		b.ReportMetric(ratios[len(ratios)/2], "median-ratio")
	})
	cache := filepath.Join(b.TempDir(), "stat.db")
	for _, c := range [][2]string{{"first run", ""}, {"later run", cache}} {
		b.Run(c[0], func(b *testing.B) {
			for range timed(b) {
				tree := must(Open(checkpoint.Open(b.TempDir()), s.dir, Options{Cache: c[1]}))
				must(tree.Checkpoint())
				check(b, tree.Close())
			}
		})
	}
	b.Run("reset copy", func(b *testing.B) {
		dir, start := b.TempDir(), time.Now()
		must(s.tree.Materialize(id, dir))
		fresh := time.Since(start)
		defer b.ReportMetric(fresh.Seconds(), "new-copy-s")
		for range timed(b) {
			s.at(dir).write("p01/q0/f400.go", "changed")
			s.reopen()
			must(s.tree.Materialize(id, dir))
		}
	})
}

func BenchmarkFirstCheckpoint(b *testing.B) {
	for name, s := range map[string]*site{"empty folder": newSite(b, ""), "small repository": manyFiles(b, 20)} {
		b.Run(name, func(b *testing.B) {
			stores := b.TempDir()
			for n := range timed(b) {
				must(must(Open(checkpoint.Open(filepath.Join(stores, fmt.Sprint(n))), s.dir, Options{})).Checkpoint())
			}
		})
	}
}

func BenchmarkObserveEmptyFolder(b *testing.B) {
	s := newSite(b, "")
	id := s.checkpoint()
	for range timed(b) {
		s.observe(id)
	}
}
