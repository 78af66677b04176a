package main

import (
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/vernier-loops/vernier/cmd/internal/faulttest"
	"github.com/vernier-loops/vernier/internal/seeded"
	"github.com/vernier-loops/vernier/journal"
)

var faultsPerCase = flag.Int("faults.odds", 4, "one command in this many meets a fault, in TestNoWorkIsLost")

// actScript does what steps and people do: `act WHO ACTION:FILE...`. Each content that it writes is a new token,
// and it notes who wrote which token and who overwrote which.
const actScript = `who=$1; shift
put() {
	mkdir -p "$(dirname "$1")"
	kind=watched; case $1 in *.local) kind=ignored;; esac
	[ ! -f "$1" ] || echo "removed $(cat "$1") $kind $who" >>"$NOTES/log"
	token=token$(od -An -N6 -tx1 /dev/urandom | tr -d ' ')
	echo $token >"$1" && echo "wrote $token $kind $who" >>"$NOTES/log"
}
for action; do
	file=${action#*:}
	case $action in
	edit:*) put $file;;
	ignored:*) put ${file##*/}.local;;
	move:*) [ -e $file.moved ] || [ ! -e $file ] || mv $file $file.moved;;
	commit:*) git add -A; git commit -qm work;;
	stash:*) git stash -q -u;;
	nested:*) git init -q nested; put nested/$file;;
	nested-commit:*) git init -q nested; put nested/$file; git -C nested add -A; git -C nested commit -qm work;;
	submodule:*) [ -e lib/.git ] || git submodule -q update --init; put lib/$file;;
	submodule-commit:*) [ -e lib/.git ] || git submodule -q update --init; put lib/$file
		[ ! -e lib/.git ] || { git -C lib add -A; git -C lib commit -qm work; };;
	read-only:*) put cache/$file.local; chmod a-w cache;;
	person:*) (cd "$NOTES/root/my app"; who="person beside $who"; put $file);;
	crash:*) if mkdir "$NOTES/crashed-$VERNIER_RUN_ID-$VERNIER_STEP"; then kill -9 $(head -1 "$VERNIER_RUN_DIR/lock"); sleep 60; fi;;
	esac
done
exit 0
`

var (
	personsActions = []string{
		"edit", "edit", "edit", "ignored", "move", "commit", "stash",
		"nested", "nested-commit", "submodule", "submodule-commit",
	}
	stepsActions = append([]string{"read-only", "person", "crash"}, personsActions...)
)

func drawActions(t *rapid.T, kinds []string) string {
	action := rapid.Custom(func(t *rapid.T) string {
		kind := rapid.SampledFrom(kinds).Draw(t, "action")
		return kind + ":" + rapid.SampledFrom([]string{"a", "src/b", "src/c", "new/d"}).Draw(t, "file")
	})
	return strings.Join(rapid.SliceOfN(action, 1, 3).Draw(t, "actions"), " ")
}

func drawLoop(t *rapid.T) string {
	text := "steps:\n"
	for i := range rapid.IntRange(1, 3).Draw(t, "steps") {
		scope := rapid.SampledFrom([]string{"writes: ['**']", "writes: [src/**]", "outOfScope: revert"}).Draw(t, "scope")
		step := fmt.Sprintf(`{id: s%d, %s, run: 'sh "$NOTES/act" "$VERNIER_RUN_ID $VERNIER_ADDRESS" %s'}`,
			i, scope, drawActions(t, stepsActions))
		switch rapid.IntRange(0, 5).Draw(t, "kind") {
		case 4:
			step += fmt.Sprintf("\n- {id: q%d, ask: 'Go on?'}", i)
		case 5:
			step = fmt.Sprintf("{id: b%d, each: {in: [x, y]}, worktree: true, steps: [%s]}", i, step)
		}
		text += "- " + step + "\n"
	}
	return text
}

// TestNoWorkIsLost plays steps, a person and vernier's commands at random, some of them with a fault. Whatever the
// person wrote, or a passed step left, must still be somewhere unless a step or the person overwrote it.
func TestNoWorkIsLost(t *testing.T) {
	t.Parallel()
	if checks := flag.Lookup("rapid.checks"); checks.Value.String() == checks.DefValue {
		_ = checks.Value.Set(map[bool]string{true: "5", false: "25"}[testing.Short()]) // It is a number.
	}
	var injected atomic.Int64
	seeded.Check(t, func(t *rapid.T) {
		g := &game{project: newProject(t), passed: map[string]bool{}, undone: map[string]bool{}}
		defer g.remove()
		g.write("../../act", actScript)
		g.shell(`git init -q ../lib; (cd ../lib; sh "$NOTES/act" person edit:a commit:)
			git init -q; echo '*.local' >.gitignore; git submodule -q add "$NOTES/root/lib" lib
			sh "$NOTES/act" person edit:a edit:src/b commit: ignored:a`)
		g.start(t)
		for range rapid.IntRange(3, 10).Draw(t, "moves") {
			g.move(t)
		}
		g.give(t, "cancel last")
		g.give(t, "prune --all")
		g.verify()
		injected.Add(g.injected)
	})
	t.Logf("%d faults were injected", injected.Load())
}

// game is one case of that test.
type game struct {
	*project
	// passed and undone hold attempts, as "RUN ADDRESS". They outlast the runs that are pruned.
	passed, undone map[string]bool
	// worktree is that of the last run which has one.
	worktree journal.Worktree
	injected int64
}

