package loop_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

const commitAsStep = "git add -A; git -c user.name=a -c user.email=a@example.com commit -qm"

// A kill may come when the rollback is done, and its record or the one after it is not yet written.
func TestAFailureIsUndoneOnceWhateverRecordsAKillLoses(t *testing.T) {
	t.Parallel()
	for _, lost := range []journal.Type{journal.TypeRollback, journal.TypeBlockEnded} {
		s := newSite(t)
		s.write("log", "start\n")
		s.commitAll()
		parked := s.run(`
steps:
  - id: task
    allowFailure: true
    onFailure: rollback
    steps:
      - {id: work, run: "echo work >> log; `+commitAsStep+` Work", writes: [log]}
      - {id: test, run: "echo loose >> log; false", writes: [log]}
  - {id: go, ask: "Go on?"}`, loop.Options{Worktree: true})
		whole, err := os.ReadFile(parked.Journal)
		must(t, err)
		at := bytes.Index(whole, []byte(`"type":"`+lost+`"`))
		must(t, os.Truncate(parked.Journal, int64(bytes.LastIndexByte(whole[:at], '\n')+1)))

		s.resume(loop.Resume{})
		done := s.resume(verdict(journal.Approve))
		s.expect(done, journal.Done, "")
		undone, dir := s.records(done, journal.TypeRollback), filepath.Dir(done.Journal)
		if len(undone) != 1 || s.git("log", "--format=%s", "HEAD.."+done.Worktree.Branch) != "" {
			t.Fatalf("without its %s record, it has %d rollbacks, or a commit is left", lost, len(undone))
		}
		saved, err := os.ReadFile(filepath.Join(dir, undone[0].Rollback.Saved, "log"))
		must(t, err)
		s.git("fetch", "-q", filepath.Join(dir, undone[0].Rollback.SavedCommits), "HEAD")
		if subject := s.git("log", "-1", "--format=%s", "FETCH_HEAD"); string(saved) != "start\nwork\nloose\n" ||
			strings.TrimSpace(subject) != "Work" {
			t.Fatalf("without its %s record, it saved %q and the commit %q", lost, saved, subject)
		}
	}
}

func TestUndoingAFailureLeavesAPersonsCommit(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("log", "start\n")
	s.commitAll()
	parked := s.run(`
steps:
  - id: task
    allowFailure: true
    onFailure: rollback
    steps:
      - {id: work, run: echo work >> log, writes: [log]}
      - {id: go, ask: "Go on?"}
      - {id: test, run: "false"}`, loop.Options{Worktree: true})
	must(t, os.WriteFile(filepath.Join(parked.Workdir, "mine"), []byte("mine"), 0o600))
	s.git("-C", parked.Workdir, "add", "mine")
	s.git("-C", parked.Workdir, "commit", "-qm", "Mine")

	done := s.resume(verdict(journal.Approve))
	subjects, log := s.git("log", "--format=%s", "HEAD.."+done.Worktree.Branch), s.git("show", done.Worktree.Branch+":log")
	if strings.TrimSpace(subjects) != "Mine" || strings.TrimSpace(log) != "start" {
		t.Fatalf("the branch has the commits %q, and the file %q", subjects, log)
	}
}
