package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/worktree"
)

// Each case is observed by the same tree and by a new process, and is then rolled back.
func TestObserveAndRestore(t *testing.T) {
	const nested = `mkdir n; cd n; git init -q --template=; echo '*.tmp' >.gitignore; echo 1 >kept.tmp; git add -f kept.tmp; git commit -qm n; cd ..; `
	for _, c := range []struct{ name, setup, workdir, step, want string }{
		{"kinds", committed, "", `echo n >new; echo x >a; rm b; chmod +x d/c; ln -s a l`, "modified a, deleted b, mode d/c, linked l, created new"},
		{"outside git", files, "", `echo x >a; echo x >x.log; mkdir -p e/f; : >e/f/g`, "modified a, created e/f/g"},
		{"empty .git folders", files + `mkdir .git ../.git d/.git`, "", `echo x >a; : >d/x.log; : >../above`, "modified a"},
		{"no commits", files + initRepo, "", `echo x >a; git add -A; git commit -qm x`, "modified a"},
		{"private file", committed + `chmod 600 a`, "", `chmod 644 a`, "mode a"},
		{"touch", committed, "", `touch a d/c; cp b t; mv t b; mkdir empty`, ""},
		{"same size and mtime", committed, "", `cp -p a ../t; echo z >a; touch -r ../t a`, "modified a"},
		{"commit alone", committed + `echo x >a; echo n >new`, "", `git add -A; git commit -qm x; git checkout -qb other`, ""},
		{"commit hides nothing", committed, "", `echo x >a; git commit -qam x`, "modified a"},
		{"index bits", committed + `git update-index --assume-unchanged a; git update-index --skip-worktree b`, "", `echo x >a; echo x >b`, "modified a, modified b"},
		{"gitignore", committed, "", `echo s >s; echo s >>.gitignore`, "modified .gitignore, created s"},
		{"info/exclude", committed, "", `echo s >s; echo s >.git/info/exclude`, "created s"},
		{"self-ignoring folder", committed, "", `mkdir h; echo '*' >h/.gitignore; echo s >h/s`, "created h/.gitignore, created h/s"},
		{"old self-ignoring folder", committed + `mkdir h; echo '*' >h/.gitignore; : >h/s`, "", `rm h/.gitignore; : >h/t`, ""},
		{"un-ignoring", committed, "", `rm .gitignore; git add -A`, "deleted .gitignore"},
		{"tracked though ignored", committed + `echo d >>.gitignore; git add -f old.log`, "", `echo x >old.log; echo x >d/c; : >d/e; git rm -qf --cached old.log`, "modified d/c, modified old.log"},
		{"ignored folder becomes a file", committed + `echo out/ >>.gitignore; mkdir out`, "", `rmdir out; : >out`, "created out"},
		{"global excludes", committed + `echo '*.bak' >../global; git config core.excludesFile "$PWD/../global"`, "", `: >x.bak; : >y; echo y >../global`, "created y"},
		{"ignored case", committed + `git config core.ignoreCase true`, "", `: >X.LOG`, ""},
		{"config and hooks", committed, "", `git config a.b c; : >.git/hooks/x.log; : >.git/description`, "modified .git/config, created .git/hooks/x.log"},
		{"broken config", committed + large, "", `echo '[' >.git/config; rm large`, "modified .git/config, deleted large"},
		{"hooks linked away", committed + `: >.git/hooks/h`, "", `mv .git/hooks ../away; ln -s ../../away .git/hooks`, "linked .git/hooks, deleted .git/hooks/h"},
		{"subfolder", committed, "d", `echo x >c; echo x >../a; : >x.log; git config a.b c`, "modified ../a, modified .git/config, modified c"},
		{"repository made in a subfolder", committed, "d", `git init -q; echo x >c; : >x.log`, "modified c"},
		{"ignored workdir", committed + `mkdir w.log`, "w.log", `: >x.log; echo x >../a`, "created x.log"},
		{"linked worktree", committed + `git worktree add -q ../wt`, "../wt", `git config a.b c; : >"../my project/.git/hooks/h"; echo x >a`, "modified .git/config, created .git/hooks/h, modified a"},
		{"nested repository", committed + nested, "", `: >n/x.log; : >n/x.tmp; echo 2 >n/kept.tmp`, "modified n/kept.tmp, created n/x.log"},
		{"submodule", committed + nested + `mv n ..; git -c protocol.file.allow=always submodule -q add ../n m`, "", `echo 2 >m/kept.tmp; git -C m commit -qam x`, "modified m/kept.tmp"},
		{"new repository", committed, "", nested, "created n/.gitignore, created n/kept.tmp"},
		{"names", committed, "", `: >日本; : >'a "b"'; : >"$(printf 'x\ny')"`, "created a \"b\", created x\ny, created 日本"},
		{"swaps", committed, "", `rm -r a d; mkdir a; : >a/x; : >d`, "deleted a, created a/x, created d, deleted d/c"},
		{"folder linked away", committed, "", `mv d ../away; ln -s ../away d`, "linked d, deleted d/c"},
		{"FIFO", committed + `mkfifo old`, "", `rm old a; mkfifo a d/.gitignore`, "modified a, created d/.gitignore, deleted old"},
		{"autocrlf", initRepo + `git config core.autocrlf true; seq 100000 | awk '{printf "%s\r\n", $0}' >f; git add f; git commit -qm x`, "", `seq 100000 >f`, "modified f"},
		{"filter", initRepo + `git config filter.x.clean 'tr 1 2'; echo 'f filter=x' >.gitattributes; seq 100000 >f; git add f; git commit -qm x`, "", `rm f`, "deleted f"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, c.setup).at(c.workdir).reopen()
			time.Sleep(30 * time.Millisecond) // so that stamps are trusted
			original, before := s.contents(), s.checkpoint()
			s.sh(c.step)
			after, changes, spans := s.observe(before)
			equal(t, changes, c.want)
			again, changes, _ := s.reopen().observe(before)
			equal(t, changes, c.want)
			equal(t, again, after)

			for range 2 {
				check(t, s.tree.Restore(spans, filepath.Join(s.store, "../saved")))
			}
			_, changes, _ = s.observe(before)
			equal(t, changes, "")
			switch c.name {
			case "kinds", "private file", "swaps", "FIFO", "autocrlf", "filter", "broken config", "folder linked away":
				equal(t, s.contents(), original)
			}
		})
	}
}

