// Package runfolder says where things lie in a run's folder, and in the folder that holds a project's runs.
// Stored runs have these names, so none of them may change.
package runfolder

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
)

// Root is the folder of a project's runs: $VERNIER_HOME, or .vernier in the project.
type Root string

func (r Root) join(names ...string) string {
	return filepath.Join(append([]string{string(r)}, names...)...)
}

// Runs holds a folder for each run.
func (r Root) Runs() string { return r.join("runs") }

// Run is the folder of one run.
func (r Root) Run(id string) Folder { return Folder(r.join("runs", id)) }

// Worktrees holds the worktree of each run that has one, under the run's id.
func (r Root) Worktrees() string { return r.join("worktrees") }

// Starting holds a file for each run that is being made, and has no record yet.
func (r Root) Starting() string { return r.join("starting") }

// Evals holds a folder for each eval.
func (r Root) Evals() string { return r.join("evals") }

// Cases holds what `vernier cases` has found out about commits.
func (r Root) Cases() string { return r.join("cases") }

// WorkdirLocks holds the locks that runs take on the trees they work in.
func (r Root) WorkdirLocks() string { return r.join("workdirs") }

// Memory is the store behind `recall` and `remember`.
func (r Root) Memory() string { return r.join(MemoryName) }

// Index is the summary of each run, which can be rebuilt.
func (r Root) Index() string { return r.join("index.db") }

// StatCache says which files need not be read again, and can be rebuilt.
func (r Root) StatCache() string { return r.join("stat-cache.db") }

// Cache holds what else can be made again, if the user has no cache folder.
func (r Root) Cache() string { return r.join("cache") }

// LastSubmitted names the run that was last sent to a pool.
func (r Root) LastSubmitted() string { return r.join("last-submitted") }

// WorkerTree is the tree of the one run in a root that a pool's worker has made.
func (r Root) WorkerTree() string { return r.join("tree") }

// WorkerRoot returns the root of which tree is the WorkerTree.
func WorkerRoot(tree string) Root { return Root(filepath.Dir(tree)) }

// Names in a run's folder. A record gives a path from that folder, so that a run can move.
const (
	JournalName     = "journal.jsonl"
	MemoryName      = "memory.db"
	PinnedName      = "pinned"
	CheckpointsName = "checkpoints"
	SavedName       = "saved"
	PatchesName     = "patches"
	TreesName       = "trees"
)

// Folder is a run's folder. An eval keeps its plans and starting points in folders of the same layout.
type Folder string

// Path resolves a path that a record gives.
func (f Folder) Path(names ...string) string { return Root(f).join(names...) }

// ID is the run's id.
func (f Folder) ID() string { return filepath.Base(string(f)) }

// Root is the folder of the project's runs.
func (f Folder) Root() Root { return Root(filepath.Dir(filepath.Dir(string(f)))) }

// Journal is the run's state.
func (f Folder) Journal() string { return f.Path(JournalName) }

// Lock is held by the run's driver.
func (f Folder) Lock() string { return f.Path("lock") }

// Cancel, if it exists, asks the driver to stop the run.
func (f Folder) Cancel() string { return f.Path("cancel") }

// Inbox holds the messages that other processes have left for the driver.
func (f Folder) Inbox() string { return f.Path("inbox") }

// DriverLog has the warnings and errors of the run's detached drivers.
func (f Folder) DriverLog() string { return f.Path("detached.txt") }

// Processes lists the commands that are running, so that they can be ended after a crash.
func (f Folder) Processes() string { return f.Path("processes") }

// Pinned holds what was fixed when the run began.
func (f Folder) Pinned() string { return f.Path(PinnedName) }

// PinnedLoop is the loop with its prompts and schemas.
func (f Folder) PinnedLoop() string { return f.Path(PinnedName, "loop.json") }

// PinnedSkill is the master copy of a skill, which no agent is shown.
func (f Folder) PinnedSkill(digest, name string) string {
	return f.Path(PinnedName, "skills", strings.TrimPrefix(digest, "sha256:"), name)
}

// IncomingSkill is where a skill is copied before its digest is known.
func (f Folder) IncomingSkill() string { return f.Path(PinnedName, "incoming") }

// Plan holds the bindings and limits of a run that is to start elsewhere or later.
func (f Folder) Plan() string { return f.Path("plan.json") }

// Origin says which tree and records a fork starts from.
func (f Folder) Origin() string { return f.Path("origin.json") }

// Checkpoints is the store of the run's checkpoints.
func (f Folder) Checkpoints() string { return f.Path(CheckpointsName) }

// Saved holds what was undone or not merged.
func (f Folder) Saved() string { return f.Path(SavedName) }

// Trees holds the trees of concurrent branches.
func (f Folder) Trees() string { return f.Path(TreesName) }

// Memory is the store of a run that has one of its own, such as a trial.
func (f Folder) Memory() string { return f.Path(MemoryName) }

// SnapshotsName names a folder of the skill copies that agents read. It counts from 1,
// and a run needs a further one only for a second version of a skill.
func SnapshotsName(number int) string {
	if number == 1 {
		return "skills-snapshot"
	}
	return fmt.Sprintf("skills-snapshot-%d", number)
}

// BranchSkillsName names the folder of the skill copies that concurrent branches read.
const BranchSkillsName = "skills-snapshot-branches"

// BranchSkills holds the snapshots and the plugin of one concurrent branch while its attempt runs,
// under the same names as the run's folder holds those of other steps.
func (f Folder) BranchSkills(branch string) Folder {
	return Folder(f.Path(BranchSkillsName, shortHash(branch)))
}

// Script is the file from which a program other than a shell reads a `run` text.
func (f Folder) Script(text string) string { return f.Path("scripts", shortHash(text)) }

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}
