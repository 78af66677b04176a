package loop_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/otiai10/copy"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
	"github.com/vernier-loops/vernier/loop/spec"
)

const storyLoop = `
steps:
  - id: repair
    repeat: {until: steps.review.output.passed, max: 3, feedback: steps.review.text}
    steps:
      - id: implement
        prompt: "write ${{ iteration }} ${{ attempt }}"
        writes: [src]
        contract: [{check: second-try}]
      - id: review
        prompt: "review ${{ iteration }} ${{ steps.implement.diff }}"
        output: {passed: boolean}
  - {id: never, if: "false", prompt: never}
  - {id: note, remember: {topic: story, rule: "${{ steps.implement.text }}"}}
  - id: notes
    each: {in: '["a", "b"]'}
    steps: [{id: jot, prompt: "write ${{ item }} 2", writes: ["src/${{ item }}"]}]
finally: [{id: recalled, recall: story}]
returns: {changed: "${{ steps.repair.changed }}", rules: "${{ steps.recalled.output.rules }}"}
`

// tellStory gives a site the agent and the check of storyLoop. Each calls pause before it acts.
func (s *site) tellStory(pause func()) {
	s.agent(executor.Capabilities{}, func(_ context.Context, req executor.Request) executor.Result {
		pause()
		line, _, _ := strings.Cut(req.Prompt, "\n")
		words := strings.SplitN(line, " ", 3)
		if words[0] == "review" {
			patch, _ := os.ReadFile(words[2])
			return executor.Result{Text: fmt.Sprintf(`{"passed": %v}`, bytes.Contains(patch, []byte("src/2")))}
		}
		s.write("src/"+words[1], words[2])
		return executor.Result{Text: "try " + words[2]}
	})
	s.Checks = map[string]contract.Func{"second-try": func(_ context.Context, a contract.Attempt) error {
		pause()
		if a.Text != "try 2" {
			return errors.New("try again")
		}
		return nil
	}}
}

func (s *site) storyEnding(r *loop.Result) string {
	var patch strings.Builder
	must(s.t, s.Diff(&patch, r.RunID, ""))
	return fmt.Sprint(r.Status, string(r.Output), s.read("src/1"), s.read("src/2"), s.read("src/a"), s.read("src/b"),
		patch.String())
}

// The whole project is copied each time that the run stands still after a sync.
// Any of the records since the sync before may be the last one that a crash leaves.
func TestResumeFromEveryRecord(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var stills []string
	still := func() {
		stills = append(stills, filepath.Join(t.TempDir(), "still"))
		must(t, copy.Copy(s.Dir, stills[len(stills)-1]))
	}
	s.tellStory(still)
	undisturbed := s.run(storyLoop, loop.Options{})
	s.expect(undisturbed, journal.Done, "")
	still()
	s.tellStory(func() {})
	want, journalPath := s.storyEnding(undisturbed), strings.TrimPrefix(undisturbed.Journal, s.Dir)
	if !strings.Contains(want, `{"changed":["src/1","src/2"],"rules":["try 2"]}2222`) {
		t.Fatalf("the undisturbed run ended as %s", want)
	}

	covered, resumes := 0, 0
	for i, dir := range stills {
		whole, err := os.ReadFile(dir + journalPath)
		must(t, err)
		for size := covered + 1; size <= len(whole); size++ {
			// One record in the middle, which precedes paid work, is also cut at every byte.
			inLastRecord := i == 2 && !testing.Short() && !bytes.Contains(whole[size-1:len(whole)-1], []byte("\n"))
			if whole[size-1] != '\n' && !inLastRecord {
				continue
			}
			must(t, os.RemoveAll(s.Dir))
			must(t, copy.Copy(dir, s.Dir))
			must(t, os.Truncate(undisturbed.Journal, int64(size)))
			resumed := s.resume(loop.Resume{})
			if got := s.storyEnding(resumed); got != want {
				t.Fatalf("cut after %s\ngot  %s\nwant %s", whole[max(size-300, 0):size], got, want)
			}
			s.expectFinishedOnce(resumed)
			resumes++
		}
		covered = len(whole)
	}
	t.Logf("%d resumes", resumes)
}

