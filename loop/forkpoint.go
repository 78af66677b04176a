package loop

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/address"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/state"
)

// OriginAt returns the point just before a step of a run. The step is an address,
// or an id, which means the first time that the run got there. It writes nothing.
func (p *Project) OriginAt(ref, step string) (*Origin, error) {
	r, records, err := p.read(ref)
	if err != nil {
		return nil, err
	}
	if err := r.mayDrive(records); err != nil {
		return nil, err
	}
	// What an unknown record says may not hold for a new run.
	records = slices.DeleteFunc(records, func(r journal.Record) bool { return !r.Known() })
	o := &Origin{Source: r.readableTree(), dir: r.dir, run: r}
	if w := r.worktreeNow(); w != nil {
		// The worktree goes when its run is pruned.
		o.Source = w.Repository
	}
	if err := needsRepository(r.state.Meta, o.Source); err != nil {
		return nil, err
	}
	o.kept.Setup = r.setupOfCopies(o.Source)
	first, err := o.locate(records, step)
	if err != nil {
		return nil, err
	}
	meta := *r.state.Meta
	meta.Parent = nil
	then, err := foldOnto(r, &meta, records[1:first])
	if err != nil {
		return nil, err
	}
	o.kept.Records, o.loop, o.bindings = slices.Clone(records[1:first]), then.Loop(), then.Bindings
	var started []*journal.Started
	inFlight := then.InFlight()
	for _, address := range inFlight {
		started = append(started, o.forget(address))
	}
	if then, err = foldOnto(r, &meta, o.kept.Records); err != nil {
		return nil, err
	}
	for i, address := range inFlight {
		if tree, _ := then.TreeOf(address); started[i] != nil && started[i].Checkpoint != "" {
			o.cut = append(o.cut, cutAttempt{started[i], tree})
		}
	}
	o.at, _ = then.TreeOf(o.kept.Parent.Address)
	o.at.Checkpoint = cmp.Or(foundTree(records[first:], o.kept.Parent.Address), o.at.Checkpoint)
	o.kept.Source, o.kept.Checkpoint, o.workdir = o.Source, o.at.Checkpoint, then.Checkpoint()
	if head := checkpoint.Open(runfolder.Folder(r.dir).Checkpoints()).Head(o.kept.Checkpoint).Commit; head != "" {
		if _, err := git.Output(context.Background(), o.Source, "cat-file", "-e", head); err != nil {
			warning := fmt.Sprintf("the step began on commit %.12s, which %s lacks, "+
				"so in a copy the changes of earlier steps are not committed", head, o.Source)
			if meta.Repository != nil {
				warning += "; `vernier-fleet pull --branch` brings a run's commits"
			}
			o.Warnings = append(o.Warnings, warning)
		}
	}
	return o, o.reuse()
}

// needsRepository refuses a pulled run whose first commit is not here. Its checkpoints borrow files from that.
func needsRepository(meta *journal.Meta, source string) error {
	from := meta.Repository
	if from == nil {
		return nil
	}
	if _, err := git.Run(source, nil, "cat-file", "-e", "--end-of-options", from.Commit); err == nil {
		return nil
	}
	return fmt.Errorf("run %s began on commit %.12s of %s, which %s lacks\n"+
		"go to a clone of that repository, fetch if it is behind, and run `vernier-fleet pull %[1]s` there",
		meta.RunID, from.Commit, from.URL, source)
}

// locate finds the step's first record.
func (o *Origin) locate(records []journal.Record, step string) (first int, err error) {
	wanted := address.Address(step).Step()
	if step != wanted.String() && address.Address(step).Attempt() != 1 {
		return 0, fmt.Errorf("a new run starts before a step's first attempt, so name %s and not %s", wanted, step)
	}
	var found []string
	seen := map[address.Address]bool{}
	for i, r := range records {
		at := address.Address(r.Address).Step()
		// A branch is no step, though its address may be given for the first step in it.
		if at == "" || seen[at] || at.Last().Indexed {
			continue
		}
		seen[at] = true
		inside := wanted.Last().Indexed && at.Within(wanted) && len(found) == 0
		hasID := r.StepID == wanted.String() || strings.HasSuffix(r.StepID, "."+wanted.String())
		if at == wanted || hasID || inside {
			if len(found) == 0 || at == wanted {
				first, o.stepID = i, r.StepID
				o.kept.Parent = &journal.Parent{RunID: o.run.ID(), Address: at.String()}
			}
			found = append(found, at.String())
		}
	}
	if len(found) == 0 {
		return 0, noSuchStep(o.run.ID(), step, records)
	}
	if len(found) > 1 && o.kept.Parent.Address != wanted.String() {
		o.Warnings = append(o.Warnings, fmt.Sprintf(
			"the run reached %q %d times, and this takes the first, %s; an address picks another: %s",
			step, len(found), found[0], some(found[1:])))
	}
	return first, nil
}