func TestRacyEditsAreSeen(t *testing.T) {
	s := newSite(t, "")
	s.write("f", "--")
	id := s.checkpoint()
	for n := range 20 {
		s.write("f", fmt.Sprintf("%02d", n))
		var changes string
		id, changes, _ = s.observe(id)
		equal(t, changes, "modified f")
	}
}

func TestDefaultGlobalExcludes(t *testing.T) {
	s := newSite(t, committed+`mkdir -p ../.config/git; printf '\357\273\277*.bak\r\n' >../.config/git/ignore`)
	t.Setenv("HOME", filepath.Dir(s.dir))
	id := s.checkpoint()
	s.sh(`: >x.bak; : >y`)
	_, changes, _ := s.observe(id)
	equal(t, changes, "created y")
}

func TestGlobalExcludesNamedInAnIncludedConfig(t *testing.T) {
	s := newSite(t, committed+`cd ..; git config -f .gitconfig include.path more; git config -f more core.excludesFile '~/patterns'; echo x >patterns`)
	t.Setenv("HOME", filepath.Dir(s.dir))
	id := s.checkpoint()
	s.sh(`: >x; : >y`)
	_, changes, _ := s.observe(id)
	equal(t, changes, "created y")
}

func TestWithoutGitInstalled(t *testing.T) {
	s := newSite(t, committed+large)
	t.Setenv("PATH", "")
	id := s.checkpoint()
	s.write("large", "x")
	_, changes, spans := s.observe(id)
	equal(t, changes, "modified large")
	check(t, s.tree.Restore(spans, t.TempDir()))
}

func TestMakingOrRemovingTheRepository(t *testing.T) {
	s := newSite(t, files)
	id := s.checkpoint()
	s.sh(initRepo + "git add a")
	_, changes, _ := s.observe(id)
	equal(t, changes, "created .git/config")
	id = s.checkpoint()
	s.sh("rm -rf .git; : >x.log")
	_, changes, _ = s.observe(id)
	equal(t, changes, "deleted .git/config")
}

func TestNextTakesUpNewRules(t *testing.T) {
	for _, step := range []string{`: >.gitignore`, `git add -f old.log`, `echo '!*.log' >>.gitignore`} {
		s := newSite(t, committed)
		before := s.checkpoint()
		s.sh(`echo x >a`)
		after, _, _ := s.observe(before)
		s.write("unseen", "")
		equal(t, must(s.tree.Next(after)), after)
		s.sh(step)
		after, _, _ = s.observe(after)
		next := must(s.tree.Next(after))
		s.write("old.log", "new")
		_, changes, _ := s.observe(next)
		equal(t, changes, "modified old.log")
	}
}

func TestIgnoringAChangeDoesNotUndoIt(t *testing.T) {
	s := newSite(t, committed)
	before := s.checkpoint()
	s.sh(`echo s >s; echo s >.git/info/exclude; echo x >a; echo a >a`)
	spans := []checkpoint.Span{{Path: "s", From: before, To: s.checkpoint()}, {Path: "a", From: before, To: s.checkpoint()}}
	equal(t, fmt.Sprint(must(s.tree.Differing(spans))), fmt.Sprint(spans[:1]))
	s.sh("rm s")
	equal(t, len(must(s.tree.Differing(spans))), 0)
}

