// Bench times vernier as whole processes, beside their baselines, and prints the
// table of docs/performance.md. It needs git, make, npm and Task (go-task) on the PATH.
//
//	go run ./cmd/internal/bench [-scale 10] [-only REGEXP] [-against VERNIER]
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"
)

// bench is a scratch folder with a freshly built vernier in it.
type bench struct {
	dir, vernier string
	scale        int
	// other is another build of vernier to time, or "".
	other string
}

// row is one line of the table.
type row struct {
	work, result, target string
	met                  bool
}

func main() {
	scale := flag.Int("scale", 1, "multiply the size of all work by this")
	only := flag.String("only", "",
		"run the groups that match: memory, masking, overhead, steps, each, tree, skills, history, resume, branches")
	other := flag.String("against", "", "in the group overhead, also time the vernier at this absolute `path`")
	flag.Parse()
	log.SetFlags(0)
	wanted, err := regexp.Compile(*only)
	check(err)
	dir, err := os.MkdirTemp("", "vernier-bench-")
	check(err)
	defer os.RemoveAll(dir)

	b := &bench{dir: dir, vernier: filepath.Join(dir, "vernier"), scale: *scale, other: *other}
	build := exec.Command("go", "build", "-o", b.vernier, "./cmd/vernier")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(build.Run())

	fmt.Println("| Work | Result | Target | Met |\n|---|---|---|---|")
	// Memory comes first: a child's peak starts from that of the process that made it.
	for _, group := range []struct {
		name string
		run  func() []row
	}{
		{"memory", b.memory}, {"masking", b.masking}, {"each", b.each}, {"overhead", b.overhead},
		{"steps", b.steps}, {"tree", b.tree}, {"skills", b.skills},
		{"history", b.history}, {"resume", b.resume}, {"branches", b.branches},
	} {
		if !wanted.MatchString(group.name) {
			continue
		}
		for _, r := range group.run() {
			fmt.Printf("| %s | %s | %s | %s |\n",
				r.work, r.result, r.target, map[bool]string{true: "yes", false: "**no**"}[r.met])
		}
	}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// command is a process to time.
type command struct {
	dir  string
	argv []string
	// exit is the code that it should end with.
	exit int
}

func in(dir string, argv ...string) command { return command{dir: dir, argv: argv} }

// once returns the time that c takes and its peak memory in MiB.
func (b *bench) once(c command) (took time.Duration, peak float64) {
	cmd := exec.Command(c.argv[0], c.argv[1:]...)
	cmd.Dir, cmd.Env = c.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.dir}
	said, err := os.Create(filepath.Join(b.dir, "stderr"))
	check(err)
	defer said.Close()
	cmd.Stderr = said
	began := time.Now()
	err = cmd.Run()
	took = time.Since(began)
	if cmd.ProcessState == nil || cmd.ProcessState.ExitCode() != c.exit {
		text, _ := os.ReadFile(said.Name())
		log.Panicf("%q: %v\n%s", c.argv, err, text)
	}
	return took, float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
}

// medianCosts runs the commands in turn, after a round to warm up, and returns each one's medians.
func (b *bench) medianCosts(rounds int, commands ...command) []cost {
	rounds = max(rounds/b.scale, 1)
	wall, cpu := make([][]time.Duration, len(commands)), make([][]time.Duration, len(commands))
	for round := range rounds + 1 {
		for i, c := range commands {
			if took := b.cost(c); round > 0 {
				wall[i], cpu[i] = append(wall[i], took.wall), append(cpu[i], took.cpu)
			}
		}
	}
	medians := make([]cost, len(commands))
	for i := range commands {
		slices.Sort(wall[i])
		slices.Sort(cpu[i])
		medians[i] = cost{wall[i][rounds/2], cpu[i][rounds/2]}
	}
	return medians
}

// medians is medianCosts for the elapsed time alone, in milliseconds.
func (b *bench) medians(rounds int, commands ...command) (medians []float64) {
	for _, c := range b.medianCosts(rounds, commands...) {
		medians = append(medians, c.wall.Seconds()*1000)
	}
	return medians
}

// write puts a file under the scratch folder, and returns the file's path.
func (b *bench) write(path, text string) string {
	path = filepath.Join(b.dir, path)
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(os.WriteFile(path, []byte(text), 0o644))
	return path
}

func (b *bench) folder(name string) string {
	check(os.MkdirAll(filepath.Join(b.dir, name), 0o755))
	return filepath.Join(b.dir, name)
}
