package journal

import (
	"encoding/json"

	"github.com/vernier-loops/vernier/internal/language"
)

// Meta is the first record: what the run is, and what was pinned for it.
type Meta struct {
	Format      int             `json:"format"`
	RunID       string          `json:"runId"`
	LoopID      string          `json:"loopId"`
	LoopVersion string          `json:"loopVersion"`
	Inputs      json.RawMessage `json:"inputs"`
	Workdir     string          `json:"workdir"`
	// Location is where the project was when the run began.
	Location Location `json:"location,omitzero"`
	// Repository is set if a worker of a pool made Workdir from it.
	Repository *Repository `json:"repository,omitempty"`
	// Source is set if Workdir is a private copy. It is the folder whose git objects the checkpoints borrow.
	Source string `json:"source,omitempty"`
	// Vernier is the version that started the run.
	Vernier string `json:"vernier,omitempty"`
	Pinned  Pinned `json:"pinned"`
	Budget  Budget `json:"budget,omitzero"`
	// Checkpoint is the tree as the run found it.
	Checkpoint string    `json:"checkpoint,omitempty"`
	Worktree   *Worktree `json:"worktree,omitempty"`
	Sandbox    bool      `json:"sandbox,omitempty"`
	NoPark     bool      `json:"noPark,omitempty"`
	Parent     *Parent   `json:"parent,omitempty"`
	Trial      *Trial    `json:"trial,omitempty"`
	// Branch is where in git the run began. A fork has that of its parent.
	Branch Branch `json:"branch,omitzero"`
	// Setup says how its trees are set up, and SetupDue that its workdir has yet to be.
	Setup    Setup `json:"setup,omitzero"`
	SetupDue bool  `json:"setupDue,omitempty"`
	// TraceParent is the W3C trace context that the run was started in, from $TRACEPARENT.
	TraceParent string `json:"traceParent,omitempty"`
	// Secrets names the variables that the config listed as secrets.
	Secrets []string `json:"secrets,omitempty"`
}

// Pinned is what later edits cannot change.
type Pinned struct {
	// Source is where the loop came from, and Digest covers its pinned files.
	Source string `json:"source,omitempty"`
	Digest string `json:"digest"`
	// Language is the version of the loop language, and the defaults, with which those files are read.
	// The zero value means those of the first release.
	Language language.Rules `json:"language,omitzero"`
	// Bindings has an entry for each agent step, by StepID.
	Bindings map[string]Binding `json:"bindings,omitempty"`
	// Settings has, by executor, the digest of the user's own settings as the run found them.
	Settings map[string]string `json:"settings,omitempty"`
}

// Binding is the executor and the skills of one agent step. Each layer is "flag", "config" or "step".
type Binding struct {
	ExecutorID string  `json:"executorId"`
	ExecutorBy string  `json:"executorBy"`
	Skills     []Skill `json:"skills,omitempty"`
	BoundBy    string  `json:"boundBy,omitempty"`
	Offered    []Skill `json:"offered,omitempty"`
	OfferedBy  string  `json:"offeredBy,omitempty"`
}

// Skill names the exact bytes of a skill.
type Skill struct {
	Name string `json:"name"`
	// Dir is the source, and Origin its tier.
	Dir    string `json:"dir"`
	Origin string `json:"origin"`
	Digest string `json:"digest"`
	// Snapshot is the copy that agents see, relative to the run's folder.
	Snapshot string `json:"snapshot,omitempty"`
}

// Budget limits a run. Zero means no limit.
type Budget struct {
	USD    float64 `json:"usd,omitempty"`
	Tokens int     `json:"tokens,omitempty"`
	TimeMs int64   `json:"timeMs,omitempty"`
}

// Location is where a project is. It tells a run that its project has been moved or copied.
type Location struct {
	// Project is the project's folder, and Home the one that holds its runs.
	Project string `json:"project"`
	Home    string `json:"home"`
	// Trees is the folder that holds the run's trees, unless Home does.
	Trees string `json:"trees,omitempty"`
}

// OffBranch is work of a finished run that the branch of its worktree does not have.
type OffBranch struct {
	// Kind is "path", "branch", "commit" or "stash", and says what Name is. A path starts at the top of the worktree.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Why says it in words.
	Why string `json:"why"`
}

