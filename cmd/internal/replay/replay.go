package replay

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/address"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/secret"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// Replayed is what came of a replay.
type Replayed struct {
	// Diff says how it differs from its recording, and is empty if it does not.
	Diff string
	// Causes are the failures that the recording does not have.
	Causes []string
	// Stuck says why it could not go on, where only a new run can supply what is missing.
	Stuck string
	// Updated is the recording as it would be of this replay.
	Updated *Recording
}

// player answers for every agent and person of one replay.
type player struct {
	entries map[string]*entry
	// people holds the answers still to give, by a step's address.
	people  map[address.Address][]answer
	marks   marks
	secrets *secret.Set
	// artifacts is that folder of the replay.
	artifacts string

	mu    sync.Mutex
	stuck []string
}

// Replay runs today's loop in a scratch copy of today's tree, with the files that the
// recorded run changed put back as it found them. It writes nothing in the project.
func (r *Recording) Replay(ctx context.Context, c *config.Config) (_ *Replayed, err error) {
	l, err := c.Loop(projectPath(c.Project.Dir, r.Loop))
	if err != nil {
		return nil, err
	}
	if l, err = r.inLanguage(l); err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "vernier-test-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, (&loop.Copy{Dir: scratch}).Remove()) }()

	play, p := newPlayer(r), *c.Project
	play.secrets = c.Secrets()
	p.Home, p.Trees.Dir, p.Executors = scratch, "", map[string]executor.Executor{}
	for id, real := range c.Project.Executors {
		p.Executors[id] = standIn{play, real.Capabilities()}
	}
	// The input is fixed before the copy is made, so it reaches the copy by a link.
	aliases := marks{{workdirMark, filepath.Join(scratch, "workdir")}}
	early := append(slices.Clone(aliases), marksOf(p.Dir, "", &journal.Meta{})...)
	options := r.options(p.Examine(l, loop.Options{NoSkills: true}), p.Dir)
	options.Input = revealJSON(early, play.secrets, r.Input)
	runID := loop.NewRunID(l.ID)
	options.Branch = marks{{runIDMark, runID}}.reveal(r.Branch)
	plan, err := p.Plan(l, options)
	if err != nil {
		return nil, err
	}
	plan.Assign(runID, nil)
	origin, err := c.Project.OriginOf(filepath.Join(p.Dir, r.Workdir), filepath.Join(scratch, "origin"), false)
	if err != nil {
		return nil, err
	}
	var workdir string
	// A secret with no value gets the journal's mask, as a shell would take our mark for a redirection.
	setup := asInEvidence(revealSecrets(play.secrets, string(r.Setup)))
	run, err := plan.StartIn(ctx, &loop.Copy{Origin: origin, Setup: setup, Edit: func(dir string) error {
		workdir = dir
		if err := os.Symlink(dir, aliases[0].value); err != nil {
			return err
		}
		return writeFiles(dir, r.Start, revealer(early, play.secrets))
	}})
	if err != nil {
		return nil, err
	}
	play.marks = marksOf(p.Dir, run.Dir(), &journal.Meta{Workdir: workdir, RunID: run.ID()})
	if r.hasMark(baseMark) {
		// In a recording without the mark, the commit's id stands as it is.
		head, _ := git.Output(ctx, workdir, "rev-parse", "HEAD")
		play.marks.add(baseMark, head)
		aliases.add(baseMark, head)
	}
	play.artifacts = runfolder.Folder(run.Dir()).Artifacts()
	result, err := play.drive(ctx, &p, run)
	if err != nil {
		return nil, err
	}
	now, _, err := transcribe(&p, run.ID(), aliases)
	if now == nil {
		return nil, err
	}
	out := r.compare(now)
	out.Stuck = strings.Join(play.stuck, "\n")
	if out.Stuck == "" && err != nil {
		out.Stuck = string(play.marks.hide(err.Error()))
	}
	out.Causes, err = r.causes(result, play.marks)
	return out, err
}

func (r *Recording) hasMark(name string) bool {
	content, _ := yaml.Marshal(r.Steps) // They were read from YAML.
	return strings.Contains(string(content), name)
}

func newPlayer(r *Recording) *player {
	play := &player{entries: map[string]*entry{}, people: map[address.Address][]answer{}}
	for _, e := range r.Steps {
		step := address.Address(e.At).Step()
		play.entries[e.At] = e
		play.people[step] = append(play.people[step], e.People...)
	}
	return play
}

