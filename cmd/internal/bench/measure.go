package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// command is a process to time.
type command struct {
	dir  string
	argv []string
	// exit is the code that it should end with.
	exit int
}

func in(dir string, argv ...string) command { return command{dir: dir, argv: argv} }

// A cost is what one command took.
type cost struct {
	// cpu is the time for which it and its children kept a processor busy.
	wall, cpu time.Duration
	// peak is its largest resident size, in MiB.
	peak float64
}

func (c cost) String() string {
	return fmt.Sprintf("%.1f s, %.1f s of CPU", c.wall.Seconds(), c.cpu.Seconds())
}

// once runs c, which must end as it should.
func (b *bench) once(c command) cost {
	cmd := exec.Command(c.argv[0], c.argv[1:]...)
	cmd.Dir = c.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.dir}
	stderr, err := os.Create(filepath.Join(b.dir, "stderr"))
	check(err)
	defer stderr.Close()
	cmd.Stderr = stderr

	began := time.Now()
	err = cmd.Run()
	wall := time.Since(began)
	ended := cmd.ProcessState
	if ended == nil || ended.ExitCode() != c.exit {
		text, _ := os.ReadFile(stderr.Name())
		log.Panicf("%q: %v\n%s", c.argv, err, text)
	}
	peak := float64(ended.SysUsage().(*syscall.Rusage).Maxrss) / 1024
	return cost{wall: wall, cpu: ended.UserTime() + ended.SystemTime(), peak: peak}
}

// medianCosts runs the commands in turn, after a round to warm up, and returns each one's median times.
func (b *bench) medianCosts(rounds int, commands ...command) []cost {
	rounds = max(rounds/b.scale, 1)
	wall := make([][]time.Duration, len(commands))
	cpu := make([][]time.Duration, len(commands))
	for round := range rounds + 1 {
		for i, c := range commands {
			took := b.once(c)
			if round > 0 {
				wall[i] = append(wall[i], took.wall)
				cpu[i] = append(cpu[i], took.cpu)
			}
		}
	}
	medians := make([]cost, len(commands))
	for i := range commands {
		medians[i] = cost{wall: median(wall[i]), cpu: median(cpu[i])}
	}
	return medians
}

// medians is medianCosts for the elapsed time alone, in milliseconds.
func (b *bench) medians(rounds int, commands ...command) (medians []float64) {
	for _, c := range b.medianCosts(rounds, commands...) {
		medians = append(medians, milliseconds(c.wall))
	}
	return medians
}

func median(all []time.Duration) time.Duration { return slices.Sorted(slices.Values(all))[len(all)/2] }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
