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

// under is the row of a time that has a limit. Both are in milliseconds.
func under(work string, took float64, limit int) row {
	return row{
		work:   work,
		result: fmt.Sprintf("%.1f ms", took),
		target: fmt.Sprintf("under %d ms", limit),
		met:    took < float64(limit),
	}
}

func main() {
	scale := flag.Int("scale", 1, "multiply the size of all work by this")
	only := flag.String("only", "",
		"run the groups that match: memory, masking, overhead, steps, each, tree, skills, history, resume, branches")
	other := flag.String("against", "", "beside each baseline, also time the vernier at this absolute `path`")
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