func TestSkippedFolders(t *testing.T) {
	s := newSite(t, committed+"mkdir -p .vernier/copy; ln -s 'my project' ../link")
	s.options.Skip = []string{git.Resolve(s.dir, "../link/.vernier")}
	inner := s.at(".vernier/copy").reopen()
	id, innerID := s.reopen().checkpoint(), inner.checkpoint()
	s.sh(": >.vernier/copy/x.log; : >.vernier/y; : >z")
	_, changes, _ := s.observe(id)
	equal(t, changes, "created z")
	_, changes, _ = inner.observe(innerID)
	equal(t, changes, "created x.log")
}

func TestUnreadable(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root reads everything")
	}
	s := newSite(t, files+"chmod 0 b")
	id := s.checkpoint()
	s.sh("chmod 0 a; chmod 400 d; rm -f b")
	_, changes, spans := s.observe(id)
	equal(t, changes, "mode a, deleted b, mode d")
	fails(t, s.tree.Restore(spans, t.TempDir()), "cannot restore b: it was unreadable")
	equal(t, s.sh("cat a d/c"), "a\nc")
}

func TestNameThatIsNotUTF8(t *testing.T) {
	if runtime.GOOS == "darwin" {
		t.Skip("APFS refuses such names")
	}
	s := newSite(t, committed)
	id := s.checkpoint()
	c := s.copy(id, "copy")
	s.write("d/\xff\xfe", "x")
	_, changes, spans := s.observe(id)
	equal(t, changes, "created d/\uefff\ueffe")
	s.write("../patch", s.patch(spans))
	equal(t, c.sh(`git apply ../patch; cat "$(printf 'd/\377\376')"`), "x")
}

func TestScansBesideAWriter(t *testing.T) {
	s := newSite(t, committed)
	id := s.checkpoint()
	var wg sync.WaitGroup
	for range 3 {
		tree := must(Open(s.tree.store, s.dir, Options{}))
		wg.Go(func() {
			for range 40 {
				if _, _, err := tree.Observe(id); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for n := range 150 {
		s.write("x/y/z", fmt.Sprint(n))
		s.write("x/.gitignore", "z")
		check(t, os.RemoveAll(s.dir+"/x"))
		s.write("x", "file")
		check(t, os.Remove(s.dir+"/x"))
	}
	wg.Wait()
}

func TestRepositoryIsNotWritten(t *testing.T) {
	s := newSite(t, committed+large+`echo staged >a; git add a; echo x >b; git stash -q; echo staged >a; git add a; touch b`)
	repository := s.at(".git")
	original, id := repository.contents(), s.checkpoint()
	c := s.copy(id, "copy")
	c.sh(`echo x >>large; git commit -qam x; git branch new; git tag v1`)
	_, _, err := s.tree.Merge(Branch{Base: id, Tip: c.checkpoint()})
	check(t, err)
	_, _, spans := s.observe(id)
	s.patch(spans)
	check(t, s.tree.Restore(spans, t.TempDir()))
	_, _, err = worktree.Check(s.dir)
	check(t, err)
	fails(t, s.tree.RestoreHead(id), "left alone")
	equal(t, repository.contents(), original)
}

func TestRestoreSavesWhatItUndoes(t *testing.T) {
	s := newSite(t, committed+"mkdir d/e; echo f >d/e/f; mkdir ../outside; echo theirs >../outside/f").at("d").reopen()
	id, saved := s.checkpoint(), s.at(t.TempDir())
	s.sh(`echo 1 >../a; rm -r c e; mkdir c; echo 2 >c/x.log; ln -s ../../outside e; mkdir -p n/m; echo 3 >n/m/o`)
	spans := []checkpoint.Span{{Path: "../a", From: id}, {Path: "c", From: id}, {Path: "e/f", From: id}, {Path: "n/m/o", From: id}, {Path: "../old.log", From: id}}
	check(t, s.tree.Restore(spans, saved.dir))
	equal(t, s.sh("cat ../a c e/f ../old.log ../../outside/f; ls"), "a\nc\nf\nold\ntheirs\nc\ne")
	s.sh("echo 4 >../a")
	check(t, s.tree.Restore(spans, saved.dir))
	equal(t, saved.sh("cat _above/a c/x.log n/m/o _above/a.2; readlink e"), "1\n2\n3\n4\n../../outside")
	fails(t, s.tree.Restore([]checkpoint.Span{{Path: "../../outside/f", From: id}}, saved.dir), "no file of the watched tree")
}
