package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	copier "github.com/otiai10/copy"
	"github.com/rogpeppe/go-internal/diff"

	"github.com/vernier-loops/vernier/cmd/internal/faulttest"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/journal"
)

var (
	everyFault = flag.Bool("faults.all", false, "inject every mode at every operation, reads and git's own included")
	faultSeed  = flag.Uint64("faults.seed", 1, "the seed that chooses the mode for each operation")
	faultEvery = flag.Int("faults.every", 12, "disturb one operation in this many; 1 is each of them")
)

// scenario is a command to disturb.
type scenario struct {
	// steps are the loop's, and before is a script that brings the project to where command is given.
	steps, before, command string
	// keeps are contents that only one place has, and that must be somewhere afterwards.
	keeps []string
}

// Each content is spelled in two parts, so that no loop file or journal holds it.
const (
	usersProject = `git init -q; mkdir -p src/deep; seq 30 >src/long; echo a >src/a; echo b >src/deep/b; echo c >c
		ln -s c link; git add .; git commit -qm first; echo my''-edit >>src/a; echo my''-draft >draft`
	edits     = `echo step""-edit >>src/a; mkdir -p new/deep; echo step""-file >new/deep/n; rm -f src/deep/b link; chmod +x c`
	withSetup = `printf '.env\ndeps\n' >.gitignore; git add .gitignore; git commit -qm ignore; echo A=1 >.env
		echo '{"worktree": {"copy": ".env", "setup": "mkdir -p deps; echo made >deps/file"}}' >vernier.config.json`

	writer = "- {id: work, writes: ['**'], run: '" + edits + "'}\n"
	stray  = "- {id: work, writes: [c], run: '" + edits + "; echo step\"\"-draft >draft'}\n"
	asker  = "- {id: ship, ask: 'Ship it?'}\n"
)

var scenarios = map[string]scenario{
	"start": {
		steps:   "- {id: look, run: [cat, c, .env, deps/file]}\n",
		before:  withSetup,
		command: "run job --worktree",
	},
	"rollback": {
		steps:   stray,
		before:  `! vernier run job; echo my''-later >>src/a`,
		command: "reject last --rollback",
		keeps:   []string{"step-edit", "step-file", "step-draft", "my-later"},
	},
	"revert": {
		steps: `- id: work
  writes: [c]
  outOfScope: revert
  attempts: 2
  run: if [ ! -e "$NOTES/root/tried" ]; then ` + edits + `; touch "$NOTES/root/tried"; fi
`,
		command: "run job",
	},
	"merge": {
		steps: `- id: all
  each: {in: ["3", "20"]}
  worktree: true
  steps:
    - id: work
      writes: ["**"]
      env: {LINE: "${{ item }}"}
      run: sed "${LINE}s/^/item-/" src/long >"new$LINE"; cp "new$LINE" src/long; rm -f src/deep/b; cat .env deps/file
`,
		before:  withSetup,
		command: "run job",
	},
	"closing-commit": {
		steps:   writer + asker,
		before:  `! vernier run job --worktree`,
		command: "approve last",
		keeps:   []string{"step-edit", "step-file"},
	},
	"cancel": {
		steps:   writer + asker + "finally:\n- {id: tidy, writes: [tidied], run: 'echo yes >tidied'}\n",
		before:  `! vernier run job --worktree`,
		command: "cancel last",
		keeps:   []string{"step-edit", "step-file"},
	},
	"prune": {
		steps: writer,
		before: `git stash -q; vernier run job --worktree; git merge -q $(git for-each-ref --format='%(refname)' refs/heads/vernier)
			echo other >c; git commit -qam second; echo my''-edit >>src/a`,
		command: "prune --all",
		keeps:   []string{"step-edit", "step-file"},
	},
	"skills-add": {
		steps: writer,
		before: `git init -q ../team; cd ../team; vernier skills new style; git add .; git commit -qm first
			git rev-parse HEAD >../commit`,
		command: "skills add ../team --yes",
	},
	"init": {
		steps:   writer,
		before:  `echo '{ /* mine */ }' >vernier.config.json`,
		command: "init smoke",
	},
}

// TestFaultAtEachFileOperation disturbs a command at each of its operations in turn, and then goes on as a user would.
func TestFaultAtEachFileOperation(t *testing.T) {
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			defer p.remove()
			p.write("loops/job.loop.yaml", "steps:\n"+s.steps)
			p.shell(usersProject + "\n" + s.before)
			original := filepath.Join(p.top, "original")
			p.check(copier.Copy(p.root, original))

			p.reset(original)
			undisturbed := p.disturbed(s.command, faulttest.Fault{Wide: *everyFault})
			want := p.result()
			if undisturbed.Operations < 5 {
				p.fail("only %d operations were seen", undisturbed.Operations)
			}
			injected, unfinished := 0, 0
			for _, fault := range faultsFor(undisturbed.Operations) {
				t.Run(fmt.Sprint(fault.Mode, "-", fault.At), func(t *testing.T) {
					p := &project{t: t, top: p.top, root: p.root, dir: p.dir}
					p.reset(original)
					first := p.disturbed(s.command, fault)
					if first.Hit != "" {
						injected++
					}
					if !p.recovers(s, first, want) {
						unfinished++
					}
				})
			}
			t.Logf("%d faults were injected; after %d, the run is not done and says why", injected, unfinished)
		})
	}
}

