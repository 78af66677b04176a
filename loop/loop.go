// Package loop is vernier's engine and its Go API. It binds a loop's steps to
// executors and skills, pins them in a run, drives that run and inspects it.
//
// A Project plans a loop from package spec. A Plan starts a Run, and Run.Drive
// takes that as far as it can go without a person. Project.Resume picks it up
// again, in any later process.
package loop

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/memory"
	"github.com/vernier-loops/vernier/loop/spec"
	"github.com/vernier-loops/vernier/skills"
)

// Project is what loops run in: a folder, its executors and its skills. Only
// Dir is required. Its methods may be called concurrently.
type Project struct {
	// Dir is the absolute path of the project, and the default workdir.
	Dir string
	// Home holds the runs. The default is $VERNIER_HOME, else .vernier in Dir.
	Home string

	// Trees says where worktrees and copies go, and how they are made ready to work in.
	Trees Trees

	// Executors are by id, and Checks by the name that a contract's `check` gives.
	Executors map[string]executor.Executor
	Checks    map[string]contract.Func
	// Fallbacks gives, for an executor, the one that takes over while it is at a usage limit or down.
	Fallbacks map[string]string
	// Servers are the MCP servers that a step's `tools` may name.
	Servers map[string]executor.Server
	// Skills says where skills are found. With no Project set in it, Dir is used.
	Skills skills.Sources
	// Bindings is the config's layer of the binding chain.
	Bindings Bindings

	// SandboxAllow lists absolute folders that sandboxed steps may also write.
	SandboxAllow []string
	// Secrets names the variables whose values are masked, besides those that are named like secrets.
	Secrets []string
	// ExtraEnv holds the KEY=value pairs that executors and servers are given, so that secrets among them are masked.
	ExtraEnv []string
	// Version names the program that drives the runs, for their journals.
	Version string
	// Interrupt, if set, ends the check of an input against a schema in the calls that take no context,
	// such as Plan and Resume. Their error then holds its cause.
	Interrupt context.Context

	// away is set by Away.
	away bool
}

// Bindings is one layer of the binding chain. Each key is a step id or a role.
// An empty list of skills clears the layers below.
type Bindings struct {
	Executors     map[string]string
	Skills, Offer map[string][]string
}

// Options shape one run.
type Options struct {
	// Input is a JSON object, or nil for an empty one.
	Input json.RawMessage
	// Workdir defaults to the project's folder.
	Workdir string
	// Bindings win over the project's. NoSkills clears the skills of every step.
	Bindings Bindings
	NoSkills bool
	Budget   Budget

	// Worktree runs in a git worktree on a new branch.
	Worktree bool
	// Branch names that branch, and wins over the loop's `branch`. Base is the revision
	// that it starts from, HEAD by default. Each implies Worktree.
	Branch, Base string
	// Setup is shell text that replaces that of the project's Trees.
	Setup string
	// Sandbox has the kernel confine the writes of each step.
	Sandbox bool
	// NoPark stops the run where it would wait for a person or be interrupted.
	NoPark bool
	// Trial marks the run as one trial of an eval.
	Trial *journal.Trial

	// secrets are the names that were listed for the run or the plan that this one comes from.
	secrets []string
}

// Root returns the folder that holds the project's runs and memory.
func (p *Project) Root() string {
	root := cmp.Or(p.Home, os.Getenv("VERNIER_HOME"), filepath.Join(p.Dir, ".vernier"))
	if abs, err := filepath.Abs(root); err == nil {
		root = abs
	}
	// Agents judge a path by where it leads.
	return disk.RealPath(root)
}

// MakeRoot creates that folder, private to its owner and ignored by git.
func (p *Project) MakeRoot() error {
	root := p.Root()
	if err := os.MkdirAll(runfolder.Root(root).Runs(), 0o700); err != nil {
		return err
	}
	ignore := filepath.Join(root, ".gitignore")
	if _, err := os.Stat(ignore); err == nil {
		return nil
	}
	return disk.WriteFile(ignore, []byte("*\n"), 0o600)
}

// Memory returns the store behind `recall` and `remember`.
func (p *Project) Memory() *memory.Store { return memory.At(runfolder.Root(p.Root()).Memory()) }

// Library returns the skills as they are now.
func (p *Project) Library() *skills.Library {
	sources := p.Skills
	sources.Project = cmp.Or(sources.Project, p.Dir)
	return skills.Open(sources)
}

// interruptedBy returns the project for a call that takes a context.
func (p *Project) interruptedBy(ctx context.Context) *Project {
	bound := *p
	bound.Interrupt = ctx
	return &bound
}

// Run plans a loop, starts it and drives it.
func (p *Project) Run(ctx context.Context, l *spec.Loop, o Options, d Drive) (*Result, error) {
	plan, err := p.interruptedBy(ctx).Plan(l, o)
	if err != nil {
		return nil, err
	}
	run, err := plan.Start()
	if err != nil {
		return nil, err
	}
	return run.Drive(ctx, d)
}