// Worktree is the git worktree that a run works in.
type Worktree struct {
	// Repository is the user's tree, Path the top of the worktree, and Base the commit where Branch began.
	Repository string `json:"repository"`
	Path       string `json:"path"`
	Branch     string `json:"branch"`
	Base       string `json:"base"`
}

// Branch is the branch that a run works on.
type Branch struct {
	// Name is empty on a detached HEAD. Base is the commit where the run began.
	Name string `json:"name,omitempty"`
	Base string `json:"base,omitempty"`
	// Named says that the user chose the name for this run.
	Named bool `json:"named,omitempty"`
}

// Repository is the commit that a run on a pool began from.
type Repository struct {
	// URL holds no credentials. Ref is the full name that led to Commit, if one did.
	URL    string `json:"url"`
	Ref    string `json:"ref,omitempty"`
	Commit string `json:"commit"`
}

// Parent is the run and the step that a fork began from.
type Parent struct {
	RunID   string `json:"runId"`
	Address string `json:"address"`
	// Only ends the run after one attempt of that step.
	Only bool `json:"only,omitempty"`
	// Failed marks a run that goes on in its parent's tree, and does again what that failed at. It is no fork.
	Failed bool `json:"failed,omitempty"`
}

// Trial marks a run that an eval made.
type Trial struct {
	EvalID   string `json:"evalId"`
	Case     string `json:"case,omitempty"`
	Variant  string `json:"variant"`
	Executor string `json:"executor,omitempty"`
	Number   int    `json:"number"`
}

// Resumed says that a new driver took the run.
type Resumed struct {
	Vernier string `json:"vernier,omitempty"`
	// Workdir and Budget, where set, hold from here on.
	Workdir string  `json:"workdir,omitempty"`
	Budget  *Budget `json:"budget,omitempty"`
	// Settings adds to Pinned.Settings those of executors that the run did not have.
	Settings map[string]string `json:"settings,omitempty"`
	// Location and Worktree are set if the project has been moved or copied, and hold from here on.
	Location *Location `json:"location,omitempty"`
	Worktree *Worktree `json:"worktree,omitempty"`
	// Setup, if set, holds from here on. SetupDue says that the workdir is to be set up again.
	Setup    *Setup `json:"setup,omitempty"`
	SetupDue bool   `json:"setupDue,omitempty"`
	// WaitedMs is how long a pool's run has spent on no worker in a timed wait. The time budget counts that.
	WaitedMs int64 `json:"waitedMs,omitempty"`
	// Drift names the sources that no longer match what was pinned.
	Drift []string `json:"drift,omitempty"`
	// Secrets are those that had changed, and whose new values a person has approved.
	Secrets []Replaced `json:"secrets,omitempty"`
}

// Rebind replaces the bindings of some steps, for the attempts still to come.
type Rebind struct {
	Bindings map[string]Binding `json:"bindings"`
}

// Status is where a run stands.
type Status string

// The statuses. Running is never recorded: it means that a driver holds the run.
const (
	Running     Status = "running"
	Interrupted Status = "interrupted"
	NeedsHuman  Status = "needs_human"
	Done        Status = "done"
	Stopped     Status = "stopped"
)

// Finished reports whether the run can never go on.
func (s Status) Finished() bool { return s == Done || s == Stopped }

// Outcome is a driver's last record: how it left the run.
type Outcome struct {
	Status  Status `json:"status"`
	Summary string `json:"summary"`
	// Output is the loop's `returns`, once it is done or an `end` step has stopped it.
	Output json.RawMessage `json:"output,omitempty"`
	// End is set if an `end` step gave the status and the summary.
	End *End `json:"end,omitempty"`
	// CommitMessage is the loop's `commit`, once it is done.
	CommitMessage string `json:"commitMessage,omitempty"`
	// Warnings say what vernier could not do as the run ended, such as its closing commit.
	Warnings []string `json:"warnings,omitempty"`
	// OffBranch is the run's work that is not on its branch, as far as the first 100 places.
	OffBranch []OffBranch `json:"offBranch,omitempty"`
	// SetupFailed says that the run was left because a tree could not be set up, which a person must mend.
	SetupFailed bool `json:"setupFailed,omitempty"`
	// Secrets are set if the run is parked because these cannot be restored.
	Secrets []Secret `json:"secrets,omitempty"`
}
