package loop_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// runUntil starts a run, and interrupts it once its agent or check calls the function that arrange is given.
func (s *site) runUntil(text string, o loop.Options, arrange func(interrupt func(context.Context))) *loop.Result {
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	arrange(func(attempt context.Context) {
		if ctx.Err() == nil {
			cancel()
			<-attempt.Done()
		}
	})
	result, err := s.Run(ctx, s.parse(text), o, loop.Drive{})
	must(s.t, err)
	return result
}

func TestChecksAreHeldToTheScope(t *testing.T) {
	s := newSite(t)
	result := s.run(`steps: [{id: a, run: "true", writes: [src], contract: [{run: touch coverage.out}]}]`,
		loop.Options{})
	s.expect(result, journal.NeedsHuman, "changed coverage.out, outside")
	s.expect(s.resume(loop.Resume{}), journal.NeedsHuman, "coverage.out")
	s.expect(s.resume(verdict(journal.Approve)), journal.Done, "")
}

func TestEditsWhileInterruptedAreNobodysAndPaidWorkIsKept(t *testing.T) {
	s, calls := newSite(t), 0
	s.agent(executor.Capabilities{}, func(context.Context, executor.Request) executor.Result {
		calls++
		return executor.Result{Text: "paid for"}
	})
	result := s.runUntil(
		`steps: [{id: a, prompt: p, contract: [{check: slow}]}, {id: b, run: "true"}]`,
		loop.Options{},
		func(interrupt func(context.Context)) {
			s.Checks = map[string]contract.Func{"slow": func(ctx context.Context, _ contract.Attempt) error {
				interrupt(ctx)
				return ctx.Err()
			}}
		},
	)
	s.expect(result, journal.Interrupted, "")
	s.write("mine.txt", "by hand")
	result = s.resume(loop.Resume{Rollback: true})
	s.expect(result, journal.Done, "")
	if calls != 1 || result.Changed != 0 || s.read("mine.txt") != "by hand" {
		t.Errorf("%d calls, %d changes, and mine.txt is %q", calls, result.Changed, s.read("mine.txt"))
	}
}

func TestACrashLaundersNothing(t *testing.T) {
	for name, text := range map[string]string{
		"in the step":  `steps: [{id: a, run: "test -e stray || touch stray"}]`,
		"in its check": `steps: [{id: a, run: "true", contract: [{run: "test -e stray || touch stray"}]}]`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			result := s.run(text, loop.Options{})
			raw, err := os.ReadFile(result.Journal)
			must(t, err)
			// Forget all from the sync before the write.
			lines := strings.SplitAfter(string(raw), "\n")
			keep := map[string]int{"in the step": 2, "in its check": 4}[name]
			must(t, os.WriteFile(result.Journal, []byte(strings.Join(lines[:keep], "")), 0o600))
			s.expect(s.resume(loop.Resume{}), journal.NeedsHuman, "changed stray")
			s.expect(s.resume(verdict(journal.TryAgain)), journal.NeedsHuman, "changed stray")
		})
	}
}

func TestRollbackSavesWhatItUndoesAndKeepsOtherEdits(t *testing.T) {
	s := newSite(t)
	s.write("src/a", "old")
	var prompts []string
	s.runUntil(`steps: [{id: a, prompt: p, writes: [src]}]`, loop.Options{}, func(interrupt func(context.Context)) {
		s.agent(executor.Capabilities{}, func(ctx context.Context, req executor.Request) executor.Result {
			prompts = append(prompts, req.Prompt)
			s.write("src/a", s.read("src/a")+" edited")
			interrupt(ctx)
			if ctx.Err() != nil {
				return executor.Result{}
			}
			return executor.Result{Text: "done"}
		})
	})
	s.write("src/mine", "by hand")
	result := s.resume(loop.Resume{Rollback: true})
	s.expect(result, journal.Done, "")
	saved := filepath.Join(".vernier/runs", result.RunID, s.records(result, journal.TypeRollback)[0].Rollback.Saved,
		"src/a")
	if got := []string{
		s.read("src/a"),
		s.read("src/mine"),
		s.read(saved),
	}; !slices.Equal(got, []string{"old edited", "by hand", "old edited"}) ||
		!strings.Contains(prompts[1], "start afresh") {
		t.Errorf("the file, the user's and the saved one are %q; the prompts %q", got, prompts)
	}
}