// foldOnto folds records as if they followed meta in a run of r's loop.
func foldOnto(r *Run, meta *journal.Meta, records []journal.Record) (*state.State, error) {
	s := state.New(cmp.Or(r.loops.byPin[state.PinOf(meta.Pinned)], r.loop), r.dir)
	s.Loops = r.loops.byPin
	err := s.Apply(&journal.Record{Type: journal.TypeMeta, Meta: meta})
	for i := 0; i < len(records) && err == nil; i++ {
		err = s.Apply(&records[i])
	}
	return s, err
}

// forget drops the records of an undecided attempt or `while`, and returns how it started.
func (o *Origin) forget(address string) *journal.Started {
	for i, r := range slices.Backward(o.kept.Records) {
		if r.Address != address {
			continue
		}
		if r.Decision != nil || r.Answer != nil || r.Block != nil {
			break
		}
		o.kept.Records = slices.Delete(o.kept.Records, i, i+1)
		if r.Started != nil {
			return r.Started
		}
	}
	return nil
}

// foundTree returns the first checkpoint that was taken for a step, or for one inside it.
func foundTree(records []journal.Record, step string) string {
	for _, r := range records {
		switch {
		case !address.Address(r.Address).Within(address.Address(step)):
		case r.Started != nil && r.Started.Checkpoint != "":
			return r.Started.Checkpoint
		case r.Block != nil && r.Block.Checkpoint != "":
			return r.Block.Checkpoint
		case r.Checkpoint != nil:
			return r.Checkpoint.Checkpoint
		}
	}
	return ""
}

// reuse leaves the records that a new run takes over, and lists their files.
// Attempts are numbered again, as the new run counts on from those that it has.
func (o *Origin) reuse() error {
	entries, err := os.ReadDir(o.dir)
	if err != nil {
		return err
	}
	byNumber := map[string][]string{}
	for _, e := range entries {
		number, _, _ := strings.Cut(e.Name(), "-")
		byNumber[number] = append(byNumber[number], e.Name())
	}
	// A resume that raised the budget opened a gate, which later records rely on.
	o.kept.Records = slices.DeleteFunc(o.kept.Records, func(r journal.Record) bool {
		return r.Rebind != nil || r.Outcome != nil || r.Resumed != nil && r.Resumed.Budget == nil
	})
	// A new run sets up its own trees. It needs to know only what set-up has changed.
	o.kept.Records = slices.DeleteFunc(o.kept.Records, func(r journal.Record) bool {
		return r.SetupStarted != nil || r.SetupEnded != nil && r.SetupEnded.After == ""
	})
	o.kept.Files = map[string]string{}
	o.kept.Branch = o.run.state.Meta.Branch
	o.takeSettings()
	if o.reloaded() {
		o.keepLoops()
	}
	renamed, attempts := map[string]string{}, 0
	for i := range o.kept.Records {
		r := &o.kept.Records[i]
		r.Reused = true
		switch {
		case r.Started != nil:
			attempts++
			old, _, _ := strings.Cut(r.Started.Files, "-")
			number := fmt.Sprintf("%04d", attempts)
			for _, name := range byNumber[old] {
				renamed[name] = number + strings.TrimPrefix(name, old)
				o.kept.Files[renamed[name]] = name
			}
			r.Started.Files = number + strings.TrimPrefix(r.Started.Files, old)
			if c := r.Started.Conversation; c != nil && c.Dir != "" {
				c.Dir = cmp.Or(renamed[c.Dir], runfolder.ConversationName(r.Started.Files))
			}
		case r.Result != nil:
			for j, e := range r.Result.Evidence {
				r.Result.Evidence[j].Path = cmp.Or(renamed[e.Path], e.Path)
			}
		case r.Rollback != nil:
			for _, saved := range []string{r.Rollback.Saved, r.Rollback.SavedCommits} {
				if filepath.IsLocal(saved) {
					o.kept.Files[saved] = saved
				}
			}
		case r.Ended != nil && filepath.IsLocal(r.Ended.Commits):
			o.kept.Files[r.Ended.Commits] = r.Ended.Commits
		case r.Merge != nil && filepath.IsLocal(r.Merge.Saved):
			o.kept.Files[r.Merge.Saved] = r.Merge.Saved
		}
	}
	return nil
}
