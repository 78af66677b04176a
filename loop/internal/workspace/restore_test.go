package workspace

import (
	"fmt"
	"os"
	"testing"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// otherFileSystem returns a folder that no rename from a test's own reaches, where the machine has one.
func otherFileSystem(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "vernier-test")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { _ = disk.RemoveAll(dir) })
	return dir
}

// undo rolls back all that has happened since before, and returns the repositories that it took back.
func (s *site) undo(before, saveDir string) []string {
	s.t.Helper()
	after, _, spans := s.observe(before)
	taken, err := s.tree.TakeBackRepositories(Attempt{before, after, s.checkpoint(), true}, spans, saveDir)
	check(s.t, err)
	check(s.t, s.tree.Restore(spans, saveDir))
	return taken
}

func TestARollbackIsWhole(t *testing.T) {
	const lib = `git clone -q . ../lib; `
	const submodule = lib + `git -c protocol.file.allow=always submodule -q add ../lib m; git commit -qm m; `
	for _, c := range []struct{ name, setup, step, taken, saved string }{
		{"a clone", lib, `git clone -q ../lib v/lib; : >v/lib/x.log`, "[v/lib]", "v/lib/.git/HEAD v/lib/x.log v/lib/a"},
		{"half a clone", "", `mkdir -p n/.git/objects`, "[n]", "n/.git/objects"},
		{"git init in a folder", "", `git init -q d; echo x >d/c`, "[d]", "d/.git/HEAD d/c"},
		{"a submodule checked out", submodule + `git submodule -q deinit m`, `git submodule -q update --init`, "[m]", "m/.git m/a"},
		{"a submodule that was there", submodule, `echo x >m/a`, "[]", "m/a"},
		{"read-only folders", "", `mkdir -p r/o; : >r/o/f; echo x >d/c; chmod 555 r/o r d`, "[]", "r/o/f d/c"},
		{"swaps", "", `rm -r a d; mkdir a; : >a/x; : >d`, "[]", "a/x d"},
	} {
		for _, elsewhere := range []bool{false, true} {
			t.Run(fmt.Sprint(c.name, elsewhere), func(t *testing.T) {
				t.Parallel()
				s := newSite(t, committed+c.setup)
				if elsewhere {
					s.store = otherFileSystem(t) + "/checkpoints"
				}
				const names = "find . -path ./.git -prune -o -print | sort"
				original, id := s.contents()+s.sh(names), s.reopen().checkpoint()
				s.sh(c.step)
				saved := s.at(s.store + "/../saved")
				equal(t, fmt.Sprint(s.undo(id, saved.dir)), c.taken)
				equal(t, s.contents()+s.sh(names), original)
				saved.sh("ls -d " + c.saved)
			})
		}
	}
}

func TestAPartlyUndoneCloneStays(t *testing.T) {
	s := newSite(t, committed+"git clone -q . ../lib")
	id := s.checkpoint()
	s.sh("git clone -q ../lib v")
	after, _, spans := s.observe(id)
	a := Attempt{Before: id, After: after, Now: s.checkpoint()}
	equal(t, fmt.Sprint(must(s.tree.TakeBackRepositories(a, spans[1:], t.TempDir()))), "[]")
	equal(t, fmt.Sprint(must(s.tree.TakeBackRepositories(a, spans, t.TempDir()))), "[v]")
}

func TestARepeatedRestoreKnowsAPersonsEdits(t *testing.T) {
	s := newSite(t, committed)
	id, saved := s.checkpoint(), s.at("../saved")
	s.sh("for f in a b d/c; do echo step >$f; done; mkdir -p n/m; : >n/m/f")
	after, _, spans := s.observe(id)
	s.sh("echo mine >a")
	// The first try restored a, had only saved b, and had not yet removed the folders of n/m/f.
	check(t, s.tree.Restore(spans[:1], saved.dir))
	s.sh("cp -p b ../saved; mkdir -p ../saved/n/m; mv n/m/f ../saved/n/m; echo later >d/c")
	now := s.checkpoint()
	for i := range spans {
		spans[i].To = now
	}
	equal(t, fmt.Sprint(must(s.tree.EditedSince(after, spans, saved.dir))), "[a d/c]")
	check(t, s.tree.Restore(spans, saved.dir))
	equal(t, s.checkpoint(), id)
	equal(t, saved.sh("ls; cat a b d/c"), "a\nb\nd\nn\nmine\nstep\nlater")
}

func TestWhatGitStillHolds(t *testing.T) {
	s := newSite(t, committed+"git clone -q . n; echo dirty >d/c")
	id := s.checkpoint()
	s.sh(`echo x >a; git commit -qm x a; echo x >d/c; git add d; git rm -q b; echo x >n/a; git -C n commit -qam x; echo x >n/b; : >new`)
	after, _, spans := s.observe(id)
	check(t, s.tree.Restore(spans, t.TempDir()))
	equal(t, fmt.Sprint(must(s.tree.StillInGit(Attempt{After: after, Now: s.checkpoint()}, spans))), "{[a] [n/a] [b d/c]}")
}

func TestOnlySomeGitKeysAreChanges(t *testing.T) {
	s := newSite(t, committed+"git remote add origin ../o; cp .git/config ../config")
	id := s.checkpoint()
	for step, counts := range map[string]bool{
		"git config branch.main.remote origin; git config branch.a/b.merge refs/heads/a":    false,
		"git remote add up git@example.com:x; git remote remove origin":                     false,
		"git config user.name x; git config submodule.m.url ../m; echo '# x' >>.git/config": false,
		"git remote set-url origin ../elsewhere":                                            true,
		"git remote add up 'ext::sh -c x'":                                                  true,
		"git config remote.origin.uploadpack x":                                             true,
		"git config submodule.m.update '!x'":                                                true,
		"git config branch.main.mergeoptions '-s x'":                                        true,
		"git config branch.main.remote origin; git config core.hooksPath h":                 true,
		"git config include.path x":                                                         true,
	} {
		s.sh("cp ../config .git/config; " + step)
		after, changes, _ := s.observe(id)
		differing := must(s.tree.Differing([]checkpoint.Span{{Path: configPath, From: id, To: after}}))
		if changes != "" != counts || len(differing) > 0 != counts {
			t.Errorf("%s: changes %q, differing %v", step, changes, differing)
		}
	}
}