func TestWorktreeCommitsHappenOnce(t *testing.T) {
	s := newSite(t)
	s.write("log", "start\n")
	s.commitAll()
	head := s.git("rev-parse", "HEAD")
	s.runUntil(
		`steps: [{id: a, prompt: p, writes: [log]}, {id: b, run: touch extra, writes: [extra]}]`,
		loop.Options{Worktree: true},
		func(interrupt func(context.Context)) {
			s.agent(executor.Capabilities{}, func(ctx context.Context, req executor.Request) executor.Result {
				tree := siteAt(t, req.Workdir)
				tree.write("log", tree.read("log")+"line\n")
				tree.git("commit", "-qam", "Add a line")
				if interrupt(ctx); ctx.Err() != nil {
					return executor.Result{}
				}
				return executor.Result{Text: "done"}
			})
		},
	)
	result := s.resume(loop.Resume{})
	s.expect(result, journal.Done, "")
	branch := result.Worktree.Branch
	if log, commits := s.git(
		"show", branch+":log",
	), s.git(
		"log",
		"--format=%s",
		branch,
	); log != "start\nline" ||
		commits != "Run loop test\nAdd a line\nStart" {
		t.Errorf("the branch has %q in commits %q", log, commits)
	}
	if s.git("rev-parse", "HEAD") != head || s.git("status", "--porcelain") != "" {
		t.Error("the user's tree has changed")
	}
}

func TestBranchesWithTheirOwnTrees(t *testing.T) {
	s := newSite(t)
	s.write("list", "a\n-\n-\n-\nb\n")
	s.commitAll()
	result := s.run(`
steps:
  - id: edit
    each: {in: '["s/a/1/", "s/b/2/", "s/a/3/", "s/-/4/;q5"]', concurrency: 4}
    worktree: true
    allowFailure: true
    steps:
      - id: sed
        run: 'sed "${EDIT%;q5}" list > new; mv new list; test "$EDIT" = "${EDIT%;q5}"'
        env: {EDIT: "${{ item }}"}
        writes: [list]
returns: {ok: "${{ map(steps.edit.items, .ok) }}", changed: "${{ steps.edit.changed }}"}
`, loop.Options{})
	s.expect(result, journal.Done, "")
	if list, want := s.read(
		"list",
	), `{"ok":[true,true,false,false],"changed":["list"]}`; list != "1\n-\n-\n-\n2\n" ||
		string(result.Output) != want {
		t.Errorf("the list is %q and the output %s", list, result.Output)
	}
	for i, want := range map[int]string{2: "+3", 3: "+4"} {
		merge := s.records(result, journal.TypeMerge)[i].Merge
		if patch := s.read(
			filepath.Join(".vernier/runs", result.RunID, merge.Saved),
		); merge.Merged ||
			!strings.Contains(patch, want) {
			t.Errorf("branch %d: %+v with the patch %q", i, merge, patch)
		}
	}
}

func TestAStepThatDeletesTheRunIsNotDone(t *testing.T) {
	s := newSite(t)
	result, err := s.Run(
		t.Context(),
		s.parse(`steps: [{id: a, run: rm -rf .vernier, writes: ["**"]}, {id: b, run: touch later, writes: ["**"]}]`),
		loop.Options{},
		loop.Drive{},
	)
	if err == nil || !strings.Contains(err.Error(), "deleted") {
		t.Fatalf("got %+v and %v", result, err)
	}
	if _, err := os.Stat(filepath.Join(s.Dir, "later")); err == nil {
		t.Error("a step ran with no journal")
	}
}

func TestLostEvidenceIsNotDone(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("this system has no device that is always full")
	}
	s := newSite(t)
	plan, err := s.Plan(s.parse(`steps: [{id: a, run: echo hello, allowFailure: true}]`), loop.Options{})
	must(t, err)
	run, err := plan.Start()
	must(t, err)
	must(t, os.Symlink("/dev/full", filepath.Join(run.Dir(), "0001-a-stdout.log")))
	if _, err := run.Drive(t.Context(), loop.Drive{}); err == nil || !strings.Contains(err.Error(), "no space left") {
		t.Fatalf("got %v", err)
	}
	result, err := s.Inspect("last")
	must(t, err)
	s.expect(result, journal.Interrupted, "")
	s.expect(s.resume(loop.Resume{}), journal.Done, "")
}

func TestCancelEndsALiveRunAndCleansUp(t *testing.T) {
	s, working := newSite(t), make(chan struct{})
	s.agent(executor.Capabilities{}, func(ctx context.Context, _ executor.Request) executor.Result {
		close(working)
		<-ctx.Done()
		return executor.Result{}
	})
	driven := make(chan *loop.Result)
	l := s.parse("steps: [{id: a, prompt: p}]\nfinally: [{id: z, run: touch tidied, writes: [tidied]}]")
	go func() {
		result, _ := s.Run(t.Context(), l, loop.Options{}, loop.Drive{})
		driven <- result
	}()
	<-working
	result, err := s.Cancel(t.Context(), "last", loop.Drive{})
	must(t, err)
	s.expect(result, journal.Stopped, "cancelled")
	s.expect(<-driven, journal.Stopped, "cancelled")
	if _, err := os.Stat(filepath.Join(s.Dir, "tidied")); err != nil {
		t.Error(err)
	}
}