func (play *player) reveal(t text) string { return revealer(play.marks, play.secrets)(t) }

// drive takes the run as far as the recorded answers go.
func (play *player) drive(ctx context.Context, p *loop.Project, run *loop.Run) (*loop.Result, error) {
	d := loop.Drive{Recall: func(at string) (rules []string) {
		if e := play.entries[at]; e != nil {
			for _, rule := range e.Recalled {
				rules = append(rules, play.marks.reveal(rule))
			}
		}
		return rules
	}}
	for {
		result, err := run.Drive(ctx, d)
		if err != nil || ctx.Err() != nil {
			return nil, errors.Join(err, context.Cause(ctx))
		}
		resume, ok := play.answer(result.Gates)
		if !ok || result.Status != journal.NeedsHuman {
			return result, nil
		}
		if run, err = p.Resume(result.RunID, resume); err != nil {
			play.giveUp("the recorded answer no longer fits: %v", err)
			return result, nil
		}
	}
}

func (play *player) answer(gates []loop.Gate) (loop.Resume, bool) {
	for _, g := range gates {
		step := address.Address(g.Address).Step()
		if len(play.people[step]) == 0 || g.Cause == journal.CauseSetup {
			continue
		}
		a := play.people[step][0]
		play.people[step] = play.people[step][1:]
		if err := play.writeArtifacts(a.Artifacts); err != nil {
			play.giveUp("the recorded edit at %s no longer applies: %v", g.Address, err)
			return loop.Resume{}, false
		}
		given := &journal.Answer{Verdict: a.Verdict, Note: play.reveal(a.Note)}
		if a.Output != "" {
			given.Output = revealJSON(play.marks, play.secrets, a.Output)
		}
		return loop.Resume{Answer: given, Step: g.Address, Rollback: a.Rollback}, true
	}
	for _, g := range gates {
		if g.Cause == "" && play.entries[g.Address] == nil {
			play.giveUp("%s asks a person, and the recording has no answer for it", g.Address)
		}
	}
	return loop.Resume{}, false
}

// giveUp notes why the replay cannot go on, and returns the result that parks its run.
func (play *player) giveUp(format string, args ...any) executor.Result {
	play.mu.Lock()
	defer play.mu.Unlock()
	why := fmt.Sprintf(format, args...)
	play.stuck = append(play.stuck, why)
	return executor.Result{Failure: &executor.Failure{Class: executor.Setup, Message: why}}
}

// standIn has an executor's capabilities, so that it is sent the same prompts, and none of its program.
type standIn struct {
	*player
	can executor.Capabilities
}

func (s standIn) Capabilities() executor.Capabilities { return s.can }

func (s standIn) Run(_ context.Context, req executor.Request) executor.Result {
	var at string
	for _, pair := range slices.Backward(req.Env) {
		if value, ok := strings.CutPrefix(pair, "VERNIER_ADDRESS="); ok {
			at = value
		}
	}
	e := s.entries[at]
	if e == nil || e.Agent == nil {
		return s.giveUp("%s calls an agent, and the recording has no answer for it", at)
	}
	if err := writeFiles(req.Workdir, e.Agent.Changes, s.reveal); err != nil {
		return s.giveUp("the recorded changes of %s no longer apply: %v", at, err)
	}
	if err := s.writeArtifacts(e.Agent.Artifacts); err != nil {
		return s.giveUp("the recorded artifacts of %s no longer apply: %v", at, err)
	}
	out := executor.Result{
		Text:  s.reveal(e.Agent.Answer),
		Loads: e.Agent.Loaded,
		Usage: executor.Usage{CostUSD: new(float64)},
	}
	if e.Agent.Output != "" {
		out.Output = revealJSON(s.marks, s.secrets, e.Agent.Output)
	}
	if e.Agent.Conversation != "" {
		out.Kept = &executor.Kept{ID: "replayed", Compacted: e.Agent.Conversation == conversationCompacted}
	}
	for _, r := range e.Agent.Refused {
		out.Refusals = append(out.Refusals,
			executor.Refusal{Tool: r.Tool, Subject: s.marks.reveal(r.Subject), Reason: s.marks.reveal(r.Reason)})
	}
	if e.Agent.Failure != "" {
		out.Failure = &executor.Failure{Class: executor.Class(e.Agent.Failure), Message: s.reveal(e.Agent.Error)}
	}
	return out
}