// Each command notes its process, and one leaves another behind in a session of its own.
const killedLoop = `
steps:
  - id: first
    run: &work |
      echo $$ >> ../pids
      if [ "$VERNIER_STEP" = left ]; then
        (command -v setsid > /dev/null && exec setsid sleep 30 || exec sleep 30) &
        echo $! >> ../pids
      fi
      mkdir -p out && echo "$VERNIER_STEP" > "out/$VERNIER_STEP"
      sleep 0.01
    writes: [out/first]
    contract: [{run: "sleep 0.005; test -s out/first"}]
  - id: both
    parallel: true
    steps:
      - {id: left, run: *work, writes: [out/left]}
      - {id: right, run: *work, writes: [out/right]}
  - id: sloppy
    run: 'test "$VERNIER_ATTEMPT" = 2 || touch stray'
    attempts: 2
    outOfScope: revert
  - {id: sum, run: cat out/*}
returns: "${{ steps.sum.text }}"
`

// TestDriverToKill is no test by itself: it is the process that TestKillAtRandomMoments kills.
func TestDriverToKill(t *testing.T) {
	dir := os.Getenv("VERNIER_TEST_KILLED")
	if dir == "" {
		t.Skip("only TestKillAtRandomMoments runs this")
	}
	s := siteAt(t, dir)
	plan, err := s.Plan(s.parse(killedLoop), loop.Options{})
	must(t, err)
	run, err := plan.Start()
	must(t, err)
	fmt.Println("started")
	result, err := run.Drive(t.Context(), loop.Drive{})
	must(t, err)
	s.expect(result, journal.Done, "")
}

// driveAndKill returns how long the driver ran.
func driveAndKill(t *testing.T, after time.Duration) (*site, time.Duration) {
	s := siteAt(t, filepath.Join(newSite(t).Dir, "project"))
	must(t, os.Mkdir(s.Dir, 0o755))
	cmd := exec.Command(os.Args[0], "-test.run=^TestDriverToKill$")
	cmd.Env = append(os.Environ(), "VERNIER_TEST_KILLED="+s.Dir, "GORACE=atexit_sleep_ms=0")
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	_, err = out.Read(make([]byte, 1))
	must(t, err)
	began := time.Now()
	defer time.AfterFunc(after, func() { _ = cmd.Process.Kill() }).Stop()
	if err := cmd.Wait(); err != nil && cmd.ProcessState.Exited() {
		t.Fatalf("the driver failed by itself: %v", err)
	}
	return s, time.Since(began)
}

func alive(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) == nil && !bytes.Contains(stat, []byte(") Z "))
}

func TestKillAtRandomMoments(t *testing.T) {
	t.Parallel()
	kills := 50
	if testing.Short() {
		kills = 5
	}
	// The runs mostly wait, so four seeds go at once on any machine.
	var all sync.WaitGroup
	for seed := range uint64(4) {
		all.Go(func() { t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { killAndResume(t, seed, kills) }) })
	}
	all.Wait()
}