func TestBudgetsCutAnAttemptAndHoldAcrossResumes(t *testing.T) {
	for name, budgets := range map[string][2]loop.Budget{
		"tokens": {{Tokens: new(100)}, {Tokens: new(1000)}},
		"time":   {{Time: new(time.Second)}, {Time: new(time.Hour)}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, calls := newSite(t), 0
			s.agent(
				executor.Capabilities{Tokens: true},
				func(ctx context.Context, req executor.Request) executor.Result {
					usage := executor.Usage{InputTokens: 150}
					if calls++; calls > 1 {
						return executor.Result{Text: "done", Usage: usage}
					}
					req.Progress(executor.Progress{Tool: "Read", Usage: &usage})
					<-ctx.Done()
					return executor.Result{Usage: usage}
				},
			)
			s.expect(
				s.run(`steps: [{id: a, prompt: p, attempts: 1, allowFailure: true}]`, loop.Options{Budget: budgets[0]}),
				journal.NeedsHuman,
				"budget",
			)
			if gates := s.resume(loop.Resume{}).Gates; len(gates) != 1 || gates[0].Budget != name {
				t.Fatalf("after a plain resume the gates are %+v", gates)
			}
			result := s.resume(loop.Resume{Budget: budgets[1]})
			if s.expect(result, journal.Done, ""); result.Spent.Tokens != 300 || result.Spent.Unpriced != 2 {
				t.Errorf("it spent %+v", result.Spent)
			}
		})
	}
}

func TestValuesOfACommand(t *testing.T) {
	s := newSite(t)
	s.write("PLAN.md", "- [ ] a\n- [ ] b\n")
	var readable []string
	s.agent(executor.Capabilities{}, func(_ context.Context, req executor.Request) executor.Result {
		readable = req.Readable
		path, _, _ := strings.Cut(strings.TrimPrefix(req.Prompt, "Read "), " but not ")
		log, _ := os.ReadFile(path)
		return executor.Result{Text: strings.Join(slices.Sorted(strings.FieldsSeq(string(log))), ",")}
	})
	result := s.run(`
input: {open: {type: string, default: "[ ]"}}
steps:
  - {id: noisy, run: "echo out; echo err >&2; exit 3", allowFailure: true}
  - {id: long, run: "head -c 3000000 /dev/zero | tr '\\0' x"}
  - {id: reader, prompt: "Read ${{ steps.noisy.log }} but not ${{ run.dir }}/journal.jsonl."}
  - id: plan
    repeat: {max: 5, while: [{file: PLAN.md, contains: "${{ input.open }}"}]}
    steps: [{id: tick, run: "tail -n +2 PLAN.md > rest; mv rest PLAN.md; echo $PASS", env: {PASS: "${{ iteration }}"}, writes: [PLAN.md]}]
returns: ["${{ steps.noisy.text }}", "${{ steps.noisy.exitCode }}", "${{ steps.noisy.ok }}", "${{ steps.long.truncated }}", "${{ steps.reader.text }}", "${{ steps.tick.text }}"]
`, loop.Options{})
	if want := `["out",3,false,true,"err,out","2"]`; string(result.Output) != want {
		t.Errorf("got %s (%s), want %s", result.Output, result.Decision.Summary, want)
	}
	if len(readable) != 1 || filepath.Base(readable[0]) != "0001-noisy-output.log" {
		t.Errorf("the agent may read %q", readable)
	}
}

func TestAParkedRunCanBeCancelledBesideAWriter(t *testing.T) {
	s := newSite(t)
	const text = `steps: [{id: gate, ask: "Go?"}, {id: a, run: "true", writes: [src]}]`
	parked := s.run(text, loop.Options{})
	plan, err := s.Plan(s.parse(text), loop.Options{})
	must(t, err)
	writer, err := plan.Start()
	must(t, err)
	defer writer.Close()
	result, err := s.Cancel(t.Context(), parked.RunID, loop.Drive{})
	must(t, err)
	s.expect(result, journal.Stopped, "cancelled")
}

func TestTimeAtAQuestionIsNotSpent(t *testing.T) {
	s := newSite(t)
	const pause = 50 * time.Millisecond
	result, err := s.Run(t.Context(), s.parse(`steps: [{id: a, ask: Go on}]`), loop.Options{}, loop.Drive{
		Ask: func(context.Context, loop.Gate, error) *journal.Answer { time.Sleep(pause); return nil },
	})
	must(t, err)
	began, asked := s.records(result, journal.TypeMeta)[0].At, s.records(result, journal.TypeQuestion)[0].At
	if result.Status != journal.NeedsHuman || result.Spent.TimeMs > asked.Sub(began).Milliseconds() {
		t.Errorf("%s after %d ms, of which %s came before the question",
			result.Status, result.Spent.TimeMs, asked.Sub(began))
	}
}