func (g *game) start(t *rapid.T) {
	g.write("../job.loop.yaml", drawLoop(t))
	g.history = append(g.history, g.shell("cat ../job.loop.yaml"))
	g.give(t, "run ../job.loop.yaml"+rapid.SampledFrom([]string{" --worktree", ""}).Draw(t, "where"))
}

func (g *game) move(t *rapid.T) {
	act := func(dir string) {
		actions := drawActions(t, personsActions)
		g.history = append(g.history, fmt.Sprintf("$ a person in %s: %s", dir, actions))
		g.shell(fmt.Sprintf(`cd '%s' || exit 0; sh "$NOTES/act" person %s`, dir, actions))
	}
	switch move := rapid.IntRange(0, 11).Draw(t, "move"); {
	case move <= 5:
		g.give(t, rapid.SampledFrom([]string{
			"approve last --all", "resume last", "resume last --rollback", "resume last --retry --rollback",
			"reject last --all --rollback", "reject last --all", "cancel last",
		}).Draw(t, "command"))
	case move == 6:
		g.give(t, "prune --all")
		g.verify()
	case move == 7:
		g.start(t)
	case move == 8 || g.worktree.Path == "":
		act(g.dir)
	case move == 9:
		act(g.worktree.Path)
	default:
		merge := rapid.SampledFrom([]string{"git merge -q --no-edit %s", "git merge -q --squash %s && git commit -qm work"})
		script := fmt.Sprintf(merge.Draw(t, "merge"), g.worktree.Branch)
		g.history = append(g.history, "$ "+script)
		// The person commits first, so that giving up a merge takes nothing with it.
		g.shell(`{ git add -A && git commit -q --allow-empty -m mine; } || exit 0; ` + script + ` || git reset -q --merge || :`)
	}
}

// give runs a command, perhaps with a fault, and notes what the journals then say.
func (g *game) give(t *rapid.T, line string) {
	if rapid.IntRange(1, *faultsPerCase).Draw(t, "odds") < *faultsPerCase {
		g.vernier(line)
	} else {
		fault := faulttest.Fault{
			Mode: rapid.SampledFrom(faulttest.Modes).Draw(t, "mode"),
			At:   1 + int(rapid.Uint64().Draw(t, "at")*2654435761>>8%80),
			Wide: rapid.Bool().Draw(t, "wide"),
		}
		if g.disturbed(line, fault).Hit != "" {
			g.injected++
		}
	}
	journals, _ := filepath.Glob(filepath.Join(g.dir, ".vernier/runs/*", journal.FileName))
	for _, path := range journals {
		records, _ := journal.Read(path) // A run that was killed at its start has none.
		for _, r := range records {
			attempt := filepath.Base(filepath.Dir(path)) + " " + r.Address
			switch {
			case r.Meta != nil && r.Meta.Worktree != nil:
				g.worktree = *r.Meta.Worktree
			case r.Decision != nil && r.Decision.Kind == journal.Continue && r.Decision.Cause == "":
				g.passed[attempt] = true
			case r.Rollback != nil:
				g.undone[attempt] = true
			}
		}
	}
}

var tokenPattern = regexp.MustCompile(`token[0-9a-f]{12}`)

func (g *game) verify() {
	log, err := os.ReadFile(filepath.Join(g.top, "log"))
	g.check(err)
	wanted := map[string]string{}
	for line := range strings.Lines(string(log)) {
		fields := strings.Fields(line)
		if len(fields) < 4 {
			continue
		}
		wrote, token, watched, who := fields[0] == "wrote", fields[1], fields[2] == "watched", strings.Join(fields[3:], " ")
		if wrote {
			if strings.HasPrefix(who, "person") || g.passed[who] && watched {
				wanted[token] = who
			}
			continue
		}
		for _, token := range tokenPattern.FindAllString(line, -1) {
			// A rollback brings back what its attempt overwrote, if a checkpoint had seen that.
			if !g.undone[who] || !watched || wanted[token] == "person beside "+who {
				delete(wanted, token)
			}
		}
	}
	for _, token := range tokenPattern.FindAllString(g.everything(), -1) {
		delete(wanted, token)
	}
	for _, token := range slices.Sorted(maps.Keys(wanted)) {
		g.fail("%s, which %s wrote, is lost:\n%s", token, wanted[token], log)
	}
}

// everything returns what a user could find: each file, and each commit that a branch, a HEAD or a stash leads to.
// Old checkpoints do not count.
func (g *game) everything() string {
	var all strings.Builder
	g.check(filepath.WalkDir(g.root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "checkpoints":
			return filepath.SkipDir
		case entry.Name() == "HEAD" && filepath.Base(filepath.Dir(path)) != "logs":
			const history = `log="git log --format= -p -m --ignore-missing"; $log --all HEAD; $log $(git stash list --format=%H)`
			cmd := g.command("sh", "-c", history)
			cmd.Env = append(cmd.Env, "GIT_DIR="+filepath.Dir(path), "GIT_WORK_TREE="+g.top)
			out, _ := cmd.Output() // It may have no commit, or be no repository.
			all.Write(out)
		case entry.Type().IsRegular():
			text, err := os.ReadFile(path)
			all.Write(text)
			return err
		}
		return nil
	}))
	return all.String()
}