func faultsFor(operations int) (faults []faulttest.Fault) {
	random := rand.New(rand.NewPCG(*faultSeed, 0))
	every := *faultEvery
	if testing.Short() {
		every *= 4
	}
	for at := 1; at <= operations; at++ {
		chosen := faulttest.Modes[random.IntN(len(faulttest.Modes))]
		for _, mode := range faulttest.Modes {
			if *everyFault || mode == chosen && (operations-at)%every == 0 {
				faults = append(faults, faulttest.Fault{Mode: mode, At: at, Wide: *everyFault})
			}
		}
	}
	return faults
}

func (p *project) reset(original string) {
	p.check(disk.RemoveAll(p.root))
	p.check(copier.Copy(original, p.root))
}

// recovers goes on after a fault, and reports whether that gave the undisturbed result.
// It otherwise accepts only a run that is not done and says why, or one whose closing commit git could not make.
func (p *project) recovers(s scenario, last outcome, want string) bool {
	if last.code > 0 && strings.TrimSpace(last.printed) == "" {
		p.fail("it failed, and did not say why")
	}
	byGit := strings.HasPrefix(last.Hit, "git's")
	for range 4 {
		// vernier leaves a lock in the user's repository alone, and passes on git's advice to remove it.
		if stale := staleLock.FindStringSubmatch(last.printed); stale != nil && last.Hit == "" {
			p.check(os.Remove(stale[1]))
			last.Hit = "a stale lock"
		}
		next := p.nextCommand(s, last)
		if next == "" {
			break
		}
		last = p.vernier(next)
	}
	for _, content := range append([]string{"my-edit", "my-draft"}, s.keeps...) {
		p.shell(fmt.Sprintf("grep -rqs --exclude-dir=checkpoints %s .. || git log --all -p | grep -q %[1]s", content))
	}
	if byGit {
		// A git that is killed, or cannot remove its lock, leaves it behind with or without vernier.
		p.shell(`find .git \( -name '*.lock' -o -name locked -o -name packed-refs.new \) -delete`)
	}
	got := p.result()
	if got == want {
		return true
	}
	runs := p.runs()
	parked := len(runs) == 1 && runs[0].Status == journal.NeedsHuman && strings.Contains(last.printed, "vernier ")
	warned := len(runs) == 1 && runs[0].Status == journal.Stopped && strings.Contains(p.vernier("show last").printed, "Warning: ")
	// A closing commit that git fails to make is a warning, and the work stays in the tree.
	kept := byGit && strings.Contains(last.printed, "the closing commit was not made") &&
		strings.Contains(last.printed, "Its worktree is kept")
	if !parked && !warned && !kept {
		p.fail("%s", diff.Diff("undisturbed", []byte(want), "after the fault", []byte(got)))
	}
	p.t.Logf("%s", strings.Join(p.history, "\n"))
	return false
}

var staleLock = regexp.MustCompile(`(?i)unable to create (?:'|file )(.*(?:\.lock|/packed-refs\.new))'?: File exists`)

// advice finds a command in a message. Placeholders and comments are not taken.
var advice = regexp.MustCompile(`vernier ((?:resume|cancel|prune)(?: [a-z-][\w-]*)+?)(?:` + "`" + `|\s*$|\s+#|\n)`)

// nextCommand is what a user does next: what the message advises, or else the same again. It is "" if all is over.
func (p *project) nextCommand(s scenario, last outcome) string {
	again := s.command
	if last.code == 0 && last.Hit == "" || strings.HasPrefix(again, "prune") && last.Hit == "" {
		return ""
	}
	runs := p.runs()
	if len(runs) == 0 || strings.HasPrefix(again, "prune") {
		return again
	}
	switch status := runs[0].Status; {
	case status.Finished():
		return ""
	case status == journal.NeedsHuman && strings.HasPrefix(again, "run"):
		return ""
	case status == journal.NeedsHuman, strings.HasPrefix(again, "cancel"):
		// Either the run's answer was not recorded, or the order is one that is simply given again.
		return again
	}
	// A killed process prints nothing, so the user asks.
	for _, text := range []string{last.printed, p.vernier("show last").printed} {
		if found := advice.FindStringSubmatch(text); found != nil {
			return found[1]
		}
	}
	p.fail("no message says how to go on")
	return ""
}

var (
	runID       = regexp.MustCompile(`job-\d{14}-[0-9a-f]{6}`)
	treesFolder = regexp.MustCompile(`my app-[0-9a-f]{8}`)
)

// result describes all that the user can see of the project: its runs, files, branches, worktrees and git's state.
func (p *project) result() string {
	var out strings.Builder
	for _, run := range p.runs() {
		fmt.Fprintln(&out, "a run is", run.Status)
	}
	out.WriteString(p.shell(`
		mine() { find . \( -name .git -o -name .vernier \) -prune -o "$@" -print | sort; }
		mine -type d
		mine -type f -perm -100
		mine -type f | tr '\n' '\0' | xargs -0 cksum
		git status --porcelain --branch
		git for-each-ref --format='%(refname) %(tree)'
		git worktree list --porcelain | grep -v ^HEAD
		git worktree list --porcelain | sed -n '2,$s/^worktree //p' | while read -r tree; do
			git -C "$tree" status --porcelain
		done
		find .git -name '*.lock' | grep -v ^.git/worktrees/ || :
		ls -A .vernier/runs ~/.local/state/vernier/*/worktrees 2>/dev/null | grep -v '^$\|:$' || :
		ls -A ~/.local/state/vernier/*/runs 2>/dev/null | while read -r run; do
			[ -e ".vernier/runs/$run" ] || echo "the trees of $run have outlived it"
		done
		[ ! -e vernier.lock ] || vernier skills show style | cksum
		cat .git/config`))
	return treesFolder.ReplaceAllString(runID.ReplaceAllString(out.String(), "RUN"), "TREES")
}