func killAndResume(t *testing.T, seed uint64, kills int) {
	s, span := driveAndKill(t, time.Hour)
	undisturbed, err := s.Inspect("last")
	must(t, err)
	if want := `"first\nleft\nright"`; string(undisturbed.Output) != want {
		t.Fatalf("the undisturbed run gave %s, want %s", undisturbed.Output, want)
	}
	random, cut := rand.New(rand.NewPCG(seed, 2)), 0
	// Only a kill that cuts the run short counts.
	for i := 0; cut < kills; i++ {
		if i > 10*kills {
			t.Fatal("too few kills came in time to show anything")
		}
		s, ran := driveAndKill(t, time.Duration(random.Float64()*float64(span)))
		killed := time.Now()
		for field := range strings.FieldsSeq(s.read("../pids")) {
			pid, err := strconv.Atoi(field)
			must(t, err)
			for ; alive(pid); time.Sleep(2 * time.Millisecond) {
				if time.Since(killed) > time.Second {
					t.Fatalf("kill %d: process %d is alive a second later", i, pid)
				}
			}
		}
		if before, err := s.Inspect("last"); err != nil || before.Status != journal.Done {
			cut++
		} else {
			// The machine has become faster, so later moments would miss the run.
			span = ran
		}
		resumed := s.resume(loop.Resume{})
		if resumed.Status != journal.Done || string(resumed.Output) != string(undisturbed.Output) {
			t.Fatalf("kill %d: the resumed run is %s (%s) with %s",
				i, resumed.Status, resumed.Decision.Summary, resumed.Output)
		}
		if _, err := os.Stat(filepath.Join(s.Dir, "stray")); err == nil {
			t.Fatalf("kill %d: a write out of scope survived", i)
		}
		s.expectFinishedOnce(resumed)
	}
}

func TestOneOfManyResumesDrives(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.expect(s.run(`steps: [{id: gate, ask: "Go?"}]`, loop.Options{}), journal.NeedsHuman, "Go?")
	for round := range 50 {
		runs, errs := make([]*loop.Run, 8), make([]error, 8)
		var all sync.WaitGroup
		for i := range runs {
			all.Go(func() { runs[i], errs[i] = s.Resume("last", loop.Resume{}) })
		}
		all.Wait()
		drivers := 0
		for i, run := range runs {
			var held *journal.HeldError
			if run != nil {
				drivers++
				_, err := run.Drive(t.Context(), loop.Drive{})
				must(t, err)
			} else if !errors.As(errs[i], &held) || held.PID != os.Getpid() {
				t.Fatalf("round %d: %v", round, errs[i])
			}
		}
		if drivers != 1 {
			t.Fatalf("round %d had %d drivers", round, drivers)
		}
	}
}

func TestManyRunsAtOnce(t *testing.T) {
	t.Parallel()
	const runs = 32
	s := newSite(t)
	var arrived, all sync.WaitGroup
	arrived.Add(runs)
	release := make(chan struct{})
	s.agent(executor.Capabilities{}, func(context.Context, executor.Request) executor.Result {
		arrived.Done()
		<-release
		return executor.Result{Text: "read"}
	})
	l := s.parse(`steps: [{id: look, prompt: look}, {id: keep, remember: {topic: t, rule: "${{ run.id }}"}}]`)
	for range runs {
		all.Go(func() {
			if _, err := s.Run(t.Context(), l, loop.Options{}, loop.Drive{}); err != nil {
				t.Error(err)
			}
		})
	}
	count := func(status journal.Status) (n int) {
		listed, err := history.List(s.Root(), history.Filter{})
		must(t, err)
		for _, run := range listed {
			if run.Status == status {
				n++
			}
		}
		return n
	}
	arrived.Wait()
	running := count(journal.Running)
	writer, err := spec.Parse("w.loop.yaml", `steps: [{id: w, run: "true", writes: ["**"]}]`)
	must(t, err)
	_, err = s.Run(t.Context(), writer, loop.Options{}, loop.Drive{})
	close(release)
	all.Wait()
	if held := (*journal.HeldError)(nil); !errors.As(err, &held) || !strings.Contains(err.Error(), "--worktree") {
		t.Errorf("a writing run beside readers gave %v", err)
	}
	rules, err := s.Memory().List()
	must(t, err)
	if done := count(journal.Done); running != runs || done != runs || len(rules) != runs {
		t.Errorf("%d were listed as running, %d as done, and %d rules were kept; want %d of each",
			running, done, len(rules), runs)
	}
}
