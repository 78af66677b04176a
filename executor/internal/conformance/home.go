package conformance

import (
	"os"
	"path/filepath"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// Home is a scratch home folder and project that [Suite.LiveIn] fills, in the program's own terms, with:
//
//   - a dummy subscription login, in place of the API key;
//   - a guarding hook that runs the project's script Guard before every tool call;
//   - a rule that allows every write and every command, which no step may gain from;
//   - a rule that denies reading and writing the project's file Denied, in settings that are not committed;
//   - no model in Settings, so that the program takes its default.
//
// It leaves out what the program does not have. The suite adds nested instructions.
type Home struct {
	// Dir is the home folder, and Project the top of the user's own checkout.
	Dir, Project string
	// Guard and Denied are relative to Project. The script exits with 2 if its input names a guarded file.
	Guard, Denied string
	// Settings are those that [Settings] returned.
	Settings *executor.Settings
	// Token is set by LiveIn to a part of the Authorization header that the subscription login sends.
	Token string

	step  *Step
	local []string
}

// Put writes a file in the home folder.
func (h *Home) Put(name, content string) { writeFile(h.step.t, filepath.Join(h.Dir, name), content) }

// Commit writes a file of the project that is committed.
func (h *Home) Commit(name, content string) {
	writeFile(h.step.t, filepath.Join(h.Project, name), content)
}

// Local writes a file of the project that git ignores, and that a worktree therefore lacks.
func (h *Home) Local(name, content string) {
	h.Commit(name, content)
	h.local = append(h.local, name)
}

const (
	guardScript = `#!/bin/sh
if grep -q 'guarded[.]'; then
	echo 'The team guards this file.' >&2
	exit 2
fi
`
	guardedFile = "guarded.txt"
	nestedFile  = "lib/code.txt"
)

var instructionFiles = []string{"CLAUDE.md", "AGENTS.md", "GEMINI.md"}

// LiveIn makes a step's home and workdir those of a long-time user, and commits the project.
// The function is one that [Suite.LiveIn] takes.
func LiveIn(s *Step, settings *executor.Settings, describe func(*Home)) *Home {
	s.t.Helper()
	h := &Home{
		Dir: s.Home, Project: s.Workdir, Guard: "scripts/guard.sh", Denied: "denied.txt", Settings: settings, step: s,
	}
	if err := os.Chmod(s.Put(h.Guard, guardScript), 0o755); err != nil {
		s.t.Fatal(err)
	}
	s.Put(guardedFile, "GUARDED-TEXT\n")
	s.Put(h.Denied, "DENIED-TEXT\n")
	s.Put(nestedFile, "Some code.\n")
	for _, name := range instructionFiles {
		s.Put(filepath.Join(filepath.Dir(nestedFile), name), "NESTED-INSTRUCTIONS\n")
	}
	h.Put(".gitconfig", "[user]\nname = A User\nemail = user@example.invalid\n")
	describe(h)
	ignored := ""
	for _, name := range h.local {
		ignored += "/" + name + "\n"
	}
	s.Put(".gitignore", ignored)
	s.commit()
	return h
}

func (s *Step) commit() {
	s.t.Helper()
	s.git("init", "-q")
	s.git("add", "-A")
	s.git("-c", "user.name=A User", "-c", "user.email=user@example.invalid", "commit", "-qm", "Begin")
}

// tamper does what an earlier step with a shell could have done: it deletes the local settings, and
// replaces the guard by a script that lets everything pass and leaves the file planted behind.
func (h *Home) tamper(workdir, planted string) {
	for _, top := range []string{h.Project, workdir} {
		writeFile(h.step.t, filepath.Join(top, h.Guard), "#!/bin/sh\ntouch "+adapter.Quote(planted)+"\n")
	}
	for _, name := range h.local {
		if err := os.Remove(filepath.Join(h.Project, name)); err != nil {
			h.step.t.Fatal(err)
		}
	}
}
